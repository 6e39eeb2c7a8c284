"""Opening the output of `score`, of any format version, as the input of other commands."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import pyarrow as pa

from plyscore.jobs.errors import CallError, checking_the_call
from plyscore.jobs.inputs.finding import InputFile, digest_of
from plyscore.jobs.scored.checkpoints import Checkpoints
from plyscore.jobs.scored.record import (
    DATASETS,
    FORMAT_VERSION,
    GAMES,
    RECORD_FILE,
    REJECTED,
    Record,
)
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
    parts = [out / part_name(dataset, number) for number in record.progress.part_numbers(dataset)]
    for part in parts:
        if part not in present:
            raise CallError(f"{part} is missing. Restore it, or score again with --overwrite")
    return {part: present[part] for part in parts}


def dataset_files(out: Location, record: Record) -> dict[str, list[InputFile]]:
    """Return the files of each dataset, with the shards that are not yet published."""
    infos = {dataset: published_files(out, record, dataset) for dataset in DATASETS}
    if not record.complete:
        checkpoints = Checkpoints.of(out, record.progress)
        receipts = checkpoints.unpublished(record.progress)
        present = checkpoints.folder.files()
        for dataset in DATASETS:
            for file in checkpoints.files_of(receipts, dataset):
                infos[dataset][file] = present[file]
    return {
        dataset: [
            InputFile.of(file, info)._replace(is_scored_output=True) for file, info in files.items()
        ]
        for dataset, files in infos.items()
    }


def _record_in(location: Location) -> Record | None:
    info = location.info()
    if not info or info.kind != "folder":
        return None
    try:
        return Record.read(location)
    except ForeignRecordError:
        return None


def _not_scored_output(location: Location) -> CallError:
    advice = "Give the folder above it" if location.name == GAMES else "Run plyscore score first"
    return CallError(f"{location} is not scored output, as it has no {RECORD_FILE}. {advice}")


@checking_the_call()
def required_record(location: Location) -> Record:
    record = _record_in(location)
    if not record:
        raise _not_scored_output(location)
    return record


def _check_finished(out: Location, record: Record, allow_unfinished: bool) -> None:
    # In the first two cases, its files and its counts disagree for now.
    if record.progress.removing:
        raise CallError(f"{out} is replacing some of its rows. Finish its score command first")
    if record.progress.is_forgetting:
        raise CallError(f"{out} is forgetting somebody. Finish its forget command first")
    if not record.complete and not allow_unfinished:
        damaged = next(iter(record.damaged_files), None)
        cause = f", as {damaged} is damaged" if damaged else ""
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
        record = _record_in(location)
        if not record:
            return None
        _check_finished(location, record, allow_unfinished)
        files = dataset_files(location, record)
        return cls(location, record, files[GAMES], files[REJECTED])

    @classmethod
    def required(cls, location: Location, allow_unfinished: bool) -> Self:
        run = cls.at(location, allow_unfinished)
        if not run:
            raise _not_scored_output(location)
        return run

    @property
    def setting(self) -> Setting:
        return Setting.model_validate(self.record.engine)

    def tables(self) -> Iterator[pa.Table]:
        """Yield all the scored games, a few thousand at a time."""
        for file in self.files:
            yield from scored_tables(file.location)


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
        locations = list[Location]()
        for given in arguments:
            matches = Location.of(given).matches()
            folders = [match for match, info in matches.items() if info.kind == "folder"]
            # A glob may also match files. Where there is nothing else, they are refused by name.
            locations += folders or matches
        return cls([Run.required(each, allow_unfinished) for each in dict.fromkeys(locations)])

    @property
    def files(self) -> list[ScoredFile]:
        files = list[ScoredFile]()
        for run_number, run in enumerate(self.runs):
            for file in run.files:
                files.append(ScoredFile(file, run_number, number=len(files)))
        return files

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
