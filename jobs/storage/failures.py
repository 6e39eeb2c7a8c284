"""Turning what a storage library raises into one line that names the file and the cure."""

import contextlib
from collections.abc import Iterator

from plyscore.jobs.errors import CallError, StorageError, without_url_secrets
from plyscore.jobs.storage.clients import OutageError

# These are told by name, because importing them would slow every command's start.
_STORAGE_LIBRARIES = {"botocore", "aiobotocore", "aiohttp", "urllib3", "gcsfs", "azure"}
_ADVICE = {
    "NoCredentialsError": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
    "For a public bucket, write s3://anonymous@BUCKET/PATH",
    "PartialCredentialsError": "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "ProfileNotFound": "Correct AWS_PROFILE",
    "EndpointConnectionError": "Check the network and AWS_ENDPOINT_URL",
    "PermissionError": "Check the permissions or credentials",
}


def s3_code(error: BaseException) -> str | None:
    """Return the code that S3 answered with, such as NoSuchBucket."""
    response = getattr(error.__cause__, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None


@contextlib.contextmanager
def reported(action: str) -> Iterator[None]:
    """`action` is such as "read FILE". Any other error passes unchanged."""
    try:
        yield
    except Exception as error:
        name = type(error).__name__
        library, _, _ = type(error).__module__.partition(".")
        if not isinstance(error, OSError | OutageError) and library not in _STORAGE_LIBRARIES:
            raise
        cause = (getattr(error, "strerror", None) or str(error) or name).rstrip(".")
        is_wrong_call = name.endswith(("CredentialsError", "ProfileNotFound"))
        kind = CallError if is_wrong_call or s3_code(error) == "NoSuchBucket" else StorageError
        advice = f". {_ADVICE[name]}" if name in _ADVICE else ""
        raise kind(f"cannot {action}: {without_url_secrets(cause)}{advice}") from error
