"""Reading the names of --player and --players-from."""

import re
from collections.abc import Sequence

from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import check_option_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_HEADING = re.compile(r"(player|name|user ?name|account)s?", re.I)
_PROFILE = re.compile(
    r"(?:https?://)?(?:www\.)?(?:lichess\.org/@|chess\.com/member)/([\w-]+)\S*", re.I
)
# A spreadsheet quotes a name that has a comma, and may save empty columns after it.
_ONE_CELL = re.compile(r'(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<plain>[^"\t;].*?))?[\s,;]*')


def _name_in(line: str) -> str | None:
    """Return the name on a line, which may be empty, or None if the line has several columns."""
    cell = _ONE_CELL.fullmatch(line.strip())
    if not cell or re.search(r"[\t;]|,.*,", cell["plain"] or ""):
        return None
    name = (cell["plain"] or (cell["quoted"] or "").replace('""', '"')).strip()
    return profile[1] if (profile := _PROFILE.fullmatch(name)) else name.removeprefix("@")


def _names_in(location: Location) -> list[str]:
    check_option_file("--players-from", location)
    names = list[str]()
    for number, line in numbered_lines(location):
        if line.lstrip().startswith("#"):
            continue
        if (name := _name_in(line)) is None:
            raise CallError(
                f"{location} line {number} has several columns. Give one name on each line"
            )
        if name and (names or not _HEADING.fullmatch(name)):
            names.append(name)
    if not names:
        raise CallError(f"--players-from {location} names nobody. Give one name on each line")
    return names


@checking_the_call()
def chosen_players(names: Sequence[str] | None, file: str | None) -> tuple[str, ...]:
    """Return the names of both options, sorted and each once."""
    return tuple(sorted({*(names or []), *(_names_in(Location.of(file)) if file else [])}))
