"""Arrow tables as files: Parquet for results, and Arrow's own format for unfinished work."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.jobs.errors import StorageError
from plyscore.jobs.storage.locations import Location

_TABLE_ROWS = 4096


def parquet_bytes(table: pa.Table) -> memoryview:
    return joined_parquet_bytes([table])


def parquet_writer(sink: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
    plain = [field.name for field in schema if not pa.types.is_nested(field.type)]
    described = [name for name in plain if name != "text"]
    return pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=described)


def joined_parquet_bytes(tables: Iterable[pa.Table]) -> memoryview:
    """Make one file of one or more tables, which are kept in memory only once compressed."""
    first, sink = next(tables := iter(tables)), pa.BufferOutputStream()
    with parquet_writer(sink, first.schema) as writer:
        for table in filter(len, itertools.chain([first], tables)):
            writer.write_table(table)
    return memoryview(sink.getvalue())


def parquet_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


@contextlib.contextmanager
def open_parquet(location: Location, **options: int) -> Iterator[pq.ParquetFile]:
    with location.open(**options) as file:
        try:
            parquet = pq.ParquetFile(file, pre_buffer=False)
        except pa.ArrowInvalid as error:
            raise StorageError(f"cannot read {location}: {error}") from error
        yield parquet


def parquet_tables(location: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Read a file as small tables, with those of `columns` that it has."""
    with open_parquet(location) as file:
        wanted = [name for name in file.schema_arrow.names if columns is None or name in columns]
        for group in range(file.num_row_groups):  # one at a time, since a row can be very large
            yield from map(pa.table, file.iter_batches(_TABLE_ROWS, [group], wanted, False))


def parquet_rows(location: Location, rows: Sequence[int]) -> pa.Table:
    """Read some rows, in rising order. Only the row groups that hold them are fetched."""
    with open_parquet(location) as file:
        found, start = [file.schema_arrow.empty_table()], 0
        for group in range(file.num_row_groups):
            stop = start + file.metadata.row_group(group).num_rows
            if wanted := sorted(row - start for row in rows if start <= row < stop):
                found.append(file.read_row_group(group, use_threads=False).take(wanted))
            start = stop
    return pa.concat_tables(found)


def parquet_dataset(locations: Sequence[Location], schema: pa.Schema, **constants: str) -> Any:
    """Open files of one storage system as a lazy `pyarrow.dataset.Dataset`.

    `constants` gives the value of a column that the files lack.
    """
    import pyarrow.dataset

    paths = [location.resolved()[1] for location in locations]
    system = locations[0].resolved()[0] if locations else None
    found = pyarrow.dataset.dataset(paths, schema, "parquet", system)
    for name, value in constants.items() if paths else []:
        known = [pyarrow.dataset.field(name) == value] * len(paths)
        found = found.from_paths(found.files, schema, found.format, found.filesystem, known)
    return found


def ipc_bytes(table: pa.Table) -> memoryview:
    """Arrow's stream format is much quicker to write and read than Parquet."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())


def ipc_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
