"""How plyscore behaves towards any server: what it calls itself, and how long it keeps trying."""

import os
import random
import string
import time
from importlib.metadata import version
from urllib.parse import quote, urlsplit

PATIENT_SECONDS = 120
BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 10
_TRIES_AT_A_NEW_ADDRESS = 3

_CONTACT_VARIABLE = "PLYSCORE_CONTACT"
_WORKER_VARIABLE = "PLYSCORE_WORKER"
S3_TRIES_VARIABLE = "AWS_MAX_ATTEMPTS"

_servers_that_answered: set[str] = set()


class OutageError(Exception):
    """A server has failed for too long.

    This is no OSError, because fsspec would take that for an empty folder while it lists one.
    """


def user_agent() -> str:
    """Name plyscore, and the user's contact if one is set."""
    product = f"plyscore/{version('plyscore')}"
    contact = " ".join(os.environ.get(_CONTACT_VARIABLE, "").split())
    if not contact:
        return product
    in_ascii = quote(os.fsencode(contact), safe=string.punctuation + " ")
    return f"{product} ({in_ascii})"


def worker_environment() -> dict[str, str]:
    """Return the variables that make a worker treat servers as this process does."""
    names = (_CONTACT_VARIABLE, S3_TRIES_VARIABLE)
    chosen = {name: os.environ[name] for name in names if name in os.environ}
    return chosen | {_WORKER_VARIABLE: "1"}


def note_answer(url: str) -> None:
    _servers_that_answered.add(urlsplit(url).netloc)


class Retries:
    """The tries of one request. It shares no budget with others, which may all fail at once."""

    def __init__(self, url: str, most_tries: int | None = None) -> None:
        """`most_tries` takes the place of the limit in time."""
        self._server = urlsplit(url).netloc
        self._most_tries = most_tries
        self._failures = 0
        self._first_failure = 0.0
        self._pause = _FIRST_PAUSE_SECONDS

    def suspects_the_address(self) -> bool:
        """Tell whether failing to connect more likely means a typing error than an outage."""
        # A worker is only given addresses that its driver has reached.
        is_known = self._server in _servers_that_answered or _WORKER_VARIABLE in os.environ
        return not is_known and self._failures + 1 >= _TRIES_AT_A_NEW_ADDRESS

    def pause_after(self, cause: str) -> float:
        """Count a failure, and return the seconds to wait before the next try, or give up."""
        if not self._failures:
            self._first_failure = time.monotonic()
        self._failures += 1
        seconds = time.monotonic() - self._first_failure
        if self._most_tries:
            is_over = self._failures >= self._most_tries
        else:
            is_over = seconds >= PATIENT_SECONDS
        if is_over:
            raise OutageError(f"{self._failures} tries failed in {seconds:.0f} seconds: {cause}")
        # Exponential backoff with jitter, so that many workers do not all come back at once.
        pause = self._pause * random.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return pause
