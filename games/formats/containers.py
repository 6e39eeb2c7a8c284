"""Recognise compression and archives by their first bytes, and open them as streams."""

import bz2
import itertools
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.archives import (
    STEP_BYTES,
    Chunks,
    Members,
    is_tar,
    tar_members,
    zip_members,
)
from plyscore.games.formats.text import TextDecoder

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 4096
_MOST_NESTING = 4
_NOT_GAMES = re.compile(r"\..*|(readme|license|licence)(\.txt)?|.*\.(md|rst|html?|py)", re.I)


def _zstd() -> Any:
    widest = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={widest: widest.bounds()[1]})


_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,
    rb"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    rb"BZh[1-9]": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00": lzma.LZMADecompressor,
}


def may_hold_games(path: str) -> bool:
    """Return False for hidden files and for documents, which may only quote a game."""
    return not _NOT_GAMES.fullmatch(PurePosixPath(path).name)


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """Return the first bytes of a stream, and the whole stream.

    If the stream is damaged, the error is raised when it is read, and not here.
    """
    head = b""
    try:
        while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
            head += chunk
    except DamagedFileError as error:
        chunks = _failing(error)
    return head[:HEAD_BYTES], itertools.chain([head], chunks)


def _failing(error: Exception) -> Chunks:
    yield from ()
    raise error


def decompress(chunks: Chunks, new_decoder: Callable[[], Any] = _zstd) -> Chunks:
    """Decompress every stream or frame in turn. Raise DamagedFileError if one is bad.

    The standard library's file readers would silently ignore a corrupt later stream.
    """
    decoder = None
    for chunk in chunks:
        data, output = chunk, b""
        while output or (data := data if decoder else data.lstrip(b"\0")):
            decoder = decoder or new_decoder()
            try:
                output = decoder.decompress(data, STEP_BYTES)
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise DamagedFileError(f"corrupt compressed data ({error})") from None
            yield output
            data = getattr(decoder, "unconsumed_tail", b"")
            if decoder.eof:
                data, output, decoder = decoder.unused_data, b"", None
    if decoder:
        raise DamagedFileError("the compressed data is cut off")


def _wanted(members: Members) -> Iterator[Chunks]:
    """Yield the content of each member of an archive that may hold games."""
    for name, content in members:
        if may_hold_games(name):
            yield content
        for _ in content:  # the next member starts only after this one is read
            pass


def _unwrap_once(head: bytes, chunks: Chunks, decoder: TextDecoder) -> Iterator[Chunks] | None:
    """Return the streams one layer inside this one, or None if it is a plain file."""
    if is_tar(head):
        return _wanted(tar_members(chunks))
    for magic, new_decoder in _DECOMPRESSORS.items():
        if re.match(magic, head):
            return iter([decompress(chunks, new_decoder)])
    if head.startswith(b"PK\x03\x04"):
        return _wanted(zip_members(chunks))
    if encoding := decoder.wide_encoding(head):
        return iter([decoder.recode_stream(chunks, encoding)])
    return None


def is_wrapped(head: bytes) -> bool:
    """Return whether these first bytes are compressed, archived, or in a wide encoding."""
    return _unwrap_once(head, iter([]), TextDecoder()) is not None


def unwrap(chunks: Chunks, decoder: TextDecoder, depth: int = 0) -> Iterator[tuple[bytes, Chunks]]:
    """Yield the first bytes and the stream of each plain file inside a stream.

    The caller must finish with one file before it asks for the next.
    """
    head, chunks = peek(chunks)
    members = _unwrap_once(head, chunks, decoder)
    if members is None:
        yield head, chunks
        return
    if depth == _MOST_NESTING:
        raise DamagedFileError(f"archives are nested more than {_MOST_NESTING} deep")
    for member in members:
        yield from unwrap(member, decoder, depth + 1)
