"""run.json, which says what a run is and how far it has come, and the receipts that add up to it.

Format version 1 called a plan a batch, and a split a unit.
"""

import json
import math
import secrets
from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field

from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.storage.records import RECORD_FILES, ForeignRecordError

FORMAT_VERSION = 4
# A record that has forgotten somebody is stored with this version, and with that of its files as
# `files_format_version`. Earlier releases, which would bring the games back, then refuse it.
_FORMAT_VERSION_WITH_FORGOTTEN = 5
# Raise this when a release gives a game other numbers with the same model, calibration and engine,
# or cuts the input into other shards. A run goes on only under the method that began it.
METHOD_VERSION = 1
RECORD_FILE = RECORD_FILES["score"]
GAMES = "games"
REJECTED = "rejected"
DATASETS = (GAMES, REJECTED)


class _Frozen(BaseModel, frozen=True):
    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class FileOutcome(_Frozen, frozen=True):
    """What reading a file, or some of it, has shown. Most files have nothing to report."""

    filtered: int = 0
    has_games: bool = True
    damage: str | None = None
    encoding: str | None = None  # that was used where the text was not UTF-8

    def __add__(self, other: "FileOutcome") -> "FileOutcome":
        return FileOutcome(
            filtered=self.filtered + other.filtered,
            has_games=self.has_games and other.has_games,
            damage=self.damage or other.damage,
            encoding=self.encoding or other.encoding,
        )

    def masked(self, forgotten: Forgotten) -> Self:
        """The damage to an archive may name a file inside it."""
        if not self.damage:
            return self
        (damage,) = forgotten.masked([self.damage])
        return self.replace(damage=damage)


def masked_outcomes(files: dict[str, FileOutcome], forgotten: Forgotten) -> dict[str, FileOutcome]:
    """Return outcomes by source, with no forgotten name in either."""
    outcomes = [outcome.masked(forgotten) for outcome in files.values()]
    return dict(zip(forgotten.masked(list(files)), outcomes, strict=True))


class Counts(_Frozen, frozen=True):
    """The games of a forgotten person are in none of these."""

    read: int = 0
    scored: int = 0
    rejected: int = 0
    filtered: int = 0
    skipped_files: int = 0

    @classmethod
    def of(cls, scored: int, rejected: int, filtered: int) -> Self:
        read = scored + rejected + filtered
        return cls(read=read, scored=scored, rejected=rejected, filtered=filtered)

    @classmethod
    def total(cls, counts: Iterable["Counts"]) -> "Counts":
        return sum(counts, Counts())

    @property
    def are_all_rejected(self) -> bool:
        return self.rejected > 0 and not self.scored

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: count + getattr(other, name) for name, count in self})

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(**{name: count - getattr(other, name) for name, count in self})


class Receipt(_Frozen, frozen=True):
    """What became of one shard. A split's last receipt also reports on the split's files."""

    split: int = Field(validation_alias=AliasChoices("split", "unit"))
    number: int
    expected_games: int = 0  # in the whole split, as far as could be told
    is_last: bool = False
    files: dict[str, FileOutcome] = {}  # by source
    scored: int = 0
    rejected: dict[str, int] = {}  # by reason
    kept_out: int = 0  # the games of forgotten people
    pools: list[str | None] = []  # of the scored games
    seconds: dict[str, float] = {}  # by stage
    stored_bytes: int = 0
    memory_bytes: int = 0

    @property
    def games(self) -> int:
        return self.scored + sum(self.rejected.values())

    @property
    def counts(self) -> Counts:
        filtered = sum(outcome.filtered for outcome in self.files.values())
        return Counts.of(self.scored, sum(self.rejected.values()), filtered)

    @property
    def place(self) -> tuple[int, int]:
        return self.split, self.number

    @property
    def next_place(self) -> tuple[int, int]:
        return (self.split + 1, 0) if self.is_last else (self.split, self.number + 1)

    def has_rows_for(self, dataset: str) -> bool:
        return bool(self.scored if dataset == GAMES else self.rejected)


class Progress(_Frozen, frozen=True):
    """Everything before this shard of this split of this plan is published."""

    run_id: str = Field(default_factory=lambda: secrets.token_hex(8))
    plan: int = Field(default=0, validation_alias=AliasChoices("plan", "batch"))
    split: int = Field(default=0, validation_alias=AliasChoices("split", "unit"))
    shard: int = 0
    parts: dict[str, int] = dict.fromkeys(DATASETS, 0)  # the files written to each dataset so far
    removed_parts: dict[str, list[int]] = {}  # those that have lost all their rows
    files: dict[str, FileOutcome] = {}  # of this plan, by source
    unpublished: Counts = Counts()  # the share of the record's counts that is still in checkpoints
    latest_plan: Counts = Counts()  # of the plan under way, or else of the last one
    removing: list[str] = []  # the sources whose rows are being taken out of the datasets
    is_forgetting: bool = False  # whether some rows of forgotten people may still be there

    @property
    def place(self) -> tuple[int, int]:
        return self.split, self.shard

    def part_numbers(self, dataset: str) -> list[int]:
        return sorted(set(range(self.parts[dataset])) - set(self.removed_parts.get(dataset, ())))

    def without_parts(self, parts: Iterable[tuple[str, int]]) -> Self:
        """Each part is a dataset and a number."""
        removed = dict(self.removed_parts)
        for dataset, number in parts:
            removed[dataset] = [*removed.get(dataset, ()), number]
        return self.replace(removed_parts=removed)


