"""The `train` job: read, survey, split by player, and train with Ray Train."""

import json
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from plyscore.jobs.commands.corpus import Corpus
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.execution.layout import lay_out_training
from plyscore.jobs.execution.nodes import live_nodes
from plyscore.jobs.execution.ray_session import check_device, is_local, ray_session
from plyscore.jobs.inputs.finding import digest_of
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import progress, say
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile
from plyscore.ratingnet.training.recipes import Recipe, Schedule

if TYPE_CHECKING:
    from ray.util.queue import Queue


MODEL_FILE, CHECKPOINT_FILE, _RECORD = "model.safetensors", "_work/checkpoint.pt", "training.json"
_STALL_MINUTES = 24 * 60  # the data waits for the training


def _show_progress(reports: "Queue", schedule: Schedule) -> None:
    """Until a report of None."""
    if not (first := reports.get()):
        return
    if first[0] > 1:
        say(f"Resuming at step {first[0]:,}", stderr=True)
    with progress("steps", first[0]) as show:
        for step, errors in iter(reports.get, None):
            show(step, schedule.steps, f", validation error {errors[-1]:.1f}" if errors else "")


@dataclass(frozen=True)
class TrainJob:
    out: Location
    kind: str
    start: ModelFile | None
    recipe: Recipe
    references: Sequence[str]
    seed: int = 0
    workers: int | None = None
    device: str = "auto"
    address: str | None = None
    allow_unfinished: bool = False

    def run(self, arguments: Sequence[str], overwrite: bool) -> Location:
        """Returns the model's file."""
        check_device(self.device, self.address)
        of_games = partial(Corpus.of_games, allow_unfinished=self.allow_unfinished)
        find = Corpus.of_puzzles if self.kind == PUZZLES else of_games
        corpus, references = find(arguments), [str(f.location) for f in find(self.references).files]
        self._claim(corpus, references, overwrite)
        if (self.out / MODEL_FILE).info():
            return self.out / MODEL_FILE
        compile_once()
        with (
            ray_session(self.address, _STALL_MINUTES, trains=True),
            tempfile.TemporaryDirectory() as scratch,
        ):
            self._train(corpus, references, scratch)
        (self.out / CHECKPOINT_FILE).remove()
        return self.out / MODEL_FILE

    def _settings(self) -> dict[str, Any]:
        start = self.start and self.start.version
        return {"model": self.kind, "start": start, "seed": self.seed, **self.recipe._asdict()}

    def _claim(self, corpus: Corpus, references: list[str], overwrite: bool) -> None:
        record = self._settings() | {"inputs": digest_of(corpus.files), "references": references}
        written = json.dumps(record | {"workers": self.workers}, indent=2).encode()
        with explained(f"write to {self.out}"):
            results = [
                file for file in (self.out / MODEL_FILE, self.out / CHECKPOINT_FILE) if file.info()
            ]
            same = (self.out / _RECORD).info() and (self.out / _RECORD).read() == written
            if results and not same and not overwrite:
                raise CallError(
                    f"{self.out} holds other training: choose another --out, or add --overwrite"
                )
            for file in results * overwrite:
                file.remove()
            (self.out / _RECORD).write(written)

    def _train(self, corpus: Corpus, references: list[str], scratch: str) -> None:
        from ray.util.queue import Queue

        from plyscore.jobs.commands.train.examples import prepare
        from plyscore.jobs.commands.train.worker import Assignment, run_workers

        workers = lay_out_training(live_nodes(), self.device, self.workers)
        course, training, validation = prepare(self.kind, corpus, references, self.seed)
        count, held_out = training.count(), len(validation)
        say(f"Training on {count:,} examples, validating on {held_out:,}", stderr=True)
        schedule = Schedule.of(self.recipe, max(count // workers.size, 1))
        provenance = self._settings() | {"examples": count, "validated_on": held_out}
        meeting_file = f"{scratch}/meeting" if is_local(self.address) else None
        reports = Queue(actor_options={"num_cpus": 0})
        task = Assignment(
            self.kind,
            self.start,
            course,
            schedule,
            validation,
            self.seed,
            provenance,
            self.out / MODEL_FILE,
            self.out / CHECKPOINT_FILE,
            reports,
            meeting_file,
        )
        watcher = threading.Thread(target=_show_progress, args=(reports, schedule), daemon=True)
        watcher.start()
        try:
            run_workers(
                task, training, workers, scratch if meeting_file else (self.out / "_work").url
            )
        finally:
            reports.put(None)
            watcher.join()
