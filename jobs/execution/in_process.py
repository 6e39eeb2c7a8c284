"""The executor that works in this process, for jobs that Ray's start would outlast."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from multiprocessing.pool import ThreadPool

import numba
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.execution.devices import Offer, Work, gpus_to_take, torch_device
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import (
    GROUP,
    Label,
    Pipeline,
    Result,
    Shard,
    Source,
    StartedStages,
    engine_and_other_stages,
    work_of,
)

_USABLE_CPUS = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
_MOST_ENGINES = 8  # a container may see many more CPUs than it has memory for
ENGINES_HERE = min(_USABLE_CPUS, _MOST_ENGINES)
_SHARDS_AHEAD_PER_ENGINE = 4


def wants_gpu_here(work: Work, device: str) -> bool:
    """Tell whether a job in this process would take a GPU, if the machine has one."""
    cpus = ENGINES_HERE if work.engine_seconds else 1
    return gpus_to_take(work, Offer(device, cpus, free_gpus=1)) > 0


def _map_ahead(
    threads: ThreadPool, function: Callable[[Source], Result], items: Iterable[Source], most: int
) -> Iterator[Result]:
    """Yield the function's results in order, with at most `most` calls under way.

    The first calls start at once, before any result is asked for.
    """
    calls = (threads.apply_async(function, [item]) for item in items)
    under_way = deque(itertools.islice(calls, most))

    def results() -> Iterator[Result]:
        while under_way:
            result = under_way.popleft().get()
            under_way.extend(itertools.islice(calls, 1))
            yield result

    return results()


class InProcessExecutor:
    """Results keep their order. Each Stockfish is a process, so threads can keep them all busy."""

    def __init__(self, engines: int | None = None) -> None:
        self._engines = engines or ENGINES_HERE

    def run(
        self,
        pipeline: Pipeline[Source, Label, Result],
        sources: Iterable[Source],
        workload: Workload | None = None,
        device: str = "cpu",
    ) -> Generator[Result, None, None]:
        """Without a workload, "auto" takes any usable GPU: the caller has applied the rule."""
        if workload and not wants_gpu_here(work_of(pipeline.stages, workload.least_games), device):
            device = "cpu"
        shards = (shard for source in sources for shard in pipeline.read(source) if shard)
        engine_stages, other_stages = engine_and_other_stages(pipeline.stages)
        if not engine_stages:
            rate = StartedStages(other_stages, torch_device(device))
            yield from map(pipeline.finish, map(rate, shards))
            return

        of_this_thread = threading.local()

        def analyse(shard: Shard[Label]) -> Shard[Label]:
            if not hasattr(of_this_thread, "stages"):
                of_this_thread.stages = StartedStages(engine_stages)
            return of_this_thread.stages(shard)

        # Unlike concurrent.futures, these threads do not hold up an exit for a long search.
        with ThreadPool(self._engines) as threads:
            most_ahead = _SHARDS_AHEAD_PER_ENGINE * self._engines
            analysed = _map_ahead(threads, analyse, shards, most_ahead)
            # The engines are already searching while this imports torch.
            rate = StartedStages(other_stages, torch_device(device))
            yield from map(pipeline.finish, map(rate, analysed))

    def map(
        self, function: Callable[[Source], Result], items: Sequence[Source]
    ) -> Iterator[Result]:
        return map(function, items)

    def for_each_group(
        self,
        read: Callable[[Source], pa.Table],
        sources: Sequence[Source],
        groups: int,
        use: Callable[[pa.Table], None],
    ) -> None:
        rows = pa.concat_tables(map(read, sources))
        for group in pc.unique(rows[GROUP]):
            use(rows.filter(pc.equal(rows[GROUP], group)))

    def submit(self, function: Callable[[], None]) -> Future[None]:
        function()
        done = Future[None]()
        done.set_result(None)
        return done

    def has_outgrown_layout(self) -> bool:
        return False
