"""A network gives evidence, and a prior says who plays. Together they are a belief about a rating.

Keeping them apart lets skewed sources teach the network without moving its answers: each source is
trained under its own prior, and scoring uses the population's. All are normal distributions.
"""

from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from plyscore.games.jit import Array

RATING_MEAN, RATING_SD = 1514.0, 366.0  # ratings are standardised as in the paper
# The columns of a prior: the two players' mean rating, and half of White's lead over Black.
LEVEL_MEAN, LEVEL_SD, LEAD_SD = range(3)

Ratings = TypeVar("Ratings", Array, Tensor)


class Belief(NamedTuple):
    mean: Tensor
    variance: Tensor


class Estimates(NamedTuple):
    """Standardised, with a column for each colour."""

    trajectories: Array  # all the games' plies, one after another
    whole: Array
    sd: Array  # of `whole`, before calibration
    own: Array  # from the side's own moves
    prior: Array  # the mean and sd of a rating before any move, in place of the colours


def standardised(ratings: Ratings) -> Ratings:
    return (ratings - RATING_MEAN) / RATING_SD


def in_points(values: Ratings) -> Ratings:
    return values * RATING_SD + RATING_MEAN


def update(evidence: Tensor, mean: Tensor | float, variance: Tensor) -> Belief:
    """`evidence` is the mean under a standard prior, then the precision before a softplus."""
    precision = nn.functional.softplus(evidence[..., 1].contiguous())
    combined = 1 / (precision + 1 / variance)
    return Belief((evidence[..., 0] * (1 + precision) + mean / variance) * combined, combined)


def level_and_lead(evidence: Tensor, prior: Tensor) -> tuple[Belief, Belief]:
    """From each colour's evidence (... x 2 x 4) on the game's level and on its own lead."""
    white, black = evidence.unbind(-2)
    both = white + black
    level = update(both[..., :2], prior[..., LEVEL_MEAN], prior[..., LEVEL_SD] ** 2)
    on_lead = torch.stack([white[..., 2] - black[..., 2], both[..., 3]], -1)
    return level, update(on_lead, 0.0, prior[..., LEAD_SD] ** 2)


def about_both(evidence: Tensor, prior: Tensor) -> Belief:
    """White's and Black's ratings, from the same evidence."""
    level, lead = level_and_lead(evidence, prior)
    means = torch.stack([level.mean + lead.mean, level.mean - lead.mean], -1)
    return Belief(means, (level.variance + lead.variance)[..., None].expand_as(means))


def before_any_move(prior: Tensor) -> Belief:
    return Belief(prior[..., LEVEL_MEAN], prior[..., LEVEL_SD] ** 2 + prior[..., LEAD_SD] ** 2)


def about_each(evidence: Tensor, prior: Tensor) -> Belief:
    """From each colour's evidence (... x 2 x 2) on its own rating, with no word of the other's."""
    return update(evidence, *before_any_move(prior[..., None, :]))


def given_opponent(evidence: Tensor, prior: Tensor, opponents: Tensor) -> Belief:
    """As `about_each`, for one who has been told the opponent's rating."""
    mean, level, lead = prior[..., None].unbind(-2)
    variance = level**2 + lead**2
    correlation = (level**2 - lead**2) / variance
    expected = mean + correlation * (opponents - mean)
    return update(evidence, expected, variance * (1 - correlation**2))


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
