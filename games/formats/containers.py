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
_NOT_GAMES = re.compile(
    r"\..*|(readme|license|licence)(\.txt)?|.*\.(md|rst|html?|py)", re.IGNORECASE
)


def _zstd_decoder() -> Any:
    """Return a decoder that allows the largest window, which `zstd --long` may need."""
    window_log = zstd.DecompressionParameter.window_log_max
    _, largest = window_log.bounds()
    return zstd.ZstdDecompressor(options={window_log: largest})


def _gzip_decoder() -> Any:
    return zlib.decompressobj(wbits=zlib.MAX_WBITS + 16)  # Adding 16 asks for gzip's header.


# Each pattern matches the first bytes of a format. zstd may also start with a skippable frame.
_DECODERS: dict[bytes, Callable[[], Any]] = {
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd_decoder,
    rb"\x1f\x8b": _gzip_decoder,
    rb"BZh[1-9]": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00": lzma.LZMADecompressor,
}
_ZIP_START = b"PK\x03\x04"


def may_hold_games(path: str) -> bool:
    """Return False for hidden files and for documents, which may only quote a game."""
    return not _NOT_GAMES.fullmatch(PurePosixPath(path).name)


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """Return the first bytes of a stream, and the whole stream.

    If the stream is damaged, the error is raised when it is read, and not here.
    """
    start = b""
    try:
        for chunk in chunks:
            start += chunk
            if len(start) >= HEAD_BYTES:
                break
    except DamagedFileError as error:
        return start, _yield_then_raise(start, error)
    return start[:HEAD_BYTES], itertools.chain([start], chunks)


def _yield_then_raise(chunk: bytes, error: Exception) -> Chunks:
    yield chunk
    raise error


def _decompress_step(decoder: Any, data: bytes) -> bytes:
    try:
        return decoder.decompress(data, STEP_BYTES)
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise DamagedFileError(f"corrupt compressed data ({error})") from None


def decompress(chunks: Chunks, new_decoder: Callable[[], Any] = _zstd_decoder) -> Chunks:
    """Decompress every stream or frame in turn. Raise DamagedFileError if one is bad.

    The standard library's file readers would silently ignore a corrupt later stream.
    """
    decoder = None  # Each stream has its own, and there is none between two streams.
    for chunk in chunks:
        data = chunk
        while True:
            if decoder is None:
                data = data.lstrip(b"\0")  # Zeros may pad the end of a stream.
                if not data:
                    break
                decoder = new_decoder()
            output = _decompress_step(decoder, data)
            yield output
            if decoder.eof:
                data = decoder.unused_data
                decoder = None
            else:
                # zlib hands back the input that it has not used yet. The other decoders keep it.
                data = getattr(decoder, "unconsumed_tail", b"")
                if not output and not data:
                    break
    if decoder is not None:
        raise DamagedFileError("the compressed data is cut off")


def _wanted(members: Members) -> Iterator[Chunks]:
    """Yield the content of each member of an archive that may hold games."""
    for name, content in members:
        if may_hold_games(name):
            yield content
        for _ in content:  # The next member starts only after this one has been read to its end.
            pass


def _unwrap_once(head: bytes, chunks: Chunks, decoder: TextDecoder) -> Iterator[Chunks] | None:
    """Return the streams one layer inside this one, or None if it is a plain file."""
    if is_tar(head):
        return _wanted(tar_members(chunks))
    for magic, new_decoder in _DECODERS.items():
        if re.match(magic, head):
            return iter([decompress(chunks, new_decoder)])
    if head.startswith(_ZIP_START):
        return _wanted(zip_members(chunks))
    encoding = decoder.wide_encoding(head)
    if encoding:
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
