"""Running stages in this process, for work that Ray's start would outlast."""

import threading
from collections.abc import Generator, Iterable
from multiprocessing.pool import ThreadPool
from typing import Any

import numba

from plyscore.jobs.execution.layout import Stages, device_here

_CPUS = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]  # that we may use
_MOST_ENGINES = 8  # a container may see many more CPUs than it has memory for


def stream_here(
    items: Iterable[Any], stages: Stages, device: str, engines: int | None = None
) -> Generator[Any, None, None]:
    """In order. Each Stockfish is a process of its own, so threads are enough to keep them busy."""
    pieces = (piece for item in items for piece in stages.read(item))
    if not (make_engine := stages.make_engine):
        yield from map(stages.make_network(device_here(device)), pieces)
        return
    of_this_thread = threading.local()

    def analyse(piece: Any) -> Any:
        if not hasattr(of_this_thread, "stage"):
            of_this_thread.stage = make_engine()
        return of_this_thread.stage(piece)

    # Unlike concurrent.futures, this pool does not hold up an exit for a long search.
    with ThreadPool(engines or min(_CPUS, _MOST_ENGINES)) as threads:
        analysed = threads.imap(analyse, pieces)  # which goes on while torch is imported
        yield from map(stages.make_network(device_here(device)), analysed)
