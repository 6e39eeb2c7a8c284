"""A command's work in progress, under OUT/_work."""

import re
from dataclasses import dataclass

import pyarrow as pa

from plyscore.jobs.storage.locations import Location, remove_all

WORK = "_work"


def ipc_bytes(table: pa.Table) -> memoryview:
    """Much quicker to write and read than Parquet."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())


def ipc_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


@dataclass(frozen=True)
class Scratch:
    """A folder for each command, input and settings, so that a new try finds only its own work."""

    out: Location
    command: str
    digest: str

    def __truediv__(self, name: str) -> Location:
        return self.out / WORK / f"{self.command}-{self.digest}" / name

    def files(self) -> set[Location]:
        return set((self / "").parent.files())

    def clear(self) -> None:
        """Also of earlier tries that were given up."""
        ours = re.compile(rf"{self.command}-[0-9a-f]{{16}}")
        files = [file for file in (self.out / WORK).files() if ours.fullmatch(file.parent.name)]
        remove_all(files)
        for folder in {file.parent for file in files}:
            folder.remove_if_empty()
