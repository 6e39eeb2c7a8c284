"""The executor that works on Ray Data, and our stages on a user's own Ray Dataset.

In a pipeline, a row of the dataset is one whole shard, so that Ray neither divides nor merges what
must be committed together.
"""

import contextlib
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import ray.data

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.devices import on_gpu
from plyscore.jobs.execution.gpus import shared_gpus
from plyscore.jobs.execution.layout import (
    WAITING_FOR_A_GPU,
    Machine,
    Workers,
    Workload,
    has_outgrown,
    lay_out,
)
from plyscore.jobs.execution.pipeline import (
    GROUP,
    Label,
    Needs,
    Pipeline,
    Placement,
    Result,
    Shard,
    Source,
    Stage,
    StartedStages,
    TableFunction,
    engine_and_other_stages,
    on_cpu,
)

logger = logging.getLogger(__name__)

WHOLE_BLOCKS: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}
_BYTES_IN_FLIGHT_PER_WORKER = 128 << 20
# By default a task of a shuffle takes a gibibyte, and needs three times that in memory.
_LEAST_SHUFFLED_AT_ONCE, _MOST_SHUFFLE_TASKS = 32 << 20, 400
_TIMES_THE_OBJECT_STORE = 10_000
_SECONDS_BETWEEN_LOOKS = 5  # at the size of the cluster


def live_machines() -> list[Machine]:
    return [
        Machine(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), node["NodeID"])
        for node in ray.nodes()
        if node["Alive"] and (resources := node["Resources"])
    ]


def _as_row(item: object) -> pa.Table:
    return pa.table({"item": pa.array([pickle.dumps(item, 5)], pa.large_binary())})


def _items_in(rows: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in rows["item"])


class _Finished(NamedTuple):
    result: object


class _Actor:
    """Runs some stages on each shard, and finishes it if they are the last."""

    def __init__(
        self,
        stages: Sequence[Stage],
        placement: Placement,
        finish: Callable[[Shard[Any]], object] | None,
    ) -> None:
        compile_once()
        self._start, self._finish = partial(StartedStages, stages, placement), finish
        self._started: StartedStages | None = None
        # Ray would hide the cause of a failure here. The first call meets it again, and reports it.
        with contextlib.suppress(Exception):
            self._started = self._start()

    def __call__(self, rows: pa.Table) -> Iterator[pa.Table]:
        self._started = self._started or self._start()
        for shard in _items_in(rows):
            done = shard and self._started(shard)
            yield _as_row(_Finished(self._finish(done)) if done and self._finish else done)


def read_tables(
    sources: Sequence[Source], read: Callable[[Source], Iterable[pa.Table]], **task_options: Any
) -> ray.data.Dataset:
    """Make a dataset of the tables that tasks read from the sources."""

    def read_rows(rows: pa.Table) -> Iterator[pa.Table]:
        compile_once()
        return (table for source in _items_in(rows) for table in read(source))

    dataset = ray.data.from_blocks([_as_row(source) for source in sources])
    return dataset.map_batches(read_rows, **WHOLE_BLOCKS, **task_options)


def tables_of(dataset: ray.data.Dataset) -> Iterator[pa.Table]:
    """Yield each block as soon as it is ready. Ray's iter_batches would hold some back."""
    for references in dataset.iter_internal_ref_bundles():
        yield from filter(len, ray.get(list(references.block_refs)))


def _read_items(
    sources: Sequence[Source],
    read: Callable[[Source], Iterable[object]],
    readers: Workers,
    others: int,
) -> ray.data.Dataset:
    """Make a dataset with a row for each item. `others` counts the workers that will take them."""
    dataset = read_tables(
        sources,
        lambda source: map(_as_row, read(source)),
        compute=ray.data.TaskPoolStrategy(size=readers.size),
        num_cpus=readers.cpus,
    )
    context = dataset.context
    context.target_max_block_size = context.target_min_block_size = 1  # pass each row on at once
    # Without a limit, readers would run ahead of the actors until the object store was full.
    context.execution_options.resource_limits = context.execution_options.resource_limits.copy(
        object_store_memory=(readers.size + others) * _BYTES_IN_FLIGHT_PER_WORKER
    )
    return dataset


def _through_actors(
    dataset: ray.data.Dataset, workers: Workers, *arguments: object
) -> ray.data.Dataset:
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=arguments,
        compute=ray.data.ActorPoolStrategy(
            min_size=1 if workers.most else workers.size,  # else Ray would shrink and regrow it
            initial_size=workers.size,
            max_size=max(workers.size, workers.most),
            max_tasks_in_flight_per_actor=2,
        ),
        num_cpus=workers.cpus,
        batch_size=1,
        batch_format="pyarrow",
    )


def _call(function: Callable[[], None]) -> None:
    function()


