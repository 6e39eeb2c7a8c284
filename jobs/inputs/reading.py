"""Reading one unit of input as tables of games."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry
from plyscore.games.formats.files import read_entries
from plyscore.games.parse import parsed_tables
from plyscore.games.schema import GAME_COLUMNS, PARSED_COLUMNS, REJECTION_COLUMNS
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.inputs.finding import InputFile, Unit, input_file, is_small
from plyscore.jobs.storage.locations import read_all
from plyscore.jobs.storage.tables import parquet_tables
from plyscore.strength.schema import EVALUATION_COLUMNS

_RESCORED_COLUMNS = pa.schema([*GAME_COLUMNS, *EVALUATION_COLUMNS, *REJECTION_COLUMNS])
_OF_A_REJECTED_GAME: dict[str, object] = {"plies": 0, "moves": [], "flags": []}
_INDEXES_PER_PART = 1 << 32  # a part cannot know how many games came before it


class UnitReader:
    """Iterate once. The attributes say what has been met so far."""

    def __init__(self, unit: Unit, pool: str | None) -> None:
        self._unit, self._pool = unit, pool
        self.damage: dict[str, str] = {}
        self.files_without_games = 0
        self.bytes_read = 0
        self._is_scored = unit.files[0].is_scored
        self.columns = _RESCORED_COLUMNS if self._is_scored else PARSED_COLUMNS

    def __iter__(self) -> Iterator[pa.Table]:
        return (
            self._scored_tables() if self._is_scored else parsed_tables(self._entries(), self._pool)
        )

    def _scored_tables(self) -> Iterator[pa.Table]:
        for file in self._unit.files:
            self.bytes_read += file.size
            for rows in parquet_tables(file.location, self.columns.names):
                known = (
                    {"pool": self._pool} if "plies" in rows.column_names else _OF_A_REJECTED_GAME
                )
                games = with_columns(rows, rows, self.columns).select(self.columns.names)
                filled = {
                    name: pc.coalesce(games[name], pa.scalar(value, games[name].type))
                    for name, value in known.items()
                }
                yield with_columns(games, filled).cast(self.columns)

    def _opened(self) -> Iterator[BinaryIO]:
        files = self._unit.files
        if is_small(files[0]):
            return map(io.BytesIO, read_all([file.location for file in files]))
        (file,) = files
        if (info := file.location.info()) and input_file(file.location, info) != file:
            raise JobError(f"{file.location} changed while it was read: add --overwrite")
        return iter([file.location.open()])

    def _entries(self) -> Iterator[tuple[Entry, str, int]]:
        files = self._unit.files
        others = f" and {len(files) - 1} more files" if len(files) > 1 else ""
        with explained(f"read {files[0].location}{others}", JobError):
            for file, opened in zip(files, self._opened(), strict=True):
                with opened:
                    yield from self._entries_of(file, opened)
        self.bytes_read = self._unit.size

    def _entries_of(self, file: InputFile, opened: BinaryIO) -> Iterator[tuple[Entry, str, int]]:
        part, source, count = self._unit.part, str(file.location), 0
        first = part.index * _INDEXES_PER_PART if part else 0
        before = -part.offsets.start if part else self.bytes_read
        try:
            for count, entry in enumerate(read_entries(opened, part), 1):
                if count % 256 == 0:
                    self.bytes_read = min(before + opened.tell(), self._unit.size)
                yield entry, source, first + count - 1
        except DamagedFileError as error:
            self.damage[source] = str(error)
        else:
            self.files_without_games += not count and not first
        self.bytes_read = min(before + file.size, self._unit.size)


def whole_unit(unit: Unit, pool: str | None = None) -> Iterator[pa.Table]:
    """A damaged file fails the job: results from a part of it would pass for the whole's."""
    yield from (reader := UnitReader(unit, pool))
    for file, cause in reader.damage.items():
        raise JobError(f"{file} is damaged: {cause}. Replace it or leave it out")
