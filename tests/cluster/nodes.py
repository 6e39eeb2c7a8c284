"""A Ray cluster of several nodes on loopback, held by a process of its own, the keeper."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from functools import wraps
from pathlib import Path
from unittest import mock

import psutil

from plyscore.jobs.execution.private_ray import ON_A_BUSY_MACHINE
from plyscore.jobs.execution.ray_agents import without_waiting_for_agents
from tests.servers import PATIENCE_SECONDS, free_port

_ROOT = Path(__file__).parents[2]
_ON_LOOPBACK = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # A cluster that ray.init did not start would report that its reports are off.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "GLOO_SOCKET_IFNAME": next(name for name in psutil.net_if_addrs() if name.startswith("lo")),
}
_CHEAP_AND_QUICK = {
    "RAY_preload_python_modules": "tests.cluster.worker_setup",
    # Workers that start before a job would be discarded, as they lack its environment.
    "RAY_prestart_worker_first_driver": "0",
    "RAY_idle_worker_killing_time_threshold_ms": "30000",
    # A killed node is noticed in about a second.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "300",
    "RAY_DATA_MIN_GAP_BETWEEN_AUTOSCALING_REQUESTS": "1",
    # Nothing reads the metrics.
    "RAY_enable_metrics_collection": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "600000",
}
_EVERY_NODE = {
    "node_ip_address": "127.0.0.1",
    "object_store_memory": 400 << 20,
    "include_log_monitor": False,
    "no_monitor": True,
    # Any free port. By default, every head on the machine wants the same one for its agent.
    "dashboard_agent_listen_port": 0,
}


class Nodes:
    """A running cluster. A command that joins it needs its `address` and `environment`."""

    def __init__(self, keeper, environment, head_cpus, has_dashboard):
        # Agents send their events to this port even where no dashboard listens.
        dashboard_port = free_port()
        self._keeper = keeper
        self.environment = environment
        self.home = Path(environment["HOME"])  # worker_setup.py reads and leaves notes there
        self.dashboard = f"http://127.0.0.1:{dashboard_port}"
        self.head, self.address = self._ask(
            num_cpus=head_cpus,
            include_dashboard=has_dashboard,
            dashboard_port=dashboard_port,
        )
        if not head_cpus:
            (self.home / f"spared-{self.head}").touch()

    def _ask(self, **request):
        print(json.dumps(request), file=self._keeper.stdin, flush=True)
        for line in self._keeper.stdout:
            if line.startswith("ANSWER"):
                return line.split()[1:]
        raise RuntimeError(f"the cluster's keeper has died of the request {request}")

    def add(self, cpus=1, gpus=0):
        """Returns the node's id."""
        node, _ = self._ask(num_cpus=cpus, num_gpus=gpus)
        return node

    def kill(self, node):
        self._ask(kill=node)

    @contextlib.contextmanager
    def added(self, cpus=1, gpus=0):
        """A node that is there for a while, so that the next test finds the cluster as it was."""
        node = self.add(cpus, gpus)
        try:
            yield node
        finally:
            self.kill(node)

    def has_used_a_gpu(self, node):
        return (self.home / f"gpu-used-on-{node}").exists()

    def engines(self):
        """Each running Stockfish, and the id of its node."""
        found = {}
        for process in psutil.Process(self._keeper.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error, StopIteration, TypeError):
                if process.name() == "stockfish" and process.status() != psutil.STATUS_ZOMBIE:
                    raylet = next(p for p in process.parents() if p.name() == "raylet")
                    found[process] = re.search(r"--node_id=(\w+)", " ".join(raylet.cmdline()))[1]
        return found


def _environment(home):
    # Without this file, Ray would ask cloud metadata addresses where it is.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    own = {
        "HOME": home,
        "RAY_TMPDIR": home,
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(_ROOT),
    }
    return os.environ | ON_A_BUSY_MACHINE | _ON_LOOPBACK | _CHEAP_AND_QUICK | own


def _kill_all(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


@contextlib.contextmanager
def cluster(head_cpus=0, dashboard=False, **variables):
    """A cluster of only its head, with some more variables in its environment."""
    with tempfile.TemporaryDirectory(prefix="ply", dir="/tmp", ignore_cleanup_errors=True) as home:
        environment = _environment(home) | variables
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-m", __name__], env=environment, **pipes) as keeper:
            try:
                yield Nodes(keeper, environment, head_cpus, dashboard)
            finally:
                _kill_all([*psutil.Process(keeper.pid).children(recursive=True), keeper])


def _kill_node(nodes, node_id):
    """Kill a node with its workers, and wait until the head has noticed."""
    node = next((node for node in nodes.list_all_nodes() if node.node_id == node_id), None)
    if not node:  # it has been killed already
        return
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    workers = raylet.children(recursive=True)
    nodes.remove_node(node, allow_graceful=False)
    _kill_all(workers)
    nodes.wait_for_nodes(timeout=300)


def _add_node(nodes, options):
    with without_waiting_for_agents():
        return nodes.add_node(**_EVERY_NODE | options)


def _add_head_that_takes_jobs(nodes, options):
    """Jobs are submitted, and their logs read, through the head's agent."""
    from ray._private import services
    from ray._raylet import persist_port

    port = free_port()
    start_raylet = services.start_raylet

    @wraps(start_raylet)
    def start_with_the_agents_port(**given):
        # This corrects without_waiting_for_agents, which has noted that the agent has no port.
        persist_port(given["session_dir"], given["node_id"], "dashboard_agent_listen_port", port)
        return start_raylet(**given)

    with mock.patch.object(services, "start_raylet", start_with_the_agents_port):
        head = _add_node(nodes, options | {"dashboard_agent_listen_port": port})
    _wait_for_agent(head)
    return head


def _wait_for_agent(node):
    """The dashboard looks for this entry too, but refuses a job after ten seconds without it."""
    from ray._private.ray_constants import KV_NAMESPACE_DASHBOARD
    from ray.dashboard.consts import DASHBOARD_AGENT_ADDR_NODE_ID_PREFIX

    key = f"{DASHBOARD_AGENT_ADDR_NODE_ID_PREFIX}{node.node_id}".encode()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not node.get_gcs_client().internal_kv_get(key, KV_NAMESPACE_DASHBOARD):
        log = Path(node.get_logs_dir_path(), "dashboard_agent.log")
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


def _keep():
    """The keeper's program. It answers each line of JSON with a line that starts with ANSWER."""
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    for request in map(json.loads, sys.stdin):
        if "kill" in request:
            _kill_node(nodes, request["kill"])
            print("ANSWER", flush=True)
        else:
            add = _add_head_that_takes_jobs if request.get("include_dashboard") else _add_node
            node = add(nodes, request)
            print("ANSWER", node.node_id, nodes.address, flush=True)


if __name__ == "__main__":
    _keep()