class RayExecutor:
    """Works on the Ray that this process has joined. A private one comes with `threads`."""

    def __init__(self, threads: ThreadPoolExecutor | None) -> None:
        self._threads, self._is_elastic = threads, threads is None
        self._laid_out: tuple[list[Machine], Workload] | None = None
        self._looked_at = 0.0

    def run(
        self,
        pipeline: Pipeline[Source, Label, Result],
        sources: Sequence[Source],
        workload: Workload,
        device: str,
    ) -> Generator[Result, None, None]:
        machines, workload = live_machines(), workload._replace(is_elastic=self._is_elastic)
        readers, engines, raters, gpus = layout = lay_out(machines, device, workload)
        logger.info("The workers are laid out for %s: %s", Machine.total(machines), layout)
        if gpus and not Machine.total(machines).gpus:
            logger.warning(WAITING_FOR_A_GPU)
        self._laid_out, self._looked_at = (machines, workload), time.monotonic()

        halves = zip((engines, raters), engine_and_other_stages(pipeline.stages), strict=True)
        steps = [(workers, stages) for workers, stages in halves if workers and stages]
        dataset = _read_items(sources, pipeline.read, readers, sum(w.size for w, _ in steps))
        with shared_gpus(gpus, is_required=device == "cuda") as shared:
            for number, (workers, stages) in enumerate(steps, 1):
                finish = pipeline.finish if number == len(steps) else None
                placement = shared if gpus else on_cpu
                dataset = _through_actors(dataset, workers, stages, placement, finish)
            for rows in tables_of(dataset):
                yield from (done.result for done in _items_in(rows) if done)

    def map(
        self, function: Callable[[Source], Result], items: Sequence[Source]
    ) -> Iterator[Result]:
        if items:
            dataset = _read_items(items, lambda item: [function(item)], Workers(len(items), 1), 0)
            yield from (result for rows in tables_of(dataset) for result in _items_in(rows))

    def for_each_group(
        self,
        read: Callable[[Source], pa.Table],
        sources: Sequence[Source],
        groups: int,
        use: Callable[[pa.Table], None],
    ) -> None:
        def use_group(rows: pa.Table) -> pa.Table:
            use(rows)
            return rows.select([GROUP])[:1]

        # Reading ends first, because Ray would keep a CPU idle for a shuffle that is waiting.
        dataset = read_tables(sources, lambda source: [read(source)])
        # Else Ray would run one task at a time once its object store is half full.
        dataset.context.override_object_store_memory_limit_fraction = _TIMES_THE_OBJECT_STORE
        dataset = dataset.materialize()
        # The object store spills to disk. Ray's shuffle through files instead would serve them on
        # a port that asks for no token, and could not recover from the loss of a machine.
        dataset.context.use_disk_based_hash_shuffle = False
        dataset.context.shuffle_input_batch_bytes = max(
            dataset.size_bytes() // _MOST_SHUFFLE_TASKS, _LEAST_SHUFFLED_AT_ONCE
        )
        # Ray hashes the groups into partitions. Spare ones keep many from falling into the same.
        grouped = dataset.groupby(GROUP, num_partitions=2 * groups)
        grouped.map_groups(use_group, batch_format="pyarrow").materialize()

    def submit(self, function: Callable[[], None]) -> Future[None]:
        if self._threads:  # on one machine, a thread is quicker to start than a task
            return self._threads.submit(function)
        call = ray.remote(num_cpus=0, max_retries=20, scheduling_strategy="SPREAD")(_call)
        return call.remote(function).future()

    def has_outgrown_layout(self) -> bool:
        is_due = time.monotonic() >= self._looked_at + _SECONDS_BETWEEN_LOOKS
        if not (self._is_elastic and self._laid_out and is_due):
            return False
        self._looked_at, (machines, workload) = time.monotonic(), self._laid_out
        return has_outgrown(machines, live_machines(), workload)


_kept_stages: dict[str, tuple[uuid.UUID, TableFunction]] = {}


class _KeptStage:
    """A stage that a worker starts once, and keeps from one task to the next."""

    def __init__(self, stage: Stage, placement: Placement) -> None:
        self._stage, self._placement, self._id = stage, placement, uuid.uuid4()

    def __call__(self, table: pa.Table) -> pa.Table:
        name = self._stage.name
        if name not in _kept_stages or _kept_stages[name][0] != self._id:
            compile_once()
            _kept_stages[name] = self._id, self._stage.start(self._placement)
        return _kept_stages[name][1](table)


def with_stages(
    dataset: ray.data.Dataset, stages: Sequence[Stage], raters: Workers | None, gpu_rows: int
) -> ray.data.Dataset:
    """Add stages to a user's dataset. Actors that held every CPU would starve the user's own steps,
    so the stages run as tasks, except on a GPU.
    """
    for stage in stages:
        if stage.needs is Needs.DEVICE and raters:
            dataset = dataset.map_batches(
                _KeptStage,
                fn_constructor_args=[stage, on_gpu],
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=raters.size),
                num_cpus=0,
                num_gpus=raters.gpus,
                batch_size=gpu_rows,
                batch_format="pyarrow",
            )
        else:
            dataset = dataset.map_batches(_KeptStage(stage, on_cpu), **WHOLE_BLOCKS)
    return dataset
