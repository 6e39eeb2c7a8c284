"""The one owner of OUT, through which every command writes and removes its results.

A command may replace or remove a file only if its own record names it, or if it reserved the name
while nothing was there. Reservations are stored before the file is written, so that a killed run's
files are still known to be ours.
"""

import contextlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from importlib.metadata import version
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from plyscore.jobs.errors import CallError, StorageError
from plyscore.jobs.storage import records
from plyscore.jobs.storage.lease import WORK, Lease, leased
from plyscore.jobs.storage.locations import DRAFT, Location, remove_all, side_by_side
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.storage.tables import joined_parquet_bytes

_RECORD_FORMAT_VERSION = 2


class ReservedFile(NamedTuple):
    """A file that this run may write, from any process or machine."""

    location: Location
    lease: Lease
    provenance: Provenance | None = None

    def write(self, data: bytes | memoryview) -> None:
        self.lease.check()
        self.location.write(data, drafts=self.lease.out / WORK)

    def write_parquet(self, tables: Iterable[pa.Table]) -> None:
        """Write one or more tables as a Parquet file that says what made it."""
        assert self.provenance is not None, "the folder's provenance must be set first"
        self.write(joined_parquet_bytes(tables, self.provenance))


class OutputFolder:
    """An OUT whose lease is held. Names are relative to it."""

    def __init__(self, lease: Lease, command: str) -> None:
        self.root = lease.out
        self.provenance: Provenance | None = None  # of the Parquet files that are reserved next
        self._lease = lease
        self._command = command
        self._record_name = records.RECORD_FILES[command]
        self._recorded = records.recorded_names(self.root, command)
        self._reserved = records.reserved_names(self.root, command)

    @property
    def recorded(self) -> set[str]:
        """The files that the stored record names."""
        return set(self._recorded)

    def owns(self, name: str) -> bool:
        """Tell whether this command has recorded the file, or has reserved it."""
        return name in self._recorded or name in self._reserved

    def read_record(self) -> bytes | None:
        return (self.root / self._record_name).read_if_present()

    def check_datasets(self, *datasets: str) -> None:
        """Refuse a folder in which somebody else's Parquet file would be read as part of ours."""
        for folder in (self.root / dataset for dataset in datasets):
            info = folder.info()
            if info and info.kind != "folder":
                raise StorageError(f"cannot write to {folder}: it is a file")
            for file in folder.files():
                if file.name.endswith(".parquet") and not self.owns(file.relative_to(self.root)):
                    raise self._refusal(file)

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse if somebody else's file has one of these names."""
        files = [self.root / name for name in names if not self.owns(name)]
        for file, info in zip(files, side_by_side(Location.info, files), strict=True):
            if info:
                raise self._refusal(file)

    def reserve(self, names: Iterable[str]) -> list[ReservedFile]:
        names = list(names)
        self.check_free(names)
        self._store_reservations(self._reserved | (set(names) - self._recorded))
        return [ReservedFile(self.root / name, self._lease, self.provenance) for name in names]

    def write(self, name: str, data: bytes | memoryview) -> None:
        (file,) = self.reserve([name])
        file.write(data)

    def write_parquet(self, name: str, tables: Iterable[pa.Table]) -> None:
        (file,) = self.reserve([name])
        file.write_parquet(tables)

    @contextlib.contextmanager
    def drafted(self, name: str) -> Iterator[BinaryIO]:
        """Open a file that appears when the `with` block ends."""
        (reserved,) = self.reserve([name])
        with reserved.location.drafted(self.root / WORK) as file:
            yield file
            self._lease.check()

    def write_record(self, data: bytes) -> None:
        """Store the record. Files that it no longer names stay ours until they are discarded."""
        named = records.names_in(self.root, self._command, data)
        dropped = self._recorded - named
        self._store_reservations(self._reserved | dropped)
        ReservedFile(self.root / self._record_name, self._lease).write(data)
        self._recorded = named
        self._reserved -= named

    def record(self, files: Iterable[str], **fields: object) -> None:
        """Store the record of a command whose results have no record format of their own."""
        head = {
            "command": self._command,
            "format_version": _RECORD_FORMAT_VERSION,
            "plyscore": version("plyscore"),
        }
        record = head | fields | {"files": sorted(files)}
        self.write_record(json.dumps(record, indent=2, default=str).encode() + b"\n")

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of these files that are ours."""
        self._lease.check()
        remove_all(self.root / name for name in names if self.owns(name))

    def discard_unrecorded(self) -> None:
        """Remove the files of ours that the record does not name."""
        self.remove(self._reserved - self._recorded)
        self._reserved = set()
        records.reservations_file(self.root, self._command).remove()

    def discard_everything(self) -> None:
        """Remove the record first, so that a stop halfway leaves nothing that passes for a run."""
        self._store_reservations(self._reserved | self._recorded)
        self.remove([self._record_name])
        self._recorded = set()
        self.discard_unrecorded()

    def discard_all_but_the_record(self) -> None:
        self.remove(self._recorded - {self._record_name})
        self.discard_unrecorded()

    def work_folder(self, kind: str, key: str) -> Location:
        """Locate unfinished work. `key` is a digest of all that the work depends on."""
        name = f"{kind}-{key}"
        assert records.WORK_FOLDER.fullmatch(name)
        return self.root / WORK / name

    def clear_work(self, kind: str, keeping: Collection[Location] = ()) -> None:
        """Remove the work folders of this kind, with those of earlier tries that were given up."""
        self._lease.check()
        work = self.root / WORK
        of_this_kind = [file for file in work.files() if records.work_kind(work, file) == kind]
        remove_all(file for file in of_this_kind if file not in keeping)
        if work.is_local:  # an object store has no folders
            for path, _, _ in os.walk(work.url, topdown=False):
                if records.work_kind(work, Location(path)) == kind:
                    Location(path).remove_if_empty()

    def _refusal(self, file: Location) -> CallError:
        return CallError(
            f"{file} is not from plyscore {self._command}, which never replaces such a file. "
            "Move it, or choose another --out"
        )

    def _store_reservations(self, names: set[str]) -> None:
        if names != self._reserved:
            file = records.reservations_file(self.root, self._command)
            ReservedFile(file, self._lease).write(json.dumps(sorted(names)).encode())
            self._reserved = names


def _remove_drafts(root: Location) -> None:
    """Remove the half-written files of a killed run. Format version 1 drafted outside WORK too."""
    files = list((root / WORK).files())
    if root.is_local:
        files += root.files(recursive=False)
        files += (root / "_inputs").files()
    remove_all(file for file in files if DRAFT.fullmatch(file.name))


@contextlib.contextmanager
def owned_output(root: Location, command: str) -> Iterator[OutputFolder]:
    """Take `root` for one command. If the command writes nothing, no new folder is left behind."""
    is_new = root.is_local and not root.info()
    try:
        with leased(root) as lease:
            _remove_drafts(root)
            yield OutputFolder(lease, command)
    finally:
        if is_new:
            root.remove_if_empty()
