"""Read the Parquet files that `score` wrote as input, so that their games can be scored again."""

from collections.abc import Iterator

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import GAME_COLUMNS, REJECTION_COLUMNS
from plyscore.games.stored import read_as_today
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.strength.schema import EVALUATION_COLUMNS

RESCORED_COLUMNS = pa.schema([*GAME_COLUMNS, *EVALUATION_COLUMNS, *REJECTION_COLUMNS])
_VALUES_OF_A_REJECTED_GAME: dict[str, object] = {"plies": 0, "moves": [], "flags": []}


def _rejected_games(rows: pa.Table) -> pa.Table:
    columns = {}
    for name, value in _VALUES_OF_A_REJECTED_GAME.items():
        scalar = pa.scalar(value, RESCORED_COLUMNS.field(name).type)
        columns[name] = pa.repeat(scalar, len(rows))
    return with_columns(rows, columns)


def read_scored_file(location: Location, pool: str | None) -> Iterator[pa.Table]:
    """Yield a file of scored or rejected games as tables of RESCORED_COLUMNS.

    `pool` is that of the games that have none. A column that the file lacks is null.
    """
    for rows in parquet_tables(location, RESCORED_COLUMNS.names):
        is_of_rejected_games = "plies" not in rows.column_names
        games = _rejected_games(rows) if is_of_rejected_games else read_as_today(rows, pool)
        games = with_columns(games, games, schema=RESCORED_COLUMNS)
        yield games.select(RESCORED_COLUMNS.names).cast(RESCORED_COLUMNS)
