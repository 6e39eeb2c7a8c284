"""Bringing each player's games together, by way of storage.

Ray's own shuffle holds the whole dataset in the cluster's memory. Here each task writes one file,
in sections by player, and a later task reads one section of every file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from plyscore.games.columns import offsets_of, with_columns
from plyscore.games.people import name_keys
from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.execution.workers import Mapper
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.locations import Location, read_ranges
from plyscore.jobs.storage.scratch import Scratch, ipc_bytes, ipc_table

_BYTES_PER_TASK, BYTES_PER_GROUP = 32 << 20, 128 << 20  # of scored output

# From the number of a run and a table of its games, to sides that have a `player_id`.
MakeSides = Callable[[int, pa.Table], pa.Table]


def _bundles(files: Sequence[ScoredFile]) -> list[list[ScoredFile]]:
    bundles, room = list[list[ScoredFile]](), 0
    for part in files:
        if room <= 0:
            bundles.append([])
            room = _BYTES_PER_TASK
        bundles[-1].append(part)
        room -= part.file.size
    return bundles or [[]]


def _sides_in(
    bundle: list[ScoredFile], columns: Sequence[str], make: MakeSides
) -> Iterator[pa.Table]:
    nothing = SCORED_COLUMNS.empty_table()
    sources = [(0, [nothing]), *((part.run, part.tables(columns)) for part in bundle)]
    for run, tables in sources:
        for sides in map(partial(make, run), tables):
            yield with_columns(sides, {"run": np.full(len(sides), run, np.int32)})


def _spread(
    columns: Sequence[str], make: MakeSides, groups: int, task: tuple[Location, list[ScoredFile]]
) -> None:
    location, bundle = task
    sides = pa.concat_tables(_sides_in(bundle, columns, make))
    owners = name_keys(sides["player_id"]) % groups
    order, bounds = (
        np.argsort(owners, kind="stable"),
        offsets_of(np.bincount(owners, minlength=groups)),
    )
    sides = sides.combine_chunks()
    sections = [ipc_bytes(sides.take(order[start:stop])) for start, stop in pairwise(bounds)]
    index = offsets_of(np.array([len(section) for section in sections])) + 8 * (groups + 1)
    with explained(f"write to {location}", JobError):
        location.write(b"".join([index.astype("<i8").tobytes(), *sections]))


@dataclass(frozen=True)
class PlayerGroups:
    """Every side of one player is in one group."""

    files: list[Location]
    count: int

    @classmethod
    def make(
        cls,
        scored: Scored,
        columns: Sequence[str],
        make: MakeSides,
        scratch: Scratch,
        mapper: Mapper,
    ) -> "PlayerGroups":
        """Files that a stopped try has written are kept."""
        bundles, count = _bundles(scored.files), max(math.ceil(scored.size / BYTES_PER_GROUP), 1)
        files = [scratch / f"sides-{number:06}" for number in range(len(bundles))]
        done = scratch.files()
        left = [task for task in zip(files, bundles, strict=True) if task[0] not in done]
        list(mapper(partial(_spread, columns, make, count), left))
        return cls(files, count)

    def read(self, group: int) -> pa.Table:
        with explained(f"read beside {self.files[0]}", JobError):
            entries = read_ranges(self.files, [(8 * group, 8 * group + 16)] * len(self.files))
            ranges = [tuple(np.frombuffer(entry, "<i8").tolist()) for entry in entries]
            return pa.concat_tables(
                map(ipc_table, read_ranges(self.files, ranges))
            ).combine_chunks()
