"""Read the file of --exclude, which has game ids or links in a list or in a table."""

import re

import pyarrow as pa

from plyscore.games.identity import ids_of_links
from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import check_option_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_COMMENT = re.compile(r"(^|\s)#.*")
_SEPARATORS = re.compile(r"""[\s,;|"'<>()\[\]]+""")
_HEADING = re.compile(r"\b(game[ _]?)?(id|link|url|site|game)s?\b", re.IGNORECASE)
_ID = re.compile(r"lichess:\w{8}|chesscom:[a-z]+:\d+|[0-9a-f]{24}")
_LINK = re.compile(r"://|\w\.[a-z]{2,}/", re.IGNORECASE)
_BARE_LICHESS_ID = re.compile(r"[A-Za-z0-9]{8}")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]+|[A-Z]+|\d+")


def _bare_lichess_ids(words: list[str]) -> list[str]:
    """Return the ids among a line's words, where any eight letters or digits could be one.

    A plain word, as in the title "Excluded games", counts only in a line that has nothing but ids.
    A name such as "Magnus99" is taken for an id too. It matches no game, so it does no harm.
    """
    possible = [word for word in words if _BARE_LICHESS_ID.fullmatch(word)]
    likely = [word for word in possible if not _PLAIN_WORD.fullmatch(word)]
    has_only_ids = possible == words and (len(words) == 1 or bool(likely))
    return [f"lichess:{word}" for word in (possible if has_only_ids else likely)]


def game_ids_in(line: str) -> list[str] | None:
    """Return the games that a line names, or None if a link that should be a game's is not."""
    words = [word.rstrip(".") for word in _SEPARATORS.split(line) if word]
    links = [word for word in words if _LINK.search(word)]
    linked_ids = ids_of_links(pa.array(links)).drop_null().to_pylist() if links else []
    written_ids = [word for word in words if _ID.fullmatch(word)]
    # A row of a table may also link to a player or an event, but a list of links has only games.
    is_list_of_links = len(links) == len(words)
    if is_list_of_links and len(linked_ids) < len(links):
        return None
    if linked_ids or written_ids:
        return linked_ids + written_ids
    if links:
        # The unknown link is probably the game's, unless the row starts with the game's id.
        return _bare_lichess_ids(words[:1]) or None
    return _bare_lichess_ids(words)


@checking_the_call()
def read_exclusions(given: str) -> list[str]:
    """Return the ids of the games. A line that names none is refused, unless it is a heading."""
    location = Location.of(given)
    check_option_file("--exclude", location)
    ids: list[str] = []
    first_complaint = None
    for number, written in numbered_lines(location):
        line = _COMMENT.sub("", written).strip(' \t,;"')
        found = game_ids_in(line)
        if found is None:
            raise CallError(
                f"{location} line {number} has a link that is not known to be a game's: "
                f"{line[:100]}. Give that game's game_id from the scored output"
            )
        if found:
            ids += found
        elif not ids and _HEADING.search(line):
            first_complaint = None  # The lines above the heading were only titles.
        elif line and first_complaint is None:
            first_complaint = f"line {number} has no game_id or link to a game: {line[:60]}"
    if first_complaint:
        raise CallError(f"{location} {first_complaint}")
    return list(dict.fromkeys(ids))
