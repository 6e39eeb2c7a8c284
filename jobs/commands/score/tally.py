"""How far a batch has come, for the progress bar."""

from plyscore.jobs.commands.score.shards import Receipt
from plyscore.jobs.inputs.finding import Unit


class Tally:
    def __init__(self, units: list[Unit], games_before: int) -> None:
        """`units` are those that are not yet published."""
        self._sizes = {unit.number: unit.size for unit in units}
        self._guesses: dict[int, tuple[int, int]] = {}  # by the latest shard of each unit
        self._all_bytes = sum(self._sizes.values())
        self._games_before = self.games = games_before
        self._opened_bytes = self._opened_games = 0

    def add(self, receipt: Receipt) -> None:
        self.games += receipt.games
        self._opened_bytes += self._sizes.pop(receipt.unit, 0)
        earlier = self._guesses.get(receipt.unit, (-1, 0))
        self._guesses[receipt.unit] = guess = max(earlier, (receipt.number, receipt.expected_games))
        self._opened_games += guess[1] - earlier[1]

    def expected_games(self) -> int | None:
        """Units that have not been opened are taken to be like those that have."""
        if not self._opened_bytes:
            return None
        return self._games_before + self._opened_games * self._all_bytes // self._opened_bytes
