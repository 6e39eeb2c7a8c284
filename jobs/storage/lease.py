"""Letting one command at a time write to an OUT.

It works on any storage that can create a file only if it is not there. The holder is the owner that
the lease file with the highest number names. A lease file never changes: its owner shows that it is
alive by rewriting a heartbeat file of its own. A holder that has died is overtaken with the next
number. One that was only asleep then finds another owner's name, and stops.
"""

import contextlib
import json
import logging
import os
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from plyscore.jobs.errors import JobError, StorageError
from plyscore.jobs.storage.locations import Location, remove_all

logger = logging.getLogger(__name__)

WORK = "_work"
BEAT_SECONDS = 10.0
MISSED_BEATS = 4
_LOOKS_PER_BEAT = 10
_LEASE_NAME = re.compile(r"lease-(\d+)")
_HEARTBEAT_NAME = re.compile(r"heartbeat-[0-9a-f]{32}")


def _folder(out: Location) -> Location:
    return out / WORK / "lease"


def _number_of(file: Location) -> int | None:
    """Return the number of a lease file, or None for any other file."""
    match = _LEASE_NAME.fullmatch(file.name)
    return int(match[1]) if match else None


def _latest_number(out: Location) -> int | None:
    numbers = [_number_of(file) for file in _folder(out).files()]
    return max((number for number in numbers if number is not None), default=None)


@dataclass(frozen=True)
class Lease:
    out: Location
    number: int
    owner: str

    @property
    def file(self) -> Location:
        return _folder(self.out) / f"lease-{self.number}"

    @property
    def heartbeat(self) -> Location:
        return _folder(self.out) / f"heartbeat-{self.owner}"

    def is_held(self) -> bool:
        is_latest = _latest_number(self.out) == self.number
        return is_latest and self.owner.encode() in (self.file.read_if_present() or b"")

    def check(self) -> None:
        if not self.is_held():
            raise JobError(f"another run has taken over {self.out}, so this one stops")


def _process_table() -> str:
    """Name the processes that this one can see. Only among those does a pid mean anything.

    A hostname is not enough, since two containers or two machines may share one.
    """
    try:
        boot = Location("/proc/sys/kernel/random/boot_id").read().decode().strip()
        namespace = Path("/proc/self/ns/pid").readlink()
    except (OSError, StorageError):
        if psutil.LINUX:  # it may be any container, so it equals no other
            return secrets.token_hex(16)
        return f"{socket.gethostname()} {psutil.boot_time()}"
    # A system may hide other users' processes.
    return f"{socket.gethostname()} {boot} {namespace} {os.getuid()}"


def _holder(owner: str) -> bytes:
    me = psutil.Process()
    return json.dumps([_process_table(), me.pid, me.create_time(), owner]).encode()


def _is_running_here(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same_process = abs(process.create_time() - started) < 2  # a pid may be used again
        return is_same_process and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _is_alive(out: Location, number: int) -> bool:
    """Tell whether a lease's holder still runs.

    A process on this machine is looked up. Another machine's clock is not trusted, so a holder
    there is watched for MISSED_BEATS, and is alive if its heartbeat changes in that time.
    """
    lease = Lease(out, number, "")
    with contextlib.suppress(ValueError, TypeError):
        table, pid, started, owner = json.loads(lease.file.read_if_present() or b"")
        if table == _process_table():
            return _is_running_here(pid, started)
        lease = Lease(out, number, str(owner))

    first_content = lease.file.read_if_present()
    first_beat = lease.heartbeat.read_if_present()
    if first_content is None:
        return False
    for _ in range(_LOOKS_PER_BEAT * MISSED_BEATS):
        time.sleep(BEAT_SECONDS / _LOOKS_PER_BEAT)
        content = lease.file.read_if_present()
        if content is None:  # it was released
            return False
        if content != first_content or lease.heartbeat.read_if_present() != first_beat:
            return True
    return False


def _remove_earlier_holders(lease: Lease) -> None:
    def is_earlier(file: Location) -> bool:
        number = _number_of(file)
        if number is None:
            return bool(_HEARTBEAT_NAME.fullmatch(file.name))
        return number < lease.number

    remove_all(filter(is_earlier, _folder(lease.out).files()))


def _take(out: Location) -> Lease:
    busy = JobError(f"another run is writing to {out}. Wait for it, or choose another --out")
    latest = _latest_number(out)
    if latest is not None and _is_alive(out, latest):
        raise busy
    lease = Lease(out, 0 if latest is None else latest + 1, secrets.token_hex(16))
    if not lease.file.create(_holder(lease.owner)):
        raise busy
    if not lease.is_held():
        lease.file.remove()
        raise busy
    _remove_earlier_holders(lease)
    return lease


def _keep_alive(lease: Lease, released: threading.Event) -> None:
    while not released.wait(BEAT_SECONDS):
        try:
            lease.check()
            lease.heartbeat.write(str(time.time()).encode())
        except JobError:  # the run's own next write will report it
            logger.debug("The lease was not renewed.", exc_info=True)


def _release(lease: Lease) -> None:
    try:
        lease.heartbeat.remove()
        if lease.is_held():
            lease.file.remove()
    except JobError:  # the next run will find that its holder has gone
        logger.debug("The lease was not released.", exc_info=True)
    for folder in (_folder(lease.out), lease.out / WORK):
        folder.remove_if_empty()


@contextlib.contextmanager
def leased(out: Location) -> Iterator[Lease]:
    """Hold the lease of `out`. Taking it also shows at once whether `out` can be written."""
    lease = _take(out)
    released = threading.Event()
    keeper = threading.Thread(target=_keep_alive, args=(lease, released), daemon=True)
    keeper.start()
    try:
        yield lease
    finally:
        released.set()
        keeper.join(BEAT_SECONDS)
        _release(lease)
