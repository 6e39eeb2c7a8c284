"""Deciding how many workers each stage gets, from the cluster's machines and the size of the job.

The costliest stage reserves every CPU and the others reserve none, so no stage can starve another.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from plyscore.jobs.errors import CallError

DEVICES = ("auto", "cpu", "cuda")
# An actor takes seconds to start, which less input than this would not repay.
_BYTES_PER_ENGINE, _BYTES_PER_RATER = 300, 300_000
_ENGINES_PER_HELPER = 128  # one reader and one rater keep up with so many engines
_RATERS_PER_READER, _CPUS_PER_GPU_RATER = 4, 2
_MOST_RATERS_PER_GPU = 4  # each also prepares its inputs and writes its output, on a CPU
_MOST_ACTORS = 10_000
# A new layout costs the shards that are under way: seconds without an engine, minutes with one.
_GROWTH_WITHOUT_ENGINE, _GROWTH_WITH_ENGINE = 2, 8


class Machine(NamedTuple):
    """One of a cluster's machines, which Ray calls a node."""

    cpus: int
    gpus: int = 0
    id: str = ""

    @classmethod
    def total(cls, machines: Sequence["Machine"]) -> "Machine":
        return cls(sum(each.cpus for each in machines), sum(each.gpus for each in machines))


class Workers(NamedTuple):
    """The workers of one stage, and what each of them reserves."""

    size: int
    cpus: float = 0
    gpus: float = 0
    most: int = 0  # the size that they may grow to, if that is more
    avoided_machines: tuple[str, ...] = ()

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


class Layout(NamedTuple):
    readers: Workers
    engines: Workers | None
    raters: Workers


class Workload(NamedTuple):
    """The size of a job, as far as it is known before the input is read."""

    splits: int
    input_bytes: int
    engine_nodes: int = 0  # for each position, or 0 where Stockfish does not run
    is_filtered: bool = False  # if so, reading may be most of the work
    is_elastic: bool = False  # whether machines may join

    @property
    def uses_engine(self) -> bool:
        return self.engine_nodes > 0


def _cpus_and_gpus(
    machines: Sequence[Machine], device: str, may_wait: bool = False
) -> tuple[int, int]:
    cpus, gpus, _ = Machine.total(machines)
    if device == "cuda" and not gpus and not may_wait:
        raise CallError("--device cuda needs a GPU, and there is none. Use --device cpu")
    return max(cpus, 1), {"cpu": 0, "auto": gpus, "cuda": max(gpus, 1)}[device]


def _sized(workers: Workers, workload: Workload, bytes_per_actor: int) -> Workers:
    """Limit workers to what the input can use. Those that reserve something grow freely."""
    useful = workload.input_bytes // bytes_per_actor + 1
    most = _MOST_ACTORS if workers.cpus or workers.gpus else 8 * workers.size
    return workers._replace(
        size=min(workers.size, useful), most=min(most, useful) * workload.is_elastic
    )


def _raters(cpus: int, gpus: int, workload: Workload) -> Workers:
    helpers = math.ceil(cpus / _ENGINES_PER_HELPER)
    if not gpus:
        return Workers(helpers) if workload.uses_engine else Workers(cpus, cpus=1)
    if workload.uses_engine:
        return Workers(min(helpers, gpus), gpus=1)
    sharing = min(max(cpus // (gpus * _CPUS_PER_GPU_RATER), 1), _MOST_RATERS_PER_GPU)
    return Workers(gpus * sharing, gpus=math.floor(100 / sharing) / 100)


def _engines(machines: Sequence[Machine]) -> Workers:
    """Keep engines off the machines with GPUs, unless those have most of the CPUs."""
    with_gpus, cpus = [each for each in machines if each.gpus], Machine.total(machines).cpus
    if 2 * (theirs := Machine.total(with_gpus).cpus) > cpus:
        return Workers(cpus, cpus=1)
    avoided = tuple(machine.id for machine in with_gpus)
    return Workers(max(cpus - theirs, 1), cpus=1, avoided_machines=avoided)


def lay_out(machines: Sequence[Machine], device: str, workload: Workload) -> Layout:
    cpus, gpus = _cpus_and_gpus(machines, device, may_wait=workload.is_elastic)
    raters = _sized(_raters(cpus, gpus, workload), workload, _BYTES_PER_RATER)
    engines = _sized(_engines(machines if gpus else [Machine(cpus)]), workload, _BYTES_PER_ENGINE)
    served = _ENGINES_PER_HELPER if workload.uses_engine else _RATERS_PER_READER
    readers = min(cpus if workload.is_filtered else math.ceil(cpus / served), workload.splits)
    return Layout(Workers(readers), engines if workload.uses_engine else None, raters)


def has_outgrown(before: Sequence[Machine], now: Sequence[Machine], workload: Workload) -> bool:
    """Tell whether a cluster has gained its first GPU, or several times its CPUs.

    The actors follow smaller changes by themselves, but the readers and the buffers do not.
    """
    first, latest = Machine.total(before), Machine.total(now)
    if workload.uses_engine:
        return latest.cpus >= _GROWTH_WITH_ENGINE * max(first.cpus, 2)
    has_first_gpu = latest.gpus > 0 and not first.gpus
    return has_first_gpu or latest.cpus >= _GROWTH_WITHOUT_ENGINE * max(first.cpus, 2)


def lay_out_training(machines: Sequence[Machine], device: str, count: int | None) -> Workers:
    """Give training a worker for each GPU, or else one. The data is read before they start."""
    cpus, gpus = _cpus_and_gpus(machines, device)
    if (count := count or gpus or 1) > (gpus or cpus):
        kind = "GPUs" if gpus else "CPUs"
        raise CallError(f"--workers {count} is more than the {gpus or cpus} {kind} that Ray has")
    return Workers(count, cpus=min(cpus // count, 1), gpus=min(gpus, 1))


def device_here(device: str) -> str:
    """Return the device that --device stands for in this process."""
    from plyscore.ratingnet.hardware import gpu_count  # torch is slow to import

    return "cuda" if _cpus_and_gpus([Machine(1, gpu_count())], device)[1] else "cpu"
