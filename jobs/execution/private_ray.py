"""A Ray for one command: on loopback, behind a token, and with no process left at the end."""

import contextlib
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

_LONGEST_TEMP_PATH = 25  # Ray's sockets go below it, and a socket's path is limited
# Ray has no option to leave these out. They serve a dashboard, an autoscaler and a gentle stop,
# and cost each command three seconds. A Ray that renames them is only slower.
_NEEDLESS_STEPS = ("start_monitor", "start_log_monitor", "kill_all_processes")
_NEEDLESS_BUT_TO_TRAIN = ("start_api_server",)  # Ray Train waits for its address


def _environment(home: str) -> dict[str, str]:
    """Ray asks cloud metadata addresses where it is, unless HOME has a bootstrap file."""
    (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": home,
        "PLYSCORE_HOME": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "MIMALLOC_PURGE_DELAY": "2000",  # ms, or torch would return each batch's pages at once
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on every system
        "RAY_idle_worker_killing_time_threshold_ms": "600000",  # a new reader costs two seconds
        "RAY_preload_python_modules": "plyscore.jobs.execution.private_worker,ray.data",
    }


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _end_processes(spared: list[psutil.Process]) -> None:
    """Ray's own shutdown does not wait for workers, and can leave a busy one's engine behind."""
    import ray

    me = psutil.Process()
    below = me.children(recursive=True)
    ray.shutdown()
    children = {*me.children()} - {*spared}
    workers = {*below, *me.children(recursive=True)} - {*spared} - children
    for processes in (workers, children):  # so that each has a parent to reap it
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.3)


@contextlib.contextmanager
def private_ray(start: Callable[..., None], trains: bool) -> Iterator[None]:
    """`start` takes the arguments of ray.init."""
    parent = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    parent = parent if len(parent) <= _LONGEST_TEMP_PATH else "/tmp"
    real_home, spared = str(Path.home()), psutil.Process().children(recursive=True)
    skipped = _NEEDLESS_STEPS if trains else _NEEDLESS_STEPS + _NEEDLESS_BUT_TO_TRAIN
    nothing: dict[str, Any] = dict.fromkeys(skipped, lambda *_, **__: None)
    with (
        tempfile.TemporaryDirectory(prefix="ply", dir=parent, ignore_cleanup_errors=True) as home,
        patch.dict(os.environ, _environment(home)),
        patch.multiple("ray._private.node.Node", create=True, **nothing),
    ):
        try:
            start("local", include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=home)
            os.environ["HOME"] = real_home
            yield
        finally:
            with _uninterrupted():
                _end_processes(spared)
