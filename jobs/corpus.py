"""The input of `train`, `evaluate` and `puzzles`: archives, scored output or puzzle files."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from games.columns import with_columns
from games.schema import REJECTION_COLUMNS
from jobs.errors import CallError, JobError
from jobs.inputs import InputFile, Unit, find_inputs, input_file, plan_units
from jobs.output import FORMAT_VERSION, Output, parquet_table
from jobs.puzzle_files import find_puzzle_files, read_puzzle_rows
from jobs.reading import UnitReader
from jobs.storage import Location, explained


class ScoredFile(NamedTuple):
    file: InputFile


class PuzzleFile(NamedTuple):
    file: InputFile


Piece = Unit | ScoredFile | PuzzleFile


def _scored_files(location: Location) -> list[InputFile] | None:
    """None unless this is the OUT of a `score`."""
    with explained(f"read {location}"):
        info, output = location.info(), Output(location)
        record = info and info["type"] == "directory" and output.record()
        if not record:
            return None
        if record["format_version"] > FORMAT_VERSION:
            raise CallError(f"{location} was written by a later plyscore: upgrade this one")
        if not record["complete"]:
            raise CallError(f"{location} is an unfinished run: finish it with its score command")
        return [input_file(*entry) for entry in output.game_files().items()]


class Corpus(NamedTuple):
    pieces: list[Piece]
    files: list[InputFile]

    @classmethod
    def of_games(cls, arguments: Sequence[str]) -> "Corpus":
        scored = {given: _scored_files(Location.of(given)) for given in arguments}
        archives = find_inputs([given for given, files in scored.items() if files is None]).files
        parts = [file for files in scored.values() for file in files or []]
        return cls([*plan_units(archives), *map(ScoredFile, parts)], archives + parts)

    @classmethod
    def of_puzzles(cls, arguments: Sequence[str]) -> "Corpus":
        files = find_puzzle_files(arguments)
        return cls([*map(PuzzleFile, files)], files)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def read_piece(piece: Piece) -> Iterator[pa.Table]:
    """A damaged file fails the job: figures from a part of it would pass for the whole's."""
    if isinstance(piece, PuzzleFile):
        yield from read_puzzle_rows(piece.file.location)
    elif isinstance(piece, ScoredFile):
        with explained(f"read {piece.file.location}", JobError):
            games = parquet_table(piece.file.location.read())
        yield with_columns(games, {}, REJECTION_COLUMNS)
    else:
        yield from (reader := UnitReader(piece, pool=None))
        for file, cause in reader.damage.items():
            raise JobError(f"{file} is damaged: {cause}. Replace it or leave it out")
