"""The file of --exclude: game ids or links, as a list or as any column of a table."""

import re

import pyarrow as pa

from plyscore.games.identity import ids_of_links
from plyscore.jobs.errors import CallError, explained
from plyscore.jobs.inputs.option_files import check_chosen_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_COMMENT = re.compile(r"(^|\s)#.*")
_SEPARATORS = re.compile(r"""[\s,;|"'<>()\[\]]+""")
_HEADING = re.compile(r"\b(game[ _]?)?(id|link|url|site|game)s?\b", re.I)
_ID = re.compile(r"lichess:\w{8}|chesscom:(live|daily):\d+|[0-9a-f]{24}")
_BARE_LICHESS_ID = re.compile(r"[A-Za-z0-9]{8}")


def _ids_in(line: str) -> list[str]:
    words = [word.rstrip(".") for word in _SEPARATORS.split(line) if word]
    linked = (
        ids_of_links(pa.array(words, pa.string())).drop_null().to_pylist() if "/" in line else []
    )
    found = linked + [word for word in words if _ID.fullmatch(word)]
    return found or [f"lichess:{word}" for word in words[:1] if _BARE_LICHESS_ID.fullmatch(word)]


def read_exclusions(given: str) -> list[str]:
    check_chosen_file("--exclude", location := Location.of(given))
    ids, strays = list[str](), list[str]()
    with explained(f"read {location}"):
        for number, written in numbered_lines(location):
            line = _COMMENT.sub("", written).strip(' \t,;"')
            if found := _ids_in(line):
                ids += found
            elif not ids and _HEADING.search(line):
                strays.clear()  # they were titles
            elif line and not strays:
                strays.append(f"line {number} has no game_id or link to a game: {line[:60]}")
    if strays:
        raise CallError(f"{location} {strays[0]}")
    return list(dict.fromkeys(ids))
