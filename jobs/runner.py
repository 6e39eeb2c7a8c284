"""Taking a corpus through an engine and a network: in this process if it is small, else on Ray."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from jobs.corpus import Corpus, Piece
from jobs.layout import Step, Work, device_here, lay_out
from jobs.ray_session import ray_session

Stage = Callable[[pa.Table], Any]

_MOST_BYTES_WITHOUT_RAY = 4 << 20


def run_stages(
    corpus: Corpus,
    read: Callable[[Piece], Iterable[pa.Table]],
    make_engine: Callable[[], Stage] | None,
    make_network: Callable[[str], Stage],
    device: str,
    address: str | None,
) -> Iterator[Any]:
    """What the network's stage gives for each table, in any order. It is made from a device."""
    work = Work(len(corpus.pieces), corpus.size, uses_engine=bool(make_engine))
    if not address and not make_engine and corpus.size <= _MOST_BYTES_WITHOUT_RAY:
        stage = make_network(device_here(device))
        yield from (stage(table) for piece in corpus.pieces for table in read(piece))
        return
    with ray_session(address):
        import ray

        from jobs.pipeline import stream

        readers, engines, raters = lay_out(ray.cluster_resources(), device, work)
        steps = [Step(make_engine, engines)] if make_engine and engines else []
        steps.append(Step(partial(make_network, raters.device), raters))
        yield from stream(corpus.pieces, read, readers, steps)
