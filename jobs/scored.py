"""The OUT folders of `score`, as the input of other commands."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobs.errors import CallError, JobError
from jobs.inputs import InputFile, digest_of, input_file
from jobs.output import FORMAT_VERSION, GAMES, RECORD, Output
from jobs.storage import Location, explained
from strength.calibration import Setting

_TABLE_GAMES = 4096


class ScoredFile(NamedTuple):
    file: InputFile
    run: int = 0  # its run's place among the arguments

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        location = self.file.location
        with explained(f"read {location}", JobError), location.open() as opened:
            wanted = columns and list(dict.fromkeys(columns))
            file = pq.ParquetFile(opened, pre_buffer=False)
            yield from map(
                pa.table, file.iter_batches(_TABLE_GAMES, columns=wanted, use_threads=False)
            )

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
    record: dict[str, Any]
    files: list[InputFile]

    @classmethod
    def at(cls, location: Location, allow_unfinished: bool) -> Self | None:
        """None unless this is the OUT of a `score`."""
        with explained(f"read {location}"):
            info, output = location.info(), Output(location)
            record = info and info["type"] == "directory" and output.record()
            if not record:
                return None
            if record["format_version"] > FORMAT_VERSION:
                raise CallError(f"{location} was written by a later plyscore: upgrade this one")
            if not record["complete"] and not allow_unfinished:
                raise CallError(
                    f"{location} is an unfinished run: finish it with its score command, "
                    "or add --allow-unfinished"
                )
            return cls(
                location, record, [input_file(*entry) for entry in output.game_files().items()]
            )

    @property
    def setting(self) -> Setting:
        return Setting.model_validate(self.record["engine"])

    @property
    def model(self) -> str:
        return self.record["model"]["version"]


def _expanded(given: Location) -> list[Location]:
    with explained(f"read {given}"):
        if given.info():
            return [given]
        matches = given.matches() if set("*?[") & set(given.url) else {}
    if not (folders := [at for at, info in matches.items() if info["type"] == "directory"]):
        raise CallError(f"{given} was not found: give the OUT of plyscore score")
    return folders


class Scored(NamedTuple):
    runs: list[Run]

    @classmethod
    def of(cls, arguments: Sequence[str], allow_unfinished: bool = False) -> Self:
        folders = [at for given in arguments for at in _expanded(Location.of(given))]
        runs = []
        for location in dict.fromkeys(folders):
            if not (run := Run.at(location, allow_unfinished)):
                advice = (
                    "give the folder above it"
                    if location.name == GAMES
                    else "run plyscore score first"
                )
                raise CallError(f"{location} is not scored output, as it has no {RECORD}: {advice}")
            runs.append(run)
        return cls(runs)

    @property
    def files(self) -> list[ScoredFile]:
        return [ScoredFile(file, at) for at, run in enumerate(self.runs) for file in run.files]

    @property
    def size(self) -> int:
        return sum(file.size for run in self.runs for file in run.files)

    def digest(self, *settings: object) -> str:
        files = digest_of([file for run in self.runs for file in run.files])
        return hashlib.sha256(ascii([files, *settings]).encode()).hexdigest()[:16]

    def one_setting(self) -> tuple[Setting, str]:
        """The engine setting and the model's version, which the runs must share."""
        first = self.runs[0]
        for run in self.runs:
            if run.setting != first.setting:
                raise CallError(
                    f"different engine settings cannot be mixed: {first.location} has "
                    f"{first.setting}, and {run.location} has {run.setting}"
                )
            if run.model != first.model:
                raise CallError(
                    f"different models cannot be mixed: rescore {run.location} with that of "
                    f"{first.location}"
                )
        return first.setting, first.model
