"""Reading the names of --player and --players-from."""

import csv
import re
from collections.abc import Sequence

from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import check_option_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_HEADING = re.compile(r"(player|name|user ?name|account)s?", re.I)
_NOT_A_ROW = re.compile(r"\s*(#|```|sep=.?$)")
_PROFILE = re.compile(
    r"(?:https?://)?(?:www\.)?(?:lichess\.org/@|chess\.com/member)/([\w-]+)\S*", re.I
)
# A spreadsheet quotes a name that has a comma, and may save empty columns after it.
_ONE_CELL = re.compile(r'(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<plain>[^"]*[^\s,;"]))?[\s,;]*')
_SEVERAL_CELLS = re.compile(r"[\t;]|,.*,|,\s*\d+$")


def _only_cell(line: str) -> str | None:
    """Return the text of a line that has one cell, or None if it has several."""
    cell = _ONE_CELL.fullmatch(line.strip())
    if not cell or _SEVERAL_CELLS.search(cell["plain"] or ""):
        return None
    return cell["plain"] or (cell["quoted"] or "").replace('""', '"')


def _in_table(lines: Sequence[str]) -> list[str] | None:
    """Return the cells of a table's column of names, or None if no table has such a heading.

    A line above the heading is kept too. It may be a name, and a title only matches nobody.
    """
    for at, line in enumerate(lines):
        delimiter = max("\t;,", key=line.count)
        (cells,) = csv.reader([line], delimiter=delimiter)
        columns = [n for n, cell in enumerate(cells) if _HEADING.fullmatch(cell.strip())]
        if columns and sum(bool(cell.strip()) for cell in cells) > 1:
            above = [_only_cell(each) or each.strip(" \t,;") for each in lines[:at]]
            rows = csv.reader(lines[at + 1 :], delimiter=delimiter, skipinitialspace=True)
            return above + [row[columns[0]] for row in rows if len(row) > columns[0]]
    return None


def _listed(lines: dict[int, str], location: Location) -> list[str]:
    """Return the one cell of each line, without a heading at the top or after an empty line."""
    cells = list[str]()
    may_be_heading = True
    for number, line in lines.items():
        cell = _only_cell(line)
        if cell is None:
            raise CallError(
                f"{location} line {number} has several columns. Give one name on each line, or "
                "head the column of names with Player"
            )
        if not (may_be_heading and _HEADING.fullmatch(cell)):
            cells.append(cell)
        may_be_heading = not cell
    return cells


def _names_in(location: Location) -> list[str]:
    check_option_file("--players-from", location)
    lines = {n: line for n, line in numbered_lines(location) if not _NOT_A_ROW.match(line)}
    try:
        column = _in_table(list(lines.values()))
    except csv.Error as error:
        raise CallError(f"--players-from {location} is not a list of names: {error}") from error
    cells = filter(None, map(str.strip, _listed(lines, location) if column is None else column))
    names = [link[1] if (link := _PROFILE.fullmatch(c)) else c.removeprefix("@") for c in cells]
    if not names:
        raise CallError(f"--players-from {location} names nobody. Give one name on each line")
    return names


@checking_the_call()
def chosen_players(names: Sequence[str] | None, file: str | None) -> tuple[str, ...]:
    """Return the names of both options, sorted and each once."""
    return tuple(sorted({*(names or []), *(_names_in(Location.of(file)) if file else [])}))
