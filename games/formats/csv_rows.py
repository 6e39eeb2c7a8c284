"""Recognise a CSV file of games, and read its rows in bounded memory."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, DamagedFileError, Fault
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.tables import (
    STARTS_WITH_TAG,
    is_other_table,
    moves_columns,
    table_entries,
)

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30
_BATCH_ROWS, _BATCH_BYTES = 1024, 4 << 20
_PGN_LINE = re.compile(r'\s*(\[\w+ "[^"]*"\]\s*$|1\. ?[A-Za-z]{1,2}\d[^,;\t|]*$)')
_QUOTED_PGN = re.compile(rf'(?:^|[{_DELIMITERS}]) *"\[\w+ ""[^\]]')
_STARTS_A_GAME = re.compile(r'"|(1\. ?)?([a-h][12]-?)?([a-h][34]|N[acfh]3)\b')
_BAD_QUOTES = Fault("bad_record", "the quotes in this row do not pair up")


class Layout(NamedTuple):
    """How a CSV file is laid out."""

    delimiter: str
    skipped_lines: int  # the titles and the header
    names: list[str]
    moves: int | None  # the index of the column of games, or None if the table holds none


def _sample_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [
        row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if any(row)
    ]


def _layout_by_names(lines: list[str], at: int, delimiter: str) -> Layout | None:
    """Return the layout if line `at` is a header that names a column of moves."""
    (names,) = _sample_rows(lines[at : at + 1], delimiter) or [[]]
    names = [name.strip() for name in names]
    if is_other_table(names):
        return Layout(delimiter, at + 1, names, None)
    if not (candidates := moves_columns(names)):
        return None
    below = [line for line in lines[at + 1 :] if line.strip()]
    # The line may be only a title above some PGN.
    if len(names) == 1:
        is_quoted = any(line.startswith('"') for line in below[:1])
        if not is_quoted and not all(map(_STARTS_A_GAME.match, below[:-1] or below)):
            return None
    elif below and _PGN_LINE.match(below[0]):
        return None
    rows = _sample_rows(below, delimiter)
    for index in map(names.index, candidates):
        cells = [row[index] for row in rows if index < len(row) and row[index]]
        if not cells or any(re.search(r"[^\d\s.,]", cell) for cell in cells):  # not a count
            return Layout(delimiter, at + 1, names, index)
    return None


def _layout_by_content(lines: list[str], at: int) -> Layout | None:
    """Return the layout if line `at` starts a row with a whole PGN in a quoted cell."""
    firsts = {mark: _sample_rows(lines[at:], mark)[0] for mark in _DELIMITERS}
    for delimiter, row in sorted(firsts.items(), key=lambda item: -len(item[1])):
        for index, cell in enumerate(row):
            if re.match(STARTS_WITH_TAG, cell):
                above = _sample_rows(lines[:at], delimiter)[-1:]
                if above and len(above[0]) == len(row):
                    return Layout(delimiter, at, [name.strip() for name in above[0]], index)
                return Layout(delimiter, at, [""] * len(row), index)
    return None


def find_layout(head: bytes) -> Layout | None:
    """Return the layout of the CSV file that starts with these bytes, or None if it is not one."""
    text = head.partition(b"\0")[0]
    lines = [line.decode("utf-8-sig", "replace") for line in text.splitlines(keepends=True)]
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if _PGN_LINE.match(line):
            break
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            if layout := _layout_by_names(lines, at, delimiter):
                return layout
        if _QUOTED_PGN.search(line):
            return _layout_by_content(lines, at)
    return None


def _split_lines(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield each line with its ending. A line over the size limit loses some of its middle."""
    held = b""
    try:
        for block in blocks:
            *lines, held = (held + block).splitlines(keepends=True) or [b""]
            yield from (line.decode(errors="ignore") for line in lines)
            if len(held) > MAX_GAME_BYTES + 16:
                held = held[: MAX_GAME_BYTES + 14] + held[-2:]
    except DamagedFileError as error:
        if held.endswith((b"\n", b"\r")):
            yield held.decode(errors="ignore")
            held = b""
        raise _CutLineError(error, held.decode(errors="ignore")) from None
    if held:
        yield held.decode(errors="ignore")


