"""Writing scored output. The writer alone changes the record, the ledger and the datasets.

Each method stores its steps in an order from which a later run can go on, wherever it is stopped.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.checkpoints import WORK_KIND, Checkpoints
from plyscore.jobs.scored.ledger import INHERITED, LedgerEntry, ledger_bytes, read_ledger
from plyscore.jobs.scored.reader import published_files
from plyscore.jobs.scored.record import DATASETS, GAMES, REJECTED, Counts, Receipt, Record
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import LEDGER_FILE, part_name
from plyscore.jobs.storage.tables import (
    open_parquet,
    parquet_tables,
)

_EMPTY_PARTS = {GAMES: SCORED_COLUMNS, REJECTED: REJECTED_COLUMNS}


def _rows_from(sources: pa.Array, file: Location) -> tuple[Counter[str | None], int]:
    """Count a file's rows from these sources by reason, None for scored, and count all its rows."""
    with open_parquet(file, read_ahead=1 << 16) as parquet:
        rows = parquet.read([n for n in ("source", "reason") if n in parquet.schema_arrow.names])
    theirs = rows.filter(pc.is_in(rows["source"], sources))
    is_rejected = "reason" in rows.column_names
    return Counter(theirs["reason"].to_pylist() if is_rejected else {None: len(theirs)}), len(rows)


