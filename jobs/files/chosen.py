"""A small file that an option names."""

from collections.abc import Sequence

from jobs.errors import CallError, explained
from jobs.files.storage import Location

_MOST_CHOSEN_BYTES = 256 << 20


def check_chosen_file(flag: str, location: Location, names: Sequence[str] = ()) -> None:
    """`names` are the other things that it may be given."""
    with explained(f"read {location}"):
        info = location.info()
        if not info or info["type"] != "file":
            advice = f"give one, or {', '.join(names)}" if names else "check the path"
            raise CallError(f"{flag} {location} is not a file: {advice}")
        if (info["size"] or 0) > _MOST_CHOSEN_BYTES:
            raise CallError(
                f"{flag} {location} is over {_MOST_CHOSEN_BYTES >> 20} MiB: check the path"
            )


def read_chosen_file(flag: str, location: Location, names: Sequence[str] = ()) -> bytes:
    check_chosen_file(flag, location, names)
    with explained(f"read {location}"):
        return location.read()
