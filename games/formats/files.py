"""Read the entries of any supported file. Its content decides the format, never its name."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from plyscore.games.formats.archives import Chunks
from plyscore.games.formats.containers import decompress, is_wrapped, peek, unwrap
from plyscore.games.formats.csv_rows import csv_entries, find_layout
from plyscore.games.formats.entries import Entry, pgn_entries
from plyscore.games.formats.json_records import JSON_START, json_entries
from plyscore.games.formats.ranges import FRAME_START, ByteRange, range_text, read_chunks
from plyscore.games.formats.tables import PARQUET_START, parquet_entries
from plyscore.games.formats.text import TextDecoder


def _is_binary(head: bytes) -> bool:
    return b"\0" in head and not re.match(rb'[^\0]*\[\w+ "', head.lstrip(b"\0"))


def _plain_entries(head: bytes, chunks: Chunks, decoder: TextDecoder) -> Iterator[Entry]:
    if JSON_START.match(head):
        return json_entries(decoder.blocks(chunks))
    if layout := find_layout(head):
        return csv_entries(decoder.blocks(chunks), layout)
    return iter([]) if _is_binary(head) else pgn_entries(decoder.blocks(chunks))


def can_split(file: BinaryIO) -> bool:
    """Return whether the file can be read by byte range.

    That is true of plain PGN, PGN in pzstd's frames, and Parquet.
    """
    head, chunks = peek(read_chunks(file))
    if FRAME_START.match(head):
        head = peek(decompress(chunks))[0]
    elif head.startswith(PARQUET_START):
        return True
    return not (is_wrapped(head) or JSON_START.match(head) or _is_binary(head) or find_layout(head))


def read_entries(
    file: BinaryIO, byte_range: ByteRange | None = None, decoder: TextDecoder | None = None
) -> Iterator[Entry]:
    """Yield the games of a file, or of one byte range of a file that `can_split`.

    A file that is not chess yields nothing. A damaged file raises DamagedFileError after the last
    game before the damage.
    """
    decoder = decoder or TextDecoder()
    head, chunks = peek(read_chunks(file))
    if head.startswith(PARQUET_START):
        yield from parquet_entries(file, byte_range)
    elif byte_range:
        yield from pgn_entries(
            decoder.blocks(range_text(file, byte_range, bool(FRAME_START.match(head))))
        )
    else:
        for member_head, member in unwrap(chunks, decoder):
            yield from _plain_entries(member_head, member, decoder)
