"""Shards: the pieces of a run that are scored and committed whole."""

import contextlib
import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from games.columns import with_columns
from games.schema import PARSED_COLUMNS
from jobs.filters import Filters
from jobs.inputs import Unit
from jobs.reading import UnitReader
from strength.budgets import Budget

_NODES_PER_SHARD = 500_000  # for each position: about two minutes of one core
_MOST_HELD_BYTES = 256 << 20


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

    @property
    def name(self) -> str:
        return f"part-{self.unit:06}-{self.number:06}"

    @contextlib.contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


class Shard(NamedTuple):
    games: pa.Table
    receipt: Receipt


class ShardSizes(NamedTuple):
    """Shards shrink towards the end of a unit, so that the workers finish together."""

    least: int
    most: int
    spread: int  # a shard takes this fraction of what is left

    @classmethod
    def of(cls, budget: Budget | None, units: int) -> "ShardSizes":
        """Never by the cluster's size: a run can be continued on another."""
        if not budget:
            return cls(1024, 8192, math.ceil(4 / units))
        most = math.ceil(_NODES_PER_SHARD / max(budget.nodes, 500))
        return cls(math.ceil(most / 32), most, math.ceil(16 / units))

    def next(self, games_in_sight: int) -> int:
        return min(max(games_in_sight // self.spread, self.least), self.most)


class ShardCutter(NamedTuple):
    sizes: ShardSizes
    filters: Filters
    pool: str | None
    keeps_text: bool  # a game can still be rejected while an engine is to come

    def cut(self, unit: Unit, finished: Collection[int] = ()) -> Iterator[Shard]:
        """The unit's shards, but for the `finished` ones. The last may be empty."""
        start = time.perf_counter()
        for shard in self._all_shards(unit):
            if shard.receipt.number not in finished:
                shard.receipt.seconds["read"] = time.perf_counter() - start
                # Copied out, or a pickled slice would take its whole table along.
                batches = shard.games.to_batches() or [
                    pa.RecordBatch.from_pylist([], PARSED_COLUMNS)
                ]
                yield shard._replace(games=pa.table(pa.concat_batches(batches)))
            start = time.perf_counter()

    def _all_shards(self, unit: Unit) -> Iterator[Shard]:
        reader, held = UnitReader(unit, self.pool), PARSED_COLUMNS.empty_table()
        number = read = kept = 0
        for table in reader:
            wanted = self._without_needless_text(self.filters(table))
            read, kept = read + len(table), kept + len(wanted)
            held = pa.concat_tables([held, wanted]) if len(wanted) else held
            while len(held) > self.sizes.most * self.sizes.spread or held.nbytes > _MOST_HELD_BYTES:
                size, expected = (
                    self.sizes.next(len(held)),
                    kept * unit.size // max(reader.bytes_read, 1),
                )
                yield Shard(held[:size], Receipt(unit.number, number, max(expected, kept)))
                held, number = held[size:], number + 1
        while len(held) > (size := self.sizes.next(len(held))):
            yield Shard(held[:size], Receipt(unit.number, number, kept))
            held, number = held[size:], number + 1
        receipt = Receipt(unit.number, number, kept, is_last=True, filtered=read - kept)
        receipt.files_without_games, receipt.damage = reader.files_without_games, reader.damage
        yield Shard(held, receipt)

    def _without_needless_text(self, games: pa.Table) -> pa.Table:
        if self.keeps_text:
            return games
        return with_columns(
            games, {"text": pc.if_else(games["reason"].is_valid(), games["text"], None)}
        )
