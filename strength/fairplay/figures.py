"""What players did, beside what honest players of their field would have done in their place."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.measures import LOSS, figure_columns
from plyscore.strength.fairplay.signals import Signal, variance_of_sum


class Figure(NamedTuple):
    """A figure for each game or career, with an honest player's mean and sd."""

    observed: Array
    expected: Array
    sd: Array

    @classmethod
    def of(cls, sides: pa.Table, name: str, shifts: Array | float = 0) -> Self:
        """Read each side's figure, and expect it to be better by `shifts` of its sd."""
        observed, expected, sd = (floats(sides[column]) for column in figure_columns(name))
        if name == LOSS:
            return cls(observed, (expected - shifts * sd).clip(0), sd)
        return cls(observed, (expected + shifts * sd).clip(0, 1), sd)

    def columns(self, name: str) -> dict[str, Array]:
        return dict(zip(figure_columns(name), self, strict=True))

    @np.errstate(invalid="ignore", divide="ignore")
    def of_careers(self, careers: Careers, signal: Signal, is_mean: bool) -> "Figure":
        """Return each career's mean over moves, or its sum over games.

        The figure takes its persistence and its uncertainty from the `signal` that it goes with.
        """
        is_known = np.isfinite(self.observed + self.expected + signal.z)
        weights = np.where(is_known, signal.moves, 0)
        count = careers.total(weights)
        divisor = count if is_mean else np.ones(len(count))
        divisor = np.where(count > 0, divisor, np.nan)
        return Figure(
            careers.total(weights * self.observed) / divisor,
            careers.total(weights * self.expected) / divisor,
            np.sqrt(variance_of_sum(careers, weights * self.sd, signal)) / divisor,
        )
