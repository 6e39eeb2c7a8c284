"""How many workers each stage gets, from the cluster's nodes and the size of the job.

The costliest stage reserves every CPU and the others reserve none, so no stage can starve another.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from plyscore.jobs.errors import CallError

DEVICES = ("auto", "cpu", "cuda")
# An actor takes seconds to start, which less input than this would not repay.
_BYTES_PER_ENGINE, _BYTES_PER_RATER = 300, 300_000
_ENGINES_PER_HELPER, _RATERS_PER_READER, _CPUS_PER_GPU_RATER = 128, 4, 2
_MOST_RATERS_PER_GPU = 4  # each also prepares its inputs and writes its output, on a CPU
_MOST_ACTORS = 10_000


class Node(NamedTuple):
    cpus: int
    gpus: int = 0
    id: str = ""

    @classmethod
    def total(cls, nodes: Sequence["Node"]) -> "Node":
        return cls(sum(node.cpus for node in nodes), sum(node.gpus for node in nodes))


class Pool(NamedTuple):
    size: int
    cpus: float = 0
    gpus: float = 0
    most: int = 0  # the size that it may grow to, if that is more
    avoids: tuple[str, ...] = ()  # the ids of nodes

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


Stage = Callable[[Any], Any]


class Stages(NamedTuple):
    """What a job does with its input. Each worker makes its own stage, for its device."""

    read: Callable[[Any], Iterable[Any]]
    make_engine: Callable[[], Stage] | None
    make_network: Callable[[str], Stage]


class Step(NamedTuple):
    """`make` is called once in each actor, and gives the function from one item to the next."""

    make: Callable[[], Stage]
    pool: Pool


class Layout(NamedTuple):
    readers: Pool
    engines: Pool | None
    raters: Pool


class Work(NamedTuple):
    units: int
    input_bytes: int
    nodes: int = 0  # the engine's budget
    is_filtered: bool = False  # so that reading may be most of it
    is_elastic: bool = False  # nodes may join

    @property
    def uses_engine(self) -> bool:
        return self.nodes > 0


def _cpus_and_gpus(nodes: Sequence[Node], device: str, may_wait: bool = False) -> tuple[int, int]:
    cpus, gpus, _ = Node.total(nodes)
    if device not in DEVICES:
        raise CallError(f"--device {device} is not one of {', '.join(DEVICES)}")
    if device == "cuda" and not gpus and not may_wait:
        raise CallError("--device cuda needs a GPU, and there is none: use --device cpu")
    return max(cpus, 1), {"cpu": 0, "auto": gpus, "cuda": max(gpus, 1)}[device]


def _sized(pool: Pool, work: Work, bytes_per_actor: int) -> Pool:
    """A pool that reserves something grows as far as the cluster lets it."""
    useful = work.input_bytes // bytes_per_actor + 1
    most = _MOST_ACTORS if pool.cpus or pool.gpus else 8 * pool.size
    return pool._replace(size=min(pool.size, useful), most=min(most, useful) * work.is_elastic)


def _raters(cpus: int, gpus: int, work: Work) -> Pool:
    helpers = math.ceil(cpus / _ENGINES_PER_HELPER)
    if not gpus:
        return Pool(helpers) if work.uses_engine else Pool(cpus, cpus=1)
    if work.uses_engine:
        return Pool(min(helpers, gpus), gpus=1)
    sharing = min(max(cpus // (gpus * _CPUS_PER_GPU_RATER), 1), _MOST_RATERS_PER_GPU)
    return Pool(gpus * sharing, gpus=math.floor(100 / sharing) / 100)


def _engines(nodes: Sequence[Node]) -> Pool:
    """They leave the GPU nodes to the network, unless those have most of the CPUs."""
    with_gpus, cpus = [node for node in nodes if node.gpus], Node.total(nodes).cpus
    if 2 * (theirs := Node.total(with_gpus).cpus) > cpus:
        return Pool(cpus, cpus=1)
    return Pool(max(cpus - theirs, 1), cpus=1, avoids=tuple(node.id for node in with_gpus))


def lay_out(nodes: Sequence[Node], device: str, work: Work) -> Layout:
    cpus, gpus = _cpus_and_gpus(nodes, device, may_wait=work.is_elastic)
    raters = _sized(_raters(cpus, gpus, work), work, _BYTES_PER_RATER)
    engines = _sized(_engines(nodes if gpus else [Node(cpus)]), work, _BYTES_PER_ENGINE)
    readers = math.ceil(cpus / (_ENGINES_PER_HELPER if work.uses_engine else _RATERS_PER_READER))
    readers = min(cpus if work.is_filtered else readers, work.units)
    return Layout(Pool(readers), engines if work.uses_engine else None, raters)


def lay_out_training(nodes: Sequence[Node], device: str, workers: int | None) -> Pool:
    """A worker for each GPU, or else one. The data is read before they start."""
    cpus, gpus = _cpus_and_gpus(nodes, device)
    if (workers := workers or gpus or 1) > (gpus or cpus):
        raise CallError(
            f"--workers {workers} is more than Ray's {gpus or cpus} {'GPUs' if gpus else 'CPUs'}"
        )
    return Pool(workers, cpus=min(cpus // workers, 1), gpus=min(gpus, 1))


def device_here(device: str) -> str:
    """What --device means for work in this process."""
    from plyscore.ratingnet.hardware import gpu_count

    return "cuda" if _cpus_and_gpus([Node(1, gpu_count())], device)[1] else "cpu"
