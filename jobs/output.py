"""The OUT folder of `score`: its datasets, its record and its work in progress."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from jobs.errors import CallError, JobError
from jobs.parquet import parquet_bytes, parquet_table
from jobs.scratch import WORK
from jobs.shards import Receipt, Shard
from jobs.stages import REJECTED_COLUMNS, SCORED_COLUMNS, scored_and_rejected
from jobs.storage import Info, Location, explained, read_all

FORMAT_VERSION = 1
GAMES, REJECTED, RECORD = "games", "rejected", "run.json"
_EMPTY = "part-empty"
_OUR_FILE = re.compile(r"part-(\d+-\d+|empty)\.(parquet|json)|\.[0-9a-f]{32}\.tmp")
# What must be the same for a run to be continued, and how a message names it.
_IDENTITY = {
    "format_version": "another version of plyscore",
    "plyscore": "another version of plyscore",  # which might cut other shards
    "inputs": "other or changed input files",
    "settings": "other filters or another --pool",
    "engine": "another engine or budget",
    "model": "another model",
    "calibration": "another calibration",
}


@dataclass(frozen=True)
class Output:
    root: Location

    def holds(self, location: Location) -> bool:
        """Whether a file is this run's, and so no input."""
        folders = tuple((self.root / name / "").url for name in (GAMES, REJECTED, WORK))
        ours = location.url.startswith(folders) and _OUR_FILE.fullmatch(location.name)
        return bool(ours) or location == self.root / RECORD

    def record(self) -> dict[str, Any] | None:
        location = self.root / RECORD
        if not location.info():
            return None
        try:
            record = json.loads(location.read())
            if _IDENTITY.keys() <= record.keys():
                return record
        except (ValueError, AttributeError):
            pass
        raise CallError(f"{location} is not a record of plyscore score: use another folder")

    def begin(self, identity: dict[str, Any], overwrite: bool) -> list[Receipt]:
        """Claim the folder, and return what an earlier try at the same run has finished."""
        with explained(f"write to {self.root}"):
            earlier, files = self.record(), self._files(GAMES, REJECTED)
            strangers = [
                file for file in files if file.name.endswith(".parquet") and not self.holds(file)
            ]
            if strangers:
                raise CallError(f"{strangers[0]} is not from plyscore score: choose another --out")
            if overwrite:
                self._clear(earlier)
            elif earlier:
                self._check_same_run(earlier, json.loads(json.dumps(identity, default=str)))
            elif any(map(self.holds, files + self._files(WORK))):
                raise CallError(f"{self.root} has output but no {RECORD}: add --overwrite")
            if overwrite or not earlier:
                self.write_record(identity | {"complete": False})
            return list(self._receipts({file.url for file in files}))

    def _check_same_run(self, earlier: dict[str, Any], identity: dict[str, Any]) -> None:
        for key, difference in _IDENTITY.items():
            if earlier[key] != identity[key]:
                raise CallError(
                    f"{self.root} holds a run with {difference}: "
                    "choose another --out, or add --overwrite to replace it"
                )

    def _files(self, *folders: str) -> list[Location]:
        return [file for folder in folders for file in (self.root / folder).files()]

    def _clear(self, earlier: dict[str, Any] | None) -> None:
        # In this order, so that a stop halfway leaves nothing that claims to be finished.
        if earlier:
            self.write_record(earlier | {"complete": False})
        for file in filter(self.holds, self._files(WORK, GAMES, REJECTED)):
            file.remove()

    def _receipts(self, present: set[str]) -> Iterator[Receipt]:
        """Those whose files are still there."""
        markers = [
            file for file in self._files(WORK) if self.holds(file) and file.name.endswith("json")
        ]
        for receipt in (Receipt(**json.loads(data)) for data in read_all(markers)):
            needed = [GAMES] * bool(receipt.scored) + [REJECTED] * bool(receipt.rejected)
            if all(self._part(dataset, receipt.name).url in present for dataset in needed):
                yield receipt

    def _part(self, dataset: str, name: str) -> Location:
        return self.root / dataset / f"{name}.parquet"

    def _write(self, location: Location, data: bytes | memoryview) -> None:
        location.write(data, scratch=self.root / WORK)

    def write_record(self, record: dict[str, Any]) -> None:
        self._write(self.root / RECORD, (json.dumps(record, indent=2, default=str) + "\n").encode())

    def commit(self, shard: Shard) -> Receipt:
        """The receipt is written last. A shard that lacks one is done again, to the same names."""
        receipt = shard.receipt
        with explained(f"write to {self.root}", JobError):
            with receipt.timing("write"):
                scored, rejected = scored_and_rejected(shard.games)
                for dataset, table in ((GAMES, scored), (REJECTED, rejected)):
                    if len(table):
                        self._write(self._part(dataset, receipt.name), parquet_bytes(table))
            receipt.scored, receipt.rejected = (
                len(scored),
                dict(Counter(rejected["reason"].to_pylist())),
            )
            self._write(
                self.root / WORK / f"{receipt.name}.json", json.dumps(asdict(receipt)).encode()
            )
        return receipt

    def finish(self, record: dict[str, Any]) -> None:
        """A dataset with no rows gets an empty file, so that readers still find its columns."""
        with explained(f"write to {self.root}", JobError):
            for dataset, count, columns in (
                (GAMES, "scored", SCORED_COLUMNS),
                (REJECTED, "rejected", REJECTED_COLUMNS),
            ):
                if not record["counts"][count]:
                    self._write(self._part(dataset, _EMPTY), parquet_bytes(columns.empty_table()))
            for draft in self._files(WORK):
                if self.holds(draft) and draft.name.endswith(".tmp"):
                    draft.remove()
            self.write_record(record)

    def game_files(self) -> dict[Location, Info]:
        return {at: info for at, info in (self.root / GAMES).files().items() if self.holds(at)}

    def games(self) -> pa.Table:
        """All of `games/`, for a small run."""
        return pa.concat_tables(map(parquet_table, read_all(list(self.game_files()))))
