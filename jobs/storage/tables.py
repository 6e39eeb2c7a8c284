"""Parquet as we write it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.storage.locations import Location

_TABLE_ROWS = 4096


def _options(schema: pa.Schema) -> dict[str, Any]:
    plain = [field.name for field in schema if not pa.types.is_nested(field.type)]
    return {"compression": "zstd", "write_statistics": [name for name in plain if name != "text"]}


def parquet_bytes(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **_options(table.schema))
    return memoryview(sink.getvalue())


def parquet_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def parquet_tables(location: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """A file in pieces, with those of `columns` that it has."""
    with explained(f"read {location}", JobError), location.open() as opened:
        file = pq.ParquetFile(opened, pre_buffer=False)
        wanted = [name for name in file.schema_arrow.names if columns is None or name in columns]
        yield from map(pa.table, file.iter_batches(_TABLE_ROWS, columns=wanted, use_threads=False))


def parquet_dataset(locations: Sequence[Location], schema: pa.Schema) -> Any:
    """Of files in one system."""
    import pyarrow.dataset

    paths = [location.resolved()[1] for location in locations]
    system = locations[0].resolved()[0] if locations else None
    return pyarrow.dataset.dataset(paths, schema, "parquet", system)


def write_tables(
    location: Location, tables: Iterable[pa.Table], scratch: Location | None = None
) -> None:
    """One file of one or more tables, which are held in memory only once they are compressed."""
    first, sink = next(tables := iter(tables)), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, first.schema, **_options(first.schema)) as writer:
        for table in filter(len, itertools.chain([first], tables)):
            writer.write_table(table)
    with explained(f"write {location}", JobError):
        location.write(memoryview(sink.getvalue()), scratch)
