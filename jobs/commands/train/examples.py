"""The input of `train` becomes examples: read, shuffled, surveyed and split by player."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from ray.data import DataContext, Dataset

from plyscore.jobs.commands.corpus import Corpus, Piece, read_piece
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.pipeline import WHOLE_BLOCKS, read_tables, tables_of
from plyscore.jobs.views.terminal import say
from plyscore.ratingnet.catalogue import PUZZLES
from plyscore.ratingnet.puzzles.rater import parse_puzzles
from plyscore.ratingnet.training.selection import mislabelled_sources, training_table
from plyscore.ratingnet.training.tasks import GameTask, PuzzleTask, Task
from plyscore.strength.engine.analysis import use_embedded

_MOST_SURVEYED, _MOST_VALIDATED = 500_000, 5_000
_LEAST_EXAMPLES = 100


class Examples(NamedTuple):
    course: Task
    training: Dataset
    validation: pa.Table


def prepare(kind: str, corpus: Corpus, references: list[str], seed: int) -> Examples:
    DataContext.get_current().execution_options.preserve_order = True
    examples = read_tables(corpus.pieces, partial(_examples, kind == PUZZLES)).materialize()
    if examples.count():
        examples = examples.random_shuffle(seed=seed).materialize()
    sample, unfit = _sample(kind, examples)
    course, validation = _course(kind, sample, references)
    training = examples.map_batches(partial(_training_rows, course, unfit), **WHOLE_BLOCKS)
    return Examples(course, training.materialize(), validation)


def _examples(is_puzzles: bool, piece: Piece) -> Iterator[pa.Table]:
    for table in read_piece(piece):
        if is_puzzles:
            table = parse_puzzles(table)
            yield table.filter(pc.and_(table["reason"].is_null(), table["rating"].is_valid()))
        else:
            yield training_table(table if "evals" in table.column_names else use_embedded(table))


def _without(sources: list[str], table: pa.Table) -> pa.Table:
    return table.filter(~pc.field("source").isin(sources)) if sources else table


def _training_rows(course: Task, unfit_sources: list[str], table: pa.Table) -> pa.Table:
    return _without(unfit_sources, table.filter(~course.held_out(table)))


def _sample(kind: str, examples: Dataset) -> tuple[pa.Table, list[str]]:
    """Some shuffled examples of the fit sources, and the sources that are unfit."""
    if examples.count() < _LEAST_EXAMPLES:
        raise CallError(
            f"the input has {examples.count()} rated examples, and training needs "
            f"{_LEAST_EXAMPLES}: games of people, rated, with both ratings"
        )
    sample = pa.concat_tables(tables_of(examples.limit(_MOST_SURVEYED)))
    unfit = [] if kind == PUZZLES else mislabelled_sources(sample)
    for source in unfit:
        say(f"Leaving out {source}: its ratings have no bearing on its results", stderr=True)
    sample = _without(unfit, sample)
    if not len(sample):
        raise CallError("no input has ratings that belong to its games")
    return sample, unfit


def _course(kind: str, sample: pa.Table, references: list[str]) -> tuple[Task, pa.Table]:
    """The course, and the held-out rows of the reference sources."""
    if references and not set(references) & set(sample["source"].unique().to_pylist()):
        raise CallError("no example comes from a --reference file: give it as INPUT too")
    course = (PuzzleTask if kind == PUZZLES else GameTask).of(sample, references)
    held_out = course.held_out(sample)
    validation = sample.filter(held_out & course.is_reference(sample))[:_MOST_VALIDATED]
    if not len(validation) or held_out.all():
        raise CallError("the input has too few players to hold some out: add more games")
    return course, validation
