"""The errors and warnings that users see, and keeping credentials out of their text."""

import contextlib
import os
import re
from collections.abc import Iterator

_USER_IN_URL = re.compile(r"(?<=://)(?!anonymous@)[^/\s]*@")  # that name marks a public bucket
_QUERY_IN_URL = re.compile(r"(\bhttps?://[^\s?]*|(?<=url: )/[^\s?]*)\?[^\s'\"]*")
_SECRET_VARIABLE = re.compile(r"SECRET|TOKEN$|PASSWORD|ACCESS_KEY|ACCOUNT_KEY|API_KEY")
_SHORTEST_SECRET = 8  # a shorter value would also match ordinary words


class JobError(Exception):
    """The run failed, for a reason that the message gives."""

    exit_status = 1


class CallError(JobError):
    """An argument or option is wrong, so no work was started."""

    exit_status = 2


class DriftError(JobError):
    """A new calibration has surely drifted by more than was allowed, so it was not kept."""

    exit_status = 3


class StorageError(JobError):
    """A file could not be read, written or removed."""


class ClusterError(JobError):
    """Work failed or stalled on Ray. The message alone may not explain it, so a log is kept."""


class JobWarning(UserWarning):
    """Something that a command would have warned of."""


class RejectedGameWarning(JobWarning):
    """A game was left out of the result."""


class CalibrationWarning(JobWarning):
    """The strength scale was fitted with another Stockfish, budget or rating pool."""


@contextlib.contextmanager
def checking_the_call() -> Iterator[None]:
    """Before any work has started, a file that cannot be read means that the call is wrong."""
    try:
        yield
    except StorageError as error:
        raise CallError(str(error)) from error


def without_url_secrets(text: str) -> str:
    """Remove the user name, the password and the query from every URL in `text`."""
    return _QUERY_IN_URL.sub(r"\1", _USER_IN_URL.sub("", text))


def without_secrets(text: str) -> str:
    """Remove URLs' secrets from `text`, and the values of environment variables that hold any."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, f"<{name}>")
    return without_url_secrets(text)
