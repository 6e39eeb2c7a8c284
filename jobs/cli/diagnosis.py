"""The log: warnings for the terminal, details for --verbose, and a file after a failure."""

import logging
import platform
import sys
import tempfile
from collections import deque

from plyscore.jobs.errors import ClusterError, JobError, without_secrets
from plyscore.jobs.views.terminal import report_error, show_detail, speak_json, warn

logger = logging.getLogger(__name__)

_RECORDS_KEPT = 2000


class _Log(logging.Handler):
    """Keeps the latest records in memory, with no credential in them, and shows some at once."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        self.is_verbose = False
        self.lines = deque[str](maxlen=_RECORDS_KEPT)

    def emit(self, record: logging.LogRecord) -> None:
        line = without_secrets(self.format(record))
        self.lines.append(line)
        if record.levelno >= logging.ERROR:
            report_error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        elif self.is_verbose:
            show_detail(line)


_log = _Log()


def start_log() -> None:
    """Begin a command, which is neither verbose nor speaks JSON until its options say so."""
    ours = logging.getLogger("plyscore")
    ours.setLevel(logging.DEBUG)
    ours.addHandler(_log)
    ours.propagate = False
    be_verbose(False)
    speak_json(False)


def be_verbose(is_wanted: bool) -> None:
    _log.is_verbose = is_wanted


def _saved_log() -> str | None:
    """Write the log to a file that only this user can read, and return its path."""
    from importlib.metadata import version

    versions = ", ".join(f"{name} {version(name)}" for name in ("plyscore", "ray", "torch"))
    head = [without_secrets(" ".join(sys.argv)), f"{versions}, Python {platform.python_version()}"]
    try:
        with tempfile.NamedTemporaryFile(
            "w", errors="replace", prefix="plyscore-", suffix=".log", delete=False
        ) as file:
            print(*head, *_log.lines, sep="\n", file=file)
    except OSError:
        return None
    return file.name


def report_failure(error: Exception) -> int:
    """Tell the user in one line, and return the exit status.

    The traceback is kept in a log if that line is not enough.
    """
    logger.debug("The command failed.", exc_info=error)
    if isinstance(error, JobError):
        text = str(error)
        status = error.exit_status
    else:
        first_line = "".join(str(error).splitlines()[:1]).rstrip(".")
        text = f"plyscore failed unexpectedly: {type(error).__name__}: {first_line}"
        status = 1
    path = None
    if isinstance(error, ClusterError) or not isinstance(error, JobError):
        path = _saved_log()
        text += f". The log is in {path}" if path else ". Add --verbose to see why"
    report_error(without_secrets(text), exit_status=status, log=path)
    return status
