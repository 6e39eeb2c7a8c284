"""The OUT folder of `score`: which files are ours, and whether a run may go on in it."""

import json
import re
from dataclasses import dataclass

import pyarrow as pa

from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.scored.checkpoints import DATASETS, FOLDER, GAMES, REJECTED
from plyscore.jobs.scored.ledger import BATCH_FILE, LEDGER
from plyscore.jobs.scored.record import FORMAT_VERSION, IDENTITY, Progress, Record
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import DRAFT, Info, Location, read_all, remove_all
from plyscore.jobs.storage.scratch import WORK
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table

RECORD = "run.json"
_PART = re.compile(r"part-(\d+|empty)\.parquet")
_ADVICE = "choose another --out, or add --overwrite to replace it"


class NotARecordError(CallError):
    """Someone else's run.json."""


@dataclass(frozen=True)
class Output:
    root: Location

    def part(self, dataset: str, number: int | None) -> Location:
        """With no number, the file that gives an empty dataset its columns."""
        return self.root / dataset / f"part-{'empty' if number is None else f'{number:06}'}.parquet"

    def holds(self, file: Location) -> bool:
        """Whether a file is one that `score` writes here."""
        *folders, name = file.url.removeprefix((self.root / "").url).split("/")
        match folders:
            case []:
                return name == RECORD
            case [folder] if folder in DATASETS:
                return bool(_PART.fullmatch(name))
            case [folder] if folder in (LEDGER, WORK):
                return bool(BATCH_FILE.fullmatch(name) or DRAFT.fullmatch(name))
            case [top, folder]:
                return top == WORK and bool(FOLDER.fullmatch(folder))
        return False

    def is_no_input(self, file: Location) -> bool:
        """OUT may be inside an input folder."""
        return self.holds(file) or file.url.startswith((self.root / WORK / "").url)

    def record(self) -> Record | None:
        location = self.root / RECORD
        if not location.info():
            return None
        try:
            written = json.loads(location.read())
            if written["format_version"] > FORMAT_VERSION:
                raise CallError(f"{self.root} was written by a later plyscore: upgrade this one")
            return Record.model_validate(written)
        except (ValueError, KeyError, TypeError):
            raise NotARecordError(
                f"{location} is not a record of plyscore score: use another folder"
            ) from None

    def write_record(self, record: Record) -> None:
        with explained(f"write to {self.root}", JobError):
            (self.root / RECORD).write(
                record.model_dump_json(indent=2).encode() + b"\n", self.root / WORK
            )

    def begin(self, new: Record, overwrite: bool) -> Record:
        """The record to go on from: an earlier try's, if that was the same run."""
        with explained(f"write to {self.root}", JobError):
            earlier = self.record()
            self._check_no_strangers()
            if earlier and not overwrite:
                self._check_same_run(earlier, new)
                return earlier
            ours = self._files(WORK, LEDGER, *DATASETS)
            if not overwrite and not all(DRAFT.fullmatch(file.name) for file in ours):
                raise CallError(f"{self.root} has output but no {RECORD}: add --overwrite")
            # First, so that a stop halfway leaves nothing that could pass for a run.
            (self.root / RECORD).remove()
            remove_all(list(ours))
            self.write_record(new)
            return new

    def _check_no_strangers(self) -> None:
        for folder in (self.root / dataset for dataset in DATASETS):
            if (info := folder.info()) and info["type"] != "directory":
                raise JobError(f"cannot write to {folder}: it is a file")
            for file in folder.files():
                if file.name.endswith(".parquet") and not self.holds(file):
                    raise CallError(f"{file} is not from plyscore score: choose another --out")

    def _check_same_run(self, earlier: Record, new: Record) -> None:
        before, now = (record.model_dump(mode="json") for record in (earlier, new))
        for key, difference in IDENTITY.items():
            if before[key] != now[key]:
                raise CallError(f"{self.root} holds a run with {difference}: {_ADVICE}")
        for dataset in DATASETS:
            self.published(earlier.progress, dataset)

    def _files(self, *folders: str) -> dict[Location, Info]:
        found = (entry for folder in folders for entry in (self.root / folder).files().items())
        return {file: info for file, info in found if self.holds(file)}

    def published(self, progress: Progress, dataset: str) -> dict[Location, Info]:
        present = self._files(dataset)
        parts = [self.part(dataset, number) for number in range(progress.parts[dataset])]
        if missing := [part for part in parts if part not in present]:
            raise CallError(f"{missing[0]} is missing: restore it, or score again with --overwrite")
        return {part: present[part] for part in parts}

    def finish(self, record: Record) -> None:
        """A dataset with no rows gets an empty file, so that readers still find its columns."""
        with explained(f"write to {self.root}", JobError):
            for dataset, columns in {GAMES: SCORED_COLUMNS, REJECTED: REJECTED_COLUMNS}.items():
                if record.progress.parts[dataset]:
                    self.part(dataset, None).remove()
                elif not self.part(dataset, None).info():
                    self.part(dataset, None).write(
                        parquet_bytes(columns.empty_table()), self.root / WORK
                    )
            self.write_record(record)
            remove_all(left := list(self._files(WORK)))
            for folder in {file.parent for file in left}:
                folder.remove_if_empty()

    def games(self) -> pa.Table:
        """All of `games/`, for a small run."""
        return pa.concat_tables(map(parquet_table, read_all(list(self._files(GAMES)))))
