"""Making examples from the input of `train`: reading, shuffling and holding players out."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from ray.data import DataContext, Dataset

from plyscore.games.pools import Population
from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.ray_datasets import read_tables, tables_of
from plyscore.jobs.execution.ray_executor import WHOLE_BLOCKS
from plyscore.ratingnet.catalogue import DEFAULT, PUZZLES, ModelFile
from plyscore.ratingnet.puzzles.rater import parse_puzzles
from plyscore.ratingnet.training.selection import (
    LEAST_EXAMPLES,
    mislabelled_sources,
    scale_faults,
    training_table,
)
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.tasks import GameTask, PuzzleTask, Task
from plyscore.strength.quality.centipawns import with_embedded_scores

logger = logging.getLogger(__name__)

# The statistics of the input come from a sample of this size.
_MOST_SURVEYED = 500_000
_MOST_VALIDATED = 10_000


class Examples(NamedTuple):
    task: Task
    training: Dataset
    validation: pa.Table


class Lesson(NamedTuple):
    """What is to be learned from the input."""

    kind: str
    references: list[str]
    populations: Mapping[str, Population]
    teacher: ModelFile | None


def prepare(lesson: Lesson, corpus: Corpus, seed: int) -> Examples:
    """Read and shuffle the examples, and divide them into those to train and to validate on."""
    # Without a fixed order, the same seed would not give the same shuffle.
    DataContext.get_current().execution_options.preserve_order = True
    read = _rated_puzzles if lesson.kind == PUZZLES else _rated_games
    examples = read_tables(corpus.readers, read).materialize()
    if examples.count() < LEAST_EXAMPLES:
        raise CallError(
            f"the input has {examples.count()} rated examples, and training needs "
            f"{LEAST_EXAMPLES}. A game must be a rated one between people, with both ratings"
        )
    examples = examples.random_shuffle(seed=seed).materialize()
    sample = pa.concat_tables(tables_of(examples.limit(_MOST_SURVEYED)))
    usable = pc.scalar(True) if lesson.kind == PUZZLES else _with_true_ratings(lesson, sample)
    task, validation = _task(lesson, sample.filter(usable))
    wanted = pc.scalar(True) if lesson.teacher else usable  # a teacher labels any game
    training = examples.map_batches(partial(_training_rows, task, wanted), **WHOLE_BLOCKS)
    return Examples(task, training.materialize(), validation)


def _rated_puzzles(read: Reader) -> Iterator[pa.Table]:
    for puzzles in map(parse_puzzles, read()):
        yield puzzles.filter(pc.and_(puzzles["reason"].is_null(), puzzles["rating"].is_valid()))


def _rated_games(read: Reader) -> Iterator[pa.Table]:
    for games in read():
        is_scored = "evals" in games.column_names
        yield training_table(games if is_scored else with_embedded_scores(games))


def _training_rows(task: Task, wanted: pc.Expression, table: pa.Table) -> pa.Table:
    return table.filter(~task.held_out(table)).filter(wanted)


def _with_true_ratings(lesson: Lesson, sample: pa.Table) -> pc.Expression:
    """Return the condition for a game whose ratings can be learned, and say what fails it."""
    unknown = sample["pool"].null_count
    if 0 < unknown < len(sample):
        raise CallError(
            f"{unknown:,} games are of no known pool, and others name theirs. Give --pool"
        )
    usable = pc.scalar(True)
    for source in mislabelled_sources(sample):
        logger.warning(
            "Not learning the ratings of %s, as its higher rated players do not win more often.",
            source,
        )
        usable &= pc.field("source") != source
    sample = sample.filter(usable)
    if not len(sample):
        raise CallError("no input has ratings that belong to its games")
    return usable & pc.field("rating_scale").isin(_scales_to_learn(lesson, sample))


def _scales_to_learn(lesson: Lesson, sample: pa.Table) -> list[str]:
    """Return the scales that the sample can teach, and say why each other one is left out."""
    faults = scale_faults(sample)
    scales = [scale for scale, fault in faults.items() if not fault]
    if not scales:
        raise CallError(f"the input cannot teach a scale: {next(iter(faults.values()))}")
    if lesson.kind != DEFAULT:
        scales = scales[:1]
    for scale, fault in faults.items():
        if scale not in scales:
            reason = fault or f"a {lesson.kind} model has one scale"
            logger.warning("Not learning the scale %s, because %s.", scale, reason)
    unused_priors = lesson.populations.keys() - set(scales)
    if unused_priors:
        raise CallError(f"--prior names {min(unused_priors)}, but that scale is not learned")
    return scales


def _task(lesson: Lesson, sample: pa.Table) -> tuple[Task, pa.Table]:
    """Return the task, and the held-out rows of the reference sources."""
    references = lesson.references
    if references and not set(references) & set(sample["source"].unique().to_pylist()):
        raise CallError("no example comes from a --reference file. Give it as INPUT too")
    task: Task
    if lesson.kind == PUZZLES:
        task = PuzzleTask.of(sample, references)
    else:
        statistics = TrainingStatistics.of(sample, references, lesson.populations)
        task = GameTask(statistics, lesson.teacher)
    held_out = task.held_out(sample)
    validation = sample.filter(held_out & task.is_reference(sample))[:_MOST_VALIDATED]
    if not len(validation) or held_out.all():
        raise CallError("the input has too few players to hold some out. Add more games")
    return task, validation