class _CutLineError(Exception):
    """Carries the damage that ended a stream, and the start of the line that it cut."""

    def __init__(self, damage: DamagedFileError, text: str) -> None:
        self.damage, self.text = damage, text


class _Lines:
    """The lines that `csv` reads. Those of the current row are kept, so they can be read again."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.row: list[str] = []
        self.size = 0
        self.again = deque[str]()
        self._source = _split_lines(blocks)

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.take()
        if line is None:
            raise StopIteration
        self.row.append(line)
        self.size += len(line)
        if self.size > MAX_GAME_BYTES:
            raise csv.Error("the row is too large")
        return line

    def take(self) -> str | None:
        """Return the next line without adding it to the current row, or None at the end."""
        return self.again.popleft() if self.again else next(self._source, None)


def _skip_broken_row(lines: _Lines, delimiter: str, moves: int) -> Entry:
    """Reject a row that `csv` cannot read, and give back the rows that an open quote swallowed."""
    lines.again.extendleft(reversed(lines.row[1:]))
    del lines.row[1:]
    size = len(lines.row[0])
    while (line := lines.take()) is not None:
        has_cells = line.count(delimiter) >= max(moves, 1) and not re.match(r'\[\w+ "', line)
        if has_cells or re.match(r'"[^"\r\n]', line):
            lines.again.appendleft(line)
            break
        lines.row += [line] if size <= MAX_GAME_BYTES else []
        size += len(line)
    return make_entry("".join(lines.row).encode(), _BAD_QUOTES)


def _rows(lines: _Lines, layout: Layout, moves: int) -> Iterator[list[str] | Entry]:
    """Yield the cells of each row, or a rejected entry if the row is bad."""
    for _ in range(layout.skipped_lines):
        lines.take()
    width = len(layout.names)
    # A header that ends in a delimiter has last columns that rows may leave out.
    needed = 1 + max(index for index, name in enumerate(layout.names) if name or index == moves)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    while True:
        lines.row, lines.size = [], 0
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield _skip_broken_row(lines, layout.delimiter, moves)
            continue
        # Joined files repeat their header, and pasted ones end in a Markdown fence.
        if not any(cells) or cells in (layout.names, ["```"]):
            continue
        if len(cells) < needed or any(cells[width:]):
            detail = f"this row has {len(cells)} cells, but the header has {width}"
            yield make_entry("".join(lines.row).strip().encode(), Fault("bad_record", detail))
        else:
            yield cells[:width] + [""] * (width - len(cells))


def _batch_entries(rows: list[list[str]], names: list[str], moves: int) -> Iterator[Entry]:
    if rows:
        columns = [
            pa.array([c or None for c in cells], pa.string()) for cells in zip(*rows, strict=True)
        ]
        table = pa.table(dict(zip(names, columns, strict=True)) | {names[moves]: columns[moves]})
        yield from (entry for _, entry in table_entries(table, names[moves]))


def csv_entries(blocks: Iterable[bytes], layout: Layout) -> Iterator[Entry]:
    """Yield at least one entry for each row that is not empty."""
    if (moves := layout.moves) is None:
        return
    # The default limit is less than a well annotated game. It can only be set for the process.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_GAME_BYTES))
    lines, batch, size = _Lines(blocks), list[list[str]](), 0
    try:
        for row in _rows(lines, layout, moves):
            if not isinstance(row, Entry):
                batch.append(row)
                size += lines.size
            if isinstance(row, Entry) or len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
                yield from _batch_entries(batch, layout.names, moves)
                batch, size = [], 0
            if isinstance(row, Entry):
                yield row
    except _CutLineError as cut:
        yield from _batch_entries(batch, layout.names, moves)
        if text := ("".join(lines.row) + cut.text).strip():
            yield make_entry(text.encode(), CUT_OFF)
        raise cut.damage from None
    yield from _batch_entries(batch, layout.names, moves)
