"""The input of `train`, `evaluate` and `puzzles`: archives, scored output or puzzle files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.games.stored import read_as_today
from plyscore.jobs.inputs.finding import (
    InputFile,
    expansion_of,
    find_inputs,
    holds_games,
    without_copies,
)
from plyscore.jobs.inputs.puzzles import find_puzzle_files, read_puzzle_rows
from plyscore.jobs.inputs.splits import (
    ReadOptions,
    check_some_are_readable,
    plan_splits,
    read_whole,
)
from plyscore.jobs.scored.ledger import read_ledger
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.schema import scored_tables
from plyscore.jobs.storage.locations import Location

# A reader yields the tables of one split. It can be sent to any worker.
Reader = Callable[[], Iterator[pa.Table]]


def _read_scored(location: Location, default_pool: str | None) -> Iterator[pa.Table]:
    """Yield the games of a scored file, with the empty rejection columns that stages expect."""
    for games in scored_tables(location):
        yield with_columns(read_as_today(games, default_pool), {}, REJECTION_COLUMNS)


class Corpus(NamedTuple):
    """The files of an input, and a reader for each of their splits."""

    readers: list[Reader]
    files: list[InputFile]
    runs: Sequence[Run] = ()  # that the scored files are from

    @classmethod
    def of_games(
        cls, arguments: Sequence[str], options: ReadOptions, allow_unfinished: bool
    ) -> Self:
        """Find the games of some arguments, each of which names archives or scored output."""
        runs = []
        archive_arguments = []
        # A place that is named twice counts once.
        by_location = {Location.of(argument): argument for argument in arguments}
        for location, argument in by_location.items():
            run = Run.at(location, allow_unfinished)
            if run:
                runs.append(run)
            else:
                archive_arguments.append(argument)

        scored_files = [file for run in runs for file in run.files]
        found = find_inputs(archive_arguments, partial(holds_games, encoding=options.encoding))
        archives = without_copies(found.files)
        readers: list[Reader] = [
            partial(read_whole, split, options) for split in plan_splits(archives)
        ]
        if not scored_files:
            check_some_are_readable(table for read in readers for table in read())
        readers += [partial(_read_scored, file.location, options.pool) for file in scored_files]
        return cls(readers, archives + scored_files, runs)

    @classmethod
    def of_puzzles(cls, arguments: Sequence[str]) -> Self:
        """Find the puzzle files of some arguments. Each file is one split."""
        files = find_puzzle_files(arguments)
        return cls([partial(read_puzzle_rows, file.location) for file in files], files)

    def sources(self) -> list[str]:
        """Return what the games' `source` column calls their files."""
        sources = [file.source for file in self.files if not file.is_scored_output]
        for run in self.runs:
            ledger = read_ledger(run.location, run.record)
            sources += [entry.source for entry in ledger if entry.is_archive]
        return sources

    def text_bytes(self) -> int:
        """Estimate the size of all the files as plain text."""
        return sum(file.size for file in self.files) * expansion_of(self.files)
