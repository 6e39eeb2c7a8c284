"""Write the rows of a table as PGN, and read such tables from Parquet.

One column holds the moves or a whole PGN. The other columns become tags.
"""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.games.columns import mask_of, whole
from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry, make_entry, pgn_entries
from plyscore.games.formats.json_games import TAG_ESCAPES
from plyscore.games.formats.ranges import ByteRange
from plyscore.games.formats.table_columns import Columns, as_tags, is_other_table, moves_columns

PARQUET_START = b"PAR1"
STARTS_WITH_TAG = r'^\s*\[\s*[A-Za-z]\w*\s*"'

_ROWS_IN_A_BATCH = 1024
_BUFFER_BYTES = 1 << 20


def _plain_columns(schema: pa.Schema) -> list[str]:
    """Return the names of the columns that do not hold lists or records."""
    return [field.name for field in schema if not pa.types.is_nested(field.type)]


def _flattened(batch: pa.RecordBatch) -> pa.Table:
    """Give each field of a record a column of its own, named as in `players.white.rating`."""
    rows = pa.Table.from_batches([batch])
    while any(pa.types.is_struct(field.type) for field in rows.schema):
        rows = rows.flatten()
    return rows


def _tag_columns(rows: pa.Table | pa.RecordBatch, moves: str) -> Columns:
    """Return the tags that the columns give, other than `moves` and any that repeat the moves."""
    names = [name for name in _plain_columns(rows.schema) if name != moves]
    other_moves = moves_columns(names)
    texts = {}
    for name in names:
        if name not in other_moves:
            # A column that is not text, such as a hash, gives no tag.
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                texts[name] = whole(rows[name].cast(pa.string()))
    return as_tags(texts)


def _tag_lines(name: str, values: pa.Array) -> pa.Array:
    """Return each value as a line of PGN, or null where it is null."""
    for special, escaped in TAG_ESCAPES.items():
        # Looking is quicker than replacing, and few columns have any of these characters.
        if pc.any(pc.match_substring(values, special)).as_py():
            values = pc.replace_substring(values, special, escaped)
    separator = ""
    return pc.binary_join_element_wise(f'[{name} "', values, '"]\n', separator)


def table_entries(rows: pa.Table | pa.RecordBatch, moves: str) -> Iterator[tuple[int, Entry]]:
    """Yield at least one entry for each row, with the row's index.

    `moves` names the column that holds the moves or a whole PGN. A PGN's own tags win.
    """
    cells = whole(rows[moves].cast(pa.string()))
    is_pgn = mask_of(pc.match_substring_regex(cells, STARTS_WITH_TAG))
    tags = _tag_columns(rows, moves)
    if "FEN" in tags:
        # Beside a whole PGN, as in chess.com's exports, this is the final position.
        tags["FEN"] = pc.if_else(is_pgn, None, tags["FEN"])
    lines = [_tag_lines(name, values) for name, values in tags.items()]
    line_before_moves = pc.if_else(is_pgn, "", "\n")  # A whole PGN goes on with more tags.
    separator = ""
    texts = pc.binary_join_element_wise(
        *lines, line_before_moves, cells, separator, null_handling="replace"
    )
    for row, text in enumerate(texts.cast(pa.binary()).to_pylist()):
        games = list(pgn_entries([cells[row].as_py().encode()])) if is_pgn[row] else []
        if len(games) > 1:
            # The other columns cannot describe several games, so they are left out.
            for game in games:
                yield row, game
        else:
            yield row, make_entry(text)


def _column_of_games(schema: pa.Schema) -> str | None:
    """Return the name of the column that holds the games, or None if there is none."""
    if is_other_table(schema.names):
        return None
    # A column of numbers that is called "moves" only counts them.
    text_columns = [
        name
        for name in _plain_columns(schema)
        if not pa.types.is_primitive(schema.field(name).type)
    ]
    candidates = moves_columns(text_columns)
    return candidates[0] if candidates else None


def _row_group_entries(file: pq.ParquetFile, byte_range: ByteRange | None) -> Iterator[Entry]:
    moves = _column_of_games(file.schema_arrow)
    if moves is None:
        return
    records = [field.name for field in file.schema_arrow if pa.types.is_struct(field.type)]
    columns = _plain_columns(file.schema_arrow) + records
    for group in range(file.num_row_groups):
        start = file.metadata.row_group(group).column(0).data_page_offset
        if byte_range is not None and start not in byte_range.offsets:
            continue
        for batch in file.iter_batches(_ROWS_IN_A_BATCH, [group], columns, use_threads=False):
            for _, entry in table_entries(_flattened(batch), moves):
                yield entry


def _is_from_storage(error: Exception) -> bool:
    """Tell a failure to read from corrupt data, for which Arrow raises a bare OSError."""
    if not isinstance(error, OSError):
        return False
    is_bare = type(error) is OSError and not error.errno
    return not is_bare


def parquet_entries(file: BinaryIO, byte_range: ByteRange | None) -> Iterator[Entry]:
    """Yield the games of a Parquet file, or those of the row groups that start in `byte_range`."""
    try:
        parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        yield from _row_group_entries(parquet, byte_range)
    except (pa.ArrowInvalid, OSError) as error:
        if _is_from_storage(error):
            raise
        first_line = str(error).splitlines()[0]
        raise DamagedFileError(f"corrupt Parquet ({first_line})") from None
