"""Reading the file of --exclude, which has game ids or links in a list or in a table."""

import re

import pyarrow as pa

from plyscore.games.identity import ids_of_links
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import check_option_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_COMMENT = re.compile(r"(^|\s)#.*")
_SEPARATORS = re.compile(r"""[\s,;|"'<>()\[\]]+""")
_HEADING = re.compile(r"\b(game[ _]?)?(id|link|url|site|game)s?\b", re.I)
_ID = re.compile(r"lichess:\w{8}|chesscom:[a-z]+:\d+|[0-9a-f]{24}")
_LINK = re.compile(r"://|\w\.[a-z]{2,}/", re.I)
_BARE_LICHESS_ID = re.compile(r"[A-Za-z0-9]{8}")


def game_ids_in(line: str) -> list[str] | None:
    """Return the games that a line names, or None if its only links are not those of games."""
    words = [word.rstrip(".") for word in _SEPARATORS.split(line) if word]
    links = pa.array([word for word in words if _LINK.search(word)], pa.string())
    found = ids_of_links(links).drop_null().to_pylist() if len(links) else []
    if found := found + [word for word in words if _ID.fullmatch(word)]:
        # A table may also link to a player or an event, but a list has only games.
        is_list = len(links) == len(words)
        return None if is_list and len(found) < len(links) else found
    if words and _BARE_LICHESS_ID.fullmatch(words[0]):
        return [f"lichess:{words[0]}"]
    return None if len(links) else []


@checking_the_call()
def read_exclusions(given: str) -> list[str]:
    """Return the ids of the games. A line that names none is refused, unless it is a heading."""
    check_option_file("--exclude", location := Location.of(given))
    ids, strays = list[str](), list[str]()
    for number, written in numbered_lines(location):
        line = _COMMENT.sub("", written).strip(' \t,;"')
        if (found := game_ids_in(line)) is None:
            raise CallError(
                f"{location} line {number} has a link that is not known to be a game's: "
                f"{line[:100]}. Give that game's game_id from the scored output"
            )
        if found:
            ids += found
        elif not ids and _HEADING.search(line):
            strays.clear()  # the lines above the heading were titles
        elif line and not strays:
            strays.append(f"line {number} has no game_id or link to a game: {line[:60]}")
    if strays:
        raise CallError(f"{location} {strays[0]}")
    return list(dict.fromkeys(ids))
