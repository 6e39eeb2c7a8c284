"""Choosing where a command's work runs: in this process if there is little of it, else on Ray."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.execution.devices import torch_device
from plyscore.jobs.execution.in_process import InProcessExecutor
from plyscore.jobs.execution.layout import BYTES_PER_GAME, Workload
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.execution.process import environment
from plyscore.jobs.execution.ray_session import STALL_MINUTES, is_private, ray_session
from plyscore.strength.engine.budgets import BUDGETS

# The most that is done without Ray, whose start would take longer than the work.
_SCORED_BYTES = 64 << 20
_TEXT_BYTES = 40 << 20
_NETWORK_SECONDS = 10
_TEXT_BYTES_FOR_STOCKFISH = 128 << 10

# A shuffle would fill a private Ray's object store, which by default takes 30% of the memory.
_SPILLING_EARLY = {"RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION": "0.015"}


def is_small(workload: Workload) -> bool:
    """Tell whether scoring would be over sooner without Ray."""
    # A filter may let every game through, so it does not make a job small.
    games = workload.text_bytes // BYTES_PER_GAME
    if games * workload.network_seconds > _NETWORK_SECONDS:
        return False
    if not workload.uses_engine:
        return workload.text_bytes <= _TEXT_BYTES
    times_standard = max(workload.engine_nodes / BUDGETS["standard"].nodes, 1)
    return workload.text_bytes * times_standard <= _TEXT_BYTES_FOR_STOCKFISH


def check_device(device: str, address: str | None) -> None:
    """Refuse a GPU that this machine lacks before Ray starts. A cluster's are counted later."""
    if device == "cuda" and is_private(address):
        torch_device(device)


class Executors(contextlib.ExitStack):
    """Ray starts when some work first needs it, and stops when the `with` block ends."""

    def __init__(self, address: str | None, stall_minutes: float = STALL_MINUTES) -> None:
        super().__init__()
        self._address = address
        self._stall_minutes = stall_minutes
        self._on_ray: Executor | None = None

    def for_workload(self, workload: Workload) -> Executor:
        """Return the executor for scoring games."""
        return self._choose(is_small(workload))

    def for_scored_bytes(self, size: int) -> Executor:
        """Return the executor for reading so much scored output."""
        with environment(_SPILLING_EARLY):
            return self._choose(size <= _SCORED_BYTES)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        """Start a function on Ray if that is running, or else call it here."""
        return (self._on_ray or InProcessExecutor()).submit(function)

    def _choose(self, is_little: bool) -> Executor:
        compile_once()
        needs_ray = bool(self._address) or not is_little
        if needs_ray and not self._on_ray:
            self._on_ray = self._start_ray()
        return self._on_ray or InProcessExecutor()

    def _start_ray(self) -> Executor:
        self.enter_context(ray_session(self._address, self._stall_minutes))
        from plyscore.jobs.execution.ray_executor import RayExecutor

        if not is_private(self._address):
            return RayExecutor(threads=None)
        threads = ThreadPoolExecutor()
        self.callback(threads.shutdown, cancel_futures=True)
        return RayExecutor(threads)
