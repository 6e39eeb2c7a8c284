"""Read one byte range of a large PGN file, with no knowledge of the other ranges.

A range's text runs from the first safe cut after its start to the first safe cut after its end.
Neighbouring ranges examine the same bytes, so they agree on the cut. A range with no cut is empty,
and the range before it reads on.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.archives import Chunks
from plyscore.games.formats.containers import decompress
from plyscore.games.pgn.boundaries import SAFE_CUT

# pzstd puts a skippable frame before each frame, to give that frame's length.
FRAME_START = re.compile(rb"\x50\x2a\x4d\x18\x04\0\0\0.{4}\x28\xb5\x2f\xfd", re.DOTALL)
_FRAME_START_BYTES = 16
_CHUNK_BYTES = 1 << 16
_CUT_WINDOW_BYTES = 1 << 18


@dataclass(frozen=True)
class ByteRange:
    """Byte range number `index` of a file of `size` bytes that is cut every `step` bytes."""

    index: int
    step: int
    size: int

    @property
    def offsets(self) -> range:
        """The offsets in the file that belong to this range."""
        return range(self.index * self.step, min((self.index + 1) * self.step, self.size))


def read_chunks(file: BinaryIO, start: int = 0, stop: int | None = None) -> Chunks:
    """Yield the bytes of a file from `start` to `stop`, or to its end."""
    while stop is None or start < stop:
        if file.tell() != start:
            file.seek(start)
        chunk = file.read(_CHUNK_BYTES if stop is None else min(_CHUNK_BYTES, stop - start))
        if not chunk:
            return
        start += len(chunk)
        yield chunk


class _Cutter:
    """Finds the places in a plain or framed file where one game ends and another starts."""

    def __init__(self, file: BinaryIO, byte_range: ByteRange, framed: bool) -> None:
        self._file, self._range, self._framed = file, byte_range, framed

    def text(self, start: int, stop: int) -> Chunks:
        chunks = read_chunks(self._file, start, stop)
        return decompress(chunks) if self._framed else chunks

    def cut_after(self, offset: int) -> tuple[int, bytes] | None:
        """Return where decoding can start after `offset`, and the text from there to a cut."""
        start = self._first_frame(offset) if self._framed else offset
        if start is None:
            return None
        window = bytearray()
        with contextlib.suppress(DamagedFileError):  # the range with the damage reports it
            for chunk in self.text(start, self._range.size):
                window += chunk
                if len(window) >= _CUT_WINDOW_BYTES:
                    break
        cut = SAFE_CUT.search(window, 0, _CUT_WINDOW_BYTES)
        return (start, bytes(window[: cut.end()])) if cut else None

    def _first_frame(self, offset: int) -> int | None:
        tail = b""
        stop = offset + self._range.step + _FRAME_START_BYTES - 1
        for chunk in read_chunks(self._file, offset, min(stop, self._range.size)):
            if found := FRAME_START.search(tail + chunk):
                return offset - len(tail) + found.start()
            tail, offset = (tail + chunk)[1 - _FRAME_START_BYTES :], offset + len(chunk)
        return None

    def to_next_cut(self, start: int) -> Chunks:
        """Yield the text from `start` to the cut at which the next range begins."""
        for offset in range(self._range.offsets.stop, self._range.size, self._range.step):
            if cut := self.cut_after(offset):
                yield from self.text(start, cut[0])
                yield cut[1]
                return
        yield from self.text(start, self._range.size)


def range_text(file: BinaryIO, byte_range: ByteRange, framed: bool) -> Iterator[bytes]:
    """Yield the text of one byte range. `framed` means that the file is in zstd frames."""
    cutter = _Cutter(file, byte_range, framed)
    if cut := cutter.cut_after(byte_range.offsets.start) if byte_range.index else (0, b""):
        unwanted = len(cut[1])
        for chunk in cutter.to_next_cut(cut[0]):
            yield chunk[unwanted:]
            unwanted = max(unwanted - len(chunk), 0)
