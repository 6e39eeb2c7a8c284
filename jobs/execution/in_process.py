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

from plyscore.jobs.execution.layout import Workload, device_here
from plyscore.jobs.execution.pipeline import (
    GROUP,
    Label,
    Pipeline,
    Result,
    Shard,
    Source,
    StartedStages,
    engine_and_other_stages,
)

_USABLE_CPUS = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
_MOST_ENGINES = 8  # a container may see many more CPUs than it has memory for
ENGINES_HERE = min(_USABLE_CPUS, _MOST_ENGINES)
_SHARDS_AHEAD_PER_ENGINE = 4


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
        shards = (shard for source in sources for shard in pipeline.read(source) if shard)
        engine_stages, other_stages = engine_and_other_stages(pipeline.stages)

        def start_others() -> StartedStages:
            return StartedStages(other_stages, device_here(device) if other_stages else "cpu")

        if not engine_stages:
            yield from map(pipeline.finish, map(start_others(), shards))
            return
        of_this_thread = threading.local()

        def analyse(shard: Shard[Label]) -> Shard[Label]:
            if not hasattr(of_this_thread, "stages"):
                of_this_thread.stages = StartedStages(engine_stages, "cpu")
            return of_this_thread.stages(shard)

        # Unlike concurrent.futures, these threads do not hold up an exit for a long search.
        with ThreadPool(self._engines) as threads:
            started = (threads.apply_async(analyse, [shard]) for shard in shards)
            ahead = deque(itertools.islice(started, _SHARDS_AHEAD_PER_ENGINE * self._engines))
            others = start_others()  # the engines search while torch is imported
            while ahead:
                analysed = ahead.popleft().get()
                ahead.extend(itertools.islice(started, 1))
                yield pipeline.finish(others(analysed))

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
        (done := Future[None]()).set_result(None)
        return done

    def has_outgrown_layout(self) -> bool:
        return False
