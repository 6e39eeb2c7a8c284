"""Finished shards, which wait under OUT/_work until there are enough of them for a large file."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from plyscore.jobs.execution.pipeline import Shard
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.scored.record import DATASETS, Progress, Receipt
from plyscore.jobs.scored.schema import scored_and_rejected
from plyscore.jobs.storage.lease import WORK
from plyscore.jobs.storage.locations import Location, read_all, remove_all
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table

WORK_KIND = "shards"
_ROW_GROUP_GAMES, _ROW_GROUP_BYTES = 8192, 64 << 20


@dataclass(frozen=True)
class Checkpoints:
    """Each plan of each run has a folder, so a stray worker of an earlier run can add nothing."""

    folder: Location

    @classmethod
    def of(cls, out: Location, progress: Progress) -> Self:
        return cls(out / WORK / f"{WORK_KIND}-{progress.run_id}-{progress.plan}")

    def _file(self, receipt: Receipt, kind: str) -> Location:
        return self.folder / f"part-{receipt.split:06}-{receipt.number:06}.{kind}"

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
        start, stored_bytes = time.perf_counter(), 0
        scored, rejected = tables = scored_and_rejected(shard.table)
        for dataset, table in zip(DATASETS, tables, strict=True):
            if len(table):
                self._file(shard.label, dataset).write(data := parquet_bytes(table))
                stored_bytes += len(data)
        receipt = shard.label.replace(
            scored=len(scored),
            rejected=dict(Counter(rejected["reason"].to_pylist())),
            pools=scored["pool"].unique().to_pylist(),
            seconds=shard.seconds | {"write": time.perf_counter() - start},
            stored_bytes=stored_bytes,
            memory_bytes=scored.nbytes + rejected.nbytes,
        )
        self._file(receipt, "json").write(receipt.model_dump_json().encode())
        return receipt

    def files_of(self, receipts: Sequence[Receipt], dataset: str) -> list[Location]:
        return [self._file(each, dataset) for each in receipts if each.has_rows_for(dataset)]

    def receipts(self) -> Iterator[Receipt]:
        """Yield the receipts whose shards' files are all still there."""
        present = self.folder.files()
        for data in read_all([file for file in present if file.name.endswith(".json")]):
            receipt = Receipt.model_validate_json(data)
            if all(file in present for kind in DATASETS for file in self.files_of([receipt], kind)):
                yield receipt

    def row_groups(self, receipts: Sequence[Receipt], dataset: str) -> Iterator[pa.Table]:
        """Join the shards' rows of one dataset into tables of a good size for Parquet."""
        held, games, size = list[Receipt](), 0, 0
        for receipt in receipts:
            held.append(receipt)
            games, size = games + receipt.games, size + receipt.memory_bytes
            if games >= _ROW_GROUP_GAMES or size >= _ROW_GROUP_BYTES or receipt is receipts[-1]:
                if files := self.files_of(held, dataset):
                    yield pa.concat_tables(map(parquet_table, read_all(files)))
                held, games, size = [], 0, 0

    def remove(self, receipts: Sequence[Receipt]) -> None:
        remove_all(self._file(receipt, "json") for receipt in receipts)
        remove_all(file for dataset in DATASETS for file in self.files_of(receipts, dataset))
