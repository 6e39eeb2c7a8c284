"""Choosing where a command's work runs: in this process if there is little of it, else on Ray."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.devices import required_gpu
from plyscore.jobs.execution.in_process import InProcessExecutor, TrialExecutor
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.execution.process import environment
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_private, ray_session
from plyscore.strength.engine.budgets import BUDGETS

# The most that is done without Ray, whose start would take longer than the work.
_SCORED_BYTES, _INPUT_BYTES, _INPUT_BYTES_FOR_STOCKFISH = 64 << 20, 8 << 20, 128 << 10


# A shuffle would fill a private Ray's object store, which by default takes 30% of the memory.
_SPILLING_EARLY = {"RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION": "0.015"}


def is_small(workload: Workload) -> bool:
    effort = max(workload.engine_nodes / BUDGETS["standard"].nodes, 1)
    most = _INPUT_BYTES_FOR_STOCKFISH / effort if workload.uses_engine else _INPUT_BYTES
    return workload.input_bytes <= most


def check_device(device: str, address: str | None) -> None:
    """Refuse a GPU that this machine lacks before Ray starts. A cluster's are counted later."""
    if device == "cuda" and is_private(address):
        required_gpu()


class Executors(contextlib.ExitStack):
    """Ray starts when some work first needs it, and stops when the `with` block ends."""

    def __init__(self, address: str | None, stall_minutes: float = STALL_MINUTES) -> None:
        super().__init__()
        self._address, self._stall_minutes = address, stall_minutes
        self._on_ray: Executor | None = None
        self._has_tried = False

    def for_workload(self, workload: Workload) -> Executor:
        """Return the executor for scoring games."""
        return self._choose(is_small(workload))

    def for_a_try(self, workload: Workload) -> Executor:
        """Return the executor for scoring that is laid out again if it outgrows this one."""
        is_trial = workload.is_filtered and not workload.uses_engine and not self._has_tried
        if not is_trial or self._address or is_small(workload):
            return self.for_workload(workload)
        compile_once()
        self._has_tried = True
        return TrialExecutor()

    def for_scored_bytes(self, size: int) -> Executor:
        """Return the executor for reading so much scored output."""
        with environment(_SPILLING_EARLY):
            return self._choose(size <= _SCORED_BYTES)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        return (self._on_ray or InProcessExecutor()).submit(function)

    def _choose(self, is_little: bool) -> Executor:
        compile_once()
        if not self._on_ray and (self._address or not is_little):
            self.enter_context(ray_session(self._address, self._stall_minutes))
            from plyscore.jobs.execution.ray_executor import RayExecutor

            if threads := ThreadPoolExecutor() if is_private(self._address) else None:
                self.callback(threads.shutdown, cancel_futures=True)
            self._on_ray = RayExecutor(threads)
        return self._on_ray or InProcessExecutor()
