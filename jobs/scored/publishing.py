"""Checkpoints become large files, each written once.

Shards are taken in their fixed order, so every try cuts the same files. The driver holds only the
receipts that are not yet published.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from plyscore.jobs.commands.score.shards import Done, Receipt
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.inputs.finding import Unit
from plyscore.jobs.scored.checkpoints import DATASETS, Checkpoints
from plyscore.jobs.scored.output import Output
from plyscore.jobs.scored.record import Record
from plyscore.jobs.storage.lease import Lease
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.scratch import WORK
from plyscore.jobs.storage.tables import write_tables

FILE_GAMES, _FILE_BYTES = 100_000, 256 << 20
_MOST_FILES_UNDER_WAY = 256

# Starts a function, perhaps on another machine.
Submit = Callable[[Callable[[], None]], Future[None]]


def _write_parts(
    checkpoints: Checkpoints, receipts: list[Receipt], parts: dict[str, Location], lease: Lease
) -> None:
    with explained(f"write to {checkpoints.out}", JobError):
        for dataset, part in parts.items():
            lease.check()
            if not part.info():  # else a stopped try wrote it, from the same shards
                write_tables(
                    part, checkpoints.row_groups(receipts, dataset), checkpoints.out / WORK
                )


class Publisher:
    """Of one batch. It keeps `record`, and run.json, up to date with what is published."""

    def __init__(self, output: Output, record: Record, lease: Lease, submit: Submit) -> None:
        self._output, self._record, self._lease, self._submit = output, record, lease, submit
        progress = record.progress
        self.checkpoints = Checkpoints(output.root, progress.run_id, progress.batch)
        self._next, self._parts = (progress.unit, progress.shard), dict(progress.parts)
        self._early: dict[tuple[int, int], Receipt] = {}
        self._in_order: deque[Receipt] = deque()
        self._under_way: deque[tuple[Future[None], list[Receipt]]] = deque()
        self._filling: list[Receipt] = []
        self._games = self._size = 0  # of those

    def add(self, receipt: Receipt) -> bool:
        """False if the shard is known already: Ray can run a task twice."""
        place = receipt.unit, receipt.number
        if place < self._next or place in self._early:
            return False
        self._early[place] = receipt
        while following := self._early.pop(self._next, None):
            self._in_order.append(following)
            self._next = following.next_place
        return True

    def unfinished(self, units: Sequence[Unit]) -> list[tuple[Unit, Done]]:
        first, before = self._next
        done = {unit.number: Done(before * (unit.number == first), set()) for unit in units[first:]}
        for unit, number in self._early:
            done[unit].others.add(number)
        lasts = [receipt for receipt in self._early.values() if receipt.is_last]
        whole = {last.unit for last in lasts if done[last.unit].total == last.number + 1}
        return [(unit, done[unit.number]) for unit in units[first:] if unit.number not in whole]

    def advance(self) -> None:
        """Start the files that are full, and record those that are written."""
        while self._in_order:
            self._filling.append(receipt := self._in_order.popleft())
            self._games, self._size = self._games + receipt.games, self._size + receipt.size
            if self._games >= FILE_GAMES or self._size >= _FILE_BYTES:
                self._start()
        while self._under_way and (
            self._under_way[0][0].done() or len(self._under_way) > _MOST_FILES_UNDER_WAY
        ):
            self._settle()

    def finish(self) -> None:
        self.advance()
        self._start()
        while self._under_way:
            self._settle()
        self.checkpoints.folder.remove_if_empty()

    def _start(self) -> None:
        receipts, parts = self._filling, {}
        self._filling, self._games, self._size = [], 0, 0
        for dataset in DATASETS:
            if self.checkpoints.files_of(receipts, dataset):
                parts[dataset] = self._output.part(dataset, self._parts[dataset])
                self._parts[dataset] += 1
        write = partial(_write_parts, self.checkpoints, receipts, parts, self._lease)
        self._under_way.append((self._submit(write), receipts))

    def _settle(self) -> None:
        written, receipts = self._under_way.popleft()
        written.result()
        for receipt in receipts:
            self._record.add(receipt)
        for dataset in DATASETS:
            self._record.progress.parts[dataset] += bool(
                self.checkpoints.files_of(receipts, dataset)
            )
        with explained(f"write to {self._output.root}", JobError):
            self._lease.check()
            self._output.write_record(self._record)
            self.checkpoints.remove(receipts)
