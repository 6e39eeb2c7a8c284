"""Read from a game's tags when it was played. A date that is unclear is null."""

import contextlib
import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import map_distinct, mask_of
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags
from plyscore.games.schema import TIMESTAMP
from plyscore.games.venue import Venues

_YEAR_FIRST = re.compile(r"(\d{4})[-./ ]?(\d\d?)[-./ ](\d\d?)(?:[T ].*)?")
_ONLY_DIGITS = re.compile(r"(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(
    r"(?P<first>\d\d?)(?P<separator>[-./]) ?(?P<second>\d\d?)[-./] ?(?P<year>\d{4})"
)
_LAYOUTS_WITH_MONTH_NAME = ["%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
_TIME_OF_DAY = (
    r"^(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?:\.\d+)? ?(?:(?P<half_of_day>(?i:[ap]))\.?(?i:m))?"
)
_DATE_WITH_TIME = r"^(?P<date>.*?\d)(?:T|,? )(?P<time>\d\d?:\d\d.*)"


def _date_with_year_last(match: re.Match[str]) -> datetime | None:
    """Return a date such as 17/3/2024 or 3/17/2024, or None if either number may be the month."""
    first = int(match["first"])
    second = int(match["second"])
    year = int(match["year"])
    if second > 12:
        return datetime(year, month=first, day=second)
    # With dots the day comes first everywhere. With slashes it depends on the country.
    if first > 12 or first == second or match["separator"] == ".":
        return datetime(year, month=second, day=first)
    return None


def _parse_date(text: str) -> datetime | None:
    """Return the date in `text`, if there is one. A day that never was raises ValueError."""
    match = _YEAR_FIRST.fullmatch(text) or _ONLY_DIGITS.fullmatch(text)
    if match:
        year, month, day = map(int, match.groups())
        return datetime(year, month, day)
    match = _YEAR_LAST.fullmatch(text)
    if match:
        return _date_with_year_last(match)
    words = re.sub(r"[-,. ]+", " ", text)
    for layout in _LAYOUTS_WITH_MONTH_NAME:
        with contextlib.suppress(ValueError):
            return datetime.strptime(words, layout)
    return None


@lru_cache(maxsize=8192)
def read_date(text: str) -> datetime | None:
    """Return midnight UTC on the date in `text`, or None if it is invalid or ambiguous."""
    try:
        date = _parse_date(text)
    except ValueError:
        return None
    return date.replace(tzinfo=UTC) if date else None


def _read_year(text: str) -> int | None:
    match = re.search(r"[12]\d{3}", text)
    return int(match[0]) if match else None


def _integers(digits: pa.Array) -> Array:
    """Return a column of digits as integers, with 0 for a text that is empty or null."""
    at_least_one_digit = pc.utf8_lpad(digits.fill_null(""), width=1, padding="0")
    return at_least_one_digit.cast(pa.int64()).to_numpy()


def _times_of_day(texts: pa.Array) -> pa.Array:
    """Return the time since midnight in each text such as "18:30:05" or "6:30 PM", or else 0."""
    hour_digits, minute_digits, second_digits, half_of_day = pc.extract_regex(
        texts, _TIME_OF_DAY
    ).flatten()
    half_of_day = pc.ascii_lower(half_of_day)
    hours = _integers(hour_digits)
    hours = np.where(mask_of(pc.equal(half_of_day, "a")), hours % 12, hours)
    hours = np.where(mask_of(pc.equal(half_of_day, "p")), hours % 12 + 12, hours)
    seconds = 3600 * hours + 60 * _integers(minute_digits) + _integers(second_digits)
    return pa.array(1000 * seconds, pa.duration("ms"))


def _dates_disagree(tags: Tags, utc_date: pa.Array, date: pa.Array) -> Array:
    """Return whether each game's UTCDate and Date are further apart than a time zone explains."""
    days_apart = pc.abs(pc.days_between(utc_date, date))
    disagree = pc.greater(days_apart, 1)
    has_partial_dates = date.null_count > tags["Date"].null_count
    if has_partial_dates:  # A Date such as 1998.??.?? still has a year to compare.
        years = map_distinct(tags["Date"], _read_year, pa.int64())
        disagree = pc.coalesce(disagree, pc.not_equal(years, pc.year(utc_date)))
    return mask_of(disagree)


class Dates:
    """What the date and time tags of a batch of games say.

    UTCDate and UTCTime are usually the most exact. But in a Lichess study they say when the chapter
    was made. So they are ignored in a study, and in any other game that has no link and whose Date
    is more than a day away.
    """

    def __init__(self, tags: Tags, venues: Venues) -> None:
        self._tags = tags
        self._venues = venues
        self._date = map_distinct(tags["Date"], read_date, TIMESTAMP)
        utc_date = map_distinct(tags["UTCDate"], read_date, TIMESTAMP)
        utc_time = _times_of_day(tags["UTCTime"])
        self._utc_moment = pc.add(pc.coalesce(utc_date, self._date), utc_time)
        self._dates_disagree = _dates_disagree(tags, utc_date, self._date)
        self._ignores_utc = venues.study | (self._dates_disagree & ~venues.has_link)

    def identifying(self) -> pa.Array:
        """Return the moment that goes into a game's id, which must be the same in every release."""
        return pc.if_else(self._ignores_utc, self._date, self._utc_moment)

    def played_at(self) -> pa.Array:
        """Return when each game was played, as exactly as its tags allow."""
        tags = self._tags
        moments = self.identifying()

        # A spreadsheet writes the time after the date, as in "17.03.2024 18:30".
        dates, times_in_dates = pc.extract_regex(tags["Date"], _DATE_WITH_TIME).flatten()
        moments = pc.coalesce(moments, map_distinct(dates, read_date, TIMESTAMP))

        # A local time stands in for a missing UTCTime, so that one day's games are in order.
        local_times = pc.coalesce(tags["Time"], tags["StartTime"], times_in_dates)
        if local_times.null_count < len(local_times):
            has_utc = (tags.has("UTCDate") | tags.has("UTCTime")) & ~self._ignores_utc
            local_moments = pc.add(moments, _times_of_day(local_times))
            moments = pc.if_else(has_utc, moments, local_moments)

        # A broadcast's chapters are made for the round, so they stand in for a missing Date.
        if moments.null_count:
            made_for_the_round = self._venues.broadcast & ~self._dates_disagree
            moments = pc.coalesce(moments, pc.if_else(made_for_the_round, self._utc_moment, None))
        return moments
