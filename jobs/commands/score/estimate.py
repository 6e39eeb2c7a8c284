"""How many games a plan has done, and is expected to have in all."""

from typing import NamedTuple

from plyscore.jobs.inputs.splits import Split
from plyscore.jobs.scored.record import Receipt


class _Guess(NamedTuple):
    """The games of a split, as one of its shards expected them. A later shard knows better."""

    shard: int
    games: int


class GameEstimate:
    def __init__(self, splits: list[Split], published_games: int) -> None:
        """`splits` are those that are not yet published."""
        self.done = published_games
        self._published_games = published_games
        self._unopened_sizes = {split.number: split.size for split in splits}
        self._all_bytes = sum(self._unopened_sizes.values())
        self._guesses = dict[int, _Guess]()  # by split
        self._opened_bytes = 0
        self._opened_games = 0

    def add(self, receipt: Receipt) -> None:
        self.done += receipt.games
        self._opened_bytes += self._unopened_sizes.pop(receipt.split, 0)
        earlier = self._guesses.get(receipt.split, _Guess(shard=-1, games=0))
        if receipt.number > earlier.shard:
            self._guesses[receipt.split] = _Guess(receipt.number, receipt.expected_games)
            self._opened_games += receipt.expected_games - earlier.games

    def expected(self) -> int | None:
        """Take the splits that have not been opened to be like those that have."""
        if not self._opened_bytes:
            return None
        return self._published_games + self._opened_games * self._all_bytes // self._opened_bytes
