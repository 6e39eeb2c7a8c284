"""A Ray for one command: on loopback, behind a token, and with no process left at the end."""

import contextlib
import logging
import os
import re
import secrets
import site
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from plyscore.jobs.errors import without_secrets
from plyscore.jobs.execution.process import environment, kill_all, signals_ignored

logger = logging.getLogger(__name__)

_LONGEST_TEMP_PATH = 25  # Ray's sockets go below it, and a socket's path is limited
_TOKEN = secrets.token_hex(32)  # Ray's core keeps the first token that a process reads
_LINES_OF_A_LOG = 60
_ROUTINE_LINE = re.compile(r"\s*$|:(job_id|task_name|actor_name|task_attempt_\w+):")
_WARNING_LINE = re.compile(r"\[[\d ,:-]+ [WEFC] ")


def _environment(home: str) -> dict[str, str]:
    # Ray asks cloud metadata addresses where it is, unless HOME has a bootstrap file.
    (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        "HOME": home,
        "PLYSCORE_HOME": str(Path.home()),
        "PLYSCORE_FOLDER": str(Path.cwd()),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths)),  # Ray starts in another folder
        "PYTHONUSERBASE": site.getuserbase(),
        "MIMALLOC_PURGE_DELAY": "2000",  # ms, or torch would return each batch's pages at once
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on every system
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # even "reports are off" stays here
        "RAY_idle_worker_killing_time_threshold_ms": "600000",  # a new reader costs two seconds
        "RAY_preload_python_modules": "plyscore.jobs.execution.private_worker,ray.data",
    }


def _copy_logs(home: Path) -> None:
    """Copy Ray's warnings and its processes' error output to our log, before they are removed."""
    for file in sorted((home / "session_latest" / "logs").glob("*.*")):
        if file.suffix == ".err" or file.name in ("raylet.out", "gcs_server.out"):
            with file.open(errors="replace") as lines:
                wanted = lines if file.suffix == ".err" else filter(_WARNING_LINE.match, lines)
                last = deque((x for x in wanted if not _ROUTINE_LINE.match(x)), _LINES_OF_A_LOG)
            if last:  # Ray's token is only known until the environment is restored
                logger.debug("Ray's %s:\n%s", file.name, without_secrets("".join(last).rstrip()))


def _end_processes(spared: set[psutil.Process]) -> None:
    """Ray's own shutdown does not wait for workers, and can leave a busy one's engine behind."""
    import ray

    me = psutil.Process()
    below = me.children(recursive=True)
    try:
        ray.shutdown()
    finally:
        children = {*me.children()} - spared
        kill_all({*below, *me.children(recursive=True)} - spared - children)
        kill_all(children)  # last, so that each of the others has a parent to reap it


@contextlib.contextmanager
def private_ray(start: Callable[..., None]) -> Iterator[None]:
    """Run a private Ray. `start` takes the arguments of ray.init."""
    parent = str(Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute())
    parent = parent if len(parent) <= _LONGEST_TEMP_PATH else "/tmp"
    real_home, spared = str(Path.home()), set(psutil.Process().children(recursive=True))
    with (
        tempfile.TemporaryDirectory(prefix="ply", dir=parent, ignore_cleanup_errors=True) as home,
        environment(_environment(home)),
    ):
        try:
            start("local", include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=home)
            os.environ["HOME"] = real_home
            yield
        finally:
            with signals_ignored():
                _copy_logs(Path(home))
                _end_processes(spared)
