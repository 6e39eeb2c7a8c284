"""Cutting a split into shards, the tables that are scored and committed whole."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from plyscore.games.rejections import without_needless_text
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.execution.pipeline import Shard
from plyscore.jobs.inputs.splits import ReadOptions, Split, SplitReader
from plyscore.jobs.scored.publishing import FinishedShards
from plyscore.jobs.scored.record import FileOutcome, Receipt
from plyscore.jobs.scoring.choices import Scoring
from plyscore.ratingnet.catalogue import DEFAULT

_NODES_PER_SHARD = 400_000  # for each position: about two minutes of one core
_MOST_SHARD_BYTES, _MOST_HELD_BYTES = 32 << 20, 256 << 20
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
            most = 8192 if scoring.model.kind == DEFAULT else 1024  # two seconds of one core
            return cls(most // 8, most, math.ceil(4 / splits_left))
        most = math.ceil(_NODES_PER_SHARD / max(scoring.budget.nodes, 500))
        return cls(math.ceil(most / 64), most, math.ceil(16 / splits_left), starts_small=True)

    @property
    def unsaved(self) -> int:
        """The size for work that is never checkpointed."""
        return 4 * self.least

    def next(self, number: int, games_in_sight: int) -> int:
        most = min(self.most, self.least << min(number, 8)) if self.starts_small else self.most
        return min(max(games_in_sight // self.divisor, self.least), most)


class ShardCutter(NamedTuple):
    """Reads one split as shards, and leaves out those that an earlier try has finished."""

    split: Split
    finished: FinishedShards
    sizes: ShardSizes
    filters: Filters
    options: ReadOptions
    keeps_text: bool  # while Stockfish is to come, any game can still be rejected
    longest_silence: float  # in seconds

    def shards(self) -> Iterator[Shard[Receipt] | None]:
        """Yield the shards, some of which may be empty, and None now and then as a sign of life."""
        start = heard = time.perf_counter()
        for shard in self._all_shards():
            if shard and not self.finished.has(shard.label.number):
                # It is copied, because a pickled slice would take its whole table along.
                batches = shard.table.to_batches()
                table = pa.table(pa.concat_batches(batches)) if batches else shard.table
                yield Shard(table, shard.label, {"read": time.perf_counter() - start})
                heard = time.perf_counter()
            elif time.perf_counter() > heard + self.longest_silence:
                yield None
                heard = time.perf_counter()
            start = time.perf_counter() if shard else start

    def _all_shards(self) -> Iterator[Shard[Receipt] | None]:
        """Yield every shard, and None after each table that is read."""
        reader = SplitReader(self.split, self.options, self.filters)
        held, number, kept, saved = reader.columns.empty_table(), 0, 0, 0
        for table in reader:
            if len(table):
                wanted = table if self.keeps_text else without_needless_text(table)
                held, kept = pa.concat_tables([held, wanted]), kept + len(table)
            while self._is_full(held) or reader.games_read - saved > _MOST_READ_WITHOUT_A_SHARD:
                size = self._next_size(number, held)
                expected = max(kept * self.split.size // max(reader.bytes_read, 1), kept)
                yield Shard(held[:size], self._receipt(number, expected))
                held, number, saved = held[size:], number + 1, reader.games_read
            yield None
        while len(held) > (size := self._next_size(number, held)):
            yield Shard(held[:size], self._receipt(number, kept))
            held, number = held[size:], number + 1
        files = {
            source: FileOutcome(
                filtered=reader.filtered[source],
                has_games=source not in reader.without_games,
                damage=reader.damage.get(source),
                encoding=reader.encodings.get(source),
            )
            for source in {
                *reader.filtered,
                *reader.without_games,
                *reader.damage,
                *reader.encodings,
            }
        }
        yield Shard(held, self._receipt(number, kept).replace(is_last=True, files=files))

    def _receipt(self, number: int, expected_games: int) -> Receipt:
        return Receipt(split=self.split.number, number=number, expected_games=expected_games)

    def _is_full(self, held: pa.Table) -> bool:
        return len(held) > self.sizes.most * self.sizes.divisor or held.nbytes > _MOST_HELD_BYTES

    def _next_size(self, number: int, held: pa.Table) -> int:
        """Count the next shard's games. It takes fewer where their texts are very large."""
        size = self.sizes.next(number, len(held))
        while size > 1 and held[:size].nbytes > _MOST_SHARD_BYTES:
            size //= 2
        return size


class GameEstimate:
    """How many games a plan has done, and is expected to have in all."""

    def __init__(self, splits: list[Split], games_before: int) -> None:
        """`splits` are those that are not yet published."""
        self._unopened = {split.number: split.size for split in splits}
        self._guesses: dict[int, tuple[int, int]] = {}  # from the latest shard of each split
        self._all_bytes = sum(self._unopened.values())
        self._games_before = self.done = games_before
        self._opened_bytes = self._opened_games = 0

    def add(self, receipt: Receipt) -> None:
        self.done += receipt.games
        self._opened_bytes += self._unopened.pop(receipt.split, 0)
        earlier = self._guesses.get(receipt.split, (-1, 0))
        self._guesses[receipt.split] = guess = max(
            earlier, (receipt.number, receipt.expected_games)
        )
        self._opened_games += guess[1] - earlier[1]

    def expected(self) -> int | None:
        """Take the splits that have not been opened to be like those that have."""
        if not self._opened_bytes:
            return None
        return self._games_before + self._opened_games * self._all_bytes // self._opened_bytes
