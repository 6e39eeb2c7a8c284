"""Finding the rows of scored output that repeat a game, without holding the games in one place."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from plyscore.games.jit import Array
from plyscore.jobs.commands.grouping import (
    PLACE_COLUMNS,
    divided,
    files_by_task,
    grouped,
    placed_games,
    read_group,
)
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.storage.threads import in_threads
from plyscore.jobs.views.terminal import say
from plyscore.strength.repeats import (
    KEY,
    READ_COLUMNS,
    favours_none,
    has_link,
    repeats_among,
    traces_of,
)

# `count_repeats` reads all of OUT in one process, which a cluster should not wait for.
MOST_GAMES_COUNTED = 5_000_000
_GAMES_PER_PARTITION = 100_000
_THREADS = 2  # Much of the work holds Python's lock, and each thread needs memory.

Favours = Callable[[pa.Table], Array]  # marks the copies that must be kept before any other


class Repeats:
    """A set of rows of scored output. It takes a bit for each row of a file that has any."""

    def __init__(self, places: Iterable[pa.Table] = ()) -> None:
        self._bits = dict[int, Array]()
        for some in places:
            files, rows = (some[name].to_numpy() for name in PLACE_COLUMNS)
            for file in np.unique(files).tolist():
                self._add(file, rows[files == file])

    def _add(self, file: int, rows: Array) -> None:
        bits = self._bits.get(file, np.zeros(0, np.uint8))
        missing_bytes = max(rows.max() // 8 + 1 - len(bits), 0)
        bits = np.pad(bits, (0, missing_bytes))
        # A byte's first row is its highest bit, as `np.unpackbits` reads it.
        bit_of_row = (128 >> rows % 8).astype(np.uint8)
        np.bitwise_or.at(bits, rows // 8, bit_of_row)
        self._bits[file] = bits

    def __len__(self) -> int:
        return sum(int(np.unpackbits(bits).sum()) for bits in self._bits.values())

    def removed_from(self, games: pa.Table) -> pa.Table:
        """Return the other games of a table that is from one file, and has PLACE_COLUMNS."""
        files, rows = (games[name].to_numpy() for name in PLACE_COLUMNS)
        if not len(games) or files[0] not in self._bits:
            return games
        is_repeat = np.unpackbits(self._bits[files[0]], count=rows.max() + 1).view(bool)
        return games.filter(~is_repeat[rows])


def _traces(
    compares_moves: bool, favours: Favours, files: Sequence[ScoredFile]
) -> tuple[pa.Table, Array]:
    columns = [*READ_COLUMNS, "moves"] if compares_moves else READ_COLUMNS
    traces = pa.concat_tables(
        traces_of(games.select([*columns, *PLACE_COLUMNS]), favours(games), PLACE_COLUMNS)
        for _, games in placed_games(files, columns)
    )
    return traces, traces[KEY].to_numpy()


def _repeats_in_group(file: Location) -> pa.Table:
    return repeats_among(read_group(file), PLACE_COLUMNS)


def find_repeats(
    scored: Scored, has_unlinked: bool, favours: Favours, folder: Location, executor: Executor
) -> Repeats:
    """Find every copy of a game but the best. `has_unlinked` says whether any game has no link."""
    folder /= digest(READ_COLUMNS)
    groups = grouped(scored, partial(_traces, has_unlinked, favours), folder, executor)
    return Repeats(executor.map(_repeats_in_group, groups))


def _write_traces(has_unlinked: bool, partitions: list[Path], files: list[ScoredFile]) -> None:
    """Give each partition's folder a file with its share of these files' traces."""
    shares = divided(*_traces(has_unlinked, favours_none, files), len(partitions))
    name = digest([file.number for file in files])
    for folder, traces in zip(partitions, shares, strict=True):
        (folder / name).write_bytes(ipc_bytes(traces))


def _repeats_in_partition(folder: Path) -> pa.Table:
    traces = pa.concat_tables(ipc_table(file.read_bytes()) for file in folder.iterdir())
    return repeats_among(traces, PLACE_COLUMNS)


def count_repeats(scored: Scored) -> int | None:
    """Count the repeats in this process, or return None if there are over MOST_GAMES_COUNTED games.

    The traces wait in temporary files, and each thread holds only one partition of them at a time.
    """
    if scored.games > MOST_GAMES_COUNTED:
        return None
    ids = (games for _, games in placed_games(scored.files, ["game_id"]))
    has_unlinked = not all(has_link(games).all() for games in ids)
    count = max(math.ceil(scored.games / _GAMES_PER_PARTITION), 1)
    with TemporaryDirectory(prefix="plyscore-") as root:
        partitions = [Path(root, str(number)) for number in range(count)]
        for folder in partitions:
            folder.mkdir()
        write_traces = partial(_write_traces, has_unlinked, partitions)
        list(in_threads(write_traces, files_by_task(scored), _THREADS))
        return len(Repeats(in_threads(_repeats_in_partition, partitions, _THREADS)))


def show_repeats(count: int | None) -> None:
    """Add the result of `count_repeats` to the summary of `score`."""
    if count is None:
        say(
            f"  repeats were not counted, as OUT has over {MOST_GAMES_COUNTED:,} games "
            "(players and sweep count them)"
        )
    elif count:
        say(f"  repeats of other games in OUT: {count:,} (players and sweep leave them out)")
