"""Ratings, results and dates, however their tags spell them. What is unclear is null."""

import contextlib
import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, mask_of
from plyscore.games.jit import Array
from plyscore.games.pgn.characters import as_text
from plyscore.games.pgn.tags import Tags
from plyscore.games.pgn.tokens import RESULTS, read_result
from plyscore.games.schema import TIMESTAMP

_RATING = re.compile(r"(\d[,.'\s]?\d{3}|\d{3})(?:[.,]0*)?\s*[?*PpEe]?")
_RESULT_WORDS = {"draw": "1/2-1/2", "drawn": "1/2-1/2", "=": "1/2-1/2", "=-=": "1/2-1/2"}
_YEAR_FIRST = re.compile(r"(\d{4})[-./ ]?(\d\d?)[-./ ](\d\d?)(?:[T ].*)?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-./]) ?(\d\d?)[-./] ?(\d{4})")
_NAMED_MONTHS = ["%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
_TIME_OF_DAY = r"^(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d):(?P<s>[0-5]\d)"


@lru_cache(maxsize=8192)
def read_rating(text: str) -> int | None:
    match = _RATING.fullmatch(text)
    rating = int(re.sub(r"\D", "", match[1])) if match else 0
    return rating if 0 < rating < 5000 else None


def _read_result(text: str) -> str | None:
    return RESULTS.get(read_result(as_text(text.encode()), 0)[0]) or _RESULT_WORDS.get(text.lower())


def _year_month_day(text: str) -> tuple[int, ...] | None:
    if match := _YEAR_FIRST.fullmatch(text):
        return tuple(int(part) for part in match.groups() if part)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        # With dots the day comes first everywhere. With slashes it depends on the country.
        if first > 12 or first == second or (match[2] == "." and second <= 12):
            return year, second, first
        return (year, first, second) if second > 12 else None
    for layout in _NAMED_MONTHS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(re.sub(r"[-,. ]+", " ", text), layout).timetuple()[:3]
    return None


@lru_cache(maxsize=8192)
def read_date(text: str) -> datetime | None:
    try:
        year, month, day = _year_month_day(text) or (0, 0, 0)
        return datetime(year, month, day, tzinfo=UTC)
    except ValueError:
        return None


def ratings(tags: Tags, colour: str) -> pa.Array:
    written = pc.coalesce(tags[f"{colour}Elo"], tags[f"{colour}Rating"])
    return map_distinct(written, read_rating, pa.int16())


def results(tags: Tags, tokens: Array) -> tuple[pa.Array, Array]:
    """The Result tag, or else the result after the moves; and where the two disagree."""
    tagged = map_distinct(tags["Result"], _read_result, pa.string())
    spelled = pa.array([RESULTS[token] for token in sorted(RESULTS)])
    closing = spelled.take(pa.array(tokens, mask=~np.isin(tokens, list(RESULTS))))
    return pc.coalesce(tagged, closing), mask_of(pc.not_equal(tagged, closing))


def played_at(tags: Tags) -> pa.Array:
    day = pc.coalesce(
        *(map_distinct(tags[name], read_date, TIMESTAMP) for name in ("UTCDate", "Date"))
    )
    parts = pc.extract_regex(tags["UTCTime"], _TIME_OF_DAY).flatten()
    hours, minutes, seconds = (part.cast(pa.int64()).fill_null(0).to_numpy() for part in parts)
    return pc.add(day, pa.array(1000 * (3600 * hours + 60 * minutes + seconds), pa.duration("ms")))


def has_bot(tags: Tags) -> Array:
    return (
        tags.matches("^bot$", "WhiteTitle", "BlackTitle")
        | tags.matches("^yes$", "WhiteIsComp", "BlackIsComp")
        | tags.matches("^(program|computer)$", "WhiteType", "BlackType")
        | tags.matches(r"^lichess AI level \d", "White", "Black")
    )


def is_unrated(tags: Tags) -> Array:
    said_by_event = tags.matches(r"^casual \w.* (game|tournament)|\bunrated .*\bgame\b", "Event")
    return said_by_event | tags.matches("^(false|no)$", "Rated")
