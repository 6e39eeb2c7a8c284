"""Taking input through an engine and a network: on Ray, or in this process if it is small."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from jobs.execution.layout import Node, Step, Work, device_here, lay_out
from jobs.execution.ray_session import is_local, ray_session
from jobs.files.corpus import Corpus, Piece
from jobs.views.terminal import say

Stage = Callable[[Any], Any]

_MOST_BYTES_WITHOUT_RAY = 4 << 20
_SECONDS_BETWEEN_LOOKS = 5
# A new layout costs the shards that are under way: seconds without an engine, minutes with one.
_GROWTH_WITHOUT_ENGINE, _GROWTH_WITH_ENGINE = 2, 8


def live_nodes() -> list[Node]:
    import ray

    return [
        Node(
            int(node["Resources"].get("CPU", 0)),
            int(node["Resources"].get("GPU", 0)),
            node["NodeID"],
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def has_outgrown(work: Work) -> Callable[[], bool]:
    """Whether the cluster has since gained its first GPU, or several times its CPUs.

    Actor pools follow smaller changes by themselves, but the readers and buffers do not.
    """
    growth = _GROWTH_WITH_ENGINE if work.uses_engine else _GROWTH_WITHOUT_ENGINE
    first, looked = Node.total(live_nodes()), time.monotonic()

    def look() -> bool:
        nonlocal looked
        if not work.is_elastic or time.monotonic() < looked + _SECONDS_BETWEEN_LOOKS:
            return False
        now, looked = Node.total(live_nodes()), time.monotonic()
        gained_gpu = now.gpus and not first.gpus and not work.uses_engine
        return bool(gained_gpu) or now.cpus >= growth * max(first.cpus, 2)

    return look


def stream_stages(
    items: Sequence[Any],
    work: Work,
    read: Callable[[Any], Iterable[Any]],
    make_engine: Callable[[], Stage] | None,
    make_network: Callable[[str], Stage],
    device: str,
) -> Generator[Any, None, None]:
    """What the network's stage gives for each thing read, in any order."""
    from jobs.execution.pipeline import stream

    readers, engines, raters = lay_out(nodes := live_nodes(), device, work)
    if raters.gpus and not Node.total(nodes).gpus:
        say("Waiting for the cluster to add a GPU.", stderr=True)
    steps = [Step(make_engine, engines)] if make_engine and engines else []
    yield from stream(
        items, read, readers, [*steps, Step(partial(make_network, raters.device), raters)]
    )


def run_stages(
    corpus: Corpus,
    read: Callable[[Piece], Iterable[pa.Table]],
    make_engine: Callable[[], Stage] | None,
    make_network: Callable[[str], Stage],
    device: str,
    address: str | None,
) -> Iterator[Any]:
    if not address and not make_engine and corpus.size <= _MOST_BYTES_WITHOUT_RAY:
        stage = make_network(device_here(device))
        yield from (stage(table) for piece in corpus.pieces for table in read(piece))
        return
    work = Work(
        len(corpus.pieces), corpus.size, bool(make_engine), is_elastic=not is_local(address)
    )
    with ray_session(address):
        yield from stream_stages(corpus.pieces, work, read, make_engine, make_network, device)
