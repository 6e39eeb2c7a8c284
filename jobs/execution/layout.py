"""Deciding how many workers each stage gets, from the cluster's machines and the size of the job.

The costliest stage reserves every CPU and the others reserve none, so no stage can starve another.
"""

import math
from typing import NamedTuple

from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.devices import NO_GPU, RULES, WORKERS_PER_GPU, Offer, Work

DEVICES = tuple(RULES)

# A game with clocks takes this much as plain PGN. Other input has more games than we count.
BYTES_PER_GAME = 2_500
# An actor takes seconds to start, which less input than this would not repay.
_BYTES_PER_ENGINE = 300
_BYTES_PER_RATER = 300_000

_ENGINES_PER_READER = 128
_MOST_ENGINES_PER_RATER = 128
_RATERS_PER_READER = 4
_READERS_PER_GPU = 2

# How far a stage may grow as machines join, if it reserves CPUs and if it does not.
_MOST_ACTORS = 10_000
_MOST_GROWTH = 8
# A new layout costs the shards that are under way: seconds without an engine, minutes with one.
_GROWTH_WITHOUT_ENGINE = 2
_GROWTH_WITH_ENGINE = 8


class Machines(NamedTuple):
    """What a cluster has now, on the machines that may do work."""

    cpus: int
    gpus: int = 0
    free_gpus: int = 0  # those that no job holds
    is_elastic: bool = False  # whether machines may join
    spared_head: str | None = None  # the id of the head, if it has no CPUs

    @property
    def label_selector(self) -> dict[str, str]:
        """Ray's option that keeps work off a spared head. Work that asks for no CPU needs it."""
        return {"ray.io/node-id": f"!{self.spared_head}"} if self.spared_head else {}

    def offer(self, device: str) -> Offer:
        """Return what a job may choose from, or refuse it a GPU that can never come."""
        if device == "cuda" and not self.gpus and not self.is_elastic:
            raise CallError(NO_GPU)
        return Offer(device, max(self.cpus, 1), self.free_gpus)


class Workers(NamedTuple):
    """The workers of one stage, and what each of them reserves."""

    size: int
    cpus: float = 0
    gpus: float = 0
    most: int = 0  # the size that they may grow to, or 0 if their size is fixed


class Layout(NamedTuple):
    readers: Workers
    engines: Workers | None
    raters: Workers  # they run the network, and any other stage that needs no Stockfish


class Workload(NamedTuple):
    """The size of a job, as far as it is known before the input is read."""

    splits: int
    text_bytes: int  # the size of the input as plain text
    engine_nodes: int = 0  # for each position, or 0 where Stockfish does not run
    is_filtered: bool = False  # if so, reading may be most of the work
    network_seconds: float = 0  # for each game

    @property
    def uses_engine(self) -> bool:
        return self.engine_nodes > 0

    @property
    def least_games(self) -> int:
        """A low estimate of the games to score. A filter may leave none."""
        return 0 if self.is_filtered else self.text_bytes // BYTES_PER_GAME


def on_gpus(gpus: int, may_grow: bool = False) -> Workers:
    """Return raters that share so many GPUs. They reserve no CPU, as engines may hold them all."""
    size = gpus * WORKERS_PER_GPU
    return Workers(size, gpus=1 / WORKERS_PER_GPU, most=_MOST_GROWTH * size if may_grow else 0)


def _raters_beside_engines(cpus: int, work: Work) -> Workers:
    """Return enough raters to keep up, though each may share its core with an engine."""
    raters_per_engine = 1 / _MOST_ENGINES_PER_RATER
    if work.engine_seconds:
        needed = 2 * work.network.seconds / work.engine_seconds
        raters_per_engine = max(raters_per_engine, min(needed, 1))
    size = math.ceil(cpus * raters_per_engine)
    return Workers(size, most=_MOST_GROWTH * size)


def _count_readers(cpus: int, gpus: int, workload: Workload) -> int:
    if workload.is_filtered:
        return cpus
    if workload.uses_engine:
        return math.ceil(cpus / _ENGINES_PER_READER)
    if gpus:
        return gpus * _READERS_PER_GPU
    return math.ceil(cpus / _RATERS_PER_READER)


def lay_out(machines: Machines, workload: Workload, work: Work, device: str, gpus: int) -> Layout:
    """Lay out a job that takes so many GPUs."""

    def limited(workers: Workers, bytes_per_actor: int) -> Workers:
        useful = workload.text_bytes // bytes_per_actor + 1
        most = min(workers.most, useful) if machines.is_elastic else 0
        return workers._replace(size=min(workers.size, useful), most=most)

    cpus = max(machines.cpus, 1)
    on_every_cpu = Workers(cpus, cpus=1, most=_MOST_ACTORS)
    if gpus:
        # Only a user who asked for GPUs would have an autoscaler buy more of them.
        raters = on_gpus(gpus, may_grow=device == "cuda")
    elif workload.uses_engine:
        raters = _raters_beside_engines(cpus, work)
    else:
        raters = on_every_cpu
    return Layout(
        readers=Workers(min(_count_readers(cpus, gpus, workload), workload.splits)),
        engines=limited(on_every_cpu, _BYTES_PER_ENGINE) if workload.uses_engine else None,
        raters=limited(raters, _BYTES_PER_RATER),
    )


def has_outgrown(cpus_before: int, cpus_now: int, workload: Workload) -> bool:
    """Tell whether a cluster has several times the CPUs that a job was laid out for.

    The actors follow smaller changes by themselves, but the readers and the buffers do not.
    """
    growth = _GROWTH_WITH_ENGINE if workload.uses_engine else _GROWTH_WITHOUT_ENGINE
    return cpus_now >= growth * max(cpus_before, 2)


def lay_out_training(machines: Machines, device: str, count: int | None) -> Workers:
    """Give training `count` workers, or else one for each free GPU, or else one on a CPU.

    Training is all network, so every GPU shortens it. A cluster may yet add what it lacks.
    """
    offer = machines.offer(device)
    if device == "cuda" or (device == "auto" and offer.free_gpus):
        workers = Workers(count or max(offer.free_gpus, 1), gpus=1)
    else:
        workers = Workers(count or 1, cpus=1)
    present = machines.gpus if workers.gpus else machines.cpus
    if workers.size > present and not machines.is_elastic:
        kind = "GPUs" if workers.gpus else "CPUs"
        raise CallError(f"--workers {workers.size} is more than the {present} {kind} that Ray has")
    return workers