def masked_settings(settings: dict[str, Any], forgotten: Forgotten) -> dict[str, Any]:
    """Return the filters of a record with no forgotten name in them."""
    masked = dict(settings)
    if forgotten and settings.get("players"):
        masked["players"] = forgotten.masked_players(settings["players"])
    if "earlier_settings" in settings:
        earlier = settings["earlier_settings"]
        masked["earlier_settings"] = [masked_settings(each, forgotten) for each in earlier]
    return masked


class Record(_Frozen, frozen=True):
    format_version: int = FORMAT_VERSION
    plyscore: str = Field(default_factory=lambda: version("plyscore"))
    method_version: int = 1
    settings: dict[str, Any]
    sampler: int = 1
    engine: dict[str, Any]
    model: dict[str, Any]
    scale: str | None = None
    calibration: dict[str, Any] | None
    complete: bool = False
    inputs: dict[str, int] = {"files": 0, "bytes": 0}
    counts: Counts = Counts()
    rejected_by_reason: dict[str, int] = {}
    damaged_files: dict[str, str] = {}
    partly_scored_files: list[str] = []  # damaged or unfinished, and since taken out of the input
    encodings: dict[str, int] = {}  # how many files were not UTF-8, by the encoding used
    stage_seconds: dict[str, float] = {}
    last_try: dict[str, int | float] = {}
    progress: Progress = Field(default_factory=Progress)
    forgotten: Forgotten = Forgotten()

    @classmethod
    def read(cls, out: Location) -> "Record | None":
        data = (out / RECORD_FILE).read_if_present()
        if data is None:
            return None
        try:
            stored = json.loads(data)
            if stored["format_version"] == _FORMAT_VERSION_WITH_FORGOTTEN:
                stored["format_version"] = stored.get("files_format_version", math.inf)
            if stored["format_version"] > FORMAT_VERSION and "plyscore" in stored:
                raise CallError(f"{out} was written by a later plyscore. Upgrade this one")
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise ForeignRecordError(
                f"{out / RECORD_FILE} is not a record of plyscore score. Choose another --out"
            ) from error

    def stored(self) -> dict[str, Any]:
        """Return the content of run.json."""
        if not self.forgotten:
            return self.model_dump(mode="json", exclude={"forgotten"})
        versions = {
            "format_version": _FORMAT_VERSION_WITH_FORGOTTEN,
            "files_format_version": self.format_version,
        }
        return self.model_dump(mode="json") | versions

    def stored_bytes(self) -> bytes:
        return json.dumps(self.stored(), indent=2).encode() + b"\n"

    @property
    def provenance(self) -> Provenance:
        return Provenance.of([self.model], [self.engine], [self.calibration])

    def with_progress(self, **changes: Any) -> "Record":
        return self.replace(progress=self.progress.replace(**changes))

    def with_unpublished(self, counts: Counts) -> "Record":
        total = self.counts - self.progress.unpublished + counts
        return self.replace(counts=total).with_progress(unpublished=counts)

    def with_forgotten(self, forgotten: Forgotten) -> "Record":
        """Return the record with these people's hashes, and with masks for their names."""
        damaged_sources = forgotten.masked(list(self.damaged_files))
        causes = forgotten.masked(list(self.damaged_files.values()))
        return self.replace(
            forgotten=forgotten,
            settings=masked_settings(self.settings, forgotten),
            damaged_files=dict(zip(damaged_sources, causes, strict=True)),
            partly_scored_files=forgotten.masked(self.partly_scored_files),
        ).with_progress(files=masked_outcomes(self.progress.files, forgotten))

    def recounted(self, scored: int, rejected: Counter[str]) -> "Record":
        """Return the record of datasets that have these rows. `rejected` is by reason."""
        counts = Counts.of(scored, rejected.total(), self.counts.filtered)
        record = self.replace(
            counts=counts.replace(skipped_files=self.counts.skipped_files),
            rejected_by_reason=dict(rejected.most_common()),
        )
        if counts.rejected < self.counts.rejected:
            # Or a plan whose games were all rejected would fail runs for rows that are gone.
            return record.with_progress(latest_plan=Counts())
        return record

    def after_publishing(self, receipts: Iterable[Receipt]) -> "Record":
        """Return the record once these shards, the next in order, are in the datasets."""
        added = Counts()
        split, shard = self.progress.place
        reasons = Counter(self.rejected_by_reason)
        seconds = dict(self.stage_seconds)
        files = dict(self.progress.files)
        for receipt in receipts:
            added += receipt.counts
            split, shard = receipt.next_place
            reasons.update(receipt.rejected)
            for stage, spent in receipt.seconds.items():
                seconds[stage] = round(seconds.get(stage, 0) + spent, 3)
            for source, outcome in receipt.files.items():
                files[source] = files.get(source, FileOutcome()) + outcome
        record = self.replace(
            counts=self.counts + added,
            rejected_by_reason=dict(reasons.most_common()),
            stage_seconds=seconds,
        )
        latest_plan = self.progress.latest_plan + added
        return record.with_progress(split=split, shard=shard, files=files, latest_plan=latest_plan)
