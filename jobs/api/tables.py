"""Scoring in this process, with the stages that the cluster runs."""

import warnings
from collections.abc import Iterable, Iterator
from os import PathLike, fspath
from typing import Unpack

import pyarrow as pa

from plyscore.games.faults import DamagedFileError
from plyscore.games.parse import entries_in, parsed_tables
from plyscore.jobs.api.options import Choices, Options, Path
from plyscore.jobs.errors import CallError, JobError, RejectedGameWarning
from plyscore.jobs.inputs.finding import find_inputs, plan_units
from plyscore.jobs.inputs.reading import whole_unit
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS, scored_and_rejected
from plyscore.jobs.scoring.stages import score_here


def score_games(
    text: str | bytes, *, engines: int | None = None, **options: Unpack[Options]
) -> pa.Table:
    """The rows that `plyscore score` would write to `games/`, in the order of the text.

    `text` is PGN, or the bytes of a file in any supported format. `engines` is how many Stockfishes
    to run at once. Each rejected game gives a RejectedGameWarning.
    """
    if not isinstance(text, str | bytes):
        raise TypeError(f"score_games takes text or bytes, not {type(text).__name__}")
    choices = Choices.of(**options)
    scored, rejected = _scored(_tables_in(text, choices.pool), choices, engines)
    if text.strip() and not len(scored) and not len(rejected):
        raise CallError("the text holds no chess game: for a path, use score_files")
    _warn_of(rejected)
    return scored


def score_files(
    inputs: Path | Iterable[Path], *, engines: int | None = None, **options: Unpack[Options]
) -> pa.Table:
    """As `score_games`, for files, folders, globs or URLs. All the rows must fit in memory."""
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    units = plan_units(find_inputs([fspath(path) for path in paths]).files)
    choices = Choices.of(**options)
    tables = (table for unit in units for table in whole_unit(unit, choices.pool))
    scored, rejected = _scored(tables, choices, engines)
    if units and not len(scored) and not len(rejected):
        raise CallError(
            "no file of the input holds a chess game: for scored output, use open_scored"
        )
    _warn_of(rejected)
    return scored


def _tables_in(text: str | bytes, pool: str | None) -> Iterator[pa.Table]:
    try:
        placed = ((entry, None, index) for index, entry in enumerate(entries_in(text)))
        yield from parsed_tables(placed, pool)
    except DamagedFileError as error:
        raise JobError(f"the text is damaged: {error}") from None


def _scored(tables: Iterable[pa.Table], choices: Choices, engines: int | None) -> list[pa.Table]:
    """The scored games, and the rejected."""
    parts = [(SCORED_COLUMNS.empty_table(), REJECTED_COLUMNS.empty_table())]
    parts += map(scored_and_rejected, score_here(tables, choices.scoring, choices.device, engines))
    return [pa.concat_tables(each).combine_chunks() for each in zip(*parts, strict=True)]


def _warn_of(rejected: pa.Table) -> None:
    for game in rejected.drop_columns("text").to_pylist():
        source, index = game["source"], game["source_index"]
        name = f"source_index {index} of {source}" if source else f"game {index + 1}"
        message = f"{name} is left out ({game['reason']}): {game['detail']}"
        warnings.warn(message, RejectedGameWarning, stacklevel=3)
