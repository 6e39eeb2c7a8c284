"""How many workers each stage gets, from the cluster's resources and the size of the job.

The costliest stage reserves every CPU and the others reserve none, so no stage can starve another.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jobs.errors import CallError

DEVICES = ("auto", "cpu", "cuda")
# An actor takes seconds to start, which less input than this would not repay.
_BYTES_PER_ENGINE, _BYTES_PER_RATER = 300, 300_000
_ENGINES_PER_HELPER, _RATERS_PER_READER, _CPUS_PER_GPU_RATER = 128, 4, 2
_MOST_RATERS_PER_GPU = 4  # each also prepares its inputs and writes its output, on a CPU


class Pool(NamedTuple):
    size: int
    cpus: float = 0
    gpus: float = 0

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


class Step(NamedTuple):
    """`make` is called once in each actor, and gives the function from one item to the next."""

    make: Callable[[], Callable[[Any], Any]]
    pool: Pool


class Layout(NamedTuple):
    readers: Pool
    engines: Pool | None
    raters: Pool


class Work(NamedTuple):
    units: int
    input_bytes: int
    uses_engine: bool = False
    is_filtered: bool = False  # so that reading may be most of it


def _gpu_raters(cpus: int, gpus: int, work: Work) -> Pool:
    sharing = 1 if work.uses_engine else cpus // (gpus * _CPUS_PER_GPU_RATER)
    sharing = min(max(sharing, 1), _MOST_RATERS_PER_GPU)
    wanted = math.ceil(cpus / _ENGINES_PER_HELPER) if work.uses_engine else gpus * sharing
    return Pool(min(wanted, gpus * sharing), gpus=math.floor(100 / sharing) / 100)


def cpus_of(resources: dict[str, float]) -> int:
    return max(int(resources.get("CPU", 0)), 1)


def _cpus_and_gpus(resources: dict[str, float], device: str) -> tuple[int, int]:
    cpus, gpus = cpus_of(resources), int(resources.get("GPU", 0))
    if device not in DEVICES:
        raise CallError(f"--device {device} is not one of {', '.join(DEVICES)}")
    if device == "cuda" and not gpus:
        raise CallError("--device cuda needs a GPU, and there is none: use --device cpu")
    return cpus, 0 if device == "cpu" else gpus


def lay_out_training(resources: dict[str, float], device: str, workers: int | None) -> Pool:
    """A worker for each GPU, or else one. The data is read before they start."""
    cpus, gpus = _cpus_and_gpus(resources, device)
    if (workers := workers or gpus or 1) > (gpus or cpus):
        raise CallError(
            f"--workers {workers} is more than Ray's {gpus or cpus} {'GPUs' if gpus else 'CPUs'}"
        )
    return Pool(workers, cpus=min(cpus // workers, 1), gpus=min(gpus, 1))


def lay_out(resources: dict[str, float], device: str, work: Work) -> Layout:
    cpus, gpus = _cpus_and_gpus(resources, device)
    helpers = math.ceil(cpus / _ENGINES_PER_HELPER)
    engines = Pool(min(cpus, work.input_bytes // _BYTES_PER_ENGINE + 1), cpus=1)
    if gpus:
        raters = _gpu_raters(cpus, gpus, work)
    else:
        raters = Pool(helpers) if work.uses_engine else Pool(cpus, cpus=1)
    raters = raters._replace(size=min(raters.size, work.input_bytes // _BYTES_PER_RATER + 1))
    readers = helpers if work.uses_engine else math.ceil(cpus / _RATERS_PER_READER)
    readers = min(cpus if work.is_filtered else readers, work.units)
    return Layout(Pool(readers), engines if work.uses_engine else None, raters)


def device_here(device: str) -> str:
    """What --device means for work in this process."""
    from ratingnet.hardware import gpu_count

    return "cuda" if _cpus_and_gpus({"GPU": gpu_count()}, device)[1] else "cpu"
