"""S3 with our own retries.

botocore gives each client one budget of retries, which a few seconds of parallel failures use up.
So its retries are off, and a handler of its `needs-retry` event decides in their place.
"""

import os
from typing import Any

import botocore.exceptions
import s3fs

from plyscore.jobs.storage.clients import (
    BUSY_STATUSES,
    S3_TRIES_VARIABLE,
    Retries,
    note_answer,
    user_agent,
)

_RETRIES_KEY = "plyscore_retries"


def _retries_of(request: dict[str, Any]) -> Retries:
    context = request["context"]  # it lasts for all the tries of one request
    if _RETRIES_KEY not in context:
        most_tries = os.environ.get(S3_TRIES_VARIABLE)
        context[_RETRIES_KEY] = Retries(request["url"], int(most_tries) if most_tries else None)
    return context[_RETRIES_KEY]


def _pause_before_retry(
    request_dict: dict[str, Any],
    response: tuple[Any, dict[str, Any]] | None,
    caught_exception: Exception | None,
    **_: Any,
) -> float | None:
    """Return the seconds to wait before another try, or None if the outcome stands."""
    retries = _retries_of(request_dict)
    if response:
        note_answer(request_dict["url"])
        reply, parsed = response
        code = parsed.get("Error", {}).get("Code")
        if reply.status_code in BUSY_STATUSES or code == "RequestTimeout":
            return retries.pause_after(f"the server answered {reply.status_code}")
        return None
    cannot_connect = isinstance(caught_exception, botocore.exceptions.ConnectionError)
    was_dropped = isinstance(caught_exception, botocore.exceptions.HTTPClientError)
    if was_dropped or (cannot_connect and not retries.suspects_the_address()):
        return retries.pause_after(str(caught_exception))
    return None


class PatientS3FileSystem(s3fs.S3FileSystem):  # type: ignore[misc]  # s3fs has no types
    # s3fs itself asks again for a body that is cut short. So many tries take about two minutes.
    retries = 17

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.config_kwargs: dict[str, Any] = self.config_kwargs | {
            "retries": {"mode": "standard", "total_max_attempts": 1},
            "user_agent_extra": user_agent(),
        }

    async def set_session(self, *arguments: Any, **options: Any) -> Any:
        client = await super().set_session(*arguments, **options)
        client.meta.events.register("needs-retry.s3", _pause_before_retry, unique_id=_RETRIES_KEY)
        return client
