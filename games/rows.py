"""Games from a column of a table."""

from collections.abc import Iterator

import pyarrow as pa

from games.entries import Entry, make_entry
from games.faults import CUT_OFF, NO_GAME, DamagedFileError
from games.parquet_games import MOVETEXT, movetext_entries
from games.parse import entries_in, parsed_tables


def _entries_of_cell(cell: bytes) -> Iterator[Entry]:
    """At least one, so that no row vanishes."""
    entry = None
    try:
        for entry in entries_in(cell):
            yield entry
    except DamagedFileError as error:
        if not (entry and entry.fault):
            yield Entry(b"", CUT_OFF._replace(detail=str(error)))
    else:
        if not entry:
            yield make_entry(cell.decode(errors="replace").encode(), NO_GAME)


def games_in_rows(rows: pa.Table, column: str, pool: str | None) -> Iterator[pa.Table]:
    """`source_index` is each game's row. Beside a `movetext` column, the others are tags."""
    if column.lower() == MOVETEXT:
        placed = ((entry, None, row) for row, entry in enumerate(movetext_entries(rows, column)))
        return parsed_tables(placed, pool)
    cells = enumerate(rows[column].cast(pa.large_binary()).fill_null(b"").to_pylist())
    return parsed_tables(
        ((e, None, row) for row, cell in cells for e in _entries_of_cell(cell)), pool
    )
