"""Applying a function to many items: in this process if the input is small, else on Ray Data."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from jobs.execution.layout import Pool
from jobs.execution.ray_session import STALL_MINUTES, is_local, ray_session

# The results come in any order.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

_MOST_BYTES_WITHOUT_RAY = 64 << 20  # which take less time than Ray's start


def _on_ray(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    from jobs.execution.pipeline import stream

    if items:
        yield from stream(items, lambda item: [function(item)], Pool(len(items), cpus=1), [])


def _call(function: Callable[[], None]) -> None:
    function()


class Workers(contextlib.ExitStack):
    """Ray starts when work first needs it, and stops when the `with` block ends."""

    def __init__(self, address: str | None, stall_minutes: float = STALL_MINUTES) -> None:
        super().__init__()
        self._address, self._stall_minutes, self._is_started = address, stall_minutes, False
        self.is_elastic = not is_local(address)

    def start(self) -> None:
        if not self._is_started:
            self.enter_context(ray_session(self._address, self._stall_minutes))
            self._is_started = True

    def mapper(self, is_small: bool) -> Mapper:
        if is_small and not self._address:
            return map
        self.start()
        return _on_ray

    def for_bytes(self, size: int) -> Mapper:
        return self.mapper(size <= _MOST_BYTES_WITHOUT_RAY)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        """Beside a pipeline that has reserved every CPU."""
        import ray

        return (
            ray.remote(num_cpus=0, max_retries=20, scheduling_strategy="SPREAD")(_call)
            .remote(function)
            .future()
        )