class ScoredWriter:
    def __init__(self, out: OutputFolder, record: Record, ledger: Sequence[LedgerEntry]) -> None:
        self._out, self._record, self._ledger = out, record, tuple(ledger)
        out.provenance = record.provenance

    @classmethod
    def start(cls, out: OutputFolder, record: Record) -> "ScoredWriter":
        """Begin a new run, in place of any earlier one."""
        out.check_datasets(*DATASETS)
        out.check_free([LEDGER_FILE])
        out.discard_everything()
        out.clear_work(WORK_KIND)
        (writer := cls(out, record, []))._store(record)
        return writer

    @classmethod
    def resume(cls, out: OutputFolder, record: Record) -> "ScoredWriter":
        """Go on with the run that `out` holds."""
        out.check_datasets(*DATASETS)
        for dataset in DATASETS:
            published_files(out.root, record, dataset)
        if not (ledger := read_ledger(out.root, record)) and record.counts.read:
            raise CallError(
                f"{out.root / LEDGER_FILE} is missing, so it is not known which files were scored. "
                "Restore it, or choose another --out"
            )
        (writer := cls(out, record.with_unpublished(Counts()), ledger))._finish_removing()
        return writer

    @property
    def record(self) -> Record:
        return self._record

    @property
    def ledger(self) -> tuple[LedgerEntry, ...]:
        return self._ledger

    @property
    def planned(self) -> list[LedgerEntry]:
        """The files of the plan that is under way, if one is."""
        return [entry for entry in self._ledger if entry.plan == self._record.progress.plan]

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints.of(self._out.root, self._record.progress)

    def parts(self, dataset: str) -> list[Location]:
        numbers = self._record.progress.part_numbers(dataset)
        return [self._out.root / part_name(dataset, number) for number in numbers]

    def update_ledger(self, entries: Iterable[LedgerEntry]) -> None:
        if (entries := tuple(entries)) != self._ledger:
            self._out.write(LEDGER_FILE, ledger_bytes(self._record.progress.run_id, entries))
            self._ledger = entries

    def open_plan(self, entries: Sequence[LedgerEntry]) -> None:
        self._store(self._record.replace(complete=False).with_progress(latest_plan=Counts()))
        self.update_ledger([*self._ledger, *entries])

    def give_up_on(self, sources: set[str]) -> None:
        """Leave these files of the plan unfinished. Their shards are then passed over."""
        self._out.discard_unrecorded()  # a stopped try may have put those shards into files
        self.update_ledger(
            replace(entry, is_unfinished=True) if entry.source in sources else entry
            for entry in self._ledger
        )

    def reserve_parts(self, numbers: dict[str, int]) -> dict[str, ReservedFile]:
        files = self._out.reserve(part_name(*each) for each in numbers.items())
        return dict(zip(numbers, files, strict=True))

    def show_progress(self, unpublished: Counts) -> None:
        """Store the record, with the games that are scored but still wait in checkpoints."""
        self._store(self._record, unpublished)

    def record_parts(
        self, datasets: Iterable[str], receipts: Sequence[Receipt], unpublished: Counts
    ) -> None:
        """Record that the next file of each of these datasets holds the rows of these shards."""
        parts = self._record.progress.parts
        parts = parts | {dataset: parts[dataset] + 1 for dataset in datasets}
        self._store(self._record.after_publishing(receipts).with_progress(parts=parts), unpublished)
        self.checkpoints.remove(receipts)

    def close_plan(self) -> None:
        progress = self._record.progress
        self.update_ledger(
            replace(entry, outcome=found + entry.outcome.replace(filtered=0))
            if (found := progress.files.get(entry.source))
            else entry
            for entry in self._ledger
        )
        closed = self._record.with_progress(plan=progress.plan + 1, split=0, shard=0, files={})
        self._store(closed.replace(damaged_files=self._damaged_files()))

    def remove_files(self, entries: Sequence[LedgerEntry]) -> None:
        """Take these files out of the ledger, and their rows out of the datasets."""
        sources = [entry.source for entry in entries]
        has_rows = any(entry.may_have_rows for entry in entries)
        found = self._find_rows(sources) if has_rows else {}
        rows, removed = Counter[str | None](), dict(self._record.progress.removed_parts)
        for (dataset, number), (theirs, total) in found.items():
            rows += theirs
            if theirs.total() == total:
                removed[dataset] = [*removed.get(dataset, ()), number]
        scored, filtered = rows.pop(None, 0), sum(entry.outcome.filtered for entry in entries)
        reasons = Counter[Any](self._record.rejected_by_reason)
        record = self._record.replace(
            complete=False,
            counts=self._record.counts - Counts.of(scored, rows.total(), filtered),
            rejected_by_reason=dict(reasons - rows),
        )
        self._store(record.with_progress(removing=sources, removed_parts=removed))
        self._finish_removing(
            [part for part, (theirs, all_) in found.items() if theirs.total() < all_]
        )

    def finish(self, skipped_files: int, last_try: dict[str, int | float]) -> None:
        """Store the final record, and remove all unfinished work."""
        for dataset, columns in _EMPTY_PARTS.items():
            empty = part_name(dataset, None)  # it lets readers find the columns
            if self._record.progress.part_numbers(dataset):
                self._out.remove([empty])
            elif not (self._out.root / empty).info():
                self._out.write_parquet(empty, [columns.empty_table()])
        own = [entry for entry in self._ledger if entry.plan != INHERITED]
        skipped_files += sum(not entry.outcome.has_games for entry in own)
        partial = [entry for entry in self._ledger if entry.is_partial]
        self._store(
            self._record.replace(
                complete=all(entry.is_gone for entry in partial),
                inputs={"files": len(own), "bytes": sum(entry.size for entry in own)},
                counts=self._record.counts.replace(skipped_files=skipped_files),
                damaged_files=self._damaged_files(),
                partly_scored_files=[entry.source for entry in partial if entry.is_gone],
                encodings=Counter(filter(None, (e.outcome.encoding for e in self._ledger))),
                last_try=last_try,
            )
        )
        self._out.discard_unrecorded()
        self._out.clear_work(WORK_KIND)
        self.update_ledger(replace(entry, is_being_replaced=False) for entry in self._ledger)

    def _damaged_files(self) -> dict[str, str]:
        return {
            e.source: e.outcome.damage for e in self._ledger if e.outcome.damage and not e.is_gone
        }

    def _store(self, record: Record, unpublished: Counts | None = None) -> None:
        shown = record.with_unpublished(unpublished or Counts())
        self._out.write_record(shown.model_dump_json(indent=2).encode() + b"\n")
        self._record = record

    def _find_rows(
        self, sources: list[str]
    ) -> dict[tuple[str, int], tuple[Counter[str | None], int]]:
        """Return the counts of `_rows_from` for each file that has rows from these sources."""
        progress = self._record.progress
        parts = [(name, number) for name in DATASETS for number in progress.part_numbers(name)]
        files = (self._out.root / part_name(*part) for part in parts)
        counted = side_by_side(partial(_rows_from, pa.array(sources, pa.string())), files)
        return {part: each for part, each in zip(parts, counted, strict=True) if each[0].total()}

    def _finish_removing(self, parts: Iterable[tuple[str, int]] | None = None) -> None:
        """Rewrite the files that hold some of the rows. The record has already counted them out."""
        if not (sources := self._record.progress.removing):
            return
        self._out.discard_unrecorded()
        others = ~pc.field("source").isin(sources)
        for part in self._find_rows(sources) if parts is None else parts:
            tables = parquet_tables(self._out.root / (name := part_name(*part)))
            self._out.write_parquet(name, (rows.filter(others) for rows in tables))
        removed = set(sources)
        self.update_ledger(entry for entry in self._ledger if entry.source not in removed)
        self._store(self._record.with_progress(removing=[]))
