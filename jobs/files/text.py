"""The lines of a text file, however it was saved."""

import itertools
import re
from collections.abc import Iterator

from games.containers import unwrap
from games.entries import text_blocks
from games.ranges import read_chunks
from jobs.files.storage import Location


def numbered_lines(location: Location) -> Iterator[tuple[int, str]]:
    with location.open() as file:
        for _, chunks in unwrap(read_chunks(file)):
            held, numbers = "", itertools.count(1)
            for block in itertools.chain(text_blocks(chunks), [b"\n"]):
                # A CR at a block's end waits for its LF.
                *lines, held = re.split(r"\r\n|\n|\r(?!\Z)", held + block.decode())
                yield from ((next(numbers), line.lstrip("\ufeff")) for line in lines)
