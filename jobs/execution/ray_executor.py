"""Running our stages on Ray Data: in a pipeline of ours, or on a user's own Ray Dataset.

In a pipeline, a row of the dataset is one whole shard, so that Ray neither divides nor merges what
must be committed together.
"""

import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa
import ray.data

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.devices import Offer, gpus_to_take, torch_device
from plyscore.jobs.execution.gpus import gpus_on_ray
from plyscore.jobs.execution.layout import (
    Layout,
    Machines,
    Workers,
    Workload,
    has_outgrown,
    lay_out,
    on_gpus,
)
from plyscore.jobs.execution.pipeline import (
    GROUP,
    Label,
    Needs,
    Pipeline,
    Result,
    Shard,
    Source,
    Stage,
    StartedStages,
    TableFunction,
    engine_and_other_stages,
    work_of,
)
from plyscore.jobs.execution.ray_datasets import as_row, items_in, read_tables, tables_of

logger = logging.getLogger(__name__)

WHOLE_BLOCKS: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}
_HEADS_RESOURCE = "node:__internal_head__"
_BYTES_IN_FLIGHT_PER_WORKER = 128 << 20
_SECONDS_BETWEEN_LOOKS = 5  # at the size of the cluster
# By default a task of a shuffle takes a gibibyte, and needs three times that in memory.
_LEAST_SHUFFLED_AT_ONCE = 32 << 20
_MOST_SHUFFLE_TASKS = 400
# Ray would run one task at a time once its object store is half full. This lifts that limit.
_TIMES_THE_OBJECT_STORE = 10_000
# A user's dataset is lazy, so its size is unknown. It is taken to be large.
_GAMES_IN_A_DATASET = 10**9


def live_machines(is_elastic: bool = False) -> Machines:
    """Count what the Ray that this process has joined has now."""
    totals = ray.cluster_resources()
    gpus = int(totals.get("GPU", 0))
    free_gpus = int(ray.available_resources().get("GPU", 0))
    spared_head = None
    for node in ray.nodes():
        resources = node["Resources"]
        if node["Alive"] and _HEADS_RESOURCE in resources and not resources.get("CPU"):
            spared_head = node["NodeID"]
            gpus -= int(resources.get("GPU", 0))
            free_gpus -= int(resources.get("GPU", 0))
    return Machines(int(totals.get("CPU", 0)), gpus, max(free_gpus, 0), is_elastic, spared_head)


class _Finished(NamedTuple):
    """Wraps a shard's result, which may be None, to tell it from a reader's sign of life."""

    result: object


class _Actor:
    """Runs some stages on each shard. If they are the last stages, it is given `finish` too."""

    def __init__(
        self, stages: Sequence[Stage], device: str, finish: Callable[[Shard[Any]], object] | None
    ) -> None:
        compile_once()
        self._stages = stages
        self._device = device
        self._finish = finish
        self._started: StartedStages | None = None
        # Ray would hide the cause of a failure here. The first call meets it again, and reports it.
        with contextlib.suppress(Exception):
            self._start()

    def _start(self) -> StartedStages:
        if not self._started:
            self._started = StartedStages(self._stages, torch_device(self._device))
        return self._started

    def __call__(self, rows: pa.Table) -> Iterator[pa.Table]:
        run_stages = self._start()
        for shard in items_in(rows):
            if shard is None:  # a reader's sign of life, which is passed on
                yield as_row(None)
            elif self._finish:
                yield as_row(_Finished(self._finish(run_stages(shard))))
            else:
                yield as_row(run_stages(shard))


def _reservation(workers: Workers, machines: Machines) -> dict[str, Any]:
    """Return Ray's options for one of the workers."""
    return {
        "num_cpus": workers.cpus,
        "num_gpus": workers.gpus,
        "label_selector": {} if workers.cpus else machines.label_selector,
    }


def _read_items(
    sources: Sequence[Source],
    read: Callable[[Source], Iterable[object]],
    readers: int,
    actors: int,
    **task_options: Any,
) -> ray.data.Dataset:
    """Make a dataset with a row for each item that is read, for so many actors to take."""
    dataset = read_tables(
        sources,
        lambda source: map(as_row, read(source)),
        compute=ray.data.TaskPoolStrategy(size=readers),
        **task_options,
    )
    # With the smallest blocks, each row is passed on at once.
    dataset.context.target_min_block_size = 1
    dataset.context.target_max_block_size = 1
    # Without a limit, readers would run ahead of the actors until the object store was full.
    options = dataset.context.execution_options
    bytes_in_flight = (readers + actors) * _BYTES_IN_FLIGHT_PER_WORKER
    options.resource_limits = options.resource_limits.copy(object_store_memory=bytes_in_flight)
    return dataset


def _actor_pool(workers: Workers) -> ray.data.ActorPoolStrategy:
    return ray.data.ActorPoolStrategy(
        # A pool that cannot grow has one size, or Ray would shrink it and start the actors again.
        min_size=1 if workers.most else workers.size,
        initial_size=workers.size,
        max_size=max(workers.size, workers.most),
        max_tasks_in_flight_per_actor=2,
    )


