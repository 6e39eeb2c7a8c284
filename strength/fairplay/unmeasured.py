"""The sides of games that a sweep does not judge, but which show whose rating was settled."""

from collections.abc import Sequence

import pyarrow as pa

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import with_columns
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.measures import unsettled_by_tags
from plyscore.strength.sides import named, sides_of


def unmeasured_sides(games: pa.Table, carried: Sequence[str] = ()) -> pa.Table:
    """Return the rows that `swept_sides` would, without the measures, which take far longer."""
    games = games.filter(~has_flag(games, "bot"))
    for colour, is_unsettled in zip(COLOURS, unsettled_by_tags(games), strict=True):
        games = with_columns(games, {f"{colour}_unsettled": pa.array(is_unsettled)})
    sides = sides_of(games, ["unsettled"], ["plies", *carried])
    return named(with_columns(sides, {"time_class": sides["assumed_class"]}))
