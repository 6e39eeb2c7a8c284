"""Deciding how many workers each stage gets, from the cluster's machines and the size of the job.

The costliest stage reserves every CPU and the others reserve none, so no stage can starve another.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from plyscore.jobs.errors import CallError

DEVICES = ("auto", "cpu", "cuda")
NO_GPU = "--device cuda needs a GPU that this torch can use, and there is none. Use --device cpu"
WAITING_FOR_A_GPU = "Waiting for the cluster to add a GPU."
# An actor takes seconds to start, which less input than this would not repay.
_BYTES_PER_ENGINE, _BYTES_PER_RATER = 300, 300_000
_ENGINES_PER_HELPER = 128  # one reader and one rater keep up with so many engines
_RATERS_PER_READER = 4
# On a user's dataset, an actor with a share of a GPU also prepares its inputs, on a CPU.
_MOST_RATERS_PER_GPU, _CPUS_PER_GPU_RATER = 4, 2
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


class Layout(NamedTuple):
    readers: Workers
    engines: Workers | None
    raters: Workers
    gpus: list[str]  # the id of the machine of each GPU that helps the raters, or "" for any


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
        raise CallError(NO_GPU)
    return max(cpus, 1), {"cpu": 0, "auto": gpus, "cuda": max(gpus, 1)}[device]


def _sized(workers: Workers, workload: Workload, bytes_per_actor: int) -> Workers:
    """Limit workers to what the input can use. Those that reserve something grow freely."""
    useful = workload.input_bytes // bytes_per_actor + 1
    most = _MOST_ACTORS if workers.cpus else 8 * workers.size
    return workers._replace(
        size=min(workers.size, useful), most=min(most, useful) * workload.is_elastic
    )


def lay_out(machines: Sequence[Machine], device: str, workload: Workload) -> Layout:
    """A GPU takes the place of no worker, so it cannot make a job slower."""
    cpus, gpus = _cpus_and_gpus(machines, device, may_wait=workload.is_elastic)
    on_every_cpu, helpers = Workers(cpus, cpus=1), Workers(math.ceil(cpus / _ENGINES_PER_HELPER))
    raters = _sized(helpers if workload.uses_engine else on_every_cpu, workload, _BYTES_PER_RATER)
    engines = _sized(on_every_cpu, workload, _BYTES_PER_ENGINE) if workload.uses_engine else None
    served = _ENGINES_PER_HELPER if workload.uses_engine else _RATERS_PER_READER
    readers = min(cpus if workload.is_filtered else math.ceil(cpus / served), workload.splits)
    places = [machine.id for machine in machines for _ in range(machine.gpus)] or [""]
    return Layout(Workers(readers), engines, raters, places[: min(gpus, raters.size)])


def lay_out_dataset(machines: Sequence[Machine], device: str) -> Workers | None:
    """Return the actors that rate a user's dataset on GPUs, or None if CPUs would be quicker."""
    cpus, gpus = _cpus_and_gpus(machines, device)
    if not gpus or (device == "auto" and cpus > gpus * _MOST_RATERS_PER_GPU * _CPUS_PER_GPU_RATER):
        return None
    sharing = min(math.ceil(cpus / (gpus * _CPUS_PER_GPU_RATER)), _MOST_RATERS_PER_GPU)
    return Workers(gpus * sharing, gpus=math.floor(100 / sharing) / 100)


def has_outgrown(before: Sequence[Machine], now: Sequence[Machine], workload: Workload) -> bool:
    """Tell whether a cluster has gained its first GPU, or several times its CPUs.

    The actors follow smaller changes by themselves, but the readers and the buffers do not.
    """
    first, latest = Machine.total(before), Machine.total(now)
    if workload.uses_engine:
        return latest.cpus >= _GROWTH_WITH_ENGINE * max(first.cpus, 2)
    has_first_gpu = latest.gpus > 0 and not first.gpus
    return has_first_gpu or latest.cpus >= _GROWTH_WITHOUT_ENGINE * max(first.cpus, 2)


def lay_out_training(
    machines: Sequence[Machine], device: str, count: int | None, is_elastic: bool = False
) -> Workers:
    """Give training a worker for each GPU, or else one. The data is read before they start.

    A worker with a GPU asks for no CPU, since a cluster may keep those machines' CPUs from Ray.
    """
    cpus, gpus = _cpus_and_gpus(machines, device, may_wait=is_elastic)
    count, may_wait = count or gpus or 1, is_elastic and device == "cuda"
    if count > (gpus or cpus) and not may_wait:
        kind = "GPUs" if gpus else "CPUs"
        raise CallError(f"--workers {count} is more than the {gpus or cpus} {kind} that Ray has")
    return Workers(count, gpus=1) if gpus else Workers(count, cpus=1)
