"""Passing on what Ray prints and raises, as our log and our errors."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator

from plyscore.jobs.errors import ClusterError, JobError, without_secrets

logger = logging.getLogger(__name__)

_STDERR = 2  # the file descriptor


class _ToOurLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger.debug("%s: %s", record.name, without_secrets(self.format(record)))


def take_over_logs() -> None:
    """Send what Ray's libraries would print to our log. Call it again after importing another."""
    for name in ("ray", "ray.data", "ray.train"):
        rays_logger = logging.getLogger(name)
        rays_logger.handlers = [_ToOurLog(logging.INFO)]
        rays_logger.propagate = False


@contextlib.contextmanager
def native_output_logged() -> Iterator[None]:
    """Log what Ray's core prints straight to the terminal. Python's own stderr still reaches it."""
    is_redirected = sys.stderr is not sys.__stderr__
    with (
        tempfile.TemporaryFile("w+", errors="replace") as captured,
        os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="replace") as terminal,
        contextlib.redirect_stderr(sys.stderr if is_redirected else terminal),
    ):
        os.dup2(captured.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), _STDERR)
            captured.seek(0)
            text = captured.read().strip()
            if text:
                logger.debug("Ray's core printed:\n%s", text)


def is_rays(error: BaseException) -> bool:
    """Tell whether an error is of one of Ray's classes, which have no common base."""
    return any(each.__module__.partition(".")[0] == "ray" for each in type(error).__mro__)


def _root_cause(error: BaseException) -> BaseException:
    """Unwrap the layers that Ray puts around a worker's exception."""
    while is_rays(error):
        # Ray's core, Ray Data and Ray Train each keep the cause in another place.
        places = [
            getattr(error, "cause", None),
            error.__cause__,
            *getattr(error, "worker_failures", {}).values(),
        ]
        causes = [cause for cause in places if isinstance(cause, BaseException)]
        if not causes:
            break
        error = causes[0]
    return error


def as_our_error(error: Exception) -> JobError:
    """Return the JobError that a worker raised, or else a ClusterError that names the cause."""
    cause = _root_cause(error)
    if isinstance(cause, JobError):
        return type(cause)(str(cause))
    last_line = (str(cause).strip() or repr(cause)).splitlines()[-1]
    return ClusterError(f"the run failed on Ray: {type(cause).__name__}: {last_line.rstrip('.')}")
