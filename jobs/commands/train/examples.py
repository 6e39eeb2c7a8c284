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
from plyscore.jobs.execution.ray_executor import WHOLE_BLOCKS, read_tables, tables_of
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

_MOST_SURVEYED, _MOST_VALIDATED = 500_000, 10_000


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
    DataContext.get_current().execution_options.preserve_order = True
    examples = read_tables(corpus.readers, partial(_examples, lesson.kind == PUZZLES)).materialize()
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


def _examples(is_puzzles: bool, read: Reader) -> Iterator[pa.Table]:
    for table in read():
        if is_puzzles:
            table = parse_puzzles(table)
            yield table.filter(pc.and_(table["reason"].is_null(), table["rating"].is_valid()))
        else:
            yield training_table(
                table if "evals" in table.column_names else with_embedded_scores(table)
            )


def _training_rows(task: Task, wanted: pc.Expression, table: pa.Table) -> pa.Table:
    return table.filter(~task.held_out(table)).filter(wanted)


def _with_true_ratings(lesson: Lesson, sample: pa.Table) -> pc.Expression:
    """Return the condition for a game whose ratings can be learned, and say what fails it."""
    if 0 < (unknown := sample["pool"].null_count) < len(sample):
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
    if not len(sample := sample.filter(usable)):
        raise CallError("no input has ratings that belong to its games")
    faults = scale_faults(sample)
    scales = [scale for scale, fault in faults.items() if not fault]
    if not scales:
        raise CallError(f"the input cannot teach a scale: {next(iter(faults.values()))}")
    scales = scales if lesson.kind == DEFAULT else scales[:1]
    for scale in (scale for scale in faults if scale not in scales):
        reason = faults[scale] or f"a {lesson.kind} model has one scale"
        logger.warning("Not learning the scale %s, because %s.", scale, reason)
    if unused := lesson.populations.keys() - set(scales):
        raise CallError(f"--prior names {min(unused)}, but that scale is not learned")
    return usable & pc.field("rating_scale").isin(scales)


def _task(lesson: Lesson, sample: pa.Table) -> tuple[Task, pa.Table]:
    """Return the task, and the held-out rows of the reference sources."""
    references = lesson.references
    if references and not set(references) & set(sample["source"].unique().to_pylist()):
        raise CallError("no example comes from a --reference file. Give it as INPUT too")
    task: Task
    if lesson.kind == PUZZLES:
        task = PuzzleTask.of(sample, references)
    else:
        task = GameTask(
            TrainingStatistics.of(sample, references, lesson.populations), lesson.teacher
        )
    held_out = task.held_out(sample)
    validation = sample.filter(held_out & task.is_reference(sample))[:_MOST_VALIDATED]
    if not len(validation) or held_out.all():
        raise CallError("the input has too few players to hold some out. Add more games")
    return task, validation
