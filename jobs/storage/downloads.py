"""Local copies of the web addresses that a server streams, so that a command fetches each once."""

import contextlib
import tempfile
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import NamedTuple


class Resource(NamedTuple):
    """What a server says about a URL."""

    size: int | None
    version: str  # empty if the server gives no ETag or date
    has_ranges: bool
    is_index: bool  # a page that lists a folder
    copy: str = ""  # the path of a local copy, if one was made

    @property
    def is_streamed(self) -> bool:
        """Whether only its whole content can tell what it is, and whether it has changed."""
        return not self.is_index and (self.size is None or not (self.has_ranges or self.version))


class Downloads(contextlib.ExitStack):
    """The copies of one command, in a temporary folder that only this user can read."""

    def __init__(self) -> None:
        super().__init__()
        self.by_url: dict[str, Resource] = {}

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="plyscore-")))

    def new_path(self) -> Path:
        return self._folder / uuid.uuid4().hex


_current = ContextVar[Downloads | None]("downloads", default=None)


def current_downloads() -> Downloads | None:
    return _current.get()


def downloaded(url: str) -> Resource | None:
    downloads = _current.get()
    return downloads.by_url.get(url) if downloads else None


@contextlib.contextmanager
def fetching_once() -> Iterator[None]:
    """Keep a copy of each streamed URL that is looked at, until the `with` block ends."""
    with Downloads() as downloads:
        token = _current.set(downloads)
        try:
            yield
        finally:
            _current.reset(token)
