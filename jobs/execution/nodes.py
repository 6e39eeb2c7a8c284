"""What the cluster has now."""

import time
from collections.abc import Callable

from plyscore.jobs.execution.layout import Node

_SECONDS_BETWEEN_LOOKS = 5
# A new layout costs the shards that are under way: seconds without an engine, minutes with one.
_GROWTH_WITHOUT_ENGINE, _GROWTH_WITH_ENGINE = 2, 8


def live_nodes() -> list[Node]:
    import ray

    return [
        Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), node["NodeID"])
        for node in ray.nodes()
        if node["Alive"] and (has := node["Resources"])
    ]


def has_outgrown(uses_engine: bool) -> Callable[[], bool]:
    """Whether the cluster has since gained its first GPU, or several times its CPUs.

    Actor pools follow smaller changes by themselves, but the readers and buffers do not.
    """
    growth = _GROWTH_WITH_ENGINE if uses_engine else _GROWTH_WITHOUT_ENGINE
    first, looked = Node.total(live_nodes()), time.monotonic()

    def look() -> bool:
        nonlocal looked
        if time.monotonic() < looked + _SECONDS_BETWEEN_LOOKS:
            return False
        now, looked = Node.total(live_nodes()), time.monotonic()
        gained_gpu = now.gpus and not first.gpus and not uses_engine
        return bool(gained_gpu) or now.cpus >= growth * max(first.cpus, 2)

    return look
