"""The columns of the two datasets of scored output, and what older files lack of them."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from plyscore.games import LICHESS
from plyscore.games.columns import with_columns
from plyscore.games.schema import GAME_COLUMNS, REJECTION_COLUMNS
from plyscore.games.scores import centipawn_scale_by_date
from plyscore.games.stored import NEEDED_TO_READ_AGAIN, is_read_as_today, read_as_today
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import open_parquet, parquet_tables
from plyscore.ratingnet.schema import RATING_COLUMNS, SCALE_COLUMN
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

SCORED_COLUMNS = pa.schema(
    [*GAME_COLUMNS, SCALE_COLUMN, *RATING_COLUMNS, *EVALUATION_COLUMNS, *QUALITY_COLUMNS]
)
REJECTED_COLUMNS = pa.schema(
    [GAME_COLUMNS.field("source"), GAME_COLUMNS.field("source_index"), *REJECTION_COLUMNS]
)

FIRST_WITH_SCALES = 3  # the format version; every earlier rating is on Lichess's scale
_ALWAYS_READ = ("rating_scale", "played_at", "engine_nodes")
_FOR_UPGRADING = (*_ALWAYS_READ, *NEEDED_TO_READ_AGAIN)


def upgraded(games: pa.Table) -> pa.Table:
    """Return rows of `games/` from any format version as they would be written today."""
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


def scored_tables(file: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Read a file of `games/` as small tables, which have at least `columns`."""
    with open_parquet(file) as parquet:
        stored = parquet.schema_arrow.names
    if is_read_as_today(stored):
        return parquet_tables(file, columns and [*columns, *_ALWAYS_READ])
    return map(upgraded, parquet_tables(file, columns and [*columns, *_FOR_UPGRADING]))


def scored_and_rejected(games: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Divide a table that has been through the stages into the rows of each dataset."""
    scored, rejected = games.select(SCORED_COLUMNS.names), games.select(REJECTED_COLUMNS.names)
    reasons = games["reason"]
    if reasons.null_count < len(games):
        scored = scored.filter(reasons.is_null())
    return scored.cast(SCORED_COLUMNS), rejected.filter(reasons.is_valid()).cast(REJECTED_COLUMNS)
