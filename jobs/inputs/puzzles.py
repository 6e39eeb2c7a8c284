"""Reading puzzle CSV files in the layouts of Lichess and the IEEE Big Data Cup."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence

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
_HEADINGS = ("puzzleid", "fen", "moves", "rating")  # also the order in a file with no header
_TABLE_ROWS, _MOST_TITLE_LINES = 1024, 20
_BOARD = re.compile(r"(\w{1,8}/){7}\w")


def _cells(line: str, delimiter: str) -> list[str]:
    """Split one line by itself, so that a stray quote spoils only its own row."""
    line = line[: csv.field_size_limit()]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _header_places(cells: list[str]) -> list[int | None] | None:
    names = list(map(column_key, cells))
    if not set(_HEADINGS[:3]) <= set(names):
        return None
    return [names.index(heading) if heading in names else None for heading in _HEADINGS]


def _rows(location: Location) -> Iterator[tuple[object, ...]]:
    source, delimiter, places = str(location), "", list[int | None](range(len(_HEADINGS)))
    for number, line in numbered_lines(location):
        has_board = _BOARD.search(line)
        if not line.strip(' \t,;"'):
            continue
        if not (delimiter and has_board):
            likeliest = max(",;\t|", key=line.count)
            # Files that were joined with `cat` repeat the header.
            if header := _header_places(_cells(line, likeliest)):
                delimiter, places = likeliest, header
                continue
            if not delimiter and not has_board and number <= _MOST_TITLE_LINES:
                continue
            if not delimiter and not _BOARD.match("".join(_cells(line, likeliest)[1:2])):
                raise CallError(
                    f"{location} is not a puzzle file. It needs PuzzleId, FEN and Moves"
                )
            delimiter = delimiter or likeliest
        cells = _cells(line, delimiter)
        *texts, rating = (cells[at] if at is not None and at < len(cells) else "" for at in places)
        yield source, number, *texts, read_rating(rating)


def read_puzzle_rows(location: Location) -> Iterator[pa.Table]:
    rows = _rows(location)
    while some := list(itertools.islice(rows, _TABLE_ROWS)):
        yield pa.table(list(zip(*some, strict=True)), schema=ROW_COLUMNS)


def find_puzzle_files(arguments: Sequence[str]) -> list[InputFile]:
    files = without_copies(find_inputs(arguments, holds_content=lambda _: True).files)
    for file in files:
        if next(read_puzzle_rows(file.location), None) is None:
            raise CallError(f"{file.location} holds no puzzle")
    if not files:
        raise CallError("the input is empty, so it holds no puzzle")
    return files
