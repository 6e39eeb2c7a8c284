"""Read again the tags of games that an earlier release stored."""

from collections.abc import Collection

import pyarrow as pa

from plyscore.games import headers
from plyscore.games.columns import with_columns
from plyscore.games.pgn.tags import Tags

NEEDED_TO_READ_AGAIN = ("tags",)


def is_read_as_today(column_names: Collection[str]) -> bool:
    """Tell from all of a stored table's columns whether today's reader made its rows."""
    return "event" in column_names


def read_as_today(games: pa.Table) -> pa.Table:
    """Return stored games with what today's reader makes of their tags."""
    if is_read_as_today(games.column_names):
        return games
    return with_columns(games, headers.ids_and_events(Tags.from_map(games["tags"])))
