"""Getting tables, and any other Python objects, into a Ray Dataset and out of it."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray.data

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.pipeline import Source


def as_row(item: object) -> pa.Table:
    """Pack any object into a table of one row."""
    pickled = pickle.dumps(item, protocol=5)
    return pa.table({"item": pa.array([pickled], pa.large_binary())})


def items_in(rows: pa.Table) -> Iterator[Any]:
    """Unpack the objects that `as_row` packed."""
    return (pickle.loads(value.as_buffer()) for value in rows["item"])


def read_tables(
    sources: Sequence[Source], read: Callable[[Source], Iterable[pa.Table]], **task_options: Any
) -> ray.data.Dataset:
    """Make a dataset of the tables that tasks read from the sources."""

    def read_rows(rows: pa.Table) -> Iterator[pa.Table]:
        compile_once()
        return (table for source in items_in(rows) for table in read(source))

    dataset = ray.data.from_blocks([as_row(source) for source in sources])
    return dataset.map_batches(read_rows, batch_size=None, batch_format="pyarrow", **task_options)


def tables_of(dataset: ray.data.Dataset) -> Iterator[pa.Table]:
    """Yield each block as soon as it is ready. Ray's iter_batches would hold some back."""
    for references in dataset.iter_internal_ref_bundles():
        yield from filter(len, ray.get(list(references.block_refs)))
