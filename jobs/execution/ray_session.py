"""Ray for one command, private or on a cluster, with its logs and failures passed on as ours."""

import contextlib
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from plyscore.jobs.errors import CallError, ClusterError, JobError, without_secrets
from plyscore.jobs.execution.private_ray import private_ray
from plyscore.jobs.execution.process import environment
from plyscore.jobs.storage.clients import worker_environment

logger = logging.getLogger(__name__)

STALL_MINUTES = 30
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # Ray would keep a killed run's share of the cluster from the next run for three minutes.
    "RAY_DATA_AUTOSCALING_REQUEST_EXPIRE_TIME_S": "30",
}
_SECONDS_BETWEEN_CALLS, _MOST_MISSED_CALLS = 5, 4  # to the head


def is_private(address: str | None) -> bool:
    return address in (None, "local")


class _ToOurLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger.debug("%s: %s", record.name, without_secrets(self.format(record)))


def take_over_logs() -> None:
    """Send what Ray's libraries would print to our log. Call it again after importing another."""
    for name in ("ray", "ray.data", "ray.train"):
        theirs = logging.getLogger(name)
        theirs.handlers, theirs.propagate = [_ToOurLog(logging.INFO)], False


@contextlib.contextmanager
def _native_output_logged() -> Iterator[None]:
    """Ray's core prints notices straight to the terminal. Python's own stderr still reaches it."""
    stream = sys.stderr
    with (
        tempfile.TemporaryFile("w+", errors="replace") as captured,
        os.fdopen(os.dup(2), "w", buffering=1, errors="replace") as terminal,
        contextlib.redirect_stderr(terminal if stream is sys.__stderr__ else stream),
    ):
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            captured.seek(0)
            if text := captured.read().strip():
                logger.debug("Ray's core printed:\n%s", text)


def _start(address: str, **options: Any) -> None:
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
        _start(address, runtime_env={"env_vars": worker_environment()})  # and no credentials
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


def _root_cause(error: BaseException) -> BaseException:
    """Unwrap the layers that Ray puts around a worker's exception."""
    while type(error).__module__.startswith("ray") or hasattr(error, "cause"):
        failures = list(getattr(error, "worker_failures", {}).values())
        inner = getattr(error, "cause", None) or error.__cause__ or next(iter(failures), None)
        if not isinstance(inner, BaseException):
            break
        error = inner
    return error


def _as_our_error(error: Exception) -> JobError:
    if isinstance(cause := _root_cause(error), JobError):
        return type(cause)(str(cause))
    last_line = (str(cause).strip() or repr(cause)).splitlines()[-1]
    return ClusterError(f"the run failed on Ray: {type(cause).__name__}: {last_line.rstrip('.')}")


@contextlib.contextmanager
def ray_session(address: str | None, stall_minutes: float = STALL_MINUTES) -> Iterator[None]:
    """Start or join Ray. A failure inside it comes out as a JobError, with Ray's as its cause."""
    with (
        warnings.catch_warnings(action="ignore"),
        environment(_SETTINGS | worker_environment()),
        _native_output_logged(),
        private_ray(_start) if is_private(address) else _joined_ray(str(address)),
    ):
        import ray.data
        from ray.data.exceptions import ExecutionTimeoutError
        from ray.exceptions import RayError

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = 60 * stall_minutes
        watch = (ray.get_runtime_context().gcs_address, ended := threading.Event())
        threading.Thread(target=_report_lost_head, args=watch, daemon=True).start()
        try:
            yield
        except ExecutionTimeoutError as error:
            raise ClusterError(
                f"nothing was finished in {stall_minutes:.3g} minutes. Either the cluster lacks a "
                "CPU or GPU for the work, or its workers keep dying. Run the same command to go on"
            ) from error
        except Exception as error:
            if not isinstance(error, RayError) and not type(error).__module__.startswith("ray"):
                raise
            raise _as_our_error(error) from error
        finally:
            ended.set()
