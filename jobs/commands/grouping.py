"""Bringing each player's games together.

Each task packs its sides into one compressed row for each group of players, which is far less to
shuffle than a row for each side. The executor brings each group's rows together, on Ray with Ray
Data's groupby. They are kept under OUT/_work, where a command or its next try can read them again.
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
from plyscore.jobs.execution.pipeline import GROUP, Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_tables
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table

BYTES_PER_TASK, BYTES_PER_GROUP = 32 << 20, 64 << 20  # of scored output
PLACE_COLUMNS = ("scored_file", "scored_row")  # where a game is among the scored output

# Takes the number of a run and some of its games, and returns their sides with a `player_id`.
MakeSides = Callable[[int, pa.Table], pa.Table]


class PlayerGroup(NamedTuple):
    """All the sides of some players. Any worker can read them."""

    number: int
    file: Location

    def read(self) -> pa.Table:
        packed = ipc_table(self.file.read())["packed"]
        return pa.concat_tables(ipc_table(each.as_buffer()) for each in packed).combine_chunks()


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
        for games in scored_tables(scored.file.location, columns):
            yield scored.run, placed(games, scored.number, first_row)
            first_row += len(games)


def _sides_in(files: Sequence[ScoredFile], columns: Sequence[str], make: MakeSides) -> pa.Table:
    made = ((run, make(run, games)) for run, games in _placed_games(files, columns))
    return pa.concat_tables(
        with_columns(sides, {"run": np.full(len(sides), run, np.int32)}) for run, sides in made
    )


def _packed_sides(
    columns: Sequence[str], make: MakeSides, groups: int, task: tuple[int, list[ScoredFile]]
) -> pa.Table:
    """Return a row for every group, even an empty one, with this task's sides of its players."""
    number, files = task
    sides = _sides_in(files, columns, make).combine_chunks()
    owners = name_keys(sides["player_id"]) % groups
    order = np.argsort(owners, kind="stable")
    bounds = pairwise(offsets_of(np.bincount(owners, minlength=groups)))
    # pa.array would never let go of a memoryview.
    packed = [bytes(ipc_bytes(sides.take(order[start:stop]))) for start, stop in bounds]
    rows = {GROUP: np.arange(groups), "task": np.full(groups, number)}
    return pa.table(rows | {"packed": pa.array(packed, pa.large_binary())})


def _keep(groups: Sequence[PlayerGroup], rows: pa.Table) -> None:
    # A shuffle loses the order of the input, which breaks ties between a player's games.
    groups[rows[GROUP][0].as_py()].file.write(ipc_bytes(rows.sort_by("task")))


def group_by_player(
    scored: Scored, columns: Sequence[str], make: MakeSides, folder: Location, executor: Executor
) -> list[PlayerGroup]:
    """Make the sides of all the games from their `columns`, and divide them by player."""
    count = max(math.ceil(scored.size / BYTES_PER_GROUP), 1)
    groups = [PlayerGroup(n, folder / f"sides-{n:06}-of-{count}") for n in range(count)]
    if not {group.file for group in groups} <= folder.files().keys():
        tasks = list(enumerate(_files_by_task(scored.files)))
        read = partial(_packed_sides, columns, make, count)
        executor.for_each_group(read, tasks, count, partial(_keep, groups))
    return groups
