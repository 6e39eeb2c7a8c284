"""Read the moment at which a game began, as an API gives it and as programs save it."""

import contextlib
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# Seconds or milliseconds since 1970. A spreadsheet's "1.50421E+12" is off by up to hours, so it
# does not match.
_EPOCH = re.compile(r"(\d{10})(?:\d{3})?(?:\.\d*)?|(\d\.\d{9})\d*[eE]\+12")
# ISO 8601 with any separators in its date, and a zone that may be named.
_ISO = re.compile(r"(\d{4})[-./](\d\d)[-./](\d\d)(.*?) ?(?:UTC|GMT)?")
_PYTHONS_REPR = re.compile(r"datetime\.datetime\(([\d, ]+)(?:tzinfo=[\w.]*utc(?:\(\))?)?\)")


def _parse(text: str) -> datetime:
    if match := _EPOCH.fullmatch(text):
        seconds = int((match[1] or match[2]).replace(".", ""))
        return datetime.fromtimestamp(seconds, UTC)
    if match := _ISO.fullmatch(text):
        return datetime.fromisoformat(match.expand(r"\1-\2-\3\4"))
    if match := _PYTHONS_REPR.fullmatch(text):
        year, month, day, *time = map(int, re.findall(r"\d+", match[1]))
        hour, minute, second = [*time, 0, 0, 0][:3]
        return datetime(year, month, day, hour, minute, second)
    return parsedate_to_datetime(text)  # such as "Sat, 20 Apr 2024 17:31:08 GMT"


def read_moment(text: str) -> datetime | None:
    """Return a moment in UTC, or None if it is unclear. One with no zone is taken to be in UTC."""
    with contextlib.suppress(ValueError, OverflowError):
        moment = _parse(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
