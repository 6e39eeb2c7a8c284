"""Adding up a run's receipts."""

from collections import Counter, defaultdict
from typing import Any

from jobs.inputs import Unit
from jobs.shards import Receipt


class Tally:
    def __init__(self, units: list[Unit], skipped_files: int) -> None:
        self._units = units
        self._finished: defaultdict[int, set[int]] = defaultdict(set)
        self._shards_in_unit: dict[int, int] = {}
        self._expected: dict[int, tuple[int, int]] = {}  # by the latest shard of each unit
        self.scored = self.filtered = 0
        self.skipped_files = skipped_files
        self.rejected: Counter[str] = Counter()
        self.damage: dict[str, str] = {}
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def add(self, receipt: Receipt) -> None:
        if receipt.number in self._finished[receipt.unit]:
            return  # Ray ran a task twice
        self._finished[receipt.unit].add(receipt.number)
        if receipt.is_last:
            self._shards_in_unit[receipt.unit] = receipt.number + 1
        guess = receipt.number, receipt.expected_games
        self._expected[receipt.unit] = max(self._expected.get(receipt.unit, guess), guess)
        self.scored += receipt.scored
        self.filtered += receipt.filtered
        self.skipped_files += receipt.files_without_games
        self.rejected.update(receipt.rejected)
        self.damage |= receipt.damage
        for stage, seconds in receipt.seconds.items():
            self.seconds[stage] += seconds

    def unfinished(self) -> list[tuple[Unit, set[int]]]:
        """The units that have work left, each with the shards that it has finished."""
        return [
            (unit, self._finished[unit.number])
            for unit in self._units
            if len(self._finished[unit.number]) != self._shards_in_unit.get(unit.number)
        ]

    @property
    def games(self) -> int:
        return self.scored + self.rejected.total()

    def expected_games(self) -> int | None:
        """Units that have not been opened are taken to be like those that have."""
        opened = sum(self._units[number].size for number in self._expected)
        games = sum(expected for _, expected in self._expected.values())
        return games * sum(unit.size for unit in self._units) // opened if opened else None

    def record(self) -> dict[str, Any]:
        """For run.json."""
        counts = {"read": self.games + self.filtered, "scored": self.scored}
        counts |= {"rejected": self.rejected.total(), "filtered": self.filtered}
        return {
            "complete": not self.unfinished() and not self.damage,
            "counts": counts | {"skipped_files": self.skipped_files},
            "rejected_by_reason": dict(self.rejected.most_common()),
            "damaged_files": self.damage,
            "stage_seconds": {stage: round(seconds, 2) for stage, seconds in self.seconds.items()},
        }
