"""Where a command's work runs: in this process if there is little of it, else on Ray."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.in_process import stream_here
from plyscore.jobs.execution.layout import Node, Pool, Stages, Step, Work, lay_out
from plyscore.jobs.execution.nodes import has_outgrown, live_nodes
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_local, ray_session
from plyscore.jobs.views.terminal import say
from plyscore.strength.engine.budgets import BUDGETS

# The results come in any order.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

# The most that is done without Ray, whose start would take longer than the work.
_SCORED_BYTES, _INPUT_BYTES, _INPUT_BYTES_FOR_STOCKFISH = 64 << 20, 8 << 20, 128 << 10


def _is_small(work: Work) -> bool:
    effort = max(work.nodes / BUDGETS["standard"].nodes, 1)
    most = _INPUT_BYTES_FOR_STOCKFISH / effort if work.uses_engine else _INPUT_BYTES
    return 0 < work.input_bytes <= most  # a server that tells no size gives 0


def _on_ray(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    from plyscore.jobs.execution.pipeline import stream

    if items:
        yield from stream(items, lambda item: [function(item)], Pool(len(items), cpus=1), [])


def _call(function: Callable[[], None]) -> None:
    function()


class Workers(contextlib.ExitStack):
    """Ray starts when work first needs it, and stops when the `with` block ends."""

    def __init__(self, address: str | None, stall_minutes: float = STALL_MINUTES) -> None:
        super().__init__()
        self._address, self._stall_minutes, self._has_ray = address, stall_minutes, False
        self._threads = ThreadPoolExecutor()
        self.callback(self._threads.shutdown, cancel_futures=True)

    def _takes_ray(self, is_small: bool) -> bool:
        compile_once()
        if not self._has_ray and (self._address or not is_small):
            self.enter_context(ray_session(self._address, self._stall_minutes))
            self._has_ray = True
        return self._has_ray

    def mapper(self, is_small: bool) -> Mapper:
        return _on_ray if self._takes_ray(is_small) else map

    def for_bytes(self, size: int) -> Mapper:
        """For work on so much scored output."""
        return self.mapper(size <= _SCORED_BYTES)

    def stream(
        self, items: Sequence[Any], work: Work, stages: Stages, device: str
    ) -> Generator[Any, None, None]:
        """What the network's stage gives for each thing read, in any order."""
        if not self._takes_ray(_is_small(work)):
            return stream_here(items, stages, device)
        from plyscore.jobs.execution.pipeline import stream

        work = work._replace(is_elastic=not is_local(self._address))
        readers, engines, raters = lay_out(nodes := live_nodes(), device, work)
        if raters.gpus and not Node.total(nodes).gpus:
            say("Waiting for the cluster to add a GPU.", stderr=True)
        steps = [Step(stages.make_engine, engines)] if stages.make_engine and engines else []
        steps.append(Step(partial(stages.make_network, raters.device), raters))
        return stream(items, stages.read, readers, steps)

    def growth(self, work: Work) -> Callable[[], bool]:
        """Whether the last stream's pools should be laid out again."""
        return (lambda: False) if is_local(self._address) else has_outgrown(work.uses_engine)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        """Beside a pipeline that has every CPU. A thread is quicker to start than a task."""
        if is_local(self._address) or not self._has_ray:
            return self._threads.submit(function)
        import ray

        call = ray.remote(num_cpus=0, max_retries=20, scheduling_strategy="SPREAD")(_call)
        return call.remote(function).future()
