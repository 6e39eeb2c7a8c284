"""A Ray cluster of several nodes on loopback, held by a process of its own."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.servers import free_port

_ROOT = Path(__file__).parents[2]


class Nodes:
    def __init__(self, keeper, environment, dashboard_port):
        self._keeper, self.environment = keeper, environment
        self.dashboard = f"http://127.0.0.1:{dashboard_port}"
        self.address = self._ask(dashboard_port=dashboard_port)

    def _ask(self, **request):
        print(json.dumps(request), file=self._keeper.stdin, flush=True)
        return next(line.split()[1] for line in self._keeper.stdout if line.startswith("ANSWER"))

    def add(self, cpus=1, gpus=0):
        """Returns the node's id."""
        return self._ask(num_cpus=cpus, num_gpus=gpus)

    def kill(self, node):
        self._ask(kill=node)

    def engines(self):
        """Each running Stockfish, and the id of its node."""
        found = {}
        for process in psutil.Process(self._keeper.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error, StopIteration, TypeError):
                if process.name() == "stockfish" and process.status() != psutil.STATUS_ZOMBIE:
                    raylet = next(p for p in process.parents() if p.name() == "raylet")
                    found[process] = re.search(r"--node_id=(\w+)", " ".join(raylet.cmdline()))[1]
        return found


@contextlib.contextmanager
def cluster(dashboard=False):
    """A head with no CPUs. Without the bootstrap file, Ray would ask cloud metadata addresses."""
    with tempfile.TemporaryDirectory(prefix="ply", dir="/tmp", ignore_cleanup_errors=True) as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_worker_niceness": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # A cluster that ray.init did not start would report that its reports are off.
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-m", __name__], env=environment, cwd=_ROOT, **pipes
        ) as keeper:
            try:
                yield Nodes(keeper, environment, free_port() if dashboard else 0)
            finally:
                for process in [*psutil.Process(keeper.pid).children(recursive=True), keeper]:
                    with contextlib.suppress(psutil.Error):
                        process.kill()


def _keep():
    from ray.cluster_utils import Cluster

    nodes, common = Cluster(), {"node_ip_address": "127.0.0.1", "object_store_memory": 400 << 20}
    for request in map(json.loads, sys.stdin):
        if "kill" in request:
            (node,) = (node for node in nodes.list_all_nodes() if node.node_id == request["kill"])
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            workers = raylet.children(recursive=True)
            nodes.remove_node(node, allow_graceful=False)
            for process in workers:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            answer = "gone"
        elif nodes.head_node:
            answer = nodes.add_node(**common, **request).node_id
        else:
            port = request["dashboard_port"]
            quick = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 1000}
            nodes.add_node(
                **common,
                num_cpus=0,
                include_dashboard=bool(port),
                dashboard_port=port or None,
                _system_config=quick,
            )
            answer = nodes.address
        print("ANSWER", answer, flush=True)


if __name__ == "__main__":
    _keep()
