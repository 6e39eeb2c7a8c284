"""Files and folders, on this machine or behind a URL.

Every failure of the storage itself comes out as a StorageError that names the file.
"""

import contextlib
import errno
import io
import os
import posixpath
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, cast

import fsspec

from plyscore.jobs.errors import CallError, StorageError, without_url_secrets
from plyscore.jobs.storage import listing
from plyscore.jobs.storage.downloads import downloaded
from plyscore.jobs.storage.failures import reported, s3_code
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.threads import Item, Result, in_threads

DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az"}  # where a file appears only when whole
_CHAINED_URL = re.compile(r"\w+::|.*::[\w+]+://")  # such as zip://a.pgn::s3://bucket/a.zip
_ANONYMOUS = "anonymous@"  # before a public bucket's name, as in Arrow and Ray Data
READ_AHEAD = 4 << 20
_REQUESTS_AT_ONCE = 32
_TRIES_TO_CREATE = 6


@dataclass(frozen=True, repr=False)
class Location:
    """A path or URL. It holds no connection, so each worker uses its own credentials."""

    url: str

    @classmethod
    def of(cls, text: str | Path) -> "Location":
        text = str(text)
        if not text:
            raise CallError("a path is empty. Name a file or folder")
        text = text.removeprefix("file://")
        if "://" not in text:
            return cls(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
        return cls(text if "?" in text else text.rstrip("/"))

    def __repr__(self) -> str:
        if self.is_local:
            return self.url.encode(errors="replace").decode()
        return without_url_secrets(self.url)

    def __truediv__(self, name: str) -> "Location":
        return Location(posixpath.join(self.url, name))

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    @property
    def protocol(self) -> str:
        return "" if self.is_local else self.url.partition("://")[0]

    @property
    def is_http(self) -> bool:
        return self.protocol in ("http", "https")

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def parent(self) -> "Location":
        return Location(posixpath.dirname(self.url))

    def relative_to(self, folder: "Location") -> str:
        return self.url.removeprefix((folder / "").url)

    def resolved(self) -> tuple[fsspec.AbstractFileSystem, str]:
        """Return fsspec's file system for this location, and the path within it."""
        if self.is_local:
            return fsspec.filesystem("file"), self.url
        if self.protocol in ("s3", "s3a"):
            from plyscore.jobs.storage.s3 import PatientS3FileSystem  # s3fs is slow to import

            # With more concurrency, s3fs would ask for each file's size before it reads the file.
            path = self.url.partition("://")[2]
            options = {"anon": path.startswith(_ANONYMOUS), "max_concurrency": 1}
            system = PatientS3FileSystem(use_listings_cache=False, **options)
            return system, path.removeprefix(_ANONYMOUS)
        if "::s3://" in self.url:  # fsspec looks the links of a chained URL up by their names
            from plyscore.jobs.storage.s3 import PatientS3FileSystem

            fsspec.register_implementation("s3", PatientS3FileSystem, clobber=True)
        try:
            # fsspec would take any "::" in a file's name for a link of a chained URL.
            plain = self.url if _CHAINED_URL.match(self.url) else self.url.replace("::", "\0")
            system, path = fsspec.url_to_fs(plain, use_listings_cache=False)
        except (ValueError, ImportError) as error:
            raise CallError(f"cannot open {self}: {error}") from error
        return system, path.replace("\0", "::")

    def info(self) -> FileInfo | None:
        """Return what is here, or None if there is nothing."""
        with reported(f"read {self}"), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return listing.http_info(self.url) if self.is_http else listing.info(*self.resolved())
        return None

    def files(self, recursive: bool = True) -> dict["Location", FileInfo]:
        """Return the ordinary files in this folder, in the order of their names."""
        with reported(f"read {self}"):
            if self.is_http:
                return _with_infos(listing.http_matches(f"{self.url}/**"))
            return self._located(listing.files(*self.resolved(), recursive))

    def matches(self) -> dict["Location", FileInfo]:
        """Return what an argument names: this file or folder, or else the matches of this glob."""
        info = self.info()
        if info:
            return {self: info}
        with reported(f"read {self}"):
            if self.is_http:
                found = _with_infos(listing.http_matches(self.url))
            else:
                found = self._located(listing.matches(*self.resolved()))
        if not found:
            hint = "the path" if self.is_local or self.is_http else "the bucket and the path"
            raise CallError(f"{self} was not found. Check {hint}")
        return found

    def _located(self, infos: dict[str, FileInfo]) -> dict["Location", FileInfo]:
        """Turn the paths of a listing back into URLs like this one."""
        _, path = self.resolved()
        path = path.rstrip("/")
        # A chained URL has its path in its first link, and the other links go after each name.
        first_link, separator, other_links = self.url.partition("::")
        suffix = separator + other_links
        if "://" not in other_links:
            first_link = self.url
            suffix = ""
        prefix = first_link[: first_link.rfind(path)] if path and path in first_link else ""
        return {
            Location(name if "://" in name else prefix + name + suffix): info
            for name, info in sorted(infos.items())
        }

    @contextlib.contextmanager
    def open(self, read_ahead: int = READ_AHEAD) -> Iterator[BinaryIO]:
        with reported(f"read {self}"):
            stream = downloaded(self.url)
            if stream:
                file = Path(stream.copy).open("rb")  # noqa: SIM115
            elif self.is_http:
                from plyscore.jobs.storage.http import HttpFile

                file = io.BufferedReader(HttpFile(self.url), 1 << 16)
            else:
                system, path = self.resolved()
                file = system.open(path, "rb", block_size=read_ahead)
            with file:
                yield file

    def read(self) -> bytes:
        if self.is_http:
            with self.open() as file:
                return file.read()
        system, path = self.resolved()
        with reported(f"read {self}"):
            return system.cat_file(path)

    def read_if_present(self) -> bytes | None:
        try:
            return self.read()
        except StorageError as error:
            if not isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
                raise
        return None

    def write(self, data: bytes | memoryview, drafts: "Location | None" = None) -> None:
        """Make the file appear whole or not at all. It is drafted in `drafts`, or beside itself."""
        if self.protocol in _OBJECT_STORES:
            system, path = self._writable()
            with reported(f"write to {self}"):
                system.pipe_file(path, bytes(data))
        else:
            with self.drafted(drafts) as file:
                file.write(data)

    @contextlib.contextmanager
    def drafted(self, drafts: "Location | None" = None) -> Iterator[BinaryIO]:
        """Do as `write` does, for a file that is written a little at a time."""
        system, path = self._writable()
        with reported(f"write to {self}"):
            if self.protocol in _OBJECT_STORES:
                with tempfile.NamedTemporaryFile() as local:
                    yield cast(BinaryIO, local)
                    local.flush()
                    system.put_file(local.name, path)
                return
            draft_location = (drafts or self.parent) / f".{uuid.uuid4().hex}.tmp"
            _, draft = draft_location._writable()
            try:
                with system.open(draft, "wb") as file:
                    yield file
                    if self.is_local:
                        file.flush()
                        os.fsync(file.fileno())
                system.mv(draft, path)
            except BaseException:
                with contextlib.suppress(OSError):
                    system.rm_file(draft)  # it may be what has filled the disk
                raise

    def create(self, data: bytes) -> bool:
        """Write the file unless it exists, and return whether this caller was the one who did."""
        system, path = self._writable()
        with reported(f"write to {self}"):
            if self.is_local:
                return _create_here(Path(path), data)
            for attempt in range(1, _TRIES_TO_CREATE + 1):
                try:
                    system.pipe_file(path, data, mode="create")
                    break
                except OSError as error:  # each server has its own word for "it is there"
                    present = self.read_if_present()
                    if present is not None:
                        return present == data  # a request that was sent twice meets its own file
                    if error.errno == errno.ENOSYS:  # this server has no conditional writes
                        system.pipe_file(path, data)
                        return self.read() == data
                    is_conflict = s3_code(error) in ("ConditionalRequestConflict", "409")
                    if not is_conflict or attempt == _TRIES_TO_CREATE:
                        raise
                    time.sleep(2**attempt / 20)  # another writer's request is under way
        return True

    def _writable(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.is_http:
            raise CallError(f"cannot write to {self}: a web server can only be read")
        system, path = self.resolved()
        if self.protocol not in _OBJECT_STORES:
            with reported(f"write to {self}"):
                system.makedirs(posixpath.dirname(path), exist_ok=True)
        return system, path

    def remove(self) -> None:
        system, path = self.resolved()
        with reported(f"remove {self}"), contextlib.suppress(FileNotFoundError):
            system.rm_file(path)

    def remove_if_empty(self) -> None:
        """Remove an empty local folder. An object store has no folders."""
        if self.is_local:
            with contextlib.suppress(OSError):
                Path(self.url).rmdir()


def _create_here(path: Path, data: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    except OSError:
        with contextlib.suppress(OSError):
            path.unlink()  # on a full disk the file is made, but stays empty
        raise
    return True


def _with_infos(urls: Iterable[str]) -> dict[Location, FileInfo]:
    """Ask for one at a time, as a public server would expect."""
    infos = {location: location.info() for location in map(Location, urls)}
    return {location: info for location, info in infos.items() if info}


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map a function that mostly waits for storage."""
    return list(in_threads(function, items, _REQUESTS_AT_ONCE))


def _object_store_of(location: Location) -> fsspec.AbstractFileSystem | None:
    return location.resolved()[0] if location.protocol in _OBJECT_STORES else None


def read_all(locations: Sequence[Location]) -> list[bytes]:
    """Read some whole files, with many requests at once where they are in an object store."""
    contents = list[bytes]()
    for system, group in groupby(locations, _object_store_of):
        some = list(group)
        if system is None:
            contents += (location.read() for location in some)
            continue
        paths = [location.resolved()[1] for location in some]
        results = system.cat_ranges(paths, None, None, batch_size=_REQUESTS_AT_ONCE)
        for location, result in zip(some, results, strict=True):
            if isinstance(result, Exception):
                with reported(f"read {location}"):
                    raise result
        contents += results
    return contents


def remove_all(locations: Iterable[Location]) -> None:
    side_by_side(Location.remove, locations)
