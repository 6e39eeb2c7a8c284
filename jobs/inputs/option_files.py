"""The lines of a text file, however it was saved."""

import itertools
import re
from collections.abc import Iterator, Sequence

from plyscore.games.formats.containers import unwrap
from plyscore.games.formats.ranges import read_chunks
from plyscore.games.formats.text import TextDecoder
from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.storage.locations import Location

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


def numbered_lines(location: Location) -> Iterator[tuple[int, str]]:
    with location.open() as file:
        for _, chunks in unwrap(read_chunks(file), decoder := TextDecoder()):
            held, numbers = "", itertools.count(1)
            for block in itertools.chain(decoder.blocks(chunks), [b"\n"]):
                # A CR at a block's end waits for its LF.
                *lines, held = re.split(r"\r\n|\n|\r(?!\Z)", held + block.decode())
                yield from ((next(numbers), line.lstrip("\ufeff")) for line in lines)
