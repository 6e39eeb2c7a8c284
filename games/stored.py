"""Read again the tags of games that an earlier release stored, or that are now given a pool."""

from collections.abc import Collection

import pyarrow as pa

from plyscore.games import headers
from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, whole, with_columns
from plyscore.games.controls import Controls, first_clocks_of
from plyscore.games.dates import Dates
from plyscore.games.flags import FLAGS, flag_lists, has_bot, is_unrated
from plyscore.games.identity import linked_ids
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_classes import time_classes
from plyscore.games.venue import Venues

NEEDED_TO_READ_AGAIN = ("tags", "pool", "flags", "clocks", "plies", "result", "start_fen")


def is_read_as_today(column_names: Collection[str]) -> bool:
    """Tell from all of a stored table's columns whether today's reader made its rows."""
    return "event" in column_names  # Earlier readers did not give this column.


def read_as_today(games: pa.Table, pool: str | None = None) -> pa.Table:
    """Return stored games with what today's reader makes of their tags.

    `pool` is given to the games that have none. It can change their time classes, so their tags are
    then read again too.
    """
    gains_a_pool = pool is not None and games["pool"].null_count > 0
    if gains_a_pool:
        games = with_columns(games, {"pool": games["pool"].fill_null(pool)})
    if is_read_as_today(games.column_names) and not gains_a_pool:
        return games
    return _read_again(games)


def _read_again(games: pa.Table) -> pa.Table:
    """What was read from the movetext stays as it is, because that text was not stored."""
    tags = Tags.from_map(games["tags"])
    links = linked_ids(tags)
    venues = Venues(tags, links, whole(games["pool"]))
    played_at = Dates(tags, venues).played_at()
    first_clocks = first_clocks_of(games)
    written = Controls.as_written(tags["TimeControl"])
    controls, ambiguous = written.settled(first_clocks, venues)
    plies = floats(games["plies"])
    flags = {name: has_flag(games, name) for name in FLAGS}
    flags["bot"] |= has_bot(tags, links)
    flags["unrated"] |= is_unrated(tags, plies, games["result"], games["start_fen"])
    flags["ambiguous_time_control"] = ambiguous
    columns = {
        "pool": venues.pools,
        "played_at": played_at,
        "time_class": time_classes(tags, venues, played_at, first_clocks, controls),
        "flags": flag_lists(flags),
    }
    return with_columns(games, columns | headers.ids_and_events(tags))
