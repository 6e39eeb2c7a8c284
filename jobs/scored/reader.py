"""The OUT folders of `score`, as the input of other commands."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore.jobs.digests import digest
from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.inputs.finding import InputFile, digest_of, input_file
from plyscore.jobs.scored.checkpoints import DATASETS, GAMES, Checkpoints
from plyscore.jobs.scored.output import RECORD, NotARecordError, Output
from plyscore.jobs.scored.record import Record
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.strength.calibration.versions import Setting

Value = TypeVar("Value")


class ScoredFile(NamedTuple):
    file: InputFile
    run: int = 0  # its run's place among the arguments

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return parquet_tables(self.file.location, columns)

    def games_among(self, game_ids: pa.Array) -> list[pa.Table]:
        """Only the row groups that hold one of them are read."""
        location, found = self.file.location, []
        with explained(f"read {location}", JobError), location.open() as opened:
            file = pq.ParquetFile(opened, pre_buffer=False)
            for group in range(file.num_row_groups):
                wanted = pc.is_in(file.read_row_group(group, ["game_id"])["game_id"], game_ids)
                if pc.any(wanted).as_py():
                    found.append(file.read_row_group(group, use_threads=False).filter(wanted))
        return found


class Run(NamedTuple):
    location: Location
    record: Record
    files: list[InputFile]
    rejected: list[InputFile]

    @classmethod
    def at(cls, location: Location, allow_unfinished: bool) -> Self | None:
        """None unless this is the OUT of a `score`."""
        with explained(f"read {location}"):
            info, output = location.info(), Output(location)
            record = None
            with contextlib.suppress(NotARecordError):
                record = output.record() if info and info["type"] == "directory" else None
            if not record:
                return None
            if not record.complete and not allow_unfinished:
                raise CallError(
                    f"{location} is an unfinished run: finish it with its score command, "
                    "or add --allow-unfinished"
                )
            return cls(location, record, *_files_of(output, record))

    @classmethod
    def required(cls, location: Location, allow_unfinished: bool) -> Self:
        if run := cls.at(location, allow_unfinished):
            return run
        advice = (
            "give the folder above it" if location.name == GAMES else "run plyscore score first"
        )
        raise CallError(f"{location} is not scored output, as it has no {RECORD}: {advice}")

    @property
    def setting(self) -> Setting:
        return Setting.model_validate(self.record.engine)

    @property
    def model(self) -> str:
        return self.record.model["version"]


def _files_of(output: Output, record: Record) -> list[list[InputFile]]:
    """Of each dataset. An unfinished run also has shards that are not yet published."""
    at = record.progress
    files = {dataset: output.published(at, dataset) for dataset in DATASETS}
    if not record.complete:
        checkpoints = Checkpoints(output.root, at.run_id, at.batch)
        receipts = [r for r in checkpoints.receipts() if (r.unit, r.number) >= (at.unit, at.shard)]
        present = checkpoints.folder.files()
        for dataset in DATASETS:
            files[dataset] |= {f: present[f] for f in checkpoints.files_of(receipts, dataset)}
    return [[input_file(*entry) for entry in each.items()] for each in files.values()]


def _folders(given: Location) -> list[Location]:
    with explained(f"read {given}"):
        named = given.named()
    return [at for at, info in named.items() if info["type"] == "directory"] or list(named)


class Scored(NamedTuple):
    runs: list[Run]

    @classmethod
    def of(cls, arguments: Sequence[str], allow_unfinished: bool = False) -> Self:
        folders = [at for given in arguments for at in _folders(Location.of(given))]
        return cls([Run.required(at, allow_unfinished) for at in dict.fromkeys(folders)])

    @property
    def files(self) -> list[ScoredFile]:
        return [ScoredFile(file, at) for at, run in enumerate(self.runs) for file in run.files]

    @property
    def locations(self) -> list[str]:
        return [str(run.location) for run in self.runs]

    @property
    def size(self) -> int:
        return sum(file.size for run in self.runs for file in run.files)

    def digest(self, *settings: object) -> str:
        return digest(digest_of([file for run in self.runs for file in run.files]), *settings)

    def one_engine(self) -> Setting:
        return self._only("engine settings", lambda run: run.setting)

    def one_model(self) -> str:
        """Its version."""
        return self._only("models", lambda run: run.model)

    def _only(self, kind: str, value_of: Callable[[Run], Value]) -> Value:
        first = self.runs[0]
        for run in self.runs:
            if value_of(run) != value_of(first):
                raise CallError(
                    f"different {kind} cannot be mixed: {first.location} has {value_of(first)}, "
                    f"and {run.location} has {value_of(run)}. Rescore one of them"
                )
        return value_of(first)
