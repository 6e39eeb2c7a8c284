"""Working on several files at once, in this process."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# With two threads to a CPU, one computes while the other waits. Each may hold a file in memory.
_THREADS = min(2 * (os.cpu_count() or 1), 8)


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], count: int = _THREADS
) -> Iterator[Result]:
    """Map a function that waits, or runs outside Python's lock, and yield its results in order."""
    threads = ThreadPoolExecutor(count)
    try:
        yield from threads.map(function, items)
    finally:
        threads.shutdown(cancel_futures=True)
