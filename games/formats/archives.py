"""Read the members of zip and tar files from a stream, front to back."""

import itertools
import re
import tarfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, cast

from plyscore.games.faults import DamagedFileError

Chunks = Iterator[bytes]
Members = Iterator[tuple[str, Chunks]]  # The name and the content of each file in an archive.

# A decoder that meets damage returns nothing from that call, so each call asks for little.
STEP_BYTES = 1 << 14
_MOST_PADDING_BYTES = 1 << 20
_TAR_MAGIC = re.compile(rb"ustar(\0|  \0)")
_TAR_MAGIC_OFFSET = 257


def _zip_errors_as_damage(items: Iterable[Any]) -> Iterator[Any]:
    from stream_unzip import TruncatedDataError, UnzipError

    try:
        yield from items
    except TruncatedDataError:
        raise DamagedFileError("the zip file is cut off") from None
    except UnzipError as error:
        raise DamagedFileError(f"cannot unzip it ({type(error).__name__})") from None


def zip_members(chunks: Chunks) -> Members:
    """Yield each member's name and content. A download that lacks its directory still works."""
    from stream_unzip import stream_unzip

    members = stream_unzip(chunks, chunk_size=STEP_BYTES)
    for name, _, content in _zip_errors_as_damage(members):
        yield name.decode(errors="replace"), _zip_errors_as_damage(content)


def is_tar(head: bytes) -> bool:
    """Return whether these first bytes are those of a tar file."""
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        # A first header that is cut off or corrupt may still have its magic number.
        return bool(_TAR_MAGIC.match(head, _TAR_MAGIC_OFFSET))
    return True


class _TarStream:
    """A file for `tarfile` to read, which knows where its data really ends.

    `tarfile` takes a missing or corrupt header for the end of the archive, and discards the data of
    a short read. So this file pads its data with zeros, and the caller checks `size`.
    """

    def __init__(self, chunks: Chunks) -> None:
        self.size = 0  # The bytes of real data that have been read so far.
        self.damage: DamagedFileError | None = None
        self._chunks = chunks
        self._latest_data = b""  # The latest chunk, and the block before it.
        self._padding_bytes = 0

    def read(self, size: int) -> bytes:
        """Return the next chunk, of whatever size it is, or zeros once the data has ended."""
        has_ended = self._padding_bytes > 0
        chunk = b"" if has_ended else self._next_chunk()
        if chunk:
            self.size += len(chunk)
            self._latest_data = self._latest_data[-tarfile.BLOCKSIZE :] + chunk
            return chunk
        self._padding_bytes += size
        return bytes(size) if self._padding_bytes <= _MOST_PADDING_BYTES else b""

    def _next_chunk(self) -> bytes:
        """Return the next chunk that is not empty, or nothing at the end or at damage."""
        try:
            return next((chunk for chunk in self._chunks if chunk), b"")
        except DamagedFileError as error:
            self.damage = error
            return b""

    def check_reaches(self, offset: int) -> None:
        """Raise DamagedFileError if the data ends before `offset`."""
        if offset > self.size:
            raise self.damage or DamagedFileError("the tar file is cut off")

    def from_end_mark(self, offset: int) -> Chunks:
        """Check that the archive ends with a block of zeros at `offset`. Return all from there."""
        self.check_reaches(offset + tarfile.BLOCKSIZE)
        bytes_past_offset = self.size - offset
        rest = self._latest_data[-bytes_past_offset:]
        if not rest.startswith(bytes(tarfile.BLOCKSIZE)):
            raise DamagedFileError("the tar file has a corrupt header")
        return itertools.chain([rest], self._chunks)


def _tar_content(archive: tarfile.TarFile, member: tarfile.TarInfo, stream: _TarStream) -> Chunks:
    """Yield a member's content, without any of the zeros with which the stream was padded."""
    file = cast(IO[bytes], archive.extractfile(member))
    offset = member.offset_data
    while chunk := file.read(STEP_BYTES):
        real_bytes_left = max(stream.size - offset, 0)
        yield chunk[:real_bytes_left]
        offset += len(chunk)
        stream.check_reaches(offset)


def _after_zeros(chunks: Chunks) -> Chunks | None:
    """Return a stream from its first byte that is not zero, or None if it has no such byte."""
    for chunk in chunks:
        start = chunk.lstrip(b"\0")
        if start:
            return itertools.chain([start], chunks)
    return None


def tar_members(chunks: Chunks) -> Members:
    """Yield the name and content of each regular file, in one archive or several joined ones."""
    while next_archive := _after_zeros(chunks):
        stream = _TarStream(next_archive)
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|") as archive:
                while member := archive.next():
                    stream.check_reaches(member.offset_data)
                    if member.isfile() and not member.issparse():
                        yield member.name, _tar_content(archive, member, stream)
                    # `tarfile` remembers every member, so its memory would grow with the file.
                    vars(archive)["members"].clear()
                chunks = stream.from_end_mark(archive.offset)
        except tarfile.TarError as error:
            raise stream.damage or DamagedFileError(f"the tar file is damaged ({error})") from None
