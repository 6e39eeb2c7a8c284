"""One command at a time on an OUT, on any storage that can create a file only if it is not there.

A holder has the lease file with the highest number, and keeps rewriting it. One that has died is
overtaken with the next number. One that was only asleep finds that number, and stops.
"""

import contextlib
import json
import re
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.scratch import WORK

BEAT_SECONDS, MISSED_BEATS = 10.0, 4
_NAME = re.compile(r"lease-(\d+)")


def _numbers(folder: Location) -> list[int]:
    return sorted(int(match[1]) for file in folder.files() if (match := _NAME.fullmatch(file.name)))


@dataclass(frozen=True)
class Lease:
    out: Location
    number: int

    @property
    def file(self) -> Location:
        return self.out / WORK / "lease" / f"lease-{self.number}"

    def check(self) -> None:
        if _numbers(self.file.parent)[-1:] != [self.number]:
            raise JobError(f"another run has taken over {self.out}, so this one stops")


def _beat() -> bytes:
    me = psutil.Process()
    return json.dumps([socket.gethostname(), me.pid, me.create_time(), time.time()]).encode()


def _read(file: Location) -> bytes:
    try:
        return file.read()
    except FileNotFoundError:
        return b""


def _is_alive(lease: Lease) -> bool:
    """Another machine's clock is not trusted: its file is watched for a change."""
    seen = _read(lease.file)
    with contextlib.suppress(ValueError):
        host, pid, born, _ = json.loads(seen)
        if host == socket.gethostname():
            try:
                holder = psutil.Process(pid)
                return (
                    abs(holder.create_time() - born) < 2 and holder.status() != psutil.STATUS_ZOMBIE
                )
            except psutil.NoSuchProcess:
                return False
    for _ in range(10 * MISSED_BEATS):
        time.sleep(BEAT_SECONDS / 10)
        if (now := _read(lease.file)) != seen:
            return bool(now)
    return False


def _take(out: Location) -> Lease:
    busy = JobError(f"another run is writing to {out}: wait for it, or choose another --out")
    earlier = [Lease(out, number) for number in _numbers(Lease(out, 0).file.parent)]
    if earlier and _is_alive(earlier[-1]):
        raise busy
    lease = Lease(out, earlier[-1].number + 1 if earlier else 0)
    if not lease.file.create(_beat()):
        raise busy
    for dead in earlier:
        dead.file.remove()
    return lease


def _keep(lease: Lease, released: threading.Event) -> None:
    while not released.wait(BEAT_SECONDS):
        with contextlib.suppress(Exception):  # the run's own writes will tell of failing storage
            lease.check()
            lease.file.write(_beat())


@contextlib.contextmanager
def leased(out: Location) -> Iterator[Lease]:
    """Also finds out at once whether `out` can be written."""
    with explained(f"write to {out}", JobError):
        lease = _take(out)
    keeper = threading.Thread(
        target=_keep, args=(lease, released := threading.Event()), daemon=True
    )
    keeper.start()
    try:
        yield lease
    finally:
        released.set()
        keeper.join(BEAT_SECONDS)
        with contextlib.suppress(Exception):
            lease.file.remove()
            for folder in (lease.file.parent, out / WORK):
                folder.remove_if_empty()
