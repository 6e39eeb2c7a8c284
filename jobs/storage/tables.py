"""Arrow tables as files: Parquet for results, and Arrow's own format for unfinished work."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.games.jit import Array
from plyscore.jobs.errors import StorageError
from plyscore.jobs.storage.locations import READ_AHEAD, Location
from plyscore.jobs.storage.provenance import Provenance

# For reading a few columns, where the usual read-ahead would fetch most of the others too.
SHORT_READ_AHEAD = 1 << 16
_TABLE_ROWS = 4096


def parquet_bytes(table: pa.Table, provenance: Provenance | None = None) -> memoryview:
    return joined_parquet_bytes([table], provenance)


def parquet_writer(
    sink: BinaryIO, schema: pa.Schema, provenance: Provenance | None = None
) -> pq.ParquetWriter:
    """Open the writer of every Parquet file. Metadata that the schema came with is left out."""
    schema = schema.with_metadata(provenance.metadata() if provenance else {})
    flat_columns = [field.name for field in schema if not pa.types.is_nested(field.type)]
    with_statistics = [name for name in flat_columns if name != "text"]
    return pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=with_statistics)


def joined_parquet_bytes(
    tables: Iterable[pa.Table], provenance: Provenance | None = None
) -> memoryview:
    """Make one file of one or more tables, which are kept in memory only once compressed."""
    tables = iter(tables)
    first = next(tables)
    sink = pa.BufferOutputStream()
    with parquet_writer(sink, first.schema, provenance) as writer:
        for table in itertools.chain([first], tables):
            if len(table):
                writer.write_table(table)
    return memoryview(sink.getvalue())


def parquet_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


@contextlib.contextmanager
def open_parquet(location: Location, read_ahead: int = READ_AHEAD) -> Iterator[pq.ParquetFile]:
    with location.open(read_ahead) as file:
        try:
            parquet = pq.ParquetFile(file, pre_buffer=False)
        except pa.ArrowInvalid as error:
            raise StorageError(f"cannot read {location}: {error}") from error
        yield parquet


def row_count(location: Location) -> int:
    with open_parquet(location, SHORT_READ_AHEAD) as file:
        return file.metadata.num_rows


def small_tables(
    file: pq.ParquetFile, columns: Sequence[str] | None = None, is_wanted: Array | None = None
) -> Iterator[pa.Table]:
    """Yield a file's rows a few thousand at a time, with those of `columns` that it has.

    `is_wanted` chooses among the rows. A row group with no wanted row is not fetched.
    """
    names = [name for name in file.schema_arrow.names if columns is None or name in columns]
    if is_wanted is None:
        is_wanted = np.ones(file.metadata.num_rows, bool)
    start = 0
    for group in range(file.num_row_groups):
        stop = start + file.metadata.row_group(group).num_rows
        yield from _wanted_in_group(file, group, names, is_wanted[start:stop])
        start = stop


def _wanted_in_group(
    file: pq.ParquetFile, group: int, columns: Sequence[str], is_wanted: Array
) -> Iterator[pa.Table]:
    """Decode a row group only as far as its last wanted row."""
    if not is_wanted.any():
        return
    batch_rows = _TABLE_ROWS
    if not is_wanted[-1]:
        rows_to_decode = int(np.flatnonzero(is_wanted)[-1]) + 1
        batches = math.ceil(rows_to_decode / _TABLE_ROWS)
        batch_rows = math.ceil(rows_to_decode / batches)
    for batch in file.iter_batches(batch_rows, [group], columns, use_threads=False):
        in_batch = is_wanted[: len(batch)]
        is_wanted = is_wanted[len(batch) :]
        if in_batch.all():
            yield pa.table(batch)
        elif in_batch.any():
            yield pa.table(batch.take(np.flatnonzero(in_batch)))
        if not is_wanted.any():
            return


def parquet_tables(location: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Read a file as small tables, with those of `columns` that it has."""
    with open_parquet(location) as file:
        yield from small_tables(file, columns)


def parquet_rows(location: Location, rows: Sequence[int]) -> pa.Table:
    """Read some rows, in rising order. Only the row groups that hold them are fetched."""
    with open_parquet(location) as file:
        is_wanted = np.isin(np.arange(file.metadata.num_rows), rows)
        tables = list(small_tables(file, is_wanted=is_wanted))
        return pa.concat_tables([file.schema_arrow.empty_table(), *tables])


def parquet_dataset(locations: Sequence[Location], schema: pa.Schema, **constants: str) -> Any:
    """Open files of one storage system as a lazy `pyarrow.dataset.Dataset`.

    `constants` gives the value of a column that the files lack.
    """
    import pyarrow.dataset

    if not locations:
        return pyarrow.dataset.dataset([], schema, "parquet")
    system, _ = locations[0].resolved()
    paths = [location.resolved()[1] for location in locations]
    dataset = pyarrow.dataset.dataset(paths, schema, "parquet", system)
    for name, value in constants.items():
        # Arrow fills in a column from what is known to be true of each whole file.
        partitions = [pyarrow.dataset.field(name) == value] * len(paths)
        dataset = dataset.from_paths(
            dataset.files, schema, dataset.format, dataset.filesystem, partitions
        )
    return dataset


def ipc_bytes(table: pa.Table) -> memoryview:
    """Arrow's stream format is much quicker to write and read than Parquet."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())


def ipc_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
