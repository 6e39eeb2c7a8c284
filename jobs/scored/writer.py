"""Writing scored output. The writer alone changes the record, the ledger and the datasets.

Each method stores its steps in an order from which a later run can go on, wherever it is stopped.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.checkpoints import WORK_KIND, Checkpoints
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.ledger import (
    INHERITED,
    LedgerEntry,
    ledger_bytes,
    read_ledger,
    with_masked_sources,
)
from plyscore.jobs.scored.reader import published_files
from plyscore.jobs.scored.record import (
    DATASETS,
    GAMES,
    REJECTED,
    Counts,
    Progress,
    Receipt,
    Record,
)
from plyscore.jobs.scored.removal import Removal, Tally
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.ownership import OutputFolder, ReservedFile
from plyscore.jobs.storage.records import LEDGER_FILE, part_name
from plyscore.jobs.storage.threads import in_threads

_COLUMNS = {GAMES: SCORED_COLUMNS, REJECTED: REJECTED_COLUMNS}


class _Part(NamedTuple):
    """A published file."""

    dataset: str
    number: int

    @property
    def name(self) -> str:
        return part_name(self.dataset, self.number)


class ScoredWriter:
    def __init__(self, out: OutputFolder, record: Record, ledger: Sequence[LedgerEntry]) -> None:
        out.provenance = record.provenance
        self._out = out
        self._record = record.with_unpublished(Counts())
        self._ledger = tuple(ledger)

    @classmethod
    def start(cls, out: OutputFolder, record: Record, earlier: Record | None) -> Self:
        """Begin a new run, in place of the `earlier` one."""
        out.check_datasets(*DATASETS)
        out.check_free([LEDGER_FILE])
        if earlier and earlier.forgotten:
            # A stop must not lose who was forgotten, so that record stays until it is replaced.
            out.write_record(earlier.replace(complete=False).stored_bytes())
            out.discard_all_but_the_record()
        else:
            out.discard_everything()
        out.clear_work(WORK_KIND)
        writer = cls(out, record, [])
        writer._store(record)
        out.discard_unrecorded()
        return writer

    @classmethod
    def resume(cls, out: OutputFolder, record: Record) -> Self:
        """Go on with the run that `out` holds."""
        writer = cls.open(out, record)
        if not writer.ledger and record.counts.read:
            raise CallError(
                f"{out.root / LEDGER_FILE} is missing, so it is not known which files were scored. "
                "Restore it, or choose another --out"
            )
        writer._finish_removing()
        if record.progress.is_forgetting:
            writer._finish_forgetting()
        return writer

    @classmethod
    def open(cls, out: OutputFolder, record: Record) -> Self:
        """Check that `out` holds the record's files and no others. Nothing is changed."""
        out.check_datasets(*DATASETS)
        for dataset in DATASETS:
            published_files(out.root, record, dataset)
        return cls(out, record, read_ledger(out.root, record))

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
        return [self._out.root / part.name for part in self._parts() if part.dataset == dataset]

    def recall_paths(self, paths: Sequence[str]) -> None:
        """Give entries these paths again, where a forgotten name in them was stored as a mask."""
        by_stored_path = dict(zip(self._record.forgotten.masked(paths), paths, strict=True))
        self._ledger = tuple(
            replace(entry, path=by_stored_path.get(entry.path, entry.path))
            for entry in self._ledger
        )

    def update_ledger(self, entries: Iterable[LedgerEntry]) -> None:
        entries = tuple(entries)
        if entries != self._ledger:
            self._store_ledger(entries)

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
        """Reserve the file with this number in each of these datasets."""
        names = [part_name(dataset, number) for dataset, number in numbers.items()]
        return dict(zip(numbers, self._out.reserve(names), strict=True))

    def show_progress(self, unpublished: Counts) -> None:
        """Store the record, with the games that are scored but still wait in checkpoints."""
        self._store(self._record, unpublished)

    def record_parts(
        self, datasets: Iterable[str], receipts: Sequence[Receipt], unpublished: Counts
    ) -> None:
        """Record that the next file of each of these datasets holds the rows of these shards."""
        parts = dict(self._record.progress.parts)
        for dataset in datasets:
            parts[dataset] += 1
        self._store(self._record.after_publishing(receipts).with_progress(parts=parts), unpublished)
        self.checkpoints.remove(receipts)

    def close_plan(self) -> None:
        progress = self._record.progress
        self.update_ledger(
            entry.with_outcome(progress.files.get(entry.source)) for entry in self._ledger
        )
        closed = self._record.with_progress(plan=progress.plan + 1, split=0, shard=0, files={})
        self._store(closed.replace(damaged_files=self._damaged_files()))

    def remove_files(self, entries: Sequence[LedgerEntry]) -> None:
        """Take these files out of the ledger, and their rows out of the datasets."""
        sources = [entry.source for entry in entries]
        may_have_rows = any(entry.may_have_rows for entry in entries)
        removals = self._removals_of_sources(sources) if may_have_rows else {}
        removed = Tally.total(removal.removed for removal in removals.values())
        filtered = sum(entry.outcome.filtered for entry in entries)
        removed_counts = Counts.of(removed.scored, removed.rejected.total(), filtered)
        emptied = [part for part, removal in removals.items() if not removal.kept.rows]
        record = self._record.replace(
            complete=False,
            counts=self._record.counts - removed_counts,
            rejected_by_reason=dict(Counter(self._record.rejected_by_reason) - removed.rejected),
            progress=self._record.progress.without_parts(emptied).replace(removing=sources),
        )
        self._store(record)
        self._finish_removing([each for each in removals.values() if each.kept.rows])

    def forget(self, forgotten: Forgotten) -> Tally:
        """Remove these people's rows and names, keep them out from now on, and count the rows."""
        self._finish_removing()
        if self._record.format_version == 1:  # it differs from version 2 only in its ledger
            self._store_ledger(self._ledger)
            self._store(self._record.replace(format_version=2))
        self._store(self._record.with_forgotten(forgotten).with_progress(is_forgetting=True))
        return self._finish_forgetting()

    def finish(self, skipped_files: int, last_try: dict[str, int | float]) -> None:
        """Store the final record, and remove all unfinished work.

        `last_try` has the games that this command scored, and the seconds that it took.
        """
        self._keep_columns_readable(self._record.progress)
        # An inherited file was read by an earlier run, which this one has rescored.
        own = [entry for entry in self._ledger if entry.plan != INHERITED]
        skipped_files += sum(not entry.outcome.has_games for entry in own)
        partly_scored = [entry for entry in self._ledger if entry.is_partial]
        # A file that has left the input can never be finished, so it is listed but not waited for.
        is_complete = all(entry.is_gone for entry in partly_scored)
        encodings = [entry.outcome.encoding for entry in self._ledger if entry.outcome.encoding]
        self._store(
            self._record.replace(
                complete=is_complete,
                inputs={"files": len(own), "bytes": sum(entry.size for entry in own)},
                counts=self._record.counts.replace(skipped_files=skipped_files),
                damaged_files=self._damaged_files(),
                partly_scored_files=[entry.source for entry in partly_scored if entry.is_gone],
                encodings=Counter(encodings),
                last_try=last_try,
            )
        )
        self._out.discard_unrecorded()
        self._out.clear_work(WORK_KIND)
        # If the command stops before this line, these marks remain. Running it again then does not
        # replace the same files a second time.
        self.update_ledger(replace(entry, is_being_replaced=False) for entry in self._ledger)

    def _parts(self) -> list[_Part]:
        progress = self._record.progress
        return [_Part(name, number) for name in DATASETS for number in progress.part_numbers(name)]

    def _damaged_files(self) -> dict[str, str]:
        return {
            entry.source: entry.outcome.damage
            for entry in self._ledger
            if entry.outcome.damage and not entry.is_gone
        }

    def _store(self, record: Record, unpublished: Counts | None = None) -> None:
        self._out.write_record(record.with_unpublished(unpublished or Counts()).stored_bytes())
        self._record = record

    def _store_ledger(self, entries: Sequence[LedgerEntry]) -> None:
        entries = with_masked_sources(entries, self._record.forgotten)
        self._out.write(LEDGER_FILE, ledger_bytes(self._record, entries))
        self._ledger = tuple(entries)

    def _keep_columns_readable(self, progress: Progress) -> None:
        """Give a dataset with no rows an empty file, in which readers can find its columns."""
        for dataset, columns in _COLUMNS.items():
            empty = part_name(dataset, None)
            if progress.part_numbers(dataset):
                self._out.remove([empty])
            elif not (self._out.root / empty).info():
                self._out.write_parquet(empty, [columns.empty_table()])

    def _removals_of_sources(self, sources: Sequence[str]) -> dict[_Part, Removal]:
        """Return what leaves each file that has rows from these sources."""
        parts = self._parts()
        files = [self._out.root / part.name for part in parts]
        removals = side_by_side(partial(Removal.of_sources, sources), files)
        return {part: each for part, each in zip(parts, removals, strict=True) if each.removed.rows}

    def _rewrite(self, removals: Sequence[Removal]) -> None:
        def rewrite(removal: Removal) -> None:
            reserved[removal.file].write_parquet(removal.kept_rows(self._record.forgotten))

        names = [removal.file.relative_to(self._out.root) for removal in removals]
        reserved = {file.location: file for file in self._out.reserve(names)}
        list(in_threads(rewrite, removals))

    def _finish_removing(self, removals: Sequence[Removal] | None = None) -> None:
        """Rewrite the files that hold some of the rows. The record has already counted them out."""
        sources = self._record.progress.removing
        if not sources:
            return
        self._out.discard_unrecorded()
        if removals is None:
            removals = list(self._removals_of_sources(sources).values())
        self._rewrite(removals)
        removed = set(sources)
        self.update_ledger(entry for entry in self._ledger if entry.source not in removed)
        self._store(self._record.with_progress(removing=[]))

    def _finish_forgetting(self) -> Tally:
        """Rewrite every file that has the people, and count the rows that are left.

        Counting afresh makes it right however much a stopped try had done.
        """
        forgotten = self._record.forgotten
        self._out.discard_unrecorded()  # a stopped run may have put checkpoints into files
        if self._ledger:
            # A file's first or last game may now be another.
            self._store_ledger([replace(entry, landmarks=None) for entry in self._ledger])

        def removal_from(part: _Part) -> Removal:
            return Removal.of_people(forgotten, part.dataset, self._out.root / part.name)

        parts = self._parts()
        removals = list(in_threads(removal_from, parts))
        self._rewrite([removal for removal in removals if removal.changes_the_file(forgotten)])
        unpublished, from_checkpoints = self.checkpoints.forget(forgotten, self._record.progress)
        self._out.clear_work(WORK_KIND, keeping=self.checkpoints.all_files_of(unpublished))

        emptied = [part for part, each in zip(parts, removals, strict=True) if not each.kept.rows]
        progress = self._record.progress.without_parts(emptied).replace(is_forgetting=False)
        self._keep_columns_readable(progress)
        kept = Tally.total(removal.kept for removal in removals)
        record = self._record.replace(progress=progress).recounted(kept.scored, kept.rejected)
        self._store(record, Counts.total(receipt.counts for receipt in unpublished))
        self._out.discard_unrecorded()
        return Tally.total([from_checkpoints, *(removal.removed for removal in removals)])
