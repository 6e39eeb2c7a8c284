"""Read the moment at which a game began, as an API gives it and as programs save it."""

import contextlib
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# This is a count of seconds, or of milliseconds, since 1970.
_EPOCH = re.compile(r"(?P<seconds>\d{10})(?:\d{3})?(?:\.\d*)?")
# A spreadsheet's "1.50421E+12" is off by up to hours, so all ten digits of the seconds are needed.
_SCIENTIFIC_EPOCH = re.compile(r"(?P<seconds>\d\.\d{9})\d*[eE]\+12")
# This is ISO 8601 with any separators in its date, and with a zone that may be named.
_ISO = re.compile(r"(\d{4})[-./](\d\d)[-./](\d\d)(.*?) ?(?:UTC|GMT)?")
_PYTHONS_REPR = re.compile(
    r"datetime\.datetime\((?P<numbers>[\d, ]+)(?:tzinfo=[\w.]*utc(?:\(\))?)?\)"
)


def _parse(text: str) -> datetime:
    match = _EPOCH.fullmatch(text) or _SCIENTIFIC_EPOCH.fullmatch(text)
    if match:
        seconds = int(match["seconds"].replace(".", ""))
        return datetime.fromtimestamp(seconds, UTC)
    match = _ISO.fullmatch(text)
    if match:
        year, month, day, time_and_offset = match.groups()
        return datetime.fromisoformat(f"{year}-{month}-{day}{time_and_offset}")
    match = _PYTHONS_REPR.fullmatch(text)
    if match:
        return _from_numbers([int(digits) for digits in re.findall(r"\d+", match["numbers"])])
    return parsedate_to_datetime(text)  # This reads "Sat, 20 Apr 2024 17:31:08 GMT".


def _from_numbers(numbers: list[int]) -> datetime:
    """Return the moment of a year, a month, a day and any parts of a time, to the second."""
    year, month, day, *time = numbers
    hour, minute, second, *_ = [*time, 0, 0, 0]
    return datetime(year, month, day, hour, minute, second)


def read_moment(text: str) -> datetime | None:
    """Return a moment in UTC, or None if it is unclear. One with no zone is taken to be in UTC."""
    with contextlib.suppress(ValueError, OverflowError):
        moment = _parse(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
