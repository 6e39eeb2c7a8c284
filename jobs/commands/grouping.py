"""Dividing the rows that are made from scored games into groups, such as by player.

Each task packs its rows into one compressed row for each group, which is far less to shuffle than
the rows themselves. The executor brings each group's rows together, on Ray with Ray Data's
groupby. They are kept under OUT/_work, where a command or its next try can read them again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import offsets_of, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.execution.pipeline import GROUP, Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_tables
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.strength.sides import with_commonest_spellings

# These are sizes of scored output.
BYTES_PER_TASK = 32 << 20
BYTES_PER_GROUP = 64 << 20
PLACE_COLUMNS = ("scored_file", "scored_row")  # where a game is among the scored output

# Takes some files, and returns rows with a whole number for each. Equal numbers share a group.
KeyedRows = Callable[[Sequence[ScoredFile]], tuple[pa.Table, Array]]


def read_group(file: Location) -> pa.Table:
    packed = ipc_table(file.read())["packed"]
    return pa.concat_tables(ipc_table(each.as_buffer()) for each in packed).combine_chunks()


class PlayerGroup(NamedTuple):
    """All the sides of some people. Any worker can read them."""

    number: int
    file: Location

    def read(self) -> pa.Table:
        return with_commonest_spellings(read_group(self.file))


def files_by_task(scored: Scored) -> list[list[ScoredFile]]:
    """Divide the files into lists of about BYTES_PER_TASK. There is always at least one list."""
    tasks: list[list[ScoredFile]] = []
    room = 0
    for each in scored.files:
        if room <= 0:
            tasks.append([])
            room = BYTES_PER_TASK
        tasks[-1].append(each)
        room -= each.file.size
    return tasks or [[]]


def placed_games(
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


def divided(rows: pa.Table, keys: Array, groups: int) -> Iterator[pa.Table]:
    """Yield the rows of every group in turn, even of an empty one."""
    rows = rows.combine_chunks()
    owners = keys % groups
    order = np.argsort(owners, kind="stable")
    for start, stop in pairwise(offsets_of(np.bincount(owners, minlength=groups))):
        yield rows.take(order[start:stop])


def _packed(read: KeyedRows, groups: int, task: tuple[int, list[ScoredFile]]) -> pa.Table:
    """Return a row for every group, with this task's share of it."""
    number, files = task
    # pa.array would never let go of a memoryview.
    packed = [bytes(ipc_bytes(rows)) for rows in divided(*read(files), groups)]
    rows = {GROUP: np.arange(groups), "task": np.full(groups, number)}
    return pa.table(rows | {"packed": pa.array(packed, pa.large_binary())})


def _keep(files: Sequence[Location], rows: pa.Table) -> None:
    # A shuffle loses the order of the input, which breaks ties between a player's games.
    files[rows[GROUP][0].as_py()].write(ipc_bytes(rows.sort_by("task")))


def grouped(
    scored: Scored, read: KeyedRows, folder: Location, executor: Executor
) -> list[Location]:
    """Make rows from all the games, and return a file for each group. See `read_group`."""
    count = max(math.ceil(scored.size / BYTES_PER_GROUP), 1)
    files = [folder / f"{number:06}-of-{count}" for number in range(count)]
    if not set(files) <= folder.files().keys():
        tasks = list(enumerate(files_by_task(scored)))
        executor.for_each_group(partial(_packed, read, count), tasks, count, partial(_keep, files))
    return files
