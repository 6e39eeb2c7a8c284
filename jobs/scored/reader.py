"""Opening the output of `score`, of any format version, as the input of other commands."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import pyarrow as pa

from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.finding import InputFile, digest_of
from plyscore.jobs.scored.checkpoints import Checkpoints
from plyscore.jobs.scored.record import DATASETS, FORMAT_VERSION, GAMES, RECORD_FILE, Record
from plyscore.jobs.scored.schema import scored_tables
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.provenance import Provenance
from plyscore.jobs.storage.records import ForeignRecordError, part_name
from plyscore.strength.calibration.versions import Setting

Value = TypeVar("Value")


def published_files(out: Location, record: Record, dataset: str) -> dict[Location, FileInfo]:
    """Return the files of a dataset that the record names, and refuse if one is missing."""
    present = (out / dataset).files()
    parts = [out / part_name(dataset, n) for n in record.progress.part_numbers(dataset)]
    if missing := [part for part in parts if part not in present]:
        raise CallError(f"{missing[0]} is missing. Restore it, or score again with --overwrite")
    return {part: present[part] for part in parts}


def _dataset_files(out: Location, record: Record) -> list[list[InputFile]]:
    """Return the files of each dataset, with the shards that are not yet published."""
    files = {dataset: published_files(out, record, dataset) for dataset in DATASETS}
    if not record.complete:
        checkpoints, at = Checkpoints.of(out, record.progress), record.progress
        receipts = [each for each in checkpoints.receipts() if each.place >= (at.split, at.shard)]
        present = checkpoints.folder.files()
        for dataset in DATASETS:
            files[dataset] |= {f: present[f] for f in checkpoints.files_of(receipts, dataset)}
    return [
        [InputFile.of(*file)._replace(is_scored=True) for file in each.items()]
        for each in files.values()
    ]


def _check_finished(out: Location, record: Record, allow_unfinished: bool) -> None:
    if record.progress.removing:  # its files and its counts disagree for now
        raise CallError(f"{out} is replacing some of its rows. Finish its score command first")
    if not record.complete and not allow_unfinished:
        cause = "".join(f", as {name} is damaged" for name in list(record.damaged_files)[:1])
        raise CallError(
            f"{out} is an unfinished run{cause}. Finish it with its score command, "
            "or add --allow-unfinished"
        )


class Run(NamedTuple):
    """One OUT of `score`."""

    location: Location
    record: Record
    files: list[InputFile]
    rejected: list[InputFile]

    @classmethod
    @checking_the_call()
    def at(cls, location: Location, allow_unfinished: bool) -> Self | None:
        """Open the run in a folder, or return None if that is not the OUT of a `score`."""
        info, record = location.info(), None
        if info and info.kind == "folder":
            with contextlib.suppress(ForeignRecordError):
                record = Record.read(location)
        if not record:
            return None
        _check_finished(location, record, allow_unfinished)
        return cls(location, record, *_dataset_files(location, record))

    @classmethod
    def required(cls, location: Location, allow_unfinished: bool) -> Self:
        if run := cls.at(location, allow_unfinished):
            return run
        is_dataset = location.name == GAMES
        advice = "Give the folder above it" if is_dataset else "Run plyscore score first"
        raise CallError(f"{location} is not scored output, as it has no {RECORD_FILE}. {advice}")

    @property
    def setting(self) -> Setting:
        return Setting.model_validate(self.record.engine)

    def tables(self) -> Iterator[pa.Table]:
        """Yield all the scored games, a few thousand at a time."""
        return (table for file in self.files for table in scored_tables(file.location))


class ScoredFile(NamedTuple):
    file: InputFile
    run: int  # its run's place among the arguments
    number: int  # its own place among the files of all the runs


class Scored(NamedTuple):
    """The runs that a command reads."""

    runs: list[Run]

    @classmethod
    @checking_the_call()
    def of(cls, arguments: Sequence[str], allow_unfinished: bool = False) -> Self:
        folders = list[Location]()
        for given in arguments:
            matches = Location.of(given).matches()
            folders += [at for at, info in matches.items() if info.kind == "folder"] or matches
        return cls([Run.required(at, allow_unfinished) for at in dict.fromkeys(folders)])

    @property
    def files(self) -> list[ScoredFile]:
        files = ((file, place) for place, run in enumerate(self.runs) for file in run.files)
        return [ScoredFile(file, place, number) for number, (file, place) in enumerate(files)]

    @property
    def locations(self) -> list[str]:
        return [str(run.location) for run in self.runs]

    @property
    def size(self) -> int:
        return sum(file.size for run in self.runs for file in run.files)

    @property
    def games(self) -> int:
        return sum(run.record.counts.scored for run in self.runs)

    @property
    def provenance(self) -> Provenance:
        provenance = Provenance()
        for run in self.runs:
            provenance |= run.record.provenance
        return provenance

    def digest(self, *settings: object) -> str:
        """Return a name for work that depends on these runs' files and on `settings`."""
        files = digest_of([file for run in self.runs for file in run.files])
        return digest(files, FORMAT_VERSION, *settings)

    def common_engine(self) -> Setting:
        return self._common("engine settings", lambda run: run.setting)

    def common_model_version(self) -> str:
        return self._common("models", lambda run: run.record.model["version"])

    def _common(self, kind: str, value_of: Callable[[Run], Value]) -> Value:
        first = self.runs[0]
        for run in self.runs:
            if value_of(run) != value_of(first):
                raise CallError(
                    f"different {kind} cannot be mixed: {first.location} has {value_of(first)}, "
                    f"and {run.location} has {value_of(run)}. Rescore one of them"
                )
        return value_of(first)
