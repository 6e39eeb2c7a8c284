"""Failures that the user sees as one line, and keeping credentials out of them."""

import contextlib
import re
from collections.abc import Iterator

_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_QUERY_IN_URL = re.compile(r"(\bhttps?://[^\s?]*)\?[^\s'\"]*")
_ADVICE = {
    "NoCredentialsError": "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "PartialCredentialsError": "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "ProfileNotFound": "correct AWS_PROFILE",
    "EndpointConnectionError": "check the network and AWS_ENDPOINT_URL",
    "PermissionError": "check the permissions or credentials",
    "FileNotFoundError": "check the name",
}


class JobError(Exception):
    """The run failed."""

    exit_status = 1


class CallError(JobError):
    """The call is wrong, and nothing was started."""

    exit_status = 2


class RejectedGameWarning(UserWarning):
    """A game was left out of the result."""


class CalibrationWarning(UserWarning):
    """The strength scale was fitted with another Stockfish or budget."""


def without_secrets(text: str) -> str:
    """URLs lose their passwords and signed queries."""
    return _QUERY_IN_URL.sub(r"\1", _USER_IN_URL.sub("", text))


def _is_wrong_call(error: Exception) -> bool:
    return type(error).__name__.endswith(
        ("CredentialsError", "ProfileNotFound")
    ) or "bucket does not exist" in str(error)


@contextlib.contextmanager
def explained(action: str, kind: type[JobError] = CallError) -> Iterator[None]:
    """Whatever a storage library raises becomes one line."""
    try:
        yield
    except JobError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        advice = _ADVICE.get(type(error).__name__)
        kind = CallError if _is_wrong_call(error) else kind
        raise kind(f"cannot {action}: {cause}" + (f"; {advice}" if advice else "")) from None
