"""Reading from web servers, which may be busy, drop a connection or ignore byte ranges."""

import errno
import html
import io
import re
import time
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urldefrag, urljoin

import requests
import urllib3
from requests.adapters import HTTPAdapter

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_TIMEOUT_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 20
_MOST_TRIES = 12  # their pauses add up to about two minutes
_RETRIES = urllib3.Retry(
    total=_MOST_TRIES,
    connect=1,  # so that a wrong address is reported at once
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.25,
    backoff_max=_LONGEST_PAUSE_SECONDS,
    raise_on_status=False,
)
_BROKEN_CONNECTION = (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)
_LONGEST_SKIP = 1 << 18  # reading past so many bytes is quicker than a new request
_LINK = re.compile(r"""<a\s[^>]*?\bhref\s*=\s*["']?([^"'\s>]+)""", re.I)


class Resource(NamedTuple):
    """What a server says about a URL."""

    size: int | None
    version: str  # empty if the server gives no ETag or date
    has_ranges: bool
    is_index: bool  # a page that lists a folder


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"  # offsets must be those of the file itself
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=_RETRIES, pool_maxsize=32))
    return session


def _get(url: str, start: int = 0) -> requests.Response:
    """Start a download from byte `start`. A server without ranges sends the whole file."""
    headers = {"Range": f"bytes={start}-"}
    reply = _session().get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    if reply.ok or reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return reply
    reply.close()
    codes = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
    cause = f"the server answered {reply.status_code} {reply.reason}"
    raise OSError(codes.get(reply.status_code, errno.EIO), cause)


def _described(reply: requests.Response) -> Resource:
    headers, has_ranges = reply.headers, reply.status_code != HTTPStatus.OK
    total = headers.get("Content-Range", "").rpartition("/")[2]
    size = total if has_ranges else headers.get("Content-Length", "")
    return Resource(
        int(size) if size.isdecimal() else None,
        headers.get("ETag") or headers.get("Last-Modified") or "",
        has_ranges,
        reply.url.endswith("/") and "html" in headers.get("Content-Type", ""),
    )


def describe(url: str) -> Resource:
    """Ask with GET, since a signed URL is not valid for HEAD."""
    with _get(url) as reply:
        return _described(reply)


def links_below(folder: str, depth: int) -> Iterator[str]:
    """Yield the URLs of the files that a folder's index page lists, to `depth` levels."""
    with _get(folder := folder.rstrip("/") + "/") as page:
        links = {urldefrag(urljoin(folder, html.unescape(x)))[0] for x in _LINK.findall(page.text)}
    for link in sorted(links):
        if link.startswith(folder) and link != folder and "?" not in link:
            if not link.endswith("/"):
                yield link
            elif depth > 1:
                yield from links_below(link, depth - 1)


class HttpFile(io.RawIOBase):
    """A seekable file that streams one download, and resumes it when the connection breaks."""

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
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
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, failures = memoryview(buffer), 0
        while True:
            try:
                data = self._read(len(view))
            except _BROKEN_CONNECTION:
                self._disconnect()
                if (failures := failures + 1) == _MOST_TRIES:
                    raise
                time.sleep(min(2**failures / 8, _LONGEST_PAUSE_SECONDS))
            else:
                view[: len(data)] = data
                self._position += len(data)
                return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _size(self) -> int:
        if (size := (self._resource or describe(self._url)).size) is not None:
            return size
        while self.read(_LONGEST_SKIP):
            pass
        return self._reply_position

    def _read(self, count: int) -> bytes:
        gap = self._position - self._reply_position
        can_jump = self._resource and self._resource.has_ranges
        if self._reply is None or gap < 0 or (gap > _LONGEST_SKIP and can_jump):
            self._connect()
        while (gap := self._position - self._reply_position) > 0:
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
