"""Read the members of zip and tar files from a stream, front to back."""

import contextlib
import itertools
import re
import tarfile
from collections.abc import Iterator
from typing import IO, Any, cast

from plyscore.games.faults import DamagedFileError

Chunks = Iterator[bytes]
Members = Iterator[tuple[str, Chunks]]

# A decoder that meets damage returns nothing from that call, so each call asks for little.
STEP_BYTES = 1 << 14
_MOST_PADDING = 1 << 20


def _zip_errors_as_damage(items: Iterator[Any]) -> Iterator[Any]:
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

    for name, _, data in _zip_errors_as_damage(iter(stream_unzip(chunks, chunk_size=STEP_BYTES))):
        yield name.decode(errors="replace"), _zip_errors_as_damage(iter(data))


def is_tar(head: bytes) -> bool:
    """Return whether these first bytes are those of a tar file."""
    with contextlib.suppress(tarfile.HeaderError):
        return bool(tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace"))
    return bool(re.match(rb"ustar(\0|  \0)", head[257:]))


class _TarStream:
    """A file for `tarfile` to read, which knows where its data really ends.

    `tarfile` takes a missing or corrupt header for the end of the archive, and discards the data of
    a short read. So this file pads its data with zeros, and the caller checks `size`.
    """

    def __init__(self, chunks: Chunks) -> None:
        self.size = 0
        self.damage: DamagedFileError | None = None
        self._chunks = chunks
        self._recent = b""
        self._padding = 0

    def read(self, size: int) -> bytes:
        try:
            chunk = b"" if self._padding else next(filter(None, self._chunks), b"")
        except DamagedFileError as error:
            chunk, self.damage = b"", error
        if not chunk:
            self._padding += size
            return bytes(size) if self._padding <= _MOST_PADDING else b""
        self.size += len(chunk)
        self._recent = self._recent[-tarfile.BLOCKSIZE :] + chunk
        return chunk

    def check_reaches(self, offset: int) -> None:
        """Raise DamagedFileError if the data ends before `offset`."""
        if offset > self.size:
            raise self.damage or DamagedFileError("the tar file is cut off")

    def after_end_mark(self, offset: int) -> Chunks:
        """Check that the archive ends with a block of zeros at `offset`. Return what follows."""
        self.check_reaches(offset + tarfile.BLOCKSIZE)
        rest = self._recent[offset - self.size :]
        if not rest.startswith(bytes(tarfile.BLOCKSIZE)):
            raise DamagedFileError("the tar file has a corrupt header")
        return itertools.chain([rest], self._chunks)


def _tar_content(archive: tarfile.TarFile, member: tarfile.TarInfo, stream: _TarStream) -> Chunks:
    file, offset = cast(IO[bytes], archive.extractfile(member)), member.offset_data
    while chunk := file.read(STEP_BYTES):
        yield chunk[: max(stream.size - offset, 0)]
        offset += len(chunk)
        stream.check_reaches(offset)


def tar_members(chunks: Chunks) -> Members:
    """Yield the name and content of each regular file, in one archive or several joined ones."""
    while start := next(filter(None, (chunk.lstrip(b"\0") for chunk in chunks)), None):
        stream = _TarStream(itertools.chain([start], chunks))
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|") as archive:
                while member := archive.next():
                    stream.check_reaches(member.offset_data)
                    if member.isfile() and not member.issparse():
                        yield member.name, _tar_content(archive, member, stream)
                    vars(archive)["members"].clear()  # this list would grow with the file
                chunks = stream.after_end_mark(archive.offset)
        except tarfile.TarError as error:
            raise stream.damage or DamagedFileError(f"the tar file is damaged ({error})") from None
