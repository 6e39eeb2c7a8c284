"""Reading from web servers, which may be busy, drop a connection or ignore byte ranges."""

import errno
import html
import io
import re
import shutil
import time
from collections.abc import Callable, Iterator
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urldefrag, urljoin

import requests
import urllib3
from requests.adapters import HTTPAdapter

from plyscore.jobs.storage.clients import (
    BUSY_STATUSES,
    PATIENT_SECONDS,
    Retries,
    note_answer,
    user_agent,
)
from plyscore.jobs.storage.downloads import Resource, current_downloads, downloaded

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Result = TypeVar("Result")

_TIMEOUT_SECONDS = 60
_BROKEN_CONNECTION = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    urllib3.exceptions.HTTPError,
)
_LONGEST_SKIP = 1 << 18  # reading past so many bytes is quicker than a new request
_LINK = re.compile(r"""<a\s[^>]*?\bhref\s*=\s*["']?([^"'\s>]+)""", re.I)


class _BusyError(Exception):
    def __init__(self, cause: str, retry_after: str) -> None:
        super().__init__(cause)
        asked = int(retry_after) if retry_after.isdecimal() else 0
        self.asked_seconds = min(asked, PATIENT_SECONDS)


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"  # offsets must be those of the file itself
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=32))
    return session


def _patiently(url: str, attempt: Callable[[], Result]) -> Result:
    """Call `attempt` again for as long as the server is busy or the connection breaks."""
    retries = Retries(url)
    while True:
        try:
            return attempt()
        except _BusyError as error:
            time.sleep(max(retries.pause_after(str(error)), error.asked_seconds))
        except _BROKEN_CONNECTION as error:
            # requests wraps a failure to connect, unlike a later one, in a MaxRetryError.
            cannot_connect = isinstance(error.__context__, urllib3.exceptions.MaxRetryError)
            if cannot_connect and retries.suspects_the_address():
                raise
            time.sleep(retries.pause_after(str(error)))


def _get(url: str, start: int = 0) -> requests.Response:
    """Start a download from byte `start`. A server without ranges sends the whole file."""
    headers = {"Range": f"bytes={start}-", "User-Agent": user_agent()}
    reply = _session().get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    note_answer(url)
    if reply.ok or reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return reply
    reply.close()
    cause = f"the server answered {reply.status_code} {reply.reason}"
    if reply.status_code in BUSY_STATUSES:
        raise _BusyError(cause, reply.headers.get("Retry-After", ""))
    codes = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
    raise OSError(codes.get(reply.status_code, errno.EIO), cause)


def _described(reply: requests.Response) -> Resource:
    headers = reply.headers
    has_ranges = reply.status_code != HTTPStatus.OK  # every request asks for a range
    if has_ranges:
        _, _, size = headers.get("Content-Range", "").rpartition("/")
    else:
        size = headers.get("Content-Length", "")
    return Resource(
        size=int(size) if size.isdecimal() else None,
        version=headers.get("ETag") or headers.get("Last-Modified") or "",
        has_ranges=has_ranges,
        is_index=reply.url.endswith("/") and "html" in headers.get("Content-Type", ""),
    )


def describe(url: str) -> Resource:
    """Ask with GET, since a signed URL is not valid for HEAD. A command keeps a stream."""
    known = downloaded(url)
    if known:
        return known
    downloads = current_downloads()

    def ask() -> Resource:
        with _get(url) as reply:
            resource = _described(reply)
            if not (downloads and reply.ok and resource.is_streamed):
                return resource
            # A broken stream starts again, since the server may not send the same bytes twice.
            copy = downloads.new_path()
            try:
                with copy.open("wb") as file:
                    shutil.copyfileobj(reply.raw, file)
            except BaseException:
                copy.unlink(missing_ok=True)
                raise
        downloads.by_url[url] = resource._replace(copy=str(copy))
        return downloads.by_url[url]

    return _patiently(url, ask)


def links_below(folder: str, depth: int) -> Iterator[str]:
    """Yield the URLs of the files that a folder's index page lists, to `depth` levels."""
    folder = folder.rstrip("/") + "/"
    page = _patiently(folder, lambda: _get(folder).text)
    links = {urldefrag(urljoin(folder, html.unescape(link))).url for link in _LINK.findall(page)}
    for link in sorted(links):
        if link.startswith(folder) and link != folder and "?" not in link:
            if not link.endswith("/"):
                yield link
            elif depth > 1:
                yield from links_below(link, depth - 1)


class HttpFile(io.RawIOBase):
    """A seekable file that streams one download, and resumes it when the connection breaks."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._reply: requests.Response | None = None
        self._reply_position = 0
        self._resource: Resource | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            offset += self._size()
        elif whence == io.SEEK_CUR:
            offset += self._position
        self._position = offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)

        def read() -> bytes:
            try:
                return self._read(len(view))
            except _BROKEN_CONNECTION:
                self._disconnect()
                raise

        data = _patiently(self._url, read)
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _size(self) -> int:
        resource = self._resource or describe(self._url)
        if resource.size is not None:
            return resource.size
        while self.read(_LONGEST_SKIP):
            pass
        return self._reply_position

    def _read(self, count: int) -> bytes:
        gap = self._position - self._reply_position
        can_jump = self._resource and self._resource.has_ranges
        if self._reply is None or gap < 0 or (gap > _LONGEST_SKIP and can_jump):
            self._connect()
        while self._reply_position < self._position:
            gap = self._position - self._reply_position
            if not self._receive(min(gap, _LONGEST_SKIP)):
                return b""
        return self._receive(count)

    def _receive(self, count: int) -> bytes:
        assert self._reply is not None
        data = self._reply.raw.read1(count) if self._reply.ok else b""
        self._reply_position += len(data)
        return data

    def _connect(self) -> None:
        self._disconnect()
        self._reply = _get(self._url, self._position)
        resource = _described(self._reply)
        if self._reply.ok and self._resource and resource.version != self._resource.version:
            raise OSError(errno.ESTALE, "it changed on the server while it was read")
        self._resource = self._resource or resource
        self._reply_position = self._position if resource.has_ranges else 0

    def _disconnect(self) -> None:
        if self._reply is not None:
            self._reply.close()
            self._reply = None
