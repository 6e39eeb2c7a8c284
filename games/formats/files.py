"""Read the entries of any supported file. Its content decides the format, never its name."""

import re
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from plyscore.games.formats.archives import Chunks
from plyscore.games.formats.containers import decompress, is_wrapped, peek, unwrap
from plyscore.games.formats.csv_layout import find_layout
from plyscore.games.formats.csv_rows import csv_entries
from plyscore.games.formats.entries import Entry, pgn_entries
from plyscore.games.formats.json_records import JSON_START, json_entries
from plyscore.games.formats.ranges import FRAME_START, ByteRange, range_text, read_chunks
from plyscore.games.formats.tables import PARQUET_START, parquet_entries
from plyscore.games.formats.text import TextDecoder


def _is_binary(head: bytes) -> bool:
    """Return whether a file has a zero byte, and no PGN tag before it.

    Zeros at the very start are passed over, since a crash can leave them in a file of games.
    """
    if b"\0" not in head:
        return False
    first_text, _, _ = head.lstrip(b"\0").partition(b"\0")
    return not re.search(rb'\[\w+ "', first_text)


def _packed_parquet_entries(chunks: Chunks) -> Iterator[Entry]:
    """Parquet is read from its end, so a packed file is first written out whole."""
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        yield from parquet_entries(file, byte_range=None)


def _plain_entries(head: bytes, chunks: Chunks, decoder: TextDecoder) -> Iterator[Entry]:
    """Return the entries of a file that is neither compressed nor an archive."""
    if head.startswith(PARQUET_START):
        return _packed_parquet_entries(chunks)
    blocks = decoder.blocks(chunks)
    if JSON_START.match(head):
        return json_entries(blocks)
    layout = find_layout(head)
    if layout:
        return csv_entries(blocks, layout)
    if _is_binary(head):
        return iter([])
    return pgn_entries(blocks)


def _is_plain_pgn(head: bytes) -> bool:
    return not (is_wrapped(head) or JSON_START.match(head) or _is_binary(head) or find_layout(head))


def is_packed(file: BinaryIO) -> bool:
    """Return whether the file is anything but plain text, as compressed files and Parquet are."""
    head, _ = peek(read_chunks(file))
    return head.startswith(PARQUET_START) or is_wrapped(head)


def can_split(file: BinaryIO) -> bool:
    """Return whether the file can be read by byte range.

    That is true of plain PGN, PGN in pzstd's frames, and Parquet.
    """
    head, chunks = peek(read_chunks(file))
    if head.startswith(PARQUET_START):
        return True
    if FRAME_START.match(head):
        head, _ = peek(decompress(chunks))
    return _is_plain_pgn(head)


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
        text = range_text(file, byte_range, framed=bool(FRAME_START.match(head)))
        yield from pgn_entries(decoder.blocks(text))
    else:
        for member_head, member in unwrap(chunks, decoder):
            yield from _plain_entries(member_head, member, decoder)
