"""Cutting a split into shards, the tables that are scored and committed whole."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.rejections import without_needless_text
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.execution.pipeline import Shard
from plyscore.jobs.inputs.splits import ReadOptions, Split, SplitReader
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.publishing import FinishedShards
from plyscore.jobs.scored.record import FileOutcome, Receipt, masked_outcomes
from plyscore.jobs.scoring.choices import Scoring
from plyscore.ratingnet.catalogue import DEFAULT, LARGE, PAPER, PAPER_NOCLOCK

# Each of these takes one core some seconds.
_GAMES_WITHOUT_ENGINE = {DEFAULT: 8192, LARGE: 128, PAPER: 1024, PAPER_NOCLOCK: 1024}
_NODES_PER_SHARD = 400_000  # for each position: about two minutes of one core
_LEAST_NODES_COUNTED = 500  # a smaller search is hardly any quicker
_MOST_DOUBLINGS = 8
_MOST_SHARD_BYTES = 32 << 20
_MOST_HELD_BYTES = 256 << 20
_MOST_READ_WITHOUT_A_SHARD = 1_000_000  # or what passes a narrow filter would never be saved


class ShardSizes(NamedTuple):
    """How many games a shard takes. It never depends on the cluster, so any cluster can resume.

    Shards shrink towards the end of the input, so that the workers finish together.
    """

    least: int
    most: int
    divisor: int  # a shard takes the games that are in sight, divided by this
    starts_small: bool = False  # so that slow work shows progress at once

    @classmethod
    def of(cls, scoring: Scoring, splits_left: int = 1) -> "ShardSizes":
        if not scoring.budget:
            most = _GAMES_WITHOUT_ENGINE[scoring.model.kind]
            return cls(least=most // 8, most=most, divisor=math.ceil(4 / splits_left))
        most = math.ceil(_NODES_PER_SHARD / max(scoring.budget.nodes, _LEAST_NODES_COUNTED))
        least = math.ceil(most / 64)
        return cls(least, most, divisor=math.ceil(16 / splits_left), starts_small=True)

    @property
    def unsaved(self) -> int:
        """The size for work that is never checkpointed."""
        return 4 * self.least

    def next(self, number: int, games_in_sight: int) -> int:
        """Return the size of the shard with this number. Small first shards double in turn."""
        most = self.most
        if self.starts_small:
            most = min(most, self.least * 2 ** min(number, _MOST_DOUBLINGS))
        return min(max(games_in_sight // self.divisor, self.least), most)


def _copied(table: pa.Table) -> pa.Table:
    """A pickled slice would take its whole table along, and a null text the bytes that it had."""
    texts = table["text"].take(np.arange(len(table)))
    batches = with_columns(table, {"text": texts}).to_batches()
    return pa.table(pa.concat_batches(batches)) if batches else table


def _outcomes(reader: SplitReader) -> dict[str, FileOutcome]:
    """Return the outcome of each file that has something to report."""
    sources = {*reader.filtered, *reader.without_games, *reader.damage, *reader.encodings}
    return {
        source: FileOutcome(
            filtered=reader.filtered[source],
            has_games=source not in reader.without_games,
            damage=reader.damage.get(source),
            encoding=reader.encodings.get(source),
        )
        for source in sources
    }


class ShardCutter(NamedTuple):
    """Reads one split as shards, and leaves out those that an earlier try has finished."""

    split: Split
    finished: FinishedShards
    sizes: ShardSizes
    filters: Filters
    options: ReadOptions
    keeps_text: bool  # while Stockfish is to come, any game can still be rejected
    longest_silence: float  # in seconds
    forgotten: Forgotten = Forgotten()

    def shards(self) -> Iterator[Shard[Receipt] | None]:
        """Yield the shards, some of which may be empty, and None now and then as a sign of life."""
        shard_begun_at = time.perf_counter()
        last_heard_at = shard_begun_at
        for shard in self._all_shards():
            if shard and not self.finished.has(shard.label.number):
                table, receipt = self._without_forgotten(shard)
                yield Shard(_copied(table), receipt, {"read": time.perf_counter() - shard_begun_at})
                last_heard_at = time.perf_counter()
            elif time.perf_counter() > last_heard_at + self.longest_silence:
                yield None
                last_heard_at = time.perf_counter()
            if shard:
                shard_begun_at = time.perf_counter()

    def _without_forgotten(self, shard: Shard[Receipt]) -> tuple[pa.Table, Receipt]:
        """This follows the cutting, so that a run which was stopped before `forget` can go on."""
        table = self.forgotten.without_their_games(shard.table)
        files = masked_outcomes(shard.label.files, self.forgotten)
        return table, shard.label.replace(files=files, kept_out=len(shard.table) - len(table))

    def _all_shards(self) -> Iterator[Shard[Receipt] | None]:
        """Yield every shard, and None after each table that is read.

        Games are held back until enough are in sight for a shard of full size. Once the split is
        read, those that are still held are cut into ever smaller shards.
        """
        reader = SplitReader(self.split, self.options, self.filters)
        held = reader.columns.empty_table()
        number = 0
        passed = 0  # the games that have passed the filters
        read_at_last_shard = 0
        for table in reader:
            if len(table):
                wanted = table if self.keeps_text else without_needless_text(table)
                held = pa.concat_tables([held, wanted])
                passed += len(table)
            while self._is_due(held, reader.games_read - read_at_last_shard):
                size = self._next_size(number, held)
                expected = max(passed * self.split.size // max(reader.bytes_read, 1), passed)
                yield Shard(held[:size], self._receipt(number, expected))
                held = held[size:]
                number += 1
                read_at_last_shard = reader.games_read
            yield None

        size = self._next_size(number, held)
        while len(held) > size:
            yield Shard(held[:size], self._receipt(number, passed))
            held = held[size:]
            number += 1
            size = self._next_size(number, held)
        last_receipt = self._receipt(number, passed).replace(is_last=True, files=_outcomes(reader))
        yield Shard(held, last_receipt)

    def _receipt(self, number: int, expected_games: int) -> Receipt:
        return Receipt(split=self.split.number, number=number, expected_games=expected_games)

    def _is_due(self, held: pa.Table, read_since_last_shard: int) -> bool:
        return (
            len(held) > self.sizes.most * self.sizes.divisor
            or held.nbytes > _MOST_HELD_BYTES
            or read_since_last_shard > _MOST_READ_WITHOUT_A_SHARD
        )

    def _next_size(self, number: int, held: pa.Table) -> int:
        """Count the next shard's games. It takes fewer where their texts are very large."""
        size = self.sizes.next(number, len(held))
        while size > 1 and held[:size].nbytes > _MOST_SHARD_BYTES:
            size //= 2
        return size
