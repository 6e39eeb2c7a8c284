"""Read ids, ratings, results and dates from tags. A value that is unclear is null."""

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
from plyscore.games.pgn.tokens import DRAWN, NO_RESULT, PENALTY, RESULTS, read_result
from plyscore.games.schema import TIMESTAMP
from plyscore.games.venue import Venues

_RATING = re.compile(r"(\d[,.'\s]?\d{3}|\d{3})(?:[.,]0*)?\s*[?*PpEe]?")
_RESULT_WORDS = dict.fromkeys(["draw", "drawn", "=", "=-="], DRAWN)
_FORFEIT = re.compile(
    r"[-+] ?[-/:]? ?[-+]|0 ?[-\u2010-\u2015\u2212] ?0|[01]F ?- ?[01]F|(1/2|½)-1", re.I
)
_DATE_TAGS = ("UTCDate", "Date")
_YEAR_FIRST = re.compile(r"(\d{4})[-./ ]?(\d\d?)[-./ ](\d\d?)(?:[T ].*)?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-./]) ?(\d\d?)[-./] ?(\d{4})")
_NAMED_MONTHS = ["%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
# A spreadsheet writes a whole number as 1503014.0 if its column has gaps.
_FIDE_ID = r"^0*(?P<id>[1-9]\d{0,11})(?:\.0*)?$"
_NOT_STATED = r"^([\s\p{P}]*|unknown|n/?a|none|null|nan)$"
_TIME_OF_DAY = (
    r"^(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?:\.\d+)? ?(?P<half>(?i:[ap]m)?)"
)


@lru_cache(maxsize=8192)
def read_rating(text: str) -> int | None:
    """Return the rating in text such as "1500", "1,500" or "1500?", or None if there is none."""
    match = _RATING.fullmatch(text)
    rating = int(re.sub(r"\D", "", match[1])) if match else 0
    return rating if 0 < rating < 5000 else None


def _read_result(text: str) -> int:
    if _FORFEIT.fullmatch(text):
        return PENALTY
    return _RESULT_WORDS.get(text.lower(), read_result(as_text(text.encode()), 0)[0])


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
    """Return midnight UTC on the date in `text`, or None if it is invalid or ambiguous."""
    try:
        year, month, day = _year_month_day(text) or (0, 0, 0)
        return datetime(year, month, day, tzinfo=UTC)
    except ValueError:
        return None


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


def tagged_results(tags: Tags) -> Array:
    """Return each game's Result tag as one of the result codes in `pgn.tokens`."""
    return map_distinct(tags["Result"], _read_result, pa.int64()).fill_null(NO_RESULT).to_numpy()


def results(tagged: Array, closing: Array) -> tuple[pa.Array, Array]:
    """Return each game's result, and whether its tag and its closing token disagree.

    The tag wins. A penalty result is null, because it does not say how the play ended.
    """
    codes = np.where(tagged == NO_RESULT, closing, tagged)
    names = pa.array([RESULTS[code] for code in sorted(RESULTS)])
    result = names.take(pa.array(codes, mask=~np.isin(codes, list(RESULTS))))
    return result, (closing != NO_RESULT) & (closing != codes)


def _read_year(text: str) -> int | None:
    return int(match[0]) if (match := re.search(r"[12]\d{3}", text)) else None


def _times_of_day(texts: pa.Array) -> pa.Array:
    """Return the time since midnight in each text such as "18:30:05" or "6:30 PM", or else 0."""
    *parts, halves = pc.extract_regex(texts, _TIME_OF_DAY).flatten()
    hours, minutes, seconds = (
        pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.int64()).to_numpy() for part in parts
    )
    has_half = mask_of(pc.not_equal(halves, ""))
    is_afternoon = mask_of(pc.equal(pc.ascii_lower(halves), "pm"))
    hours = np.where(has_half, hours % 12 + 12 * is_afternoon, hours)
    return pa.array(1000 * (3600 * hours + 60 * minutes + seconds), pa.duration("ms"))


class Dates:
    """What the date and time tags of a batch of games say."""

    def __init__(self, tags: Tags, venues: Venues) -> None:
        self._tags = tags
        self._venues = venues
        utc_date, date = (map_distinct(tags[name], read_date, TIMESTAMP) for name in _DATE_TAGS)
        apart = pc.greater(pc.abs(pc.days_between(utc_date, date)), 1)
        if date.null_count > tags["Date"].null_count:  # a Date such as 1998.??.?? still has a year
            years = map_distinct(tags["Date"], _read_year, pa.int64())
            apart = pc.coalesce(apart, pc.not_equal(years, pc.year(utc_date)))
        self._date = date
        self._apart = mask_of(apart)
        self._utc = pc.add(pc.coalesce(utc_date, date), _times_of_day(tags["UTCTime"]))
        self._ignores_utc = venues.study | (self._apart & ~venues.has_link)

    def identifying(self) -> pa.Array:
        """Return the moment that goes into a game's id, which must be the same in every release.

        A study's UTCDate and UTCTime say when its chapter was made. They are ignored in a study,
        and in any other game that has no link and whose Date is more than a day away.
        """
        return pc.if_else(self._ignores_utc, self._date, self._utc)

    def played_at(self) -> pa.Array:
        """Return when each game was played, as exactly as its tags allow.

        A broadcast's chapters are made for the round, so they stand in for a missing Date. A local
        time stands in for a missing UTCTime, so that one day's games are in order.
        """
        tags = self._tags
        moments = self.identifying()
        local_times = pc.coalesce(tags["Time"], tags["StartTime"])
        if local_times.null_count < len(local_times):
            lacks_time = self._ignores_utc | ~(tags.has("UTCDate") | tags.has("UTCTime"))
            moments = pc.if_else(lacks_time, pc.add(moments, _times_of_day(local_times)), moments)
        if moments.null_count:
            made_for_the_round = self._venues.broadcast & ~self._apart
            moments = pc.coalesce(moments, pc.if_else(made_for_the_round, self._utc, None))
        return moments
