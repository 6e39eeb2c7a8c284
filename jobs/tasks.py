"""Applying a function to many items: in this process if the input is small, else on Ray Data."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jobs.layout import Pool, cpus_of
from jobs.ray_session import ray_session

# The results come in any order.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

_MOST_BYTES_WITHOUT_RAY = 64 << 20  # which take less time than Ray's start


def _on_ray(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    import ray

    from jobs.pipeline import stream

    if items:
        workers = Pool(min(cpus_of(ray.cluster_resources()), len(items)), cpus=1)
        yield from stream(items, lambda item: [function(item)], workers, [])


class Workers(contextlib.ExitStack):
    """Ray starts when work first needs it, and stops when the `with` block ends."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address, self._is_started = address, False

    def mapper(self, is_small: bool) -> Mapper:
        if is_small and not self._address:
            return map
        if not self._is_started:
            self.enter_context(ray_session(self._address))
            self._is_started = True
        return _on_ray

    def for_bytes(self, size: int) -> Mapper:
        return self.mapper(size <= _MOST_BYTES_WITHOUT_RAY)
