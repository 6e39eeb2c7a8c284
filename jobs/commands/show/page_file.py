"""Writing the page of `show --out`, which replaces no file but an untouched page of its own.

A single file has no record beside it, so its last line holds a hash of the rest.
"""

import hashlib

from plyscore.jobs.errors import CallError
from plyscore.jobs.storage.locations import Location

_SEAL_START = b"\n<!-- plyscore show "
_LARGEST_PAGE_BYTES = 64 << 20


def _sealed(content: bytes) -> bytes:
    return content + _SEAL_START + hashlib.sha256(content).hexdigest().encode() + b" -->\n"


def _may_replace(page: Location) -> bool:
    info = page.info()
    if not info:
        return True
    if info.kind != "file" or (info.size or 0) > _LARGEST_PAGE_BYTES:
        return False
    present = page.read()
    content = present.rpartition(_SEAL_START)[0]
    return not present or present == _sealed(content)


def check_page(page: Location, source: Location) -> None:
    """Refuse a name whose file would be lost."""
    if page == source or not _may_replace(page):
        raise CallError(
            f"--out {page} is there already, and is not an unedited page from plyscore show. "
            "Move it, or give another name"
        )


def write_page(page: Location, content: bytes, source: Location) -> None:
    check_page(page, source)  # again, since the search has taken a while
    page.write(_sealed(content))
