"""A Ray for one command: on loopback, behind a token, and with no process left at the end."""

import contextlib
import logging
import os
import re
import secrets
import site
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil

from plyscore.jobs.errors import ClusterError, without_secrets
from plyscore.jobs.execution.process import environment, kill_all, signals_ignored
from plyscore.jobs.execution.ray_agents import without_waiting_for_agents

logger = logging.getLogger(__name__)

# Ray's sockets go below its temporary folder, and the length of a socket's path is limited.
_LONGEST_TEMP_PATH = 25
# Ray's core keeps the first token that a process reads, so a second Ray must have the same one.
_TOKEN = secrets.token_hex(32)

_LINES_OF_A_LOG = 60
_ROUTINE_LINE = re.compile(r"\s*$|:(job_id|task_name|actor_name|task_attempt_\w+):")
_WARNING_LINE = re.compile(r"\[[\d ,:-]+ [WEFC] ")

# Ray expects machines of its own. It gives its workers a thirtieth of the CPU time that another
# program gets, and it takes a part that is slow to start or to answer for a dead one.
ON_A_BUSY_MACHINE = {
    "RAY_worker_niceness": "0",
    "RAY_gcs_server_port_wait_time_s": "600",
    "RAY_gcs_server_request_timeout_seconds": "600",
    "RAY_agent_register_timeout_ms": "600000",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_health_check_timeout_ms": "600000",
    "RAY_grpc_keepalive_timeout_ms": "600000",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "600",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "600",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "600",
}
_FOR_THIS_USER_ALONE = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
    # Despite its name, this keeps Ray on loopback on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Ray would otherwise report that its usage reports are off.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
}
_FOR_SPEED = {
    # Without this delay in milliseconds, torch hands each batch's memory back to the system.
    "MIMALLOC_PURGE_DELAY": "2000",
    # Idle workers are kept, because a new one takes two seconds to start.
    "RAY_idle_worker_killing_time_threshold_ms": "600000",
    "RAY_preload_python_modules": "plyscore.jobs.execution.private_worker,ray.data",
}


def _paths_with_another_home(home: str) -> dict[str, str]:
    """Return the variables with which Ray starts in `home`, and still finds the user's things."""
    python_paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        "HOME": home,
        "PLYSCORE_HOME": str(Path.home()),
        "PLYSCORE_FOLDER": str(Path.cwd()),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, python_paths)),
        "PYTHONUSERBASE": site.getuserbase(),
    }


def _temporary_home() -> tempfile.TemporaryDirectory[str]:
    parent = str(Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute())
    if len(parent) > _LONGEST_TEMP_PATH:
        parent = "/tmp"
    home = tempfile.TemporaryDirectory(prefix="ply", dir=parent, ignore_cleanup_errors=True)
    # Ray asks cloud metadata addresses where it is, unless HOME has this file.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home


def _copy_logs(home: str) -> None:
    """Copy Ray's warnings and its processes' error output to our log, before they are removed."""
    for file in sorted(Path(home, "session_latest", "logs").glob("*.*")):
        is_error_output = file.suffix == ".err"
        if not is_error_output and file.name not in ("raylet.out", "gcs_server.out"):
            continue
        with file.open(errors="replace") as lines:
            wanted = lines if is_error_output else filter(_WARNING_LINE.match, lines)
            unusual = (line for line in wanted if not _ROUTINE_LINE.match(line))
            text = "".join(deque(unusual, maxlen=_LINES_OF_A_LOG)).rstrip()
        if text:
            # Ray's token can only be recognised while it is still in the environment.
            logger.debug("Ray's %s:\n%s", file.name, without_secrets(text))


def _kill_monitors(processes: Iterable[psutil.Process]) -> None:
    """Kill Ray's monitors. Once the head is gone, its shutdown would wait a second for one."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if any(word.endswith("monitor.py") for word in process.cmdline()):
                process.kill()


def _stop(home: str, spared: set[psutil.Process]) -> None:
    """End Ray, and every process below this one that is not `spared`.

    Ray's own shutdown does not wait for workers, and can leave a busy one's engine behind.
    """
    import ray

    with signals_ignored():
        _copy_logs(home)
        this_process = psutil.Process()
        descendants = set(this_process.children(recursive=True))
        _kill_monitors(set(this_process.children()) - spared)
        try:
            ray.shutdown()
        finally:
            descendants.update(this_process.children(recursive=True))
            children = set(this_process.children())
            # The children go last, so that each of the others has a parent to reap it.
            kill_all(descendants - children - spared)
            kill_all(children - spared)


def _has_started(start: Callable[..., None], home: str) -> bool:
    """Start Ray, and return False if that times out."""
    try:
        start(
            "local",
            include_dashboard=False,
            # Even with no dashboard, Ray sends events and its token to that port. Any user could
            # listen on the usual one, but nobody can on port 0.
            dashboard_port=0,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
        )
    except Exception as error:  # Ray's timeouts have no class of their own.
        if "timed out" not in str(error).lower():
            raise
        return False
    return True


def _start_patiently(start: Callable[..., None], home: str, spared: set[psutil.Process]) -> None:
    if _has_started(start, home):
        return
    logger.warning("Ray timed out on starting, so it is started again with more patience.")
    _stop(home, spared)
    with without_waiting_for_agents():
        if not _has_started(start, home):
            raise ClusterError("Ray timed out on starting twice. Run the same command again")


@contextlib.contextmanager
def private_ray(start: Callable[..., None]) -> Iterator[None]:
    """Run a private Ray. `start` takes the arguments of ray.init."""
    real_home = str(Path.home())
    spared = set(psutil.Process().children(recursive=True))
    settings = ON_A_BUSY_MACHINE | _FOR_THIS_USER_ALONE | _FOR_SPEED
    with _temporary_home() as home, environment(settings | _paths_with_another_home(home)):
        try:
            _start_patiently(start, home, spared)
            os.environ["HOME"] = real_home
            yield
        finally:
            _stop(home, spared)
