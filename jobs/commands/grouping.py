"""Bringing each player's games together, by way of files under OUT/_work.

Each task writes one file that has a table for each group of players, and a later task reads its own
group's table from every file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import offsets_of, with_columns
from plyscore.games.people import name_keys
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location, read_ranges
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table, parquet_tables

BYTES_PER_TASK, BYTES_PER_GROUP = 32 << 20, 128 << 20  # of scored output
# Up to this many groups, one pass is enough. With more, the requests of one pass would grow with
# the square of the input, so a first pass makes coarse groups and a second divides them.
MOST_GROUPS_IN_ONE_PASS = 16
PLACE_COLUMNS = ("scored_file", "scored_row")  # where a game is among the scored output

# Takes the number of a run and some of its games, and returns their sides with a `player_id`.
MakeSides = Callable[[int, pa.Table], pa.Table]
ByteRange = tuple[Location, int, int]


class PlayerGroup(NamedTuple):
    """All the sides of some players. Any worker can read them."""

    number: int
    ranges: list[ByteRange]

    def read(self) -> pa.Table:
        return _read_tables(self.ranges)


def _read_tables(ranges: Sequence[ByteRange]) -> pa.Table:
    return pa.concat_tables(map(ipc_table, read_ranges(ranges))).combine_chunks()


def _files_by_task(files: Sequence[ScoredFile]) -> list[list[ScoredFile]]:
    tasks, room = list[list[ScoredFile]](), 0
    for scored in files:
        if room <= 0:
            tasks.append([])
            room = BYTES_PER_TASK
        tasks[-1].append(scored)
        room -= scored.file.size
    return tasks or [[]]


def _placed_games(
    files: Sequence[ScoredFile], columns: Sequence[str]
) -> Iterator[tuple[int, pa.Table]]:
    """Yield tables of games with PLACE_COLUMNS, each with its run. The first is always empty."""

    def placed(games: pa.Table, file: int, first_row: int) -> pa.Table:
        places = (
            np.full(len(games), file, np.int32),
            first_row + np.arange(len(games), dtype=np.int32),
        )
        return with_columns(games, dict(zip(PLACE_COLUMNS, places, strict=True)))

    yield 0, placed(SCORED_COLUMNS.empty_table(), 0, 0)
    for scored in files:
        first_row = 0
        for games in parquet_tables(scored.file.location, columns):
            yield scored.run, placed(games, scored.number, first_row)
            first_row += len(games)


def sides_in(files: Sequence[ScoredFile], columns: Sequence[str], make: MakeSides) -> pa.Table:
    made = ((run, make(run, games)) for run, games in _placed_games(files, columns))
    return pa.concat_tables(
        with_columns(sides, {"run": np.full(len(sides), run, np.int32)}) for run, sides in made
    )


class _Division(NamedTuple):
    """Divides players into so many `tables`, by a digit of their key that `step` chooses."""

    step: int
    tables: int

    def write(self, task: tuple[Location, Callable[[], pa.Table]]) -> None:
        """Write a file that starts with the offsets of its tables."""
        location, read = task
        sides = read().combine_chunks()
        owners = name_keys(sides["player_id"]) // self.step % self.tables
        order = np.argsort(owners, kind="stable")
        bounds = offsets_of(np.bincount(owners, minlength=self.tables))
        tables = [ipc_bytes(sides.take(order[start:stop])) for start, stop in pairwise(bounds)]
        offsets = offsets_of(np.array([len(table) for table in tables])) + 8 * (self.tables + 1)
        location.write(b"".join([offsets.astype("<i8").tobytes(), *tables]))

    def run(
        self, readers: Sequence[Callable[[], pa.Table]], folder: Location, executor: Executor
    ) -> list[list[ByteRange]]:
        """Return where each file has each table. A stopped try's files are kept."""
        files = [folder / f"sides-{self.step}-{self.tables}-{n:06}" for n in range(len(readers))]
        done = folder.files()
        list(
            executor.map(
                self.write, [t for t in zip(files, readers, strict=True) if t[0] not in done]
            )
        )
        heads = read_ranges((file, 0, 8 * (self.tables + 1)) for file in files)
        return [
            [(file, *bounds) for bounds in pairwise(np.frombuffer(head, "<i8").tolist())]
            for file, head in zip(files, heads, strict=True)
        ]


def group_count(scored: Scored) -> int:
    return max(math.ceil(scored.size / BYTES_PER_GROUP), 1)


def group_by_player(
    scored: Scored, columns: Sequence[str], make: MakeSides, folder: Location, executor: Executor
) -> list[PlayerGroup]:
    """Make the sides of all the games from their `columns`, and divide them by player."""
    wanted = group_count(scored)
    fine = 1 if wanted <= MOST_GROUPS_IN_ONE_PASS else math.isqrt(wanted)
    coarse = math.ceil(wanted / fine)
    readers = [partial(sides_in, files, columns, make) for files in _files_by_task(scored.files)]
    groups = list(zip(*_Division(1, coarse).run(readers, folder, executor), strict=True))
    if fine > 1:
        # A task joins one coarse group's tables from so many files that it holds one file's worth.
        starts = range(0, len(readers), coarse)
        joins = [
            partial(_read_tables, group[at : at + coarse]) for group in groups for at in starts
        ]
        files = _Division(coarse, fine).run(joins, folder, executor)
        by_coarse_group = (files[at : at + len(starts)] for at in range(0, len(files), len(starts)))
        groups = [group for some in by_coarse_group for group in zip(*some, strict=True)]
    return [PlayerGroup(number, list(ranges)) for number, ranges in enumerate(groups)]
