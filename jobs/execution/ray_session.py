"""Ray for one command, private or on a cluster: starting or joining it, and leaving it."""

import contextlib
import logging
import signal
import socket
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from plyscore.jobs.errors import CallError, ClusterError
from plyscore.jobs.execution.private_ray import private_ray
from plyscore.jobs.execution.process import environment
from plyscore.jobs.execution.ray_output import (
    as_our_error,
    is_rays,
    native_output_logged,
    take_over_logs,
)
from plyscore.jobs.storage.clients import worker_environment

logger = logging.getLogger(__name__)

STALL_MINUTES = 30
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # Ray would keep a killed run's share of the cluster from the next run for three minutes.
    "RAY_DATA_AUTOSCALING_REQUEST_EXPIRE_TIME_S": "30",
}
# The head is called this often, to see whether it is still there.
_SECONDS_BETWEEN_CALLS = 5
_MOST_MISSED_CALLS = 4


def is_private(address: str | None) -> bool:
    """Tell whether a value of --address asks for a Ray of the command's own."""
    return address in (None, "local")


def _start(address: str, **options: Any) -> None:
    """Call ray.init quietly, and keep our own handling of SIGTERM."""
    import ray  # it reads its environment when it is first imported

    take_over_logs()
    handler = signal.getsignal(signal.SIGTERM)
    # Workers would import from the current folder, where a user's chess.py would hide a library.
    with contextlib.chdir("/"), ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(import_module, "ray.data")  # starting Ray is mostly waiting
        try:
            ray.init(address, log_to_driver=False, configure_logging=False, **options)
        except SystemExit:  # Ray's own handler of SIGTERM, which it installs as it starts
            raise KeyboardInterrupt from None
        finally:
            signal.signal(signal.SIGTERM, handler)
    take_over_logs()


@contextlib.contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    import ray

    try:
        # The workers get a few of our settings, and none of our credentials.
        _start(address, runtime_env={"env_vars": worker_environment()})
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise CallError(f"cannot join Ray at {address}: {error}. Check --address") from error
    try:
        yield
    finally:
        ray.shutdown()


def _report_lost_head(address: str, ended: threading.Event) -> None:
    """A minute after its head has gone, Ray ends this process with status 1 and no word."""
    host, _, port = address.rpartition(":")
    misses = 0
    while misses < _MOST_MISSED_CALLS and not ended.wait(_SECONDS_BETWEEN_CALLS):
        try:
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_BETWEEN_CALLS).close()
            misses = 0
        except OSError:
            misses += 1
    if not ended.is_set():
        logger.error("Ray's head at %s is gone. Run the same command to go on from here", address)


@contextlib.contextmanager
def ray_session(address: str | None, stall_minutes: float = STALL_MINUTES) -> Iterator[None]:
    """Start or join Ray. A failure inside it comes out as a JobError, with Ray's as its cause."""
    with (
        warnings.catch_warnings(action="ignore"),
        environment(_SETTINGS | worker_environment()),
        native_output_logged(),
        private_ray(_start) if is_private(address) else _joined_ray(str(address)),
    ):
        import ray.data
        from ray.data.exceptions import ExecutionTimeoutError

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = 60 * stall_minutes
        head = ray.get_runtime_context().gcs_address
        ended = threading.Event()
        threading.Thread(target=_report_lost_head, args=(head, ended), daemon=True).start()
        try:
            yield
        except ExecutionTimeoutError as error:
            raise ClusterError(
                f"nothing was finished in {stall_minutes:.3g} minutes. Either the cluster lacks a "
                "CPU or GPU for the work, or its workers keep dying. Run the same command to go on"
            ) from error
        except Exception as error:
            if is_rays(error):
                raise as_our_error(error) from error
            raise
        finally:
            ended.set()
