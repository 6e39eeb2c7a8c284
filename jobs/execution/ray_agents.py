"""Starting Ray on a machine that is too busy for Ray's own limit on starting.

A node gives its two agents 15 seconds to write down their ports, and no setting changes that. This
uses Ray's private functions, so the product turns to it only after an ordinary start has failed.
"""

import contextlib
import inspect
import socket
from collections.abc import Iterator
from typing import Any
from unittest import mock

_DASHBOARD_AGENTS_PORTS = (
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
)
_NOT_IN_USE = -1  # what the dashboard's agent writes itself, where Ray has no dashboard installed


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def without_waiting_for_agents() -> Iterator[None]:
    """Settle the agents' ports in advance, for each node that starts in this block."""
    from ray._private import services
    from ray._raylet import persist_port  # type: ignore[attr-defined]

    start_raylet = services.start_raylet

    def start_with_ports(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(start_raylet).bind(*arguments, **options).arguments
        for name in _DASHBOARD_AGENTS_PORTS:
            persist_port(given["session_dir"], given["node_id"], name, _NOT_IN_USE)
        given["runtime_env_agent_port"] = _free_port()
        return start_raylet(**given)

    with mock.patch.object(services, "start_raylet", start_with_ports):
        yield
