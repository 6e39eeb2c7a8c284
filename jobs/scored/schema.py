"""The columns of the two datasets of scored output, and reading files that differ from them.

A file differs if an earlier release wrote it, or if a program such as DuckDB has rewritten it.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from plyscore.games import LICHESS
from plyscore.games.columns import mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.schema import COLOURS, GAME_COLUMNS, REJECTION_COLUMNS
from plyscore.games.scores import centipawn_scale_by_date
from plyscore.games.stored import NEEDED_TO_READ_AGAIN, is_read_as_today, read_as_today
from plyscore.jobs.errors import JobError
from plyscore.jobs.storage.locations import READ_AHEAD, Location
from plyscore.jobs.storage.tables import SHORT_READ_AHEAD, open_parquet, small_tables
from plyscore.ratingnet.schema import RATING_COLUMNS, SCALE_COLUMN
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

SCORED_COLUMNS = pa.schema(
    [*GAME_COLUMNS, SCALE_COLUMN, *RATING_COLUMNS, *EVALUATION_COLUMNS, *QUALITY_COLUMNS]
)
REJECTED_COLUMNS = pa.schema(
    [GAME_COLUMNS.field("source"), GAME_COLUMNS.field("source_index"), *REJECTION_COLUMNS]
)
_TYPES = {field.name: field.type for field in [*SCORED_COLUMNS, *REJECTED_COLUMNS]}
_MOST_SLICED_AROUND = 16

FIRST_WITH_SCALES = 3  # the format version; every earlier rating is on Lichess's scale
_ALWAYS_READ = ("rating_scale", "played_at", "engine_nodes")
_FOR_UPGRADING = (*_ALWAYS_READ, *NEEDED_TO_READ_AGAIN)
_ADDED_IN_VERSION_4 = {"white_fide_id", "black_fide_id", "event", "round"}
_ADDED_IN_VERSION_3 = {"rating_scale", "centipawn_scale", "raw_evals"} | {
    f"{colour}_{name}"
    for colour in COLOURS
    for name in ("unshrunk_rating", "unshrunk_rating_se", "own_trajectory")
}


def _rewritten(file: object, fault: str) -> JobError:
    return JobError(
        f"{file} {fault}, so another program has rewritten it. "
        "Restore it, or score again with --overwrite"
    )


def with_declared_types(rows: pa.Table, file: object = "a file of scored output") -> pa.Table:
    """Give each of plyscore's columns its own type. DuckDB, for one, stores microseconds."""
    for place, field in enumerate(rows.schema):
        declared = _TYPES.get(field.name, field.type)
        if field.type == declared:
            continue
        try:
            column = rows[field.name].cast(declared)
        except pa.ArrowException as error:
            raise _rewritten(file, f"has {field.name} as {field.type}, not {declared}") from error
        rows = rows.set_column(place, field.name, column)
    return rows


def _check_columns(file: Location, stored: Sequence[str]) -> None:
    """Refuse a file of `games/` that lacks a column which its format version has."""
    lacking = set(SCORED_COLUMNS.names) - set(stored)
    # A file of an earlier version lacks all the columns that each later version added.
    if lacking >= _ADDED_IN_VERSION_4:
        lacking -= _ADDED_IN_VERSION_4
        if lacking >= _ADDED_IN_VERSION_3:
            lacking -= _ADDED_IN_VERSION_3
    if lacking:
        raise _rewritten(file, f"lacks the column {min(lacking)}")


def check_games_file(file: Location) -> None:
    """Refuse a file of `games/` whose columns cannot be read as ours."""
    with open_parquet(file, SHORT_READ_AHEAD) as parquet:
        stored = parquet.schema_arrow
        _check_columns(file, stored.names)
        retyped = [each.name for each in stored if each.type != _TYPES.get(each.name, each.type)]
        if retyped:
            for first_rows in itertools.islice(small_tables(parquet, retyped), 1):
                with_declared_types(first_rows, file)


def upgraded(games: pa.Table) -> pa.Table:
    """Return rows of `games/` from any format version as they would be written today."""
    own_columns = [name for name in SCORED_COLUMNS.names if name in games.column_names]
    games = with_declared_types(games.select(own_columns))
    if is_read_as_today(games.column_names):
        return games
    if "rating_scale" not in games.column_names:
        added = {
            "rating_scale": pa.repeat(LICHESS, len(games)),
            "centipawn_scale": centipawn_scale_by_date(games),
        }
        games = with_columns(games, added)
    games = read_as_today(games)
    return with_columns(games, games, SCORED_COLUMNS).select(SCORED_COLUMNS.names)


def scored_tables(
    file: Location, columns: Sequence[str] | None = None, is_wanted: Array | None = None
) -> Iterator[pa.Table]:
    """Read a file of `games/` as small tables, which have at least `columns`.

    `is_wanted` chooses among the file's rows.
    """
    with open_parquet(file, SHORT_READ_AHEAD if columns else READ_AHEAD) as parquet:
        stored = parquet.schema_arrow.names
        _check_columns(file, stored)
        is_current = is_read_as_today(stored)
        if columns:
            to_read = [*columns, *(_ALWAYS_READ if is_current else _FOR_UPGRADING)]
        else:
            to_read = SCORED_COLUMNS.names
        for rows in small_tables(parquet, to_read, is_wanted):
            games = with_declared_types(rows, file)
            yield games if is_current else upgraded(games)


def _without_rows(table: pa.Table, is_left_out: Array) -> pa.Table:
    """A filter copies every other row, so it is quicker to slice around a few."""
    rows = np.flatnonzero(is_left_out).tolist()
    if len(rows) > _MOST_SLICED_AROUND:
        return table.filter(~is_left_out)
    neighbours = itertools.pairwise([-1, *rows, len(table)])
    return pa.concat_tables(table[before + 1 : after] for before, after in neighbours)


def scored_and_rejected(games: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Divide a table that has been through the stages into the rows of each dataset."""
    reasons = games["reason"]
    scored = games.select(SCORED_COLUMNS.names)
    if reasons.null_count < len(games):
        scored = _without_rows(scored, mask_of(reasons.is_valid()))
    rejected = games.select(REJECTED_COLUMNS.names).filter(reasons.is_valid())
    return scored.cast(SCORED_COLUMNS), rejected.cast(REJECTED_COLUMNS)
