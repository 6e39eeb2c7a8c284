"""Finished shards, which wait under OUT/_work until there are enough of them for a large file."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa

from plyscore.jobs.execution.pipeline import Shard
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.record import DATASETS, Progress, Receipt, masked_outcomes
from plyscore.jobs.scored.removal import Removal, Tally
from plyscore.jobs.scored.schema import scored_and_rejected
from plyscore.jobs.storage.lease import WORK
from plyscore.jobs.storage.locations import Location, read_all, remove_all
from plyscore.jobs.storage.tables import joined_parquet_bytes, parquet_bytes, parquet_table
from plyscore.jobs.storage.threads import in_threads

WORK_KIND = "shards"
_RECEIPT = "json"  # the kind of a receipt's file. A file of rows has its dataset as its kind
_ROW_GROUP_GAMES = 8192
_ROW_GROUP_BYTES = 64 << 20


@dataclass(frozen=True)
class Checkpoints:
    """Each plan of each run has a folder, so a stray worker of an earlier run can add nothing."""

    folder: Location

    @classmethod
    def of(cls, out: Location, progress: Progress) -> Self:
        return cls(out / WORK / f"{WORK_KIND}-{progress.run_id}-{progress.plan}")

    def with_shared_copy(self, file: InputFile) -> InputFile:
        """Put the copy of a streamed URL here, where the workers on other machines can read it."""
        if not file.info.copy:
            return file
        local = Location(file.info.copy)
        shared = self.folder / f"download-{local.name}"
        with local.open() as content, shared.drafted() as draft:
            shutil.copyfileobj(content, draft)
        return file._replace(info=file.info._replace(copy=shared.url))

    def commit(self, shard: Shard[Receipt]) -> Receipt:
        """Write a shard, and its receipt last. One with no receipt is scored and written again."""
        start = time.perf_counter()
        scored, rejected = scored_and_rejected(shard.table)
        stored_bytes = 0
        for dataset, table in zip(DATASETS, (scored, rejected), strict=True):
            if len(table):
                data = parquet_bytes(table)
                self._file(shard.label, dataset).write(data)
                stored_bytes += len(data)
        receipt = shard.label.replace(
            scored=len(scored),
            rejected=dict(Counter(rejected["reason"].to_pylist())),
            pools=scored["pool"].unique().to_pylist(),
            seconds=shard.seconds | {"write": time.perf_counter() - start},
            stored_bytes=stored_bytes,
            memory_bytes=scored.nbytes + rejected.nbytes,
        )
        self._write_receipt(receipt)
        return receipt

    def files_of(self, receipts: Sequence[Receipt], dataset: str) -> list[Location]:
        return [self._file(each, dataset) for each in receipts if each.has_rows_for(dataset)]

    def all_files_of(self, receipts: Sequence[Receipt]) -> set[Location]:
        """Return the files of the shards' rows, and those of their receipts."""
        files = {self._file(receipt, _RECEIPT) for receipt in receipts}
        for dataset in DATASETS:
            files.update(self.files_of(receipts, dataset))
        return files

    def receipts(self) -> Iterator[Receipt]:
        """Yield the receipts whose shards' files are all still there."""
        present = self.folder.files().keys()
        for data in read_all([file for file in present if file.name.endswith(f".{_RECEIPT}")]):
            receipt = Receipt.model_validate_json(data)
            if self.all_files_of([receipt]) <= present:
                yield receipt

    def unpublished(self, progress: Progress) -> list[Receipt]:
        return [receipt for receipt in self.receipts() if receipt.place >= progress.place]

    def row_groups(self, receipts: Sequence[Receipt], dataset: str) -> Iterator[pa.Table]:
        """Join the shards' rows of one dataset into tables of a good size for Parquet."""
        for group in _in_row_groups(receipts):
            files = self.files_of(group, dataset)
            if files:
                yield pa.concat_tables(map(parquet_table, read_all(files)))

    def remove(self, receipts: Sequence[Receipt]) -> None:
        remove_all(self._file(receipt, _RECEIPT) for receipt in receipts)
        remove_all(file for dataset in DATASETS for file in self.files_of(receipts, dataset))

    def forget(self, forgotten: Forgotten, progress: Progress) -> tuple[list[Receipt], Tally]:
        """Take people out of the unpublished shards. Return their receipts, and what has left."""
        forget_in = partial(self._forget_in, forgotten)
        outcomes = list(in_threads(forget_in, self.unpublished(progress)))
        receipts = [receipt for receipt, _ in outcomes]
        return receipts, Tally.total(removed for _, removed in outcomes)

    def _forget_in(self, forgotten: Forgotten, receipt: Receipt) -> tuple[Receipt, Tally]:
        removals = [
            Removal.of_people(forgotten, dataset, file)
            for dataset in DATASETS
            for file in self.files_of([receipt], dataset)
        ]
        for removal in removals:
            if removal.changes_the_file(forgotten):
                removal.file.write(joined_parquet_bytes(removal.kept_rows(forgotten)))
        kept = Tally.total(removal.kept for removal in removals)
        recounted = receipt.replace(
            scored=kept.scored,
            rejected=dict(kept.rejected),
            files=masked_outcomes(receipt.files, forgotten),
        )
        # It is written in any case, since format version 1 had other fields that name files.
        self._write_receipt(recounted)
        return recounted, Tally.total(removal.removed for removal in removals)

    def _file(self, receipt: Receipt, kind: str) -> Location:
        return self.folder / f"part-{receipt.split:06}-{receipt.number:06}.{kind}"

    def _write_receipt(self, receipt: Receipt) -> None:
        self._file(receipt, _RECEIPT).write(receipt.model_dump_json().encode())


def _in_row_groups(receipts: Sequence[Receipt]) -> Iterator[list[Receipt]]:
    group = list[Receipt]()
    games = 0
    size = 0
    for receipt in receipts:
        group.append(receipt)
        games += receipt.games
        size += receipt.memory_bytes
        if games >= _ROW_GROUP_GAMES or size >= _ROW_GROUP_BYTES:
            yield group
            group = []
            games = 0
            size = 0
    if group:
        yield group
