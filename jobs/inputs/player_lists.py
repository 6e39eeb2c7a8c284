"""Read the names of --player and --players-from."""

import csv
import re
from collections.abc import Sequence

from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.option_files import check_option_file, numbered_lines
from plyscore.jobs.storage.locations import Location

_HEADING = re.compile(r"(player|name|user ?name|account)s?", re.IGNORECASE)
# This is a comment, a Markdown fence, or the line in which Excel names its delimiter.
_NOT_A_ROW = re.compile(r"\s*(#|```|sep=.?$)")
_PROFILE = re.compile(
    r"(?:https?://)?(?:www\.)?(?:lichess\.org/@|chess\.com/member)/(?P<account>[\w-]+)\S*",
    re.IGNORECASE,
)
# A spreadsheet quotes a name that has a comma, and may save empty columns after it.
_ONE_CELL = re.compile(r'(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<plain>[^"]*[^\s,;"]))?[\s,;]*')
# One comma may be part of a name such as "Quill, Ansel", unless a number follows it.
_SEVERAL_CELLS = re.compile(r"[\t;]|,.*,|,\s*\d+$")


def _only_cell(line: str) -> str | None:
    """Return the text of a line that has one cell, or None if it has several."""
    cell = _ONE_CELL.fullmatch(line.strip())
    if not cell:
        return None
    if cell["quoted"]:
        return cell["quoted"].replace('""', '"')
    plain = cell["plain"] or ""
    return None if _SEVERAL_CELLS.search(plain) else plain


def _column_of_names(line: str, delimiter: str) -> int | None:
    """Return the column of names if a line is a table's header, and otherwise None."""
    (row,) = csv.reader([line], delimiter=delimiter)
    cells = [cell.strip() for cell in row]
    if sum(1 for cell in cells if cell) < 2:
        return None
    headings = [cell for cell in cells if _HEADING.fullmatch(cell)]
    if len(headings) > 1:
        raise CallError(
            f"--players-from has the columns {' and '.join(headings)}. Keep only the one with "
            "the names that the games use"
        )
    return cells.index(headings[0]) if headings else None


def _cells_of_table(lines: Sequence[str]) -> list[str] | None:
    """Return the cells of a table's column of names, or None if no table has such a heading.

    A line above the heading is kept too. It may be a name, and a title only matches nobody.
    """
    for at, line in enumerate(lines):
        delimiter = max("\t;,", key=line.count)
        column = _column_of_names(line, delimiter)
        if column is not None:
            above = [_only_cell(each) or each.strip(" \t,;") for each in lines[:at]]
            rows = csv.reader(lines[at + 1 :], delimiter=delimiter, skipinitialspace=True)
            below = [row[column] for row in rows if column < len(row)]
            return above + below
    return None


def _cells_of_list(lines: dict[int, str], location: Location) -> list[str]:
    """Return the one cell of each line, without a heading at the top or after an empty line."""
    cells = []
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
        may_be_heading = cell == ""
    return cells


def _name_in(cell: str) -> str:
    """Return the name in a cell, which may also be a link to a profile or start with @."""
    link = _PROFILE.fullmatch(cell)
    return link["account"] if link else cell.removeprefix("@")


def _names_in(location: Location) -> list[str]:
    check_option_file("--players-from", location)
    lines = {
        number: line for number, line in numbered_lines(location) if not _NOT_A_ROW.match(line)
    }
    try:
        cells = _cells_of_table(list(lines.values()))
    except csv.Error as error:
        raise CallError(f"--players-from {location} is not a list of names: {error}") from error
    if cells is None:
        cells = _cells_of_list(lines, location)
    names = [_name_in(cell.strip()) for cell in cells if cell.strip()]
    if not names:
        raise CallError(f"--players-from {location} names nobody. Give one name on each line")
    return names


@checking_the_call()
def chosen_players(names: Sequence[str] | None, file: str | None) -> tuple[str, ...]:
    """Return the names of both options, sorted and each once."""
    chosen = set(names or [])
    if file:
        chosen.update(_names_in(Location.of(file)))
    return tuple(sorted(chosen))
