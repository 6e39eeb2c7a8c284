"""Tell from a game's own tags that a player's rating was not yet settled."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import empty_as_null, floats, map_distinct, mask_of, whole
from plyscore.games.jit import Array

# Lichess calls a rating provisional while its deviation is over 110. One game then moves it by more
# than this factor times the surprise of the result. The slack is for an unsettled opponent.
_SETTLED_FACTOR = 65
_SLACK = 5
_MOST_DIGITS_OF_A_CHANGE = 4
_WHITE_POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


def white_points(results: pa.Array) -> Array:
    """Return White's points in each game, or NaN where it has no result."""
    places = pc.index_in(results, pa.array(_WHITE_POINTS.keys()))
    return floats(pa.array(_WHITE_POINTS.values()).take(places))


def expected_points(lead: Array) -> Array:
    """Return what Elo's formula expects of a player who is rated `lead` above the opponent."""
    return 1 / (1 + 10 ** (-lead / 400))


def _read_change(text: str) -> int | None:
    """Return a change of rating such as "+8" or "-12" as a number."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    digits = text.lstrip("+-")
    if not digits.isdecimal() or len(digits) > _MOST_DIGITS_OF_A_CHANGE:
        return None
    return -int(digits) if text.startswith("-") else int(digits)


def rating_changes(written: pa.Array) -> Array:
    """Return the values of a RatingDiff tag as numbers, or NaN where there is none."""
    return floats(map_distinct(whole(empty_as_null(written)), _read_change, pa.int16()))


def _is_marked(tag: Callable[[str], pa.Array], colour: str) -> Array:
    """Return whether each rating is called provisional, by a tag or as in "1500?" or "1500P"."""
    is_marked = mask_of(pc.equal(pc.ascii_lower(tag(f"{colour}Provisional")), "true"))
    for ratings in (tag(f"{colour}Elo"), tag(f"{colour}Rating")):
        # Most archives have only digits here, which is quicker to check than the pattern.
        has_only_digits = pc.all(pc.ascii_is_decimal(ratings), min_count=0).as_py()
        if not has_only_digits:
            has_suffix = mask_of(pc.match_substring_regex(ratings, r"\d\s*[?pP]\s*$"))
            is_marked = is_marked | has_suffix
    return is_marked


def provisional_ratings(tag: Callable[[str], pa.Array], lead: Array, points: Array) -> Array:
    """Return whether each rating is marked as provisional, or moved as only such a rating does.

    The result has a row for White and a row for Black. `tag` gives a tag's values. `lead` is
    White's rating minus Black's, and `points` are White's.
    """
    surprise = np.abs(points - expected_points(lead))
    surprise = np.nan_to_num(surprise, nan=1)  # An unknown surprise may be the largest possible.
    largest_settled_change = _SETTLED_FACTOR * surprise + _SLACK
    rows = []
    for colour in ("White", "Black"):
        change = np.abs(rating_changes(tag(f"{colour}RatingDiff")))
        rows.append(_is_marked(tag, colour) | (change > largest_settled_change))
    return np.array(rows)
