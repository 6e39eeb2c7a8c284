"""The input of `train`, `evaluate` and `puzzles`: archives, scored output or puzzle files."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.execution.layout import Work
from plyscore.jobs.inputs.finding import InputFile, Unit, find_inputs, plan_units
from plyscore.jobs.inputs.puzzles import find_puzzle_files, read_puzzle_rows
from plyscore.jobs.inputs.reading import whole_unit
from plyscore.jobs.scored.reader import Run, ScoredFile
from plyscore.jobs.storage.locations import Location


class PuzzleFile(NamedTuple):
    file: InputFile


Piece = Unit | ScoredFile | PuzzleFile


class Corpus(NamedTuple):
    pieces: list[Piece]
    files: list[InputFile]

    @classmethod
    def of_games(cls, arguments: Sequence[str], allow_unfinished: bool = False) -> "Corpus":
        runs = {given: Run.at(Location.of(given), allow_unfinished) for given in arguments}
        archives = find_inputs([given for given, run in runs.items() if not run]).files
        parts = [file for run in runs.values() if run for file in run.files]
        return cls([*plan_units(archives), *map(ScoredFile, parts)], archives + parts)

    @classmethod
    def of_puzzles(cls, arguments: Sequence[str]) -> "Corpus":
        files = find_puzzle_files(arguments)
        return cls([*map(PuzzleFile, files)], files)

    def work(self, nodes: int = 0) -> Work:
        return Work(len(self.pieces), self.size, nodes)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def read_piece(piece: Piece) -> Iterator[pa.Table]:
    if isinstance(piece, PuzzleFile):
        yield from read_puzzle_rows(piece.file.location)
    elif isinstance(piece, ScoredFile):
        yield from (with_columns(games, {}, REJECTION_COLUMNS) for games in piece.tables())
    else:
        yield from whole_unit(piece)
