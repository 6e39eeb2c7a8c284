"""Ray for one command: a private one or a cluster, kept quiet, with its failures as one line."""

import contextlib
import logging
import os
import signal
import socket
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any
from unittest.mock import patch

from plyscore.jobs.errors import CallError, JobError
from plyscore.jobs.execution.layout import device_here
from plyscore.jobs.execution.private_ray import private_ray
from plyscore.jobs.storage.locations import PATIENT_RETRIES
from plyscore.jobs.views.terminal import say

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
_QUIET |= {"RAY_BACKEND_LOG_LEVEL": "fatal"}  # its core prints notices to the terminal as errors
STALL_MINUTES = 30
_SECONDS_BETWEEN_CALLS, _MOST_MISSES = 5, 4


def _retries() -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in PATIENT_RETRIES.items()}


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Ray's core announces on stderr that it has been told to be quiet."""
    stderr = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _start(address: str, **options: Any) -> None:
    with _silenced():
        import ray  # it reads its environment when it is first imported

        with ThreadPoolExecutor(1) as meanwhile:  # starting is mostly waiting
            meanwhile.submit(import_module, "ray.data")
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)


@contextlib.contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    try:
        _start(address, runtime_env={"env_vars": _retries()})  # and no credentials
    except Exception as error:
        raise CallError(f"cannot join Ray at {address}: check --address ({error})") from None
    import ray

    try:
        yield
    finally:
        ray.shutdown()


def _tell_of_lost_head(address: str, ended: threading.Event) -> None:
    """Ray ends this process, with status 1 and no word, a minute after its head has gone."""
    host, _, port = address.rpartition(":")
    misses = 0
    while misses < _MOST_MISSES and not ended.wait(_SECONDS_BETWEEN_CALLS):
        try:
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_BETWEEN_CALLS).close()
            misses = 0
        except OSError:
            misses += 1
    if not ended.is_set():
        say(
            f"error: Ray's head at {address} is gone. The same command goes on from here",
            stderr=True,
        )


def _configure_data(stall_minutes: float) -> None:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = 60 * stall_minutes


def _one_line(error: BaseException) -> JobError:
    """Ray wraps a worker's exception in several layers, and Ray Train keeps only its text."""
    while not isinstance(error, JobError) or hasattr(error, "cause"):
        failures = list(getattr(error, "worker_failures", {}).values())
        if not (
            inner := getattr(error, "cause", None) or error.__cause__ or next(iter(failures), None)
        ):
            last_line = (str(error).strip() or repr(error)).splitlines()[-1]
            return JobError(f"the run failed: {type(error).__name__}: {last_line}")
        error = inner
    return error


def is_local(address: str | None) -> bool:
    return address in (None, "local")


def check_device(device: str, address: str | None) -> None:
    """Refuse a GPU that this machine lacks before Ray starts. A cluster's are counted later."""
    if device == "cuda" and is_local(address):
        device_here(device)


@contextlib.contextmanager
def ray_session(
    address: str | None, stall_minutes: float = STALL_MINUTES, trains: bool = False
) -> Iterator[None]:
    """A failure inside Ray comes out as a JobError."""
    running = private_ray(_start, trains) if is_local(address) else _joined_ray(str(address))
    with (
        warnings.catch_warnings(action="ignore"),
        patch.dict(os.environ, _QUIET | _retries()),
        running,
    ):
        import ray
        from ray.data.exceptions import ExecutionTimeoutError
        from ray.exceptions import RayError

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's own just exits
        _configure_data(stall_minutes)
        watch = (ray.get_runtime_context().gcs_address, ended := threading.Event())
        threading.Thread(target=_tell_of_lost_head, args=watch, daemon=True).start()
        try:
            yield
        except ExecutionTimeoutError:
            raise JobError(
                f"nothing was finished in {stall_minutes:.3g} minutes: the cluster lacks a CPU or "
                "GPU for the work, or its workers keep dying. The same command goes on from here"
            ) from None
        except Exception as error:
            if not isinstance(error, RayError) and not type(error).__module__.startswith("ray"):
                raise
            raise _one_line(error) from None
        finally:
            ended.set()
