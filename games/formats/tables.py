"""Games from Parquet with a `movetext` column, written out as PGN entries."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.ranges import Part

PARQUET_START, MOVETEXT = b"PAR1", "movetext"


def _tag_lines(name: str, values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    for special, escaped in [("\\", "\\\\"), ('"', '\\"'), ("\n", " "), ("\r", " ")]:
        if pc.any(pc.match_substring(text, special)).as_py():
            text = pc.replace_substring(text, special, escaped)
    return pc.binary_join_element_wise(f'[{name} "', text, '"]\n', "")


def _plain_columns(schema: pa.Schema) -> list[str]:
    """Those that can be tags."""
    return [
        field.name
        for field in schema
        if re.fullmatch(r"[A-Za-z]\w*", field.name, re.ASCII) and not pa.types.is_nested(field.type)
    ]


def movetext_entries(rows: pa.Table | pa.RecordBatch, movetext: str) -> Iterator[Entry]:
    """One for each row."""
    tags = [
        _tag_lines(name, rows[name]) for name in _plain_columns(rows.schema) if name != movetext
    ]
    moves = rows[movetext].cast(pa.string())
    texts = pc.binary_join_element_wise(*tags, "\n", moves, "", null_handling="replace")
    return map(make_entry, texts.cast(pa.binary()).to_pylist())


def _table_entries(table: pq.ParquetFile, part: Part | None) -> Iterator[Entry]:
    columns = _plain_columns(table.schema_arrow)
    movetext = next((name for name in columns if name.lower() == MOVETEXT), None)
    for group in range(table.num_row_groups):
        offset = table.metadata.row_group(group).column(0).data_page_offset
        if movetext and (part is None or offset in part.offsets):
            for batch in table.iter_batches(1024, [group], columns, use_threads=False):
                yield from movetext_entries(batch, movetext)


def parquet_entries(file: BinaryIO, part: Part | None) -> Iterator[Entry]:
    try:
        yield from _table_entries(pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), part)
    except (pa.ArrowInvalid, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
            raise  # the storage failed, not the file
        raise DamagedFileError(f"corrupt Parquet ({str(error).splitlines()[0]})") from None
