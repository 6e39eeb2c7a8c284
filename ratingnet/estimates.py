"""What a network says about some games, and the calibrated interval around its ratings."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array

_COVERAGE = 0.8
_LENGTHS = (10, 35, 65, 120)  # Errors are measured in games of about so many plies.
# The quantiles of a length are shrunk towards those of all games by the weight of this many games.
_SHRINKAGE_GAMES = 50
_LEAST_GAMES = 50

_WITH_CLOCKS = "with clocks"
_WITHOUT_CLOCKS = "without clocks"


class Estimates(NamedTuple):
    """A network's standardised ratings for some games, with a column for each colour.

    A network that has no such estimate gives None.
    """

    trajectories: Array  # all the games' plies, one after another
    whole: Array  # from the whole game
    sd: Array  # of `whole`, before calibration
    own_trajectories: Array | None = None  # from the side's own moves
    unshrunk: Array | None = None  # `whole` without the prior
    unshrunk_sd: Array | None = None
    prior: Array | None = None  # Its two columns are the mean and sd of a rating before any move.


def _ends(errors: Array, weights: Array, coverage: float) -> Array:
    """Return the ends of the central share of some weighted errors, which are games x colours."""
    quantiles = [(1 - coverage) / 2, (1 + coverage) / 2]
    side_weights = weights.repeat(2)
    return np.quantile(errors.ravel(), quantiles, weights=side_weights, method="inverted_cdf")


def _cautious_coverage(games: int) -> float:
    """Return 80% plus the standard error of measuring that on so many games.

    An interval that is too narrow misleads more than one that is too wide.
    """
    return _COVERAGE + np.sqrt(_COVERAGE * (1 - _COVERAGE) / games)


class Interval(NamedTuple):
    """The ends of the 80% interval for games of each length, in the network's own sds.

    They are quantiles of its errors on held-out games, and are interpolated between the lengths.
    """

    plies: list[int]
    low: list[float]
    high: list[float]

    @classmethod
    def fit(cls, plies: Array, errors: Array, weights: Array) -> Self | None:
        """Fit an interval, or return None if there are too few games.

        `errors` are the true minus the estimated ratings (games x colours), in the network's sds.
        """
        if len(plies) < _LEAST_GAMES:
            return None
        nearest_length = np.abs(plies[:, None] - _LENGTHS).argmin(axis=1)
        ends = []
        for index in range(len(_LENGTHS)):
            rows = nearest_length == index
            games = rows.sum()
            coverage = _cautious_coverage(games + _SHRINKAGE_GAMES)
            overall = _ends(errors, weights, coverage)
            own = _ends(errors[rows], weights[rows], coverage) if games else overall
            ends.append(overall + (own - overall) * games / (games + _SHRINKAGE_GAMES))
        low, high = np.round(ends, 4).T.tolist()
        return cls(list(_LENGTHS), low, high)

    def around(self, ratings: Array, sds: Array, plies: Array) -> tuple[Array, Array]:
        """Return the low and high ends of the interval around each rating (games x colours)."""
        low = np.interp(plies, self.plies, self.low)[:, None]
        high = np.interp(plies, self.plies, self.high)[:, None]
        return ratings + low * sds, ratings + high * sds


def interval_names(scale: str, by_clocks: bool) -> list[str]:
    """Return the names of a scale's intervals. Where two apply to a game, the later one counts.

    The paper's network states no sd, so only separate intervals can show how much clocks help it.
    """
    if by_clocks:
        return [scale, f"{scale} {_WITH_CLOCKS}", f"{scale} {_WITHOUT_CLOCKS}"]
    return [scale]


def applies_to(interval_name: str, games: pa.Table) -> Array:
    """Return whether the interval of this name is for each game."""
    scale, _, condition = interval_name.partition(" ")
    is_on_scale = mask_of(pc.equal(games["rating_scale"], scale))
    if not condition:
        return is_on_scale
    has_clocks = mask_of(games["clocks"].is_valid())
    return is_on_scale & (has_clocks if condition == _WITH_CLOCKS else ~has_clocks)
