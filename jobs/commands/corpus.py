"""The input of `train`, `evaluate` and `puzzles`: archives, scored output or puzzle files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.inputs.finding import InputFile, find_inputs, holds_games, without_copies
from plyscore.jobs.inputs.puzzles import find_puzzle_files, read_puzzle_rows
from plyscore.jobs.inputs.splits import (
    ReadOptions,
    check_some_are_readable,
    plan_splits,
    read_whole,
)
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scored.schema import scored_tables
from plyscore.jobs.storage.locations import Location

Reader = Callable[[], Iterator[pa.Table]]  # reads one split, on any worker


def _scored_games(location: Location, pool: str | None) -> Iterator[pa.Table]:
    for games in scored_tables(location):
        pools = games["pool"].fill_null(pool) if pool else games["pool"]
        yield with_columns(games, {"pool": pools}, REJECTION_COLUMNS)


class Corpus(NamedTuple):
    readers: list[Reader]
    files: list[InputFile]

    @classmethod
    def of_games(
        cls, arguments: Sequence[str], options: ReadOptions, allow_unfinished: bool
    ) -> Self:
        runs = {given: Run.at(Location.of(given), allow_unfinished) for given in arguments}
        others = [given for given, run in runs.items() if not run]
        archives = without_copies(
            find_inputs(others, partial(holds_games, encoding=options.encoding)).files
        )
        scored = [file for run in runs.values() if run for file in run.files]
        readers: list[Reader] = [partial(read_whole, s, options) for s in plan_splits(archives)]
        if not scored:
            check_some_are_readable(table for read in readers for table in read())
        readers += [partial(_scored_games, file.location, options.pool) for file in scored]
        return cls(readers, archives + scored)

    @classmethod
    def of_puzzles(cls, arguments: Sequence[str]) -> Self:
        files = find_puzzle_files(arguments)
        return cls([partial(read_puzzle_rows, file.location) for file in files], files)

    def workload(self, engine_nodes: int = 0) -> Workload:
        return Workload(len(self.readers), sum(file.size for file in self.files), engine_nodes)
