"""The list of the input files that a run has taken on, which lets later commands add only new ones.

The files that one command takes on together are a plan. They are divided into splits in the order
of the list.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.record import FileOutcome, Record
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import LEDGER_FILE

INHERITED = -1  # in place of a plan, for a file whose games came by rescoring another run

_BATCH_OF_VERSION_1 = re.compile(r"batch-(?P<plan>\d+)\.json")
_SCORED_FILE = re.compile(r"/(games|rejected)/part-\d{6}\.parquet$")


def path_of(location: Location) -> str:
    """Return a location without its secrets. A local name keeps any bytes that are not text."""
    return location.url if location.is_local else str(location)


def query_of(location: Location) -> str:
    """Return a digest of a web address's query, which may be a secret, or "" if it has none."""
    _, _, query = location.url.partition("?")
    return digest(query) if location.is_http and query else ""


@dataclass(frozen=True)
class LedgerEntry:
    source: str  # as in its rows. No two files of a run share one
    path: str  # where it was last seen
    size: int
    plan: int
    query: str = ""
    version: str = ""
    status_changed: str = ""
    fingerprint: str | None = None  # format version 1 kept none
    in_ranges: bool = False  # whether several tasks each read a range of its bytes
    is_scored: bool = False  # The name is stored, but `is_archive` says more plainly what it means.
    outcome: FileOutcome = field(default_factory=FileOutcome)
    is_unfinished: bool = False  # whether its plan ended before all of it was scored
    is_gone: bool = False  # whether it was only partly scored, and has left the input
    is_being_replaced: bool = False  # whether a command with --replace for it has yet to finish
    landmarks: list[int] | None = None  # the keys of its first and last scored games, if looked up

    @classmethod
    def of(cls, file: InputFile, plan: int, in_ranges: bool, is_being_replaced: bool) -> Self:
        entry = cls(
            source=file.source,
            path=path_of(file.location),
            size=file.size,
            plan=plan,
            in_ranges=in_ranges,
            is_scored=file.is_scored_output,
            is_being_replaced=is_being_replaced,
        )
        return entry.seen_as(file)

    @property
    def is_archive(self) -> bool:
        """Whether it is a user's file of games, and not a Parquet file of a rescored run."""
        return not self.is_scored

    @property
    def may_have_rows(self) -> bool:
        """For a file that is read in ranges, `has_games` tells only of the first."""
        return self.outcome.has_games or self.in_ranges

    @property
    def is_partial(self) -> bool:
        return self.is_unfinished or bool(self.outcome.damage)

    def is_at(self, location: Location) -> bool:
        return self.path == path_of(location) and self.query == query_of(location)

    def seen_as(self, file: InputFile) -> Self:
        """Note the file's present place and time, so that it is known again without being read."""
        return replace(
            self,
            path=path_of(file.location),
            query=query_of(file.location),
            version=file.info.version,
            status_changed=file.info.status_changed,
            fingerprint=file.fingerprint,
            is_gone=False,
        )

    def with_outcome(self, found: FileOutcome | None) -> Self:
        """Add what a plan has found in the file. Doing so twice counts no game twice."""
        if not found:
            return self
        return replace(self, outcome=found + self.outcome.replace(filtered=0))


def source_of_several_files(entries: Iterable[LedgerEntry]) -> str | None:
    """Return a source that names the rows of different files, if there is one.

    Rows are removed by their source, so replacing one such file would lose the others' games.
    """
    first_by_source = dict[str, LedgerEntry]()
    for entry in entries:
        if not entry.may_have_rows:
            continue
        first = first_by_source.setdefault(entry.source, entry)
        known_fingerprints = {first.fingerprint, entry.fingerprint} - {None}
        if first.size != entry.size or len(known_fingerprints) > 1:
            return entry.source
    return None


def with_masked_sources(entries: Sequence[LedgerEntry], forgotten: Forgotten) -> list[LedgerEntry]:
    """Return entries whose sources and outcomes name nobody who is forgotten."""
    if not forgotten:
        return list(entries)
    sources = forgotten.masked([entry.source for entry in entries])
    return [
        replace(entry, source=source, outcome=entry.outcome.masked(forgotten))
        for entry, source in zip(entries, sources, strict=True)
    ]


def ledger_bytes(record: Record, entries: Sequence[LedgerEntry]) -> bytes:
    """A path is stored with masks, but a running command needs the real one, and so keeps it."""
    paths = record.forgotten.masked([entry.path for entry in entries])
    files = [
        vars(entry) | {"path": path, "outcome": entry.outcome.model_dump(exclude_defaults=True)}
        for entry, path in zip(entries, paths, strict=True)
    ]
    return json.dumps({"run_id": record.progress.run_id, "files": files}).encode()


def _entries_of_version_1(out: Location, record: Record) -> Iterator[LedgerEntry]:
    for file in (out / LEDGER_FILE).parent.files():
        batch = _BATCH_OF_VERSION_1.fullmatch(file.name)
        if not batch:
            continue
        for path, size, version in json.loads(file.read()):
            source = repr(Location(path))
            yield LedgerEntry(
                source=source,
                path=path,
                size=size,
                plan=int(batch["plan"]),
                version=version,
                is_scored=bool(_SCORED_FILE.search(path)),
                outcome=FileOutcome(has_games=size > 0, damage=record.damaged_files.get(source)),
            )


def read_ledger(out: Location, record: Record) -> list[LedgerEntry]:
    if record.format_version == 1:
        return list(_entries_of_version_1(out, record))
    stored = json.loads((out / LEDGER_FILE).read_if_present() or b"{}")
    if stored.get("run_id") != record.progress.run_id:
        return []
    return [
        LedgerEntry(**fields | {"outcome": FileOutcome(**fields["outcome"])})
        for fields in stored["files"]
    ]
