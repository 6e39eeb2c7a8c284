"""Read puzzle CSV files in the layouts of Lichess and the IEEE Big Data Cup."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.formats.table_columns import column_key
from plyscore.games.headers import read_rating
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile, find_inputs, without_copies
from plyscore.jobs.inputs.option_files import numbered_lines
from plyscore.jobs.storage.locations import Location

ROW_COLUMNS = pa.schema(
    {
        "source": pa.string(),
        "line_number": pa.int64(),
        "puzzle_id": pa.string(),
        "fen": pa.string(),
        "line": pa.string(),
        "rating": pa.int16(),
    }
)
_REQUIRED_HEADINGS = ("puzzleid", "fen", "moves")
_HEADINGS = (*_REQUIRED_HEADINGS, "rating")  # This is also the order in a file with no header.
_ROWS_IN_A_TABLE = 1024
_MOST_TITLE_LINES = 20
_BOARD = re.compile(r"(\w{1,8}/){7}\w")  # A FEN starts with eight ranks.


class _Layout(NamedTuple):
    delimiter: str
    columns: dict[str, int]  # The column of each of the _HEADINGS that the file has.

    def cells_by_heading(self, line: str) -> dict[str, str]:
        """Return a row's cell under each of the _HEADINGS. One that is missing is empty."""
        cells = _cells(line, self.delimiter)
        found = dict.fromkeys(_HEADINGS, "")
        for heading, column in self.columns.items():
            if column < len(cells):
                found[heading] = cells[column]
        return found


def _cells(line: str, delimiter: str) -> list[str]:
    """Split one line by itself, so that a stray quote spoils only its own row."""
    line = line[: csv.field_size_limit()]
    (row,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in row]


def _likeliest_delimiter(line: str) -> str:
    return max(",;\t|", key=line.count)


def _layout_of_header(line: str) -> _Layout | None:
    """Return the layout that a line gives, or None if it is not a header."""
    delimiter = _likeliest_delimiter(line)
    keys = [column_key(cell) for cell in _cells(line, delimiter)]
    if not all(heading in keys for heading in _REQUIRED_HEADINGS):
        return None
    columns = {heading: keys.index(heading) for heading in _HEADINGS if heading in keys}
    return _Layout(delimiter, columns)


def _layout_without_header(first_row: str, location: Location) -> _Layout:
    columns = {heading: column for column, heading in enumerate(_HEADINGS)}
    layout = _Layout(_likeliest_delimiter(first_row), columns)
    if not _BOARD.match(layout.cells_by_heading(first_row)["fen"]):
        raise CallError(f"{location} is not a puzzle file. It needs PuzzleId, FEN and Moves")
    return layout


def _rows(location: Location) -> Iterator[tuple[object, ...]]:
    """Yield the values of ROW_COLUMNS for each line that is not empty, a title or a header."""
    source = str(location)
    layout = None
    for number, line in numbered_lines(location):
        if not line.strip(' \t,;"'):
            continue
        has_board = _BOARD.search(line)
        # Files that were joined with `cat` have more headers further down.
        if layout is None or not has_board:
            new_layout = _layout_of_header(line)
            if new_layout:
                layout = new_layout
                continue
        if layout is None:
            is_title = not has_board and number <= _MOST_TITLE_LINES
            if is_title:
                continue
            layout = _layout_without_header(line, location)
        cells = layout.cells_by_heading(line)
        rating = read_rating(cells["rating"])
        yield source, number, cells["puzzleid"], cells["fen"], cells["moves"], rating


def read_puzzle_rows(location: Location) -> Iterator[pa.Table]:
    """Yield the rows of a puzzle file as tables of ROW_COLUMNS."""
    rows = _rows(location)
    while batch := list(itertools.islice(rows, _ROWS_IN_A_TABLE)):
        columns = list(zip(*batch, strict=True))
        yield pa.table(columns, schema=ROW_COLUMNS)


def find_puzzle_files(arguments: Sequence[str]) -> list[InputFile]:
    """Return the files that the arguments name, and fail unless each of them holds a puzzle."""
    inputs = find_inputs(arguments, holds_content=lambda _: True)
    files = without_copies(inputs.files)
    for file in files:
        if next(read_puzzle_rows(file.location), None) is None:
            raise CallError(f"{file.location} holds no puzzle")
    if not files:
        raise CallError("the input is empty, so it holds no puzzle")
    return files
