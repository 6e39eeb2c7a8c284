"""Finished shards wait under OUT/_work until there are enough for a large file."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from plyscore.jobs.commands.score.shards import Receipt, Shard
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.scored.schema import scored_and_rejected
from plyscore.jobs.storage.locations import Location, read_all, remove_all
from plyscore.jobs.storage.scratch import WORK
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table

GAMES, REJECTED = DATASETS = "games", "rejected"
FOLDER = re.compile(r"shards-[0-9a-f]{16}-\d+")
_ROW_GROUP_GAMES = 8192


@dataclass(frozen=True)
class Checkpoints:
    """Of one batch of one run, so that a stray worker of an overwritten run can add nothing."""

    out: Location
    run_id: str
    batch: int

    @property
    def folder(self) -> Location:
        return self.out / WORK / f"shards-{self.run_id}-{self.batch}"

    def file(self, receipt: Receipt, kind: str) -> Location:
        return self.folder / f"{receipt.name}.{kind}"

    def commit(self, shard: Shard) -> Receipt:
        """The receipt is written last. A shard that lacks one is done again, to the same names."""
        receipt = shard.receipt
        with explained(f"write to {self.out}", JobError):
            with receipt.timing("write"):
                tables = scored_and_rejected(shard.games)
                for dataset, table in zip(DATASETS, tables, strict=True):
                    if len(table):
                        self.file(receipt, dataset).write(data := parquet_bytes(table))
                        receipt.size += len(data)
            receipt.scored = len(tables[0])
            receipt.rejected = dict(Counter(tables[1]["reason"].to_pylist()))
            self.file(receipt, "json").write(json.dumps(asdict(receipt)).encode())
        return receipt

    def files_of(self, receipts: Sequence[Receipt], dataset: str) -> list[Location]:
        return [
            self.file(r, dataset)
            for r in receipts
            if (r.scored if dataset == GAMES else r.rejected)
        ]

    def receipts(self) -> Iterator[Receipt]:
        """Those whose files are still there."""
        present = self.folder.files()
        for data in read_all([file for file in present if file.name.endswith(".json")]):
            receipt = Receipt(**json.loads(data))
            if all(file in present for kind in DATASETS for file in self.files_of([receipt], kind)):
                yield receipt

    def row_groups(self, receipts: Sequence[Receipt], dataset: str) -> Iterator[pa.Table]:
        held, games = list[Receipt](), 0
        for receipt in receipts:
            held, games = [*held, receipt], games + receipt.games
            if games >= _ROW_GROUP_GAMES or receipt is receipts[-1]:
                if files := self.files_of(held, dataset):
                    yield pa.concat_tables(map(parquet_table, read_all(files)))
                held, games = [], 0

    def remove(self, receipts: Sequence[Receipt]) -> None:
        remove_all([self.file(receipt, "json") for receipt in receipts])
        remove_all([file for dataset in DATASETS for file in self.files_of(receipts, dataset)])
