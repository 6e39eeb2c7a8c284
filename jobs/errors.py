"""Failures that the user sees as one line, and keeping credentials out of them."""

import re

_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_QUERY_IN_URL = re.compile(r"(\bhttps?://[^\s?]*)\?[^\s'\"]*")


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
