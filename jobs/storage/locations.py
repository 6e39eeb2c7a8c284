"""Files and folders, here or behind any URL that fsspec opens.

Only `named` reads a path as a pattern. The fsspec calls that expand brackets are avoided.
"""

import contextlib
import os
import posixpath
import re
import sys
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import fsspec

from plyscore.jobs.errors import CallError, without_secrets

Info = dict[str, Any]

DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az"}  # where a file appears only when whole
_READ_AHEAD = 4 << 20
PATIENT_RETRIES = {"AWS_RETRY_MODE": "standard", "AWS_MAX_ATTEMPTS": "14"}


@dataclass(frozen=True, repr=False)
class Location:
    """Holds only the address, so that each worker connects with its own credentials."""

    url: str

    @classmethod
    def of(cls, text: str | Path) -> "Location":
        if not (text := str(text)):
            raise CallError("a path is empty: name a file or folder")
        text = text.removeprefix("file://")
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111

    def __repr__(self) -> str:
        return (
            self.url.encode(errors="replace").decode()
            if self.is_local
            else without_secrets(self.url)
        )

    def __truediv__(self, name: str) -> "Location":
        return Location(posixpath.join(self.url, name))

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    @property
    def protocol(self) -> str:
        return "" if self.is_local else self.url.partition("://")[0]

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def parent(self) -> "Location":
        return Location(posixpath.dirname(self.url))

    def resolved(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.is_local:
            return fsspec.filesystem("file"), self.url
        # Else s3fs asks for each file's size before it reads it, to see if it could do so in parts.
        one_request = {"max_concurrency": 1} if self.protocol in ("s3", "s3a") else {}
        return fsspec.url_to_fs(self.url, use_listings_cache=False, **one_request)

    def info(self) -> Info | None:
        system, path = self.resolved()
        try:
            return system.info(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def files(self) -> dict["Location", Info]:
        """Every file below this folder."""
        system, path = self.resolved()
        found = _local_files(path) if self.is_local else system.find(path, detail=True)
        return {at: info for at, info in self._located(found).items() if info["type"] == "file"}

    def named(self) -> dict["Location", Info]:
        """What an argument names: this file or folder, or else the matches of this glob."""
        if info := self.info():
            return {self: info}
        if matches := self._matches() if set("*?[") & set(self.url) else {}:
            return matches
        hint = "the path" if self.is_local else "the bucket, path and credentials"
        raise CallError(f"{self} was not found: check {hint}")

    def _matches(self) -> dict["Location", Info]:
        """`*.pgn` also finds `GAMES.PGN`."""
        system, pattern = self.resolved()
        either_case = re.sub(r"[a-z](?=[\w.*]*$)(?<!/.)", _in_either_case, pattern, flags=re.I)
        return self._located(system.glob(either_case, detail=True))

    def _located(self, listing: dict[str, Info]) -> dict["Location", Info]:
        path = self.resolved()[1].rstrip("/")
        before, _, after = self.url.partition(path) if path else ("", "", "")
        after = after if after.startswith("::") else ""  # the archive that a chained URL is in
        return {
            Location(name if "://" in name else before + name + after): info
            for name, info in sorted(listing.items())
        }

    def open(self) -> BinaryIO:
        system, path = self.resolved()
        return system.open(path, "rb", block_size=_READ_AHEAD)

    def read(self) -> bytes:
        system, path = self.resolved()
        return system.cat_file(path)

    def write(self, data: bytes | memoryview, scratch: "Location | None" = None) -> None:
        """The file appears whole or not at all. It is drafted in `scratch`, or beside itself."""
        system, path = self.resolved()
        if self.protocol in _OBJECT_STORES:
            system.pipe_file(path, bytes(data))
            return
        folder = scratch.resolved()[1] if scratch else posixpath.dirname(path)
        draft = f"{folder}/.{uuid.uuid4().hex}.tmp"
        for needed in (draft, path):
            system.makedirs(posixpath.dirname(needed), exist_ok=True)
        try:
            with system.open(draft, "wb") as file:
                file.write(data)
                if self.is_local:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError:
            with contextlib.suppress(OSError):
                system.rm_file(draft)  # it may be what has filled the disk
            raise
        system.mv(draft, path)

    def create(self, data: bytes) -> bool:
        """False if the file is there already. Of several who try at once, one succeeds."""
        system, path = self.resolved()
        if self.protocol not in _OBJECT_STORES:
            system.makedirs(posixpath.dirname(path), exist_ok=True)
        try:
            if self.is_local:
                _create_here(path, data)
            else:
                system.pipe_file(path, data, mode="create")
        except OSError:  # each server has its own word for a file that is there
            if self.info():
                return self.read() == data  # a request that was retried meets its own file
            if self.is_local:
                raise
            self.write(data)  # on one that has no conditional writes
        return True

    def remove(self) -> None:
        system, path = self.resolved()
        with contextlib.suppress(FileNotFoundError):
            system.rm_file(path)

    def remove_if_empty(self) -> None:
        """An object store has no folders to remove."""
        if self.is_local:
            with contextlib.suppress(OSError):
                Path(self.url).rmdir()


def _create_here(path: str, data: bytes) -> None:
    with Path(path).open("xb") as file:
        file.write(data)


def _in_either_case(letter: re.Match[str]) -> str:
    in_extension = "." in letter.string[: letter.start()].rpartition("/")[2]
    return f"[{letter[0].lower()}{letter[0].upper()}]" if in_extension else letter[0]


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _local_files(folder: str) -> dict[str, Info]:
    """fsspec would pass over linked and unreadable folders without a word."""
    system, seen, found = fsspec.filesystem("file"), set(), dict[str, Info]()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        paths = [f"{parent}/{name}" for name in names]
        for path in paths:
            with contextlib.suppress(FileNotFoundError):  # a broken link, or a draft that has moved
                found[path] = system.info(path)
    return found


def read_ranges(locations: Sequence[Location], ranges: Sequence[tuple[Any, ...]]) -> list[bytes]:
    """A start and an end in each of some files of one system, side by side where it can do that."""
    if not locations:
        return []
    system = locations[0].resolved()[0]
    paths = [system._strip_protocol(location.url) for location in locations]
    starts, ends = map(list, zip(*ranges, strict=True))
    contents = system.cat_ranges(
        paths, starts, ends, **({"batch_size": 32} if system.async_impl else {})
    )
    for content in contents:
        if isinstance(content, Exception):
            raise content
    return contents


def read_all(locations: Sequence[Location]) -> list[bytes]:
    system = locations[0].resolved()[0] if locations else None
    if not (system and system.async_impl):
        return [location.read() for location in locations]
    return read_ranges(locations, [(None, None)] * len(locations))


def remove_all(locations: Sequence[Location]) -> None:
    with ThreadPoolExecutor(32) as threads:
        list(threads.map(Location.remove, locations))


def be_patient() -> None:
    """From here on, S3 may fail for a minute or two. Until now a wrong address was told at once."""
    for name, value in PATIENT_RETRIES.items():
        os.environ.setdefault(name, value)
    if s3fs := sys.modules.get("s3fs"):
        s3fs.S3FileSystem.clear_instance_cache()
