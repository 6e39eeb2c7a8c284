"""Choosing between this machine's CPU and its GPU."""

import time
from functools import cache
from typing import Any

from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.layout import NO_GPU
from plyscore.jobs.execution.pipeline import Compute, Placement, StartCompute, on_cpu

_SECONDS_WORTH_A_GPU = 5  # about twice what starting CUDA takes


@cache
def usable_gpu() -> str | None:
    """Return the GPU's device if torch can use it. Every command decides by this."""
    from plyscore.ratingnet.hardware import runs_kernels  # torch is slow to import

    return "cuda" if runs_kernels("cuda") else None


def required_gpu() -> str:
    if not (device := usable_gpu()):
        raise CallError(NO_GPU)
    return device


def on_gpu(start: StartCompute) -> Compute:
    return start(required_gpu())


class _OnGpuOnceWorthIt:
    """Starts on the CPU, so that a small job never waits for CUDA."""

    def __init__(self, start: StartCompute) -> None:
        self._start, self._compute = start, start("cpu")
        self._seconds, self._is_settled = 0.0, False

    def __call__(self, inputs: Any) -> object:
        if not self._is_settled and self._seconds >= _SECONDS_WORTH_A_GPU:
            self._is_settled = True
            self._compute = on_gpu(self._start) if usable_gpu() else self._compute
        start, outputs = time.perf_counter(), self._compute(inputs)
        self._seconds += time.perf_counter() - start
        return outputs


def placement_here(device: str) -> Placement:
    """Return what --device stands for in this process."""
    placements: dict[str, Placement] = {"cpu": on_cpu, "cuda": on_gpu, "auto": _OnGpuOnceWorthIt}
    return placements[device]
