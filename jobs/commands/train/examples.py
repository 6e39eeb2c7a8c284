"""Making examples from the input of `train`: reading, shuffling and holding players out."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from ray.data import DataContext, Dataset

from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.ray_executor import WHOLE_BLOCKS, read_tables, tables_of
from plyscore.ratingnet.catalogue import PUZZLES
from plyscore.ratingnet.puzzles.rater import parse_puzzles
from plyscore.ratingnet.training.selection import mislabelled_sources, training_table
from plyscore.ratingnet.training.tasks import GameTask, PuzzleTask, Task
from plyscore.strength.engine.analysis import use_embedded

logger = logging.getLogger(__name__)

_MOST_SURVEYED, _MOST_VALIDATED = 500_000, 5_000
_LEAST_EXAMPLES = 100


class Examples(NamedTuple):
    task: Task
    training: Dataset
    validation: pa.Table


def prepare(kind: str, corpus: Corpus, references: list[str], seed: int) -> Examples:
    DataContext.get_current().execution_options.preserve_order = True
    examples = read_tables(corpus.readers, partial(_examples, kind == PUZZLES)).materialize()
    if examples.count():
        examples = examples.random_shuffle(seed=seed).materialize()
    sample, unfit = _sample(kind, examples)
    task, validation = _task(kind, sample, references)
    training = examples.map_batches(partial(_training_rows, task, unfit), **WHOLE_BLOCKS)
    return Examples(task, training.materialize(), validation)


def _examples(is_puzzles: bool, read: Reader) -> Iterator[pa.Table]:
    for table in read():
        if is_puzzles:
            table = parse_puzzles(table)
            yield table.filter(pc.and_(table["reason"].is_null(), table["rating"].is_valid()))
        else:
            yield training_table(table if "evals" in table.column_names else use_embedded(table))


def _without(sources: list[str], table: pa.Table) -> pa.Table:
    return table.filter(~pc.field("source").isin(sources)) if sources else table


def _training_rows(task: Task, unfit_sources: list[str], table: pa.Table) -> pa.Table:
    return _without(unfit_sources, table.filter(~task.held_out(table)))


def _sample(kind: str, examples: Dataset) -> tuple[pa.Table, list[str]]:
    """Return some shuffled examples of the usable sources, and the names of the others."""
    if examples.count() < _LEAST_EXAMPLES:
        raise CallError(
            f"the input has {examples.count()} rated examples, and training needs "
            f"{_LEAST_EXAMPLES}. A game must be a rated one between people, with both ratings"
        )
    sample = pa.concat_tables(tables_of(examples.limit(_MOST_SURVEYED)))
    unfit = [] if kind == PUZZLES else mislabelled_sources(sample)
    for source in unfit:
        logger.warning(
            "Leaving out %s, because its higher rated players do not win more often.", source
        )
    sample = _without(unfit, sample)
    if not len(sample):
        raise CallError("no input has ratings that belong to its games")
    return sample, unfit


def _task(kind: str, sample: pa.Table, references: list[str]) -> tuple[Task, pa.Table]:
    """Return the task, and the held-out rows of the reference sources."""
    if references and not set(references) & set(sample["source"].unique().to_pylist()):
        raise CallError("no example comes from a --reference file. Give it as INPUT too")
    task = (PuzzleTask if kind == PUZZLES else GameTask).of(sample, references)
    held_out = task.held_out(sample)
    validation = sample.filter(held_out & task.is_reference(sample))[:_MOST_VALIDATED]
    if not len(validation) or held_out.all():
        raise CallError("the input has too few players to hold some out. Add more games")
    return task, validation
