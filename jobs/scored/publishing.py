"""Joining one plan's checkpoints into the large files of the datasets, each written once.

Shards are taken in their fixed order, so every try makes the same files. The driver holds only the
receipts that are not yet published.
"""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from plyscore.jobs.inputs.splits import Split
from plyscore.jobs.scored.checkpoints import Checkpoints
from plyscore.jobs.scored.record import DATASETS, Counts, Receipt
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.storage.ownership import ReservedFile

FILE_GAMES = 100_000
_FILE_BYTES = 256 << 20
_MOST_FILES_UNDER_WAY = 256
_SECONDS_BETWEEN_RECORDS = 5

Submit = Callable[[Callable[[], None]], Future[None]]  # starts a function, perhaps elsewhere


class FinishedShards(NamedTuple):
    """The numbers of a split's finished shards."""

    all_before: int = 0
    others: frozenset[int] = frozenset()

    def has(self, number: int) -> bool:
        return number < self.all_before or number in self.others


@dataclass
class _NextFiles:
    """The shards that are gathered for the next file of each dataset."""

    receipts: list[Receipt] = field(default_factory=list)
    games: int = 0
    stored_bytes: int = 0

    def add(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)
        self.games += receipt.games
        self.stored_bytes += receipt.stored_bytes

    @property
    def is_full(self) -> bool:
        return self.games >= FILE_GAMES or self.stored_bytes >= _FILE_BYTES


class _Writing(NamedTuple):
    future: Future[None]
    datasets: list[str]
    receipts: list[Receipt]


def _write_parts(
    checkpoints: Checkpoints, receipts: list[Receipt], parts: dict[str, ReservedFile]
) -> None:
    for dataset, part in parts.items():
        if not part.location.info():  # else a stopped try wrote it, from the same shards
            part.write_parquet(checkpoints.row_groups(receipts, dataset))


class Publisher:
    """A receipt waits for those before it, then for its file to fill, then for it to be written."""

    def __init__(self, writer: ScoredWriter, given_up: Collection[int]) -> None:
        """`given_up` has the numbers of the splits to pass over."""
        self._writer = writer
        self._given_up = given_up
        self._next_place = writer.record.progress.place
        self._next_part_numbers = dict(writer.record.progress.parts)
        self._early = dict[tuple[int, int], Receipt]()  # by place
        self._in_order = deque[Receipt]()
        self._next_files = _NextFiles()
        self._under_way = deque[_Writing]()
        self._unpublished = Counts()
        self._recorded_at = -math.inf
        self._put_in_order()

    def add(self, receipt: Receipt) -> bool:
        """Take a finished shard, unless it is already known: Ray can run a task twice."""
        is_known = receipt.place < self._next_place or receipt.place in self._early
        if is_known or receipt.split in self._given_up:
            return False
        self._early[receipt.place] = receipt
        self._unpublished += receipt.counts
        self._put_in_order()
        return True

    def unfinished(self, splits: Sequence[Split]) -> list[tuple[Split, FinishedShards]]:
        next_split, next_shard = self._next_place
        early_shards = defaultdict[int, set[int]](set)
        shard_counts = dict[int, int]()  # known once a split's last shard has come
        for receipt in self._early.values():
            early_shards[receipt.split].add(receipt.number)
            if receipt.is_last:
                shard_counts[receipt.split] = receipt.number + 1
        left = []
        for split in splits[next_split:]:
            in_order = next_shard if split.number == next_split else 0
            early = frozenset(early_shards[split.number])
            is_finished = in_order + len(early) == shard_counts.get(split.number)
            if not is_finished and split.number not in self._given_up:
                left.append((split, FinishedShards(in_order, early)))
        return left

    def advance(self, submit: Submit) -> None:
        """Start the files that are full, record those that are written, and show the progress."""
        while self._in_order:
            self._next_files.add(self._in_order.popleft())
            if self._next_files.is_full:
                self._start_files(submit)
        while len(self._under_way) > _MOST_FILES_UNDER_WAY:
            self._record_oldest_files()
        while self._under_way and self._under_way[0].future.done():
            self._record_oldest_files()
        if time.monotonic() >= self._recorded_at + _SECONDS_BETWEEN_RECORDS:
            self._writer.show_progress(self._unpublished)
            self._recorded_at = time.monotonic()

    def finish(self, submit: Submit) -> None:
        self.advance(submit)
        self._start_files(submit)
        while self._under_way:
            self._record_oldest_files()

    def _put_in_order(self) -> None:
        while True:
            split, number = self._next_place
            if split in self._given_up:  # an empty last shard leads on to the next split
                self._early[self._next_place] = Receipt(split=split, number=number, is_last=True)
            if self._next_place not in self._early:
                return
            receipt = self._early.pop(self._next_place)
            self._in_order.append(receipt)
            self._next_place = receipt.next_place

    def _start_files(self, submit: Submit) -> None:
        receipts = self._next_files.receipts
        self._next_files = _NextFiles()
        numbers = {}
        for dataset in DATASETS:
            if any(receipt.has_rows_for(dataset) for receipt in receipts):
                numbers[dataset] = self._next_part_numbers[dataset]
                self._next_part_numbers[dataset] += 1
        parts = self._writer.reserve_parts(numbers)
        future = submit(partial(_write_parts, self._writer.checkpoints, receipts, parts))
        self._under_way.append(_Writing(future, list(numbers), receipts))

    def _record_oldest_files(self) -> None:
        """Wait until they are written."""
        future, datasets, receipts = self._under_way.popleft()
        future.result()
        self._unpublished -= Counts.total(receipt.counts for receipt in receipts)
        self._writer.record_parts(datasets, receipts, self._unpublished)
