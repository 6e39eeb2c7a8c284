"""Read one byte range of a large PGN file, with no knowledge of the other ranges.

A range's text runs from the first safe cut after its start to the first safe cut after its end.
Neighbouring ranges examine the same bytes, so they agree on the cut. A range with no cut is empty,
and the range before it reads on.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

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
        start = self.index * self.step
        return range(start, min(start + self.step, self.size))


def read_chunks(file: BinaryIO, start: int = 0, stop: int | None = None) -> Chunks:
    """Yield the bytes of a file from `start` to `stop`, or to its end."""
    while stop is None or start < stop:
        if file.tell() != start:  # Another reader of this file may have moved it.
            file.seek(start)
        size = _CHUNK_BYTES if stop is None else min(_CHUNK_BYTES, stop - start)
        chunk = file.read(size)
        if not chunk:
            return
        start += len(chunk)
        yield chunk


class _Cut(NamedTuple):
    """A place in a file's text where one game ends and another starts.

    In a compressed file it has no offset of its own. So it is given by an offset at which decoding
    can start, and by the text from there to the cut.
    """

    offset: int
    text_before: bytes


class _Cutter:
    """Finds the cuts in a plain or framed file."""

    def __init__(self, file: BinaryIO, byte_range: ByteRange, framed: bool) -> None:
        self._file = file
        self._range = byte_range
        self._framed = framed

    def _text(self, start: int, stop: int) -> Chunks:
        chunks = read_chunks(self._file, start, stop)
        return decompress(chunks) if self._framed else chunks

    def cut_after(self, offset: int) -> _Cut | None:
        """Return the first cut of the range that starts at `offset`, or None if none comes soon."""
        start = self._first_frame(offset) if self._framed else offset
        if start is None:
            return None
        window = bytearray()
        with contextlib.suppress(DamagedFileError):  # The range that has the damage reports it.
            for chunk in self._text(start, self._range.size):
                window += chunk
                if len(window) >= _CUT_WINDOW_BYTES:
                    break
        match = SAFE_CUT.search(window, 0, _CUT_WINDOW_BYTES)
        if not match:
            return None
        return _Cut(start, bytes(window[: match.end()]))

    def _first_frame(self, offset: int) -> int | None:
        """Return where the first frame starts in the range that starts at `offset`, if one does."""
        # The start of a frame may straddle the end of a chunk, or of the range, by this much.
        overlap = _FRAME_START_BYTES - 1
        stop = min(offset + self._range.step + overlap, self._range.size)
        window = b""
        window_end = offset
        for chunk in read_chunks(self._file, offset, stop):
            window = window[-overlap:] + chunk
            window_end += len(chunk)
            match = FRAME_START.search(window)
            if match:
                window_start = window_end - len(window)
                return window_start + match.start()
        return None

    def text_to_next_cut(self, start: int) -> Chunks:
        """Yield the text from `start` to the first cut of a later range, or to the file's end."""
        later_ranges = range(self._range.offsets.stop, self._range.size, self._range.step)
        for offset in later_ranges:
            cut = self.cut_after(offset)
            if cut:
                yield from self._text(start, cut.offset)
                yield cut.text_before
                return
        yield from self._text(start, self._range.size)


def range_text(file: BinaryIO, byte_range: ByteRange, framed: bool) -> Iterator[bytes]:
    """Yield the text of one byte range. `framed` means that the file is in zstd frames."""
    cutter = _Cutter(file, byte_range, framed)
    is_first_range = byte_range.index == 0
    cut = _Cut(0, b"") if is_first_range else cutter.cut_after(byte_range.offsets.start)
    if cut is None:
        return
    bytes_to_skip = len(cut.text_before)  # They belong to an earlier range.
    for chunk in cutter.text_to_next_cut(cut.offset):
        yield chunk[bytes_to_skip:]
        bytes_to_skip = max(bytes_to_skip - len(chunk), 0)
