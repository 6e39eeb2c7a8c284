"""Shards: the pieces of a run that are scored and committed whole."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.rejections import without_needless_text
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.inputs.finding import Unit
from plyscore.jobs.inputs.reading import UnitReader
from plyscore.jobs.scoring.choices import Scoring
from plyscore.ratingnet.catalogue import DEFAULT

_NODES_PER_SHARD = 400_000  # for each position: about two minutes of one core
_MOST_HELD_BYTES, _MOST_READ_WITHOUT_A_SHARD = 256 << 20, 1_000_000


@dataclass
class Receipt:
    """What became of a shard. A unit's last one also has what concerns the whole unit."""

    unit: int
    number: int
    expected_games: int  # in the unit, as far as could be told
    is_last: bool = False
    scored: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    filtered: int = 0
    files_without_games: int = 0
    damage: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    size: int = 0  # of its files
    lacked_cuda: bool = False

    @property
    def games(self) -> int:
        return self.scored + sum(self.rejected.values())

    @property
    def next_place(self) -> tuple[int, int]:
        return (self.unit + 1, 0) if self.is_last else (self.unit, self.number + 1)

    @property
    def name(self) -> str:
        return f"part-{self.unit:06}-{self.number:06}"

    @contextlib.contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


class Done(NamedTuple):
    """The finished shards of a unit."""

    first: int  # all the numbers below this
    others: set[int]

    @property
    def total(self) -> int:
        return self.first + len(self.others)


class Shard(NamedTuple):
    games: pa.Table
    receipt: Receipt


class ShardSizes(NamedTuple):
    """Shards shrink towards the end of the input, so that the workers finish together."""

    least: int
    most: int
    spread: int  # a shard takes this fraction of what is left

    @classmethod
    def of(cls, scoring: Scoring, units_left: int = 1) -> "ShardSizes":
        """Never by the cluster's size: a run can be continued on another."""
        if not scoring.budget:
            most = 8192 if scoring.model_kind == DEFAULT else 1024  # two seconds of one core
            return cls(most // 8, most, math.ceil(4 / units_left))
        most = math.ceil(_NODES_PER_SHARD / max(scoring.budget.nodes, 500))
        return cls(math.ceil(most / 64), most, math.ceil(16 / units_left))

    @property
    def piece(self) -> int:
        """For work that is not cut into shards."""
        return 4 * self.least

    def next(self, games_in_sight: int) -> int:
        return min(max(games_in_sight // self.spread, self.least), self.most)


class ShardCutter(NamedTuple):
    sizes: ShardSizes
    filters: Filters
    pool: str | None
    keeps_text: bool  # a game can still be rejected while an engine is to come

    def cut(self, unit: Unit, done: Done) -> Iterator[Shard]:
        """The unit's shards, but for those that are done. Some may be empty."""
        start = time.perf_counter()
        for shard in self._all_shards(unit):
            if shard.receipt.number >= done.first and shard.receipt.number not in done.others:
                shard.receipt.seconds["read"] = time.perf_counter() - start
                # Copied out, or a pickled slice would take its whole table along.
                batches = shard.games.to_batches() or [
                    pa.RecordBatch.from_pylist([], shard.games.schema)
                ]
                yield shard._replace(games=pa.table(pa.concat_batches(batches)))
            start = time.perf_counter()

    def _all_shards(self, unit: Unit) -> Iterator[Shard]:
        reader = UnitReader(unit, self.pool)
        held, number, read, kept, read_at_cut = reader.columns.empty_table(), 0, 0, 0, 0
        for table in reader:
            wanted = self.filters(table)
            wanted = wanted if self.keeps_text else without_needless_text(wanted)
            read, kept = read + len(table), kept + len(wanted)
            held = pa.concat_tables([held, wanted]) if len(wanted) else held
            while self._is_due(held, read - read_at_cut):
                size, expected = (
                    self.sizes.next(len(held)),
                    kept * unit.size // max(reader.bytes_read, 1),
                )
                yield Shard(held[:size], Receipt(unit.number, number, max(expected, kept)))
                held, number, read_at_cut = held[size:], number + 1, read
        while len(held) > (size := self.sizes.next(len(held))):
            yield Shard(held[:size], Receipt(unit.number, number, kept))
            held, number = held[size:], number + 1
        receipt = Receipt(unit.number, number, kept, is_last=True, filtered=read - kept)
        receipt.files_without_games, receipt.damage = reader.files_without_games, reader.damage
        yield Shard(held, receipt)

    def _is_due(self, held: pa.Table, read_since_cut: int) -> bool:
        """A narrow filter still gives a shard now and then, as a sign of life."""
        is_full = len(held) > self.sizes.most * self.sizes.spread or held.nbytes > _MOST_HELD_BYTES
        return is_full or read_since_cut > _MOST_READ_WITHOUT_A_SHARD
