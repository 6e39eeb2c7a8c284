"""Estimates over each player's last games.

The model has one random effect. A game's error is the sum of a part that belongs to the player,
which is the same in all their games, and a part that is the game's own. If any two games' errors
have the correlation r, the mean of n has 1 + r (n - 1) times the variance that it would have if
they were independent. So the games' evidence is added up and divided by that design effect. The
prior is applied last, so that it pulls towards the mean only once.
"""

from typing import NamedTuple, Self

import numpy as np

from plyscore.games.jit import Array
from plyscore.strength.calibration.scales import Evidence
from plyscore.strength.careers import Careers

WINDOW = 10  # games


class Windows(NamedTuple):
    """For each row that has evidence, the sum over it and the career's games just before it."""

    rows: Array
    games: Array  # in each window
    totals: Evidence

    @classmethod
    def of(cls, careers: Careers, evidence: Evidence) -> Self:
        rows = np.flatnonzero(~np.isnan(evidence.weighted))
        career_of_row = careers.of_row[rows]
        first_of_career = np.searchsorted(career_of_row, career_of_row)
        games_so_far = np.arange(len(rows)) - first_of_career + 1
        games = np.minimum(games_so_far, WINDOW)

        values = np.array(evidence)[:, rows]
        totals = np.zeros_like(values)
        for games_back in range(WINDOW):
            earlier = np.roll(values, games_back, axis=1)
            totals += np.where(games_back < games, earlier, 0)
        return cls(rows, games, Evidence(*totals))

    def where(self, is_kept: Array) -> "Windows":
        totals = Evidence._make(total[is_kept] for total in self.totals)
        return Windows(self.rows[is_kept], self.games[is_kept], totals)

    def estimate(self, correlation: Array) -> tuple[Array, Array]:
        """Return each window's estimate and its standard error, given r for each."""
        design_effect = 1 + correlation * (self.games - 1)
        combined = Evidence(
            precision=self.totals.precision / design_effect,
            weighted=self.totals.weighted / design_effect,
            prior_precision=self.totals.prior_precision / self.games,
            prior_weighted=self.totals.prior_weighted / self.games,
        )
        return combined.estimate()


def rolling(careers: Careers, evidence: Evidence, persistence: Array) -> tuple[Array, Array]:
    """Return the estimate and its standard error after each row, from the last WINDOW games.

    `persistence` is the correlation r at each row. A row whose evidence is NaN changes nothing.
    """
    windows = Windows.of(careers, evidence)
    estimates, errors = windows.estimate(persistence[windows.rows])
    estimates = at_every_row(careers, windows.rows, estimates)
    errors = at_every_row(careers, windows.rows, errors)
    return estimates, errors


def at_every_row(careers: Careers, rows: Array, values: Array) -> Array:
    """Return the career's latest value at each row, given the values at some rows."""
    known = np.full(len(careers.of_row), np.nan)
    known[rows] = values
    return careers.carried(known)
