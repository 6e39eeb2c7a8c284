"""The 80% interval, measured on held-out players."""

from typing import NamedTuple

import numpy as np

from games.jit import Array

_SHARES = (0.1, 0.9)
_LENGTHS = (10, 35, 65, 120)  # plies; errors are measured around each, and interpolated between
_GAMES_OF_DOUBT = 300  # with this many, a length's own errors count as much as all lengths'
_LEAST_GAMES = 50


class Interval(NamedTuple):
    """How many of the network's standard deviations each end is from the rating."""

    plies: list[int]
    low: list[float]
    high: list[float]

    @classmethod
    def fit(cls, plies: Array, misses: Array) -> "Interval | None":
        """`misses` are true less estimated ratings (games x colours), in those deviations."""
        if len(plies) < _LEAST_GAMES:
            return None
        nearest, overall = np.abs(plies[:, None] - _LENGTHS).argmin(1), np.quantile(misses, _SHARES)
        ends = []
        for length in range(len(_LENGTHS)):
            alike = misses[nearest == length]
            own = np.quantile(alike, _SHARES) if len(alike) else overall
            ends.append(overall + (own - overall) * len(alike) / (len(alike) + _GAMES_OF_DOUBT))
        return cls(list(_LENGTHS), *np.round(ends, 4).T.tolist())

    def around(self, ratings: Array, sds: Array, plies: Array) -> tuple[Array, Array]:
        low, high = (np.interp(plies, self.plies, end)[:, None] for end in (self.low, self.high))
        return ratings + low * sds, ratings + high * sds
