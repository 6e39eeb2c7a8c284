"""Telling from a game's own tags that a player's rating was not yet settled."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, map_distinct, mask_of
from plyscore.games.jit import Array

# Lichess calls a rating provisional while its deviation is over 110. One game then moves it by more
# than this factor times the surprise of the result. The slack is for an unsettled opponent.
_SETTLED_FACTOR, _SLACK = 65, 5
_WHITE_POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


def white_points(results: pa.Array) -> Array:
    """Return White's points in each game, or NaN where it has no result."""
    places = pc.index_in(results, pa.array(list(_WHITE_POINTS)))
    return floats(pa.array(list(_WHITE_POINTS.values())).take(places))


def expected_points(lead: Array) -> Array:
    """Return what Elo's formula expects of a player who is rated `lead` above the opponent."""
    return 1 / (1 + 10 ** (-lead / 400))


def _read_change(text: str) -> int | None:
    size = text.strip().lstrip("+-\N{MINUS SIGN}")
    return int(size) if size.isdecimal() and len(size) < 5 else None


def _is_marked(tag: Callable[[str], pa.Array], colour: str) -> Array:
    found = mask_of(pc.equal(pc.ascii_lower(tag(f"{colour}Provisional")), "true"))
    for written in (tag(f"{colour}Elo"), tag(f"{colour}Rating")):
        if not pc.all(pc.ascii_is_decimal(written), min_count=0).as_py():
            found = found | mask_of(pc.match_substring_regex(written, r"\d\s*[?pP]\s*$"))
    return found


def provisional_ratings(tag: Callable[[str], pa.Array], lead: Array, points: Array) -> Array:
    """Return whether each rating is marked as provisional or moved like one, as colours by games.

    `tag` gives a tag's values. `lead` is White's rating minus Black's, and `points` are White's.
    """
    surprise = np.nan_to_num(np.abs(points - expected_points(lead)), nan=1)
    found = []
    for colour in ("White", "Black"):
        written = tag(f"{colour}RatingDiff")
        change = floats(
            map_distinct(pc.if_else(pc.equal(written, ""), None, written), _read_change, pa.int16())
        )
        found.append(_is_marked(tag, colour) | (change > _SETTLED_FACTOR * surprise + _SLACK))
    return np.array(found)
