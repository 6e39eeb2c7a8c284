"""Check and read what options name: a model, a calibration, a list or an encoding."""

import re
from collections.abc import Iterable, Iterator, Sequence

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.containers import unwrap
from plyscore.games.formats.text import TextDecoder
from plyscore.jobs.errors import CallError, JobError, checking_the_call
from plyscore.jobs.storage.locations import Location

_LARGEST_BYTES = 256 << 20
# A CR at the very end of a text is not yet a line break, because the next block may start with LF.
_LINE_BREAK = re.compile(r"\r\n|\n|\r(?!\Z)")


@checking_the_call()
def check_option_file(flag: str, location: Location, names: Sequence[str] = ()) -> None:
    """Refuse what cannot be such a file. `names` are the other values that the option takes."""
    info = location.info()
    if not info or info.kind != "file":
        advice = f"Give a file, or one of {', '.join(names)}" if names else "Check the path"
        raise CallError(f"{flag} {location} is not a file. {advice}")
    if (info.size or 0) > _LARGEST_BYTES:
        raise CallError(f"{flag} {location} is over {_LARGEST_BYTES >> 20} MiB. Check the path")


@checking_the_call()
def read_option_file(flag: str, location: Location, names: Sequence[str] = ()) -> bytes:
    check_option_file(flag, location, names)
    return location.read()


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines in some blocks of UTF-8, without their endings."""
    unfinished = ""
    for block in blocks:
        *lines, unfinished = _LINE_BREAK.split(unfinished + block.decode())
        yield from lines
    yield unfinished.removesuffix("\r")


def numbered_lines(location: Location) -> Iterator[tuple[int, str]]:
    """Yield the lines of a text file with their numbers, however the file was saved."""
    from plyscore.games.formats.ranges import read_chunks  # This imports numba, which is slow.

    decoder = TextDecoder()
    with location.open() as file:
        try:
            for _, chunks in unwrap(read_chunks(file), decoder):
                yield from enumerate(_lines(decoder.blocks(chunks)), start=1)
        except DamagedFileError as error:
            raise JobError(f"{location} is damaged: {error}") from error


def check_encoding(encoding: str | None) -> None:
    try:
        TextDecoder(encoding)
    except (LookupError, ValueError) as error:
        raise CallError(
            f"--encoding {encoding} is not known. Give one of Python's names, such as cp1251"
        ) from error
