"""The `train` job: read the examples, hold some players out, and train with Ray Train."""

import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from plyscore.games.pools import Population
from plyscore.jobs.commands.corpus import Corpus
from plyscore.jobs.commands.train.lesson import Lesson, MaiaPlan
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.executors import check_device
from plyscore.jobs.execution.layout import Machines, Workers, lay_out_training
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_private, ray_session
from plyscore.jobs.inputs.finding import digest_of
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.storage.file_names import WEIGHTS_FILE
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, owned_output
from plyscore.jobs.views.terminal import emit, say
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile
from plyscore.ratingnet.training.recipes import Recipe, Schedule

logger = logging.getLogger(__name__)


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
    reading: ReadOptions = field(default_factory=ReadOptions)
    allow_unfinished: bool = False
    populations: Mapping[str, Population] = field(default_factory=dict)
    teacher: ModelFile | None = None
    maia: MaiaPlan | None = None

    def run(self, arguments: Sequence[str], overwrite: bool) -> None:
        check_device(self.device, self.address)
        corpus = self._corpus(arguments)
        references = []
        if self.references:
            references = self._corpus(self.references).sources()
        training = self._settings() | {
            "inputs": digest_of(corpus.files),
            "references": references,
            "workers": self.workers,
        }
        with owned_output(self.out, "train") as out:
            if not self._is_finished(out, training, overwrite):
                # An older model stays until the new one is made. It may even be the --start.
                older_model = out.recorded & {WEIGHTS_FILE}
                out.record(older_model, **training, complete=False)
                out.discard_unrecorded()
                folder = out.work_folder("train", digest(training))
                out.write(WEIGHTS_FILE, self._train(corpus, references, folder))
                out.record([WEIGHTS_FILE], **training, complete=True)
            out.discard_unrecorded()
            out.clear_work("train")
        if not emit("summary", out=str(self.out), model=str(self.out / WEIGHTS_FILE)):
            say(f"Model: {self.out / WEIGHTS_FILE}")

    def _corpus(self, arguments: Sequence[str]) -> Corpus:
        if self.kind == PUZZLES:
            return Corpus.of_puzzles(arguments)
        return Corpus.of_games(arguments, self.reading, self.allow_unfinished)

    def _settings(self) -> dict[str, Any]:
        return {
            "model": self.kind,
            "start": self.start.version if self.start else None,
            "teacher": self.teacher.version if self.teacher else None,
            "maia_games": self.maia.most_games if self.maia else None,
            "seed": self.seed,
            "pool": self.reading.pool,
            "priors": {pool: list(population) for pool, population in self.populations.items()},
            **self.recipe._asdict(),
        }

    def _is_finished(self, out: OutputFolder, training: dict[str, Any], overwrite: bool) -> bool:
        """Tell whether OUT has this very model, and refuse to lose other training by accident."""
        out.check_free([WEIGHTS_FILE])
        if overwrite:
            out.clear_work("train")
            return False
        record = json.loads(out.read_record() or b"{}")
        earlier = {name: record.get(name) for name in training}
        has_model = bool((self.out / WEIGHTS_FILE).info())
        if earlier == training:
            # The record of unfinished training may still have an older model beside it.
            return has_model and record.get("complete", True)
        if has_model or out.work_folder("train", digest(earlier)).files():
            raise CallError(
                f"{self.out} holds other training. Choose another --out, or add --overwrite"
            )
        return False

    def _train(self, corpus: Corpus, references: list[str], folder: Location) -> bytes:
        compile_once()
        with ray_session(self.address, STALL_MINUTES), tempfile.TemporaryDirectory() as temporary:
            from plyscore.jobs.commands.train.driver import run_workers
            from plyscore.jobs.commands.train.examples import prepare
            from plyscore.jobs.commands.train.worker import Assignment
            from plyscore.jobs.execution.gpus import settled_device
            from plyscore.jobs.execution.ray_executor import live_machines

            machines = live_machines(is_elastic=not is_private(self.address))
            device = settled_device(machines, self.device)
            workers = lay_out_training(machines, device, self.workers)
            _say_what_is_missing(workers, machines)

            lesson = Lesson(
                self.kind, references, self.populations, self.teacher, self.maia, self.reading.pool
            )
            task, training, validation = prepare(lesson, corpus, self.seed, folder, device)
            count = training.count()
            held_out = len(validation)
            logger.warning("Training on %d examples, and validating on %d.", count, held_out)
            assignment = Assignment(
                kind=self.kind,
                start=self.start,
                task=task,
                schedule=Schedule.of(self.recipe, max(count // workers.size, 1)),
                validation=validation,
                seed=self.seed,
                provenance=self._settings() | {"examples": count, "validated_on": held_out},
                meeting_file=f"{temporary}/meeting" if is_private(self.address) else None,
            )
            return run_workers(assignment, training, workers, machines, folder)


def _say_what_is_missing(workers: Workers, machines: Machines) -> None:
    present = machines.free_gpus if workers.gpus else machines.cpus
    if workers.size > present:
        kind = "GPUs" if workers.gpus else "CPUs"
        logger.warning("Waiting for %s: the cluster has %d of %d.", kind, present, workers.size)
