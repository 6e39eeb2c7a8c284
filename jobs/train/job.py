"""The `train` job: read, survey, split by player, and train with Ray Train."""

import json
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from jobs.errors import CallError
from jobs.execution.layout import lay_out_training
from jobs.execution.nodes import live_nodes
from jobs.execution.ray_session import check_device, is_local, ray_session
from jobs.files.corpus import Corpus, Piece, read_piece
from jobs.files.inputs import digest_of
from jobs.files.storage import Location, explained
from jobs.views.terminal import progress, say
from jobs.warm_up import compile_once
from ratingnet.catalogue import PUZZLES, ModelFile
from ratingnet.puzzles.table import parse_puzzles
from ratingnet.training.recipes import Recipe
from ratingnet.training.schedule import Schedule
from ratingnet.training.selection import mislabelled_sources, training_table
from strength.analysis import use_embedded

if TYPE_CHECKING:
    from ray.data import Dataset
    from ray.util.queue import Queue

    from ratingnet.training.courses import Course

MODEL_FILE, CHECKPOINT_FILE, _RECORD = "model.safetensors", "_work/checkpoint.pt", "training.json"
_MOST_SURVEYED, _MOST_VALIDATED = 500_000, 5_000
_LEAST_EXAMPLES = 100
_STALL_MINUTES = 24 * 60  # the data waits for the training


def _examples(is_puzzles: bool, piece: Piece) -> Iterator[pa.Table]:
    for table in read_piece(piece):
        if is_puzzles:
            table = parse_puzzles(table)
            yield table.filter(pc.and_(table["reason"].is_null(), table["rating"].is_valid()))
        else:
            yield training_table(table if "evals" in table.column_names else use_embedded(table))


def _without(sources: list[str], table: pa.Table) -> pa.Table:
    return table.filter(~pc.field("source").isin(sources)) if sources else table


def _training_rows(course: "Course", unfit_sources: list[str], table: pa.Table) -> pa.Table:
    return _without(unfit_sources, table.filter(~course.held_out(table)))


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

    def _sample(self, examples: "Dataset") -> tuple[pa.Table, list[str]]:
        """Some shuffled examples of the fit sources, and the sources that are unfit."""
        from jobs.execution.pipeline import tables_of

        if examples.count() < _LEAST_EXAMPLES:
            raise CallError(
                f"the input has {examples.count()} rated examples, and training needs "
                f"{_LEAST_EXAMPLES}: games of people, rated, with both ratings"
            )
        sample = pa.concat_tables(tables_of(examples.limit(_MOST_SURVEYED)))
        unfit = [] if self.kind == PUZZLES else mislabelled_sources(sample)
        for source in unfit:
            say(f"Leaving out {source}: its ratings have no bearing on its results", stderr=True)
        sample = _without(unfit, sample)
        if not len(sample):
            raise CallError("no input has ratings that belong to its games")
        return sample, unfit

    def _course(self, sample: pa.Table, references: list[str]) -> tuple["Course", pa.Table]:
        """The course, and the held-out rows of the reference sources."""
        from ratingnet.training.courses import GameCourse, PuzzleCourse

        if references and not set(references) & set(sample["source"].unique().to_pylist()):
            raise CallError("no example comes from a --reference file: give it as INPUT too")
        course = (PuzzleCourse if self.kind == PUZZLES else GameCourse).of(sample, references)
        held_out = course.held_out(sample)
        validation = sample.filter(held_out & course.is_reference(sample))[:_MOST_VALIDATED]
        if not len(validation) or held_out.all():
            raise CallError("the input has too few players to hold some out: add more games")
        return course, validation

    def _train(self, corpus: Corpus, references: list[str], scratch: str) -> None:
        import ray
        from ray.util.queue import Queue

        from jobs.execution.pipeline import WHOLE_BLOCKS, read_tables
        from jobs.train.worker import Assignment, run_workers

        workers = lay_out_training(live_nodes(), self.device, self.workers)
        ray.data.DataContext.get_current().execution_options.preserve_order = True
        examples = read_tables(
            corpus.pieces, partial(_examples, self.kind == PUZZLES)
        ).materialize()
        examples = (
            examples.random_shuffle(seed=self.seed).materialize() if examples.count() else examples
        )
        sample, unfit = self._sample(examples)
        course, validation = self._course(sample, references)
        chosen = partial(_training_rows, course, unfit)
        training = examples.map_batches(chosen, **WHOLE_BLOCKS).materialize()
        say(
            f"Training on {training.count():,} examples, validating on {len(validation):,}",
            stderr=True,
        )

        schedule = Schedule.of(self.recipe, max(training.count() // workers.size, 1))
        provenance = self._settings() | {
            "examples": training.count(),
            "validated_on": len(validation),
        }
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