def _results(
    pipeline: Pipeline[Source, Label, Result],
    sources: Sequence[Source],
    layout: Layout,
    machines: Machines,
    device: str,
) -> ray.data.Dataset:
    """Make the lazy dataset of a pipeline: readers, then engines, then raters."""
    engine_stages, other_stages = engine_and_other_stages(pipeline.stages)
    pools = []
    if layout.engines and engine_stages:
        pools.append((layout.engines, engine_stages))
    if other_stages:
        pools.append((layout.raters, other_stages))

    actors = sum(workers.size for workers, _ in pools)
    reader_options = _reservation(layout.readers, machines)
    dataset = _read_items(sources, pipeline.read, layout.readers.size, actors, **reader_options)
    for number, (workers, stages) in enumerate(pools, 1):
        finish = pipeline.finish if number == len(pools) else None
        dataset = dataset.map_batches(
            _Actor,
            fn_constructor_args=[stages, device if workers.gpus else "cpu", finish],
            compute=_actor_pool(workers),
            batch_size=1,
            batch_format="pyarrow",
            **_reservation(workers, machines),
        )
    return dataset


@ray.remote(num_cpus=0, max_retries=20, scheduling_strategy="SPREAD")
def _call(function: Callable[[], None]) -> None:
    function()


class RayExecutor:
    """Works on the Ray that this process has joined. A private one comes with `threads`."""

    def __init__(self, threads: ThreadPoolExecutor | None) -> None:
        self._threads = threads
        self._machines = live_machines(is_elastic=threads is None)
        self._workload: Workload | None = None  # of the last run
        self._gpus_taken = 0  # by the last run
        self._looked_at = 0.0

    def run(
        self,
        pipeline: Pipeline[Source, Label, Result],
        sources: Sequence[Source],
        workload: Workload,
        device: str,
    ) -> Generator[Result, None, None]:
        machines = live_machines(self._machines.is_elastic)
        # Ray takes a moment to count the GPUs of our own last run as free.
        given_back = min(self._gpus_taken, machines.gpus)
        machines = machines._replace(free_gpus=max(machines.free_gpus, given_back))
        work = work_of(pipeline.stages, workload.least_games)
        gpus = gpus_on_ray(work, machines, device)
        layout = lay_out(machines, workload, work, device, gpus)
        logger.info("The workers are laid out for %d CPUs and %d GPUs.", machines.cpus, gpus)
        logger.info("%s", layout)
        if gpus > machines.free_gpus:
            logger.warning("Waiting for the cluster to add or free a GPU.")

        self._machines = machines
        self._workload = workload
        self._gpus_taken = gpus
        self._looked_at = time.monotonic()
        for rows in tables_of(_results(pipeline, sources, layout, machines, device)):
            yield from (finished.result for finished in items_in(rows) if finished is not None)

    def map(
        self, function: Callable[[Source], Result], items: Sequence[Source]
    ) -> Iterator[Result]:
        if not items:
            return
        dataset = _read_items(
            items, lambda item: [function(item)], readers=len(items), actors=0, num_cpus=1
        )
        for rows in tables_of(dataset):
            yield from items_in(rows)

    def for_each_group(
        self,
        read: Callable[[Source], pa.Table],
        sources: Sequence[Source],
        groups: int,
        use: Callable[[pa.Table], None],
    ) -> None:
        def use_group(rows: pa.Table) -> pa.Table:
            use(rows)
            return rows.select([GROUP])[:1]  # Ray wants some table back

        dataset = read_tables(sources, lambda source: [read(source)])
        dataset.context.override_object_store_memory_limit_fraction = _TIMES_THE_OBJECT_STORE
        # Reading ends first, because Ray would keep a CPU idle for a shuffle that is waiting.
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
        # If every other machine is gone, the head takes it, since nothing would end the wait.
        call = _call.options(
            label_selector=self._machines.label_selector,
            fallback_strategy=[{"label_selector": {}}],
        )
        return call.remote(function).future()

    def has_outgrown_layout(self) -> bool:
        is_due = time.monotonic() >= self._looked_at + _SECONDS_BETWEEN_LOOKS
        if not (self._machines.is_elastic and self._workload and is_due):
            return False
        self._looked_at = time.monotonic()
        return has_outgrown(self._machines.cpus, live_machines().cpus, self._workload)


# The stages that this worker has started, by name, each with the id of its _KeptStage.
_kept_stages: dict[str, tuple[uuid.UUID, TableFunction]] = {}


class _KeptStage:
    """A stage that a worker starts once, and keeps from one task to the next."""

    def __init__(self, stage: Stage, device: str) -> None:
        self._stage = stage
        self._device = device
        self._id = uuid.uuid4()

    def __call__(self, table: pa.Table) -> pa.Table:
        kept_id, function = _kept_stages.get(self._stage.name, (None, None))
        if function is None or kept_id != self._id:
            compile_once()
            function = self._stage.start(torch_device(self._device))
            _kept_stages[self._stage.name] = (self._id, function)
        return function(table)


def with_stages(
    dataset: ray.data.Dataset, stages: Sequence[Stage], offer: Offer, gpu_rows: int
) -> ray.data.Dataset:
    """Add stages to a user's dataset.

    They run as tasks, except on GPUs. Actors that held every CPU would starve the user's own steps.
    """
    gpus = gpus_to_take(work_of(stages, _GAMES_IN_A_DATASET), offer)
    for stage in stages:
        if stage.needs is Needs.DEVICE and gpus:
            raters = on_gpus(gpus)
            dataset = dataset.map_batches(
                _KeptStage,
                fn_constructor_args=[stage, offer.device],
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=raters.size),
                batch_size=gpu_rows,
                batch_format="pyarrow",
                **_reservation(raters, live_machines()),
            )
        else:
            dataset = dataset.map_batches(_KeptStage(stage, "cpu"), **WHOLE_BLOCKS)
    return dataset
