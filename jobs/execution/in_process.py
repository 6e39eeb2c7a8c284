"""The executor that works in this process, for jobs that Ray's start would outlast."""

import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from multiprocessing.pool import ThreadPool

import numba
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.execution.devices import placement_here
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import (
    GROUP,
    Label,
    Pipeline,
    Read,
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
_MOST_READERS = 4  # more threads would only wait for Python's lock
_SECONDS_TO_JUDGE, _SECONDS_WORTH_RAY = 2, 20


def _ahead(
    threads: ThreadPool, function: Callable[[Source], Result], items: Iterable[Source], most: int
) -> Iterator[Result]:
    """Start on the first items at once, and yield the results in order. So many are under way."""
    started = (threads.apply_async(function, [item]) for item in items)
    ahead = deque(itertools.islice(started, most))

    def results() -> Iterator[Result]:
        while ahead:
            result = ahead.popleft().get()
            ahead.extend(itertools.islice(started, 1))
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
        with self._reading(pipeline.read, sources) as shards:
            yield from self._processed(pipeline, shards, device)

    @contextlib.contextmanager
    def _reading(
        self, read: Read[Source, Label], sources: Iterable[Source]
    ) -> Iterator[Iterator[Shard[Label]]]:
        yield (shard for source in sources for shard in read(source) if shard)

    def _processed(
        self, pipeline: Pipeline[Source, Label, Result], shards: Iterator[Shard[Label]], device: str
    ) -> Iterator[Result]:
        engine_stages, other_stages = engine_and_other_stages(pipeline.stages)

        def start_others() -> StartedStages:
            return StartedStages(other_stages, placement_here(device))

        if not engine_stages:
            yield from map(pipeline.finish, map(start_others(), shards))
            return
        of_this_thread = threading.local()

        def analyse(shard: Shard[Label]) -> Shard[Label]:
            if not hasattr(of_this_thread, "stages"):
                of_this_thread.stages = StartedStages(engine_stages)
            return of_this_thread.stages(shard)

        # Unlike concurrent.futures, these threads do not hold up an exit for a long search.
        with ThreadPool(self._engines) as threads:
            analysed = _ahead(threads, analyse, shards, _SHARDS_AHEAD_PER_ENGINE * self._engines)
            others = start_others()  # the engines search while torch is imported
            yield from map(pipeline.finish, map(others, analysed))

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


class TrialExecutor(InProcessExecutor):
    """For filtered work, whose size is unknown until it is read. It gives way if that is large."""

    def __init__(self) -> None:
        super().__init__()
        self._share_begun, self._start = 1.0, 0.0

    @contextlib.contextmanager
    def _reading(
        self, read: Read[Source, Label], sources: Iterable[Source]
    ) -> Iterator[Iterator[Shard[Label]]]:
        sources, readers = list(sources), min(self._engines, _MOST_READERS)

        def begin(source: Source) -> Iterator[Shard[Label]]:
            """A narrow filter leaves one shard, so this reads the whole source."""
            shards = filter(None, read(source))
            return itertools.chain(list(itertools.islice(shards, 1)), shards)

        def timed(begun: Iterator[Iterator[Shard[Label]]]) -> Iterator[Shard[Label]]:
            self._start = time.monotonic()  # torch has been imported by now
            for count, shards in enumerate(begun, 1):
                self._share_begun = count / len(sources)
                yield from shards

        with ThreadPool(readers) as threads:
            yield timed(_ahead(threads, begin, sources, 2 * readers))

    def has_outgrown_layout(self) -> bool:
        seconds = time.monotonic() - self._start
        return seconds > _SECONDS_TO_JUDGE and seconds / self._share_begun > _SECONDS_WORTH_RAY
