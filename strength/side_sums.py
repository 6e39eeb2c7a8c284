"""Sums over each side's plies."""

from typing import NamedTuple, Self

import numpy as np

from games.jit import Array
from games.replay import Replay


class SideSums(NamedTuple):
    """Each result has a value for White in every game, and then for Black in every game."""

    of_ply: Array
    sides: int

    @classmethod
    def of(cls, replay: Replay) -> Self:
        games = len(replay.plies)
        return cls(np.repeat(np.arange(games), replay.plies) + games * replay.movers(), 2 * games)

    def total(self, values: Array, counted: Array) -> Array:
        return np.bincount(self.of_ply, np.where(counted, values, 0), self.sides).astype(float)

    def size(self, counted: Array) -> Array:
        return np.bincount(self.of_ply, counted, self.sides).astype(float)

    def mean(self, values: Array, counted: Array) -> Array:
        return self.total(values, counted) / self.size(counted)

    def weighted_mean(self, values: Array, weights: Array, counted: Array) -> Array:
        return self.total(weights * values, counted) / self.total(weights, counted)

    def sample_sd(self, values: Array, counted: Array) -> Array:
        deviations = values - self.mean(values, counted)[self.of_ply]
        return np.sqrt(self.total(deviations**2, counted) / (self.size(counted) - 1))
