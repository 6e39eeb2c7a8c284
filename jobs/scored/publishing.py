"""Joining one plan's checkpoints into the large files of the datasets, each written once.

Shards are taken in their fixed order, so every try makes the same files. The driver holds only the
receipts that are not yet published.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from plyscore.jobs.inputs.splits import Split
from plyscore.jobs.scored.checkpoints import Checkpoints
from plyscore.jobs.scored.record import DATASETS, Counts, Receipt
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.storage.ownership import ReservedFile

FILE_GAMES, _FILE_BYTES = 100_000, 256 << 20
_MOST_FILES_UNDER_WAY = 256
_SECONDS_BETWEEN_RECORDS = 5

Submit = Callable[[Callable[[], None]], Future[None]]  # starts a function, perhaps elsewhere


class FinishedShards(NamedTuple):
    """The numbers of a split's finished shards."""

    all_before: int = 0
    others: frozenset[int] = frozenset()

    def has(self, number: int) -> bool:
        return number < self.all_before or number in self.others


class _Writing(NamedTuple):
    done: Future[None]
    datasets: list[str]
    receipts: list[Receipt]


def _write_parts(
    checkpoints: Checkpoints, receipts: list[Receipt], parts: dict[str, ReservedFile]
) -> None:
    for dataset, part in parts.items():
        if not part.location.info():  # else a stopped try wrote it, from the same shards
            part.write_parquet(checkpoints.row_groups(receipts, dataset))


class Publisher:
    def __init__(self, writer: ScoredWriter, given_up: Collection[int]) -> None:
        """`given_up` has the numbers of the splits to pass over."""
        self._writer, self._given_up = writer, given_up
        progress = writer.record.progress
        self._next, self._part_numbers = (progress.split, progress.shard), dict(progress.parts)
        self._early: dict[tuple[int, int], Receipt] = {}
        self._in_order: deque[Receipt] = deque()
        self._filling: list[Receipt] = []
        self._filling_games = self._filling_bytes = 0
        self._under_way: deque[_Writing] = deque()
        self._unpublished, self._recorded_at = Counts(), -math.inf
        self._put_in_order()

    def add(self, receipt: Receipt) -> bool:
        """Take a finished shard, unless it is already known: Ray can run a task twice."""
        is_known = receipt.place < self._next or receipt.place in self._early
        if is_known or receipt.split in self._given_up:
            return False
        self._early[receipt.place] = receipt
        self._unpublished += receipt.counts
        self._put_in_order()
        return True

    def unfinished(self, splits: Sequence[Split]) -> list[tuple[Split, FinishedShards]]:
        first, shards_before = self._next
        early, lengths = dict[int, set[int]](), dict[int, int]()
        for receipt in self._early.values():
            early.setdefault(receipt.split, set()).add(receipt.number)
            if receipt.is_last:
                lengths[receipt.split] = receipt.number + 1
        left = []
        for split in splits[first:]:
            before, others = shards_before * (split.number == first), early.get(split.number, set())
            if split.number not in self._given_up and before + len(others) != lengths.get(
                split.number
            ):
                left.append((split, FinishedShards(before, frozenset(others))))
        return left

    def advance(self, submit: Submit) -> None:
        """Start the files that are full, record those that are written, and show the progress."""
        while self._in_order:
            self._filling.append(receipt := self._in_order.popleft())
            self._filling_games += receipt.games
            self._filling_bytes += receipt.stored_bytes
            if self._filling_games >= FILE_GAMES or self._filling_bytes >= _FILE_BYTES:
                self._start_files(submit)
        while self._under_way and (
            self._under_way[0].done.done() or len(self._under_way) > _MOST_FILES_UNDER_WAY
        ):
            self._record_files()
        if time.monotonic() >= self._recorded_at + _SECONDS_BETWEEN_RECORDS:
            self._writer.show_progress(self._unpublished)
            self._recorded_at = time.monotonic()

    def finish(self, submit: Submit) -> None:
        self.advance(submit)
        self._start_files(submit)
        while self._under_way:
            self._record_files()

    def _put_in_order(self) -> None:
        while True:
            split, number = self._next
            if split in self._given_up:
                self._early[self._next] = Receipt(split=split, number=number, is_last=True)
            if not (receipt := self._early.pop(self._next, None)):
                return
            self._in_order.append(receipt)
            self._next = receipt.next_place

    def _start_files(self, submit: Submit) -> None:
        receipts, self._filling = self._filling, []
        self._filling_games = self._filling_bytes = 0
        datasets = [name for name in DATASETS if any(r.has_rows_for(name) for r in receipts)]
        parts = self._writer.reserve_parts({name: self._part_numbers[name] for name in datasets})
        for name in datasets:
            self._part_numbers[name] += 1
        done = submit(partial(_write_parts, self._writer.checkpoints, receipts, parts))
        self._under_way.append(_Writing(done, datasets, receipts))

    def _record_files(self) -> None:
        done, datasets, receipts = self._under_way.popleft()
        done.result()
        self._unpublished -= sum((receipt.counts for receipt in receipts), Counts())
        self._writer.record_parts(datasets, receipts, self._unpublished)
