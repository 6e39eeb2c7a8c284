"""Read the rows of a CSV file of games in bounded memory. A bad row costs only itself."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Self

import pyarrow as pa

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, DamagedFileError, Fault
from plyscore.games.formats.csv_layout import Layout
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.tables import table_entries

_MOST_ROWS_IN_A_BATCH = 1024
_MOST_BYTES_IN_A_BATCH = 4 << 20
# A longer line is shortened to this, which is still long enough to be rejected as too large.
_LONGEST_LINE = MAX_GAME_BYTES + 16
_PGN_TAG = re.compile(r'\[\w+ "')
_QUOTED_CELL = re.compile(r'"[^"\r\n]')
_BAD_QUOTES = Fault("bad_record", "the quotes in this row do not pair up")


class _Lines:
    """An iterator over a stream's lines, for `csv` to read.

    A row may have many lines. Those of the current row are kept in `row`, so that a bad row can be
    shown, and lines that do not belong to it can be read again.
    """

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.row: list[str] = []
        self.row_size = 0
        self.cut_line = ""  # If the stream is damaged, this is the start of the line that it cut.
        self._given_back: deque[str] = deque()
        self._unread = self._split(blocks)

    def _split(self, blocks: Iterable[bytes]) -> Iterator[str]:
        """Yield each line with its ending. A line over the size limit loses some of its middle."""
        last_line = b""  # This waits for the next block, in which it may go on.
        try:
            for block in blocks:
                lines = (last_line + block).splitlines(keepends=True)
                last_line = lines.pop() if lines else b""
                for line in lines:
                    yield line.decode(errors="ignore")
                if len(last_line) > _LONGEST_LINE:
                    possible_ending = last_line[-2:]
                    last_line = last_line[: _LONGEST_LINE - 2] + possible_ending
        except DamagedFileError:
            if last_line.endswith((b"\n", b"\r")):
                yield last_line.decode(errors="ignore")
            else:
                self.cut_line = last_line.decode(errors="ignore")
            raise
        if last_line:
            yield last_line.decode(errors="ignore")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self.take()
        if line is None:
            raise StopIteration
        self.add_to_row(line)
        if self.row_size > MAX_GAME_BYTES:
            raise csv.Error("the row is too large")
        return line

    def take(self) -> str | None:
        """Return the next line without adding it to the current row, or None at the end."""
        if self._given_back:
            return self._given_back.popleft()
        return next(self._unread, None)

    def give_back(self, lines: list[str]) -> None:
        """Let these lines be the next to be read."""
        self._given_back.extendleft(reversed(lines))

    def start_row(self) -> None:
        self.row = []
        self.row_size = 0

    def add_to_row(self, line: str) -> None:
        """Add a line to the current row, unless that is already too large."""
        if self.row_size <= MAX_GAME_BYTES:
            self.row.append(line)
            self.row_size += len(line)


def _seems_to_start_a_row(line: str, delimiter: str, moves_column: int) -> bool:
    """Return whether a line looks like the start of a row, and not like more of a cell's PGN."""
    if _QUOTED_CELL.match(line):
        return True
    reaches_the_moves = line.count(delimiter) >= max(moves_column, 1)
    return reaches_the_moves and not _PGN_TAG.match(line)


def _skip_broken_row(lines: _Lines, delimiter: str, moves_column: int) -> Entry:
    """Reject a row that `csv` cannot read.

    An open quote may have swallowed the rows that follow. So the row is read again from its first
    line, and only up to the next line that looks like the start of a row.
    """
    first_line, *later_lines = lines.row
    lines.give_back(later_lines)
    lines.start_row()
    lines.add_to_row(first_line)
    for line in iter(lines.take, None):
        if _seems_to_start_a_row(line, delimiter, moves_column):
            lines.give_back([line])
            break
        lines.add_to_row(line)
    return make_entry("".join(lines.row).encode(), _BAD_QUOTES)


def _rows(lines: _Lines, layout: Layout, moves_column: int) -> Iterator[list[str] | Entry]:
    """Yield the cells of each row, or a rejected entry if the row is bad."""
    for _ in range(layout.skipped_lines):
        lines.take()
    width = len(layout.names)
    # A header that ends in a delimiter has nameless last columns, which rows may leave out.
    named_columns = [column for column, name in enumerate(layout.names) if name]
    fewest_cells = max([*named_columns, moves_column]) + 1
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    while True:
        lines.start_row()
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield _skip_broken_row(lines, layout.delimiter, moves_column)
            continue
        # Joined files repeat their header, and pasted ones end in a Markdown fence.
        if not any(cells) or cells == layout.names or cells == ["```"]:
            continue
        if len(cells) < fewest_cells or any(cells[width:]):
            detail = f"this row has {len(cells)} cells, but the header has {width}"
            yield make_entry("".join(lines.row).strip().encode(), Fault("bad_record", detail))
        else:
            padding = [""] * (width - len(cells))
            yield cells[:width] + padding


class _Batch:
    """Good rows that wait to be turned into entries together, which is much quicker."""

    def __init__(self, names: list[str], moves_column: int) -> None:
        self._names = names
        self._moves_column = moves_column
        self._rows: list[list[str]] = []
        self._size = 0

    def add(self, cells: list[str], size: int) -> None:
        self._rows.append(cells)
        self._size += size

    def is_full(self) -> bool:
        return len(self._rows) == _MOST_ROWS_IN_A_BATCH or self._size >= _MOST_BYTES_IN_A_BATCH

    def flush(self) -> Iterator[Entry]:
        """Yield the entries of the rows, and empty the batch."""
        if not self._rows:
            return
        columns = [
            pa.array([cell or None for cell in cells], pa.string())
            for cells in zip(*self._rows, strict=True)
        ]
        self._rows = []
        self._size = 0
        by_name = dict(zip(self._names, columns, strict=True))
        moves_name = self._names[self._moves_column]
        by_name[moves_name] = columns[self._moves_column]  # Another column may have the same name.
        for _, entry in table_entries(pa.table(by_name), moves_name):
            yield entry


def csv_entries(blocks: Iterable[bytes], layout: Layout) -> Iterator[Entry]:
    """Yield at least one entry for each row that is not empty, in the order of the rows."""
    if layout.moves is None:
        return
    # The default limit is less than a well annotated game. It can only be set for the process.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_GAME_BYTES))
    lines = _Lines(blocks)
    batch = _Batch(layout.names, layout.moves)
    try:
        for row in _rows(lines, layout, layout.moves):
            if isinstance(row, Entry):
                yield from batch.flush()
                yield row
            else:
                batch.add(row, lines.row_size)
                if batch.is_full():
                    yield from batch.flush()
    except DamagedFileError:
        yield from batch.flush()
        cut_row = ("".join(lines.row) + lines.cut_line).strip()
        if cut_row:
            yield make_entry(cut_row.encode(), CUT_OFF)
        raise
    yield from batch.flush()
