"""The adapter between our stages and Ray Data.

A row of the dataset is one whole shard, so that Ray neither splits nor merges what must commit
together.
"""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray.data

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.layout import Pool, Step

_BYTES_IN_FLIGHT_PER_WORKER = 128 << 20
WHOLE_BLOCKS: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}


def _row(item: object) -> pa.Table:
    return pa.table({"item": pa.array([pickle.dumps(item, 5)], pa.large_binary())})


def _items(rows: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in rows["item"])


class _Actor:
    def __init__(self, make: Callable[[], Callable[[Any], Any]]) -> None:
        compile_once()
        self._make = make
        self._function: Callable[[Any], Any] | None = None
        try:
            self._function = make()
        except Exception:  # Ray would hide the cause. The first call meets it again, and tells.
            return

    def __call__(self, rows: pa.Table) -> Iterator[pa.Table]:
        self._function = self._function or self._make()
        return (_row(self._function(item)) for item in _items(rows))


def read_tables(
    units: Sequence[Any], read: Callable[[Any], Iterable[pa.Table]], **tasks: Any
) -> ray.data.Dataset:
    def read_rows(rows: pa.Table) -> Iterator[pa.Table]:
        compile_once()
        return (table for unit in _items(rows) for table in read(unit))

    return ray.data.from_blocks([_row(unit) for unit in units]).map_batches(
        read_rows, **WHOLE_BLOCKS, **tasks
    )


def tables_of(dataset: ray.data.Dataset) -> Iterator[pa.Table]:
    for bundle in dataset.iter_internal_ref_bundles():
        yield from filter(len, ray.get(list(bundle.block_refs)))


def stream(
    units: Sequence[Any], read: Callable[[Any], Iterable[Any]], readers: Pool, steps: list[Step]
) -> Generator[Any, None, None]:
    """Tasks `read` each unit into items, and a pool of actors takes them through each step."""
    context = ray.data.DataContext.get_current()
    context.target_max_block_size = context.target_min_block_size = 1  # pass on each row at once
    # Or readers would run ahead of the actors until the object store was full.
    workers = readers.size + sum(step.pool.size for step in steps)
    limits = context.execution_options.resource_limits
    context.execution_options.resource_limits = limits.copy(
        object_store_memory=workers * _BYTES_IN_FLIGHT_PER_WORKER
    )
    tasks = ray.data.TaskPoolStrategy(size=readers.size)
    dataset = read_tables(
        units, lambda unit: map(_row, read(unit)), compute=tasks, num_cpus=readers.cpus
    )
    for make, pool in steps:
        actors = ray.data.ActorPoolStrategy(
            min_size=1 if pool.most else pool.size,  # a fixed pool would shrink and grow again
            initial_size=pool.size,
            max_size=max(pool.size, pool.most),
            max_tasks_in_flight_per_actor=2,
        )
        dataset = dataset.map_batches(
            _Actor,
            fn_constructor_args=[make],
            compute=actors,
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            label_selector={"ray.io/node-id": f"!in({','.join(pool.avoids)})"}
            if pool.avoids
            else None,
            batch_size=1,
            batch_format="pyarrow",
        )
    return (item for rows in tables_of(dataset) for item in _items(rows))
