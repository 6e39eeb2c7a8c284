"""Read ratings, FIDE ids, events and results from tags. A value that is unclear is null."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct
from plyscore.games.jit import Array
from plyscore.games.pgn.characters import as_text
from plyscore.games.pgn.tags import Tags
from plyscore.games.pgn.tokens import DRAWN, NO_RESULT, PENALTY, RESULTS, read_result

_RATING = re.compile(
    r"(?P<digits>\d[,.'\s]?\d{3}|\d{3})"  # The thousands may be set apart, as in "1,500".
    r"(?:[.,]0*)?"  # A spreadsheet may add ".0".
    r"\s*[?*PpEe]?"  # A provisional or estimated rating may be marked.
)
_HIGHEST_RATING = 4999
_WORDS_FOR_A_DRAW = {"draw", "drawn", "=", "=-="}
# These are results such as "+/-", "0-0" with any kind of dash, "1F-0F" and "1/2-1".
_PENALTY_RESULT = re.compile(
    r"[-+] ?[-/:]? ?[-+]|0 ?[-\u2010-\u2015\u2212] ?0|[01]F ?- ?[01]F|(1/2|½)-1", re.IGNORECASE
)
# A spreadsheet writes a whole number as 1503014.0 if its column has gaps.
_FIDE_ID = r"^0*(?P<id>[1-9]\d{0,11})(?:\.0*)?$"
_NOT_STATED = r"^([\s\p{P}]*|unknown|n/?a|none|null|nan)$"


@lru_cache(maxsize=8192)
def read_rating(text: str) -> int | None:
    """Return the rating in text such as "1500", "1,500" or "1500?", or None if there is none."""
    match = _RATING.fullmatch(text)
    if not match:
        return None
    rating = int(re.sub(r"\D", "", match["digits"]))
    return rating if 0 < rating <= _HIGHEST_RATING else None


def ratings(tags: Tags, colour: str) -> pa.Array:
    """Return each game's rating for `colour`, which is "White" or "Black"."""
    written = pc.coalesce(tags[f"{colour}Elo"], tags[f"{colour}Rating"])
    return map_distinct(written, read_rating, pa.int16())


def _fide_ids(tags: Tags, colour: str) -> pa.Array:
    (digits,) = pc.extract_regex(tags[f"{colour}FideId"], _FIDE_ID).flatten()
    return digits.cast(pa.int64())


def _stated(tags: Tags, name: str) -> pa.Array:
    """Return a tag's values, with null for those such as "-" that say nothing."""
    return pc.if_else(tags.matches(_NOT_STATED, name), None, tags[name])


def ids_and_events(tags: Tags) -> dict[str, pa.Array]:
    """Return the columns of the players' FIDE ids, the event and the round."""
    return {
        "white_fide_id": _fide_ids(tags, "White"),
        "black_fide_id": _fide_ids(tags, "Black"),
        "event": _stated(tags, "Event"),
        "round": _stated(tags, "Round"),
    }


def _read_result(text: str) -> int:
    if _PENALTY_RESULT.fullmatch(text):
        return PENALTY
    if text.lower() in _WORDS_FOR_A_DRAW:
        return DRAWN
    code, _ = read_result(as_text(text.encode()), 0)
    return code


def tagged_results(tags: Tags) -> Array:
    """Return each game's Result tag as one of the result codes in `pgn.tokens`."""
    codes = map_distinct(tags["Result"], _read_result, pa.int64())
    return codes.fill_null(NO_RESULT).to_numpy()


def results(tagged: Array, closing: Array) -> tuple[pa.Array, Array]:
    """Return each game's result, and whether its tag and its closing token disagree.

    The tag wins. A penalty result is null, because it does not say how the play ended.
    """
    codes = np.where(tagged == NO_RESULT, closing, tagged)
    places = pc.index_in(codes, pa.array(RESULTS.keys()))
    result = pa.array(RESULTS.values()).take(places)
    disagree = (closing != NO_RESULT) & (closing != codes)
    return result, disagree
