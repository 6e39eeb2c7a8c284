"""Recognise a CSV file of games from its first bytes, and find how it is laid out."""

import csv
import re
from typing import NamedTuple

from plyscore.games.formats.table_columns import is_other_table, moves_columns
from plyscore.games.formats.tables import STARTS_WITH_TAG

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30
# A line of plain PGN is a tag, or is a first move with no delimiter after it.
_PGN_LINE = re.compile(r'\s*(\[\w+ "[^"]*"\]\s*$|1\. ?[A-Za-z]{1,2}\d[^,;\t|]*$)')
# A cell that holds PGN is quoted, so the quotes of its first tag are doubled.
_QUOTED_PGN = re.compile(rf'(?:^|[{_DELIMITERS}]) *"\[\w+ ""[^\]]')
# This is an opening quote, or one of White's twenty first moves.
_STARTS_A_GAME = re.compile(r'"|(1\. ?)?([a-h][12]-?)?([a-h][34]|N[acfh]3)\b')
_NUMBER = re.compile(r"[\d\s.,]*")


class Layout(NamedTuple):
    """How a CSV file is laid out."""

    delimiter: str
    skipped_lines: int  # These are the titles and the header.
    names: list[str]
    moves: int | None  # The index of the column of games, or None if the table holds none.


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """Return the rows in some lines, without the empty ones."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [row for row in rows if any(row)]


def _is_title_above_pgn(names: list[str], lines_below: list[str]) -> bool:
    """Return whether a line such as "Moves" is a title above plain PGN, and not a header."""
    if not lines_below:
        return False
    if len(names) > 1:
        return bool(_PGN_LINE.match(lines_below[0]))
    if lines_below[0].startswith('"'):
        return False
    # In a table of one column, every line starts a game. The last line here may be cut short.
    whole_lines = lines_below[:-1] or lines_below
    return not all(_STARTS_A_GAME.match(line) for line in whole_lines)


def _has_only_numbers(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _layout_by_names(lines: list[str], at: int, delimiter: str) -> Layout | None:
    """Return the layout if line `at` is a header that names a column of moves."""
    header = next(csv.reader([lines[at]], delimiter=delimiter, skipinitialspace=True))
    names = [name.strip() for name in header]
    if is_other_table(names):
        return Layout(delimiter, at + 1, names, moves=None)
    candidates = moves_columns(names)
    if not candidates:
        return None
    lines_below = [line for line in lines[at + 1 :] if line.strip()]
    if _is_title_above_pgn(names, lines_below):
        return None
    rows = _rows(lines_below, delimiter)
    for name in candidates:
        column = names.index(name)
        if not _has_only_numbers(rows, column):  # Such a column only counts the moves.
            return Layout(delimiter, at + 1, names, moves=column)
    return None


def _layout_by_content(lines: list[str], at: int) -> Layout | None:
    """Return the layout if line `at` starts a row with a whole PGN in a quoted cell."""
    row_by_delimiter = {delimiter: _rows(lines[at:], delimiter)[0] for delimiter in _DELIMITERS}
    most_cells_first = sorted(_DELIMITERS, key=lambda mark: -len(row_by_delimiter[mark]))
    for delimiter in most_cells_first:
        row = row_by_delimiter[delimiter]
        pgn_columns = [index for index, cell in enumerate(row) if re.match(STARTS_WITH_TAG, cell)]
        if not pgn_columns:
            continue
        rows_above = _rows(lines[:at], delimiter)
        has_header = bool(rows_above) and len(rows_above[-1]) == len(row)
        names = [name.strip() for name in rows_above[-1]] if has_header else [""] * len(row)
        return Layout(delimiter, at, names, moves=pgn_columns[0])
    return None


def find_layout(head: bytes) -> Layout | None:
    """Return the layout of the CSV file that starts with these bytes, or None if it is not one."""
    text, _, _ = head.partition(b"\0")  # Whatever follows a zero byte is not text.
    lines = [line.decode("utf-8-sig", "replace") for line in text.splitlines(keepends=True)]
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if _PGN_LINE.match(line):
            return None
        commonest_first = sorted(_DELIMITERS, key=line.count, reverse=True)
        for delimiter in commonest_first:
            layout = _layout_by_names(lines, at, delimiter)
            if layout:
                return layout
        if _QUOTED_PGN.search(line):
            return _layout_by_content(lines, at)
    return None
