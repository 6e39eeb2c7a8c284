"""Normal distributions over ratings, and the calibrated intervals that are reported from them.

A network gives evidence, which is combined with a prior here. Keeping the two apart lets a skewed
source teach the network without biasing it: each source is trained under its own prior, and scoring
uses the population's.
"""

from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from plyscore.games.jit import Array

RATING_MEAN, RATING_SD = 1514.0, 366.0  # ratings are standardised as in the paper
# The columns of a prior. The level is the players' mean rating, and the lead is half of White's
# rating minus Black's.
LEVEL_MEAN, LEVEL_SD, LEAD_SD = range(3)

Ratings = TypeVar("Ratings", Array, Tensor)


class Belief(NamedTuple):
    """A normal distribution over a standardised rating."""

    mean: Tensor
    variance: Tensor


class Estimates(NamedTuple):
    """A network's standardised ratings for some games, with a column for each colour."""

    trajectories: Array  # all the games' plies, one after another
    whole: Array  # from the whole game
    sd: Array  # of `whole`, before calibration
    own: Array  # from the side's own moves
    prior: Array  # its two columns are the mean and sd of a rating before any move


def standardised(ratings: Ratings) -> Ratings:
    return (ratings - RATING_MEAN) / RATING_SD


def in_points(values: Ratings) -> Ratings:
    return values * RATING_SD + RATING_MEAN


def update(evidence: Tensor, mean: Tensor | float, variance: Tensor) -> Belief:
    """Return the posterior from some evidence and a normal prior.

    The evidence holds the posterior mean under a standard normal prior, and then the precision
    before a softplus.
    """
    precision = nn.functional.softplus(evidence[..., 1].contiguous())
    combined = 1 / (precision + 1 / variance)
    return Belief((evidence[..., 0] * (1 + precision) + mean / variance) * combined, combined)


def level_and_lead(evidence: Tensor, prior: Tensor) -> tuple[Belief, Belief]:
    """Return the level and the lead, from both colours' evidence (... x 2 x 4)."""
    white, black = evidence.unbind(-2)
    both = white + black
    level = update(both[..., :2], prior[..., LEVEL_MEAN], prior[..., LEVEL_SD] ** 2)
    on_lead = torch.stack([white[..., 2] - black[..., 2], both[..., 3]], -1)
    return level, update(on_lead, 0.0, prior[..., LEAD_SD] ** 2)


def joint_posterior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return White's and Black's ratings, from both colours' evidence (... x 2 x 4)."""
    level, lead = level_and_lead(evidence, prior)
    means = torch.stack([level.mean + lead.mean, level.mean - lead.mean], -1)
    return Belief(means, (level.variance + lead.variance)[..., None].expand_as(means))


def rating_prior(prior: Tensor) -> Belief:
    """Return the distribution of one player's rating before any move."""
    return Belief(prior[..., LEVEL_MEAN], prior[..., LEVEL_SD] ** 2 + prior[..., LEAD_SD] ** 2)


def own_posterior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return each colour's rating from its own evidence alone (... x 2 x 2)."""
    return update(evidence, *rating_prior(prior[..., None, :]))


def posterior_given_opponent(evidence: Tensor, prior: Tensor, opponents: Tensor) -> Belief:
    """Return what `own_posterior` would, if the opponent's rating were known."""
    mean, level, lead = prior[..., None].unbind(-2)
    variance = level**2 + lead**2
    correlation = (level**2 - lead**2) / variance
    expected = mean + correlation * (opponents - mean)
    return update(evidence, expected, variance * (1 - correlation**2))


_QUANTILES = (0.1, 0.9)
_LENGTHS = (10, 35, 65, 120)  # plies; errors are measured around each, and interpolated between
_PRIOR_GAMES = 300  # a length's quantiles are shrunk towards the overall ones by this weight
_LEAST_GAMES = 50


class Interval(NamedTuple):
    """The ends of the 80% interval for games of each length, in the network's own sds."""

    plies: list[int]
    low: list[float]
    high: list[float]

    @classmethod
    def fit(cls, plies: Array, errors: Array) -> "Interval | None":
        """Fit an interval, or return None if there are too few games.

        `errors` are the true minus the estimated ratings (games x colours), in the network's sds.
        """
        if len(plies) < _LEAST_GAMES:
            return None
        nearest, overall = (
            np.abs(plies[:, None] - _LENGTHS).argmin(1),
            np.quantile(errors, _QUANTILES),
        )
        ends = []
        for length in range(len(_LENGTHS)):
            alike = errors[nearest == length]
            own = np.quantile(alike, _QUANTILES) if len(alike) else overall
            ends.append(overall + (own - overall) * len(alike) / (len(alike) + _PRIOR_GAMES))
        return cls(list(_LENGTHS), *np.round(ends, 4).T.tolist())

    def around(self, ratings: Array, sds: Array, plies: Array) -> tuple[Array, Array]:
        """Return the low and high ends of the interval around each rating."""
        low, high = (np.interp(plies, self.plies, end)[:, None] for end in (self.low, self.high))
        return ratings + low * sds, ratings + high * sds
