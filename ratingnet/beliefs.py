"""Combining a network's evidence with a prior, and the calibrated intervals that are reported.

The evidence is a normal likelihood for a skill that all pools share. A prior says which skill goes
with each rating of one scale, and how common each rating is, in any shape. Keeping the two apart
lets every pool and every skewed source teach the network without biasing it: each is trained under
its own prior, and scoring uses the population's.
"""

from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from plyscore.games.jit import Array
from plyscore.ratingnet.grid import posterior_means

RATING_MEAN, RATING_SD = 1514.0, 366.0  # ratings are standardised as in the paper
# A prior has these rows, and a column for each rating of a grid. The level is the players'
# mean rating, and a player's lead is half of their rating minus the opponent's. LEVEL and PLAYER
# hold log weights: of the level, and of one player's rating.
RATING, SKILL, LEVEL, PLAYER, LEAD_VARIANCE, PRIOR_ROWS = range(6)
_OPEN_LEAD_SD = 250 / RATING_SD
_RATINGS_OF_PEOPLE = 100, 3400  # a wide lead could carry a rating past these

Ratings = TypeVar("Ratings", Array, Tensor)


class Belief(NamedTuple):
    """The mean and variance of a standardised rating."""

    mean: Tensor
    variance: Tensor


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
    prior: Array | None = None  # its two columns are the mean and sd of a rating before any move


def standardised(ratings: Ratings) -> Ratings:
    return (ratings - RATING_MEAN) / RATING_SD


def in_points(values: Ratings) -> Ratings:
    return values * RATING_SD + RATING_MEAN


def _likelihood(evidence: Tensor) -> tuple[Tensor, Tensor]:
    """Return the likeliest value times the precision, and the precision.

    The evidence holds the posterior mean under a standard normal prior, and then the precision
    before a softplus.
    """
    precision = nn.functional.softplus(evidence[..., 1].contiguous())
    return evidence[..., 0] * (1 + precision), precision


def level_and_lead(evidence: Tensor, prior: Tensor, row: int = LEVEL) -> tuple[Belief, Belief]:
    """Return the level and the lead, from evidence that is games x stages x 4."""
    ratings = prior[:, RATING]
    mean, square, lead_variance = posterior_means(
        *_likelihood(evidence[..., :2]),
        prior[:, SKILL],
        prior[:, row],
        (ratings, ratings**2, prior[:, LEAD_VARIANCE]),
    )
    weighted, precision = _likelihood(evidence[..., 2:])
    variance = 1 / (precision + 1 / lead_variance)
    return Belief(mean, (square - mean**2).clamp(min=1e-3)), Belief(weighted * variance, variance)


def of_both_colours(evidence: Tensor) -> Tensor:
    """Return the evidence on the level and on White's lead, from each colour's (... x 2 x 4)."""
    white, black = evidence.unbind(-2)
    return white + black * evidence.new_tensor([1, 1, -1, 1])


def _by_colour(level: Belief, lead: Belief) -> Belief:
    means = torch.stack([level.mean + lead.mean, level.mean - lead.mean], -1)
    return Belief(means, (level.variance + lead.variance)[..., None].expand_as(means))


def joint_posterior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return White's and Black's ratings, from evidence that is games x stages x colours x 4."""
    return _by_colour(*level_and_lead(of_both_colours(evidence), prior))


def own_posterior(evidence: Tensor, prior: Tensor) -> tuple[Belief, Belief]:
    """Return each colour's rating and lead from its own evidence (games x stages x colours x 4)."""
    level, lead = (
        Belief(*(values.unflatten(1, (-1, 2)) for values in belief))
        for belief in level_and_lead(evidence.flatten(1, 2), prior, PLAYER)
    )
    return Belief(level.mean + lead.mean, level.variance), lead


def own_ratings(evidence: Tensor, prior: Tensor) -> Tensor:
    """Return the means of `own_posterior`, without assuming that the opponent is as strong."""
    lead_variance = prior[:, LEAD_VARIANCE].clamp(min=_OPEN_LEAD_SD**2)
    rating = own_posterior(evidence, prior.select_scatter(lead_variance, 1, LEAD_VARIANCE))[0]
    return rating.mean.clamp(*standardised(np.array(_RATINGS_OF_PEOPLE)))


def without_prior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return the likelihood of each colour's rating, which adds up over a player's games.

    It takes the skill to be a linear function of the rating, near the posterior.
    """
    both, ratings, skills = of_both_colours(evidence), prior[:, RATING], prior[:, SKILL]
    slopes = torch.gradient(skills, dim=1)[0] / torch.gradient(ratings, dim=1)[0]
    weighted, precision = _likelihood(both[..., :2])
    level, skill, slope = posterior_means(
        weighted, precision, skills, prior[:, LEVEL], (ratings, skills, slopes)
    )
    likeliest = level + (weighted / precision - skill) / slope
    return _by_colour(Belief(likeliest, 1 / (precision * slope**2)), level_and_lead(both, prior)[1])


def rating_prior(prior: Tensor) -> Belief:
    """Return the distribution of one player's rating before any move."""
    weights, ratings = prior[:, PLAYER].softmax(-1), prior[:, RATING]
    mean = (weights * ratings).sum(-1)
    return Belief(mean, (weights * ratings**2).sum(-1) - mean**2)


_QUANTILES = (0.1, 0.9)
_LENGTHS = (10, 35, 65, 120)  # plies; errors are measured around each, and interpolated between
_PRIOR_GAMES = 50  # a length's quantiles are shrunk towards the overall ones by this weight
_LEAST_GAMES = 50


class Interval(NamedTuple):
    """The ends of the 80% interval for games of each length, in the network's own sds."""

    plies: list[int]
    low: list[float]
    high: list[float]

    @classmethod
    def fit(cls, plies: Array, errors: Array, weights: Array) -> "Interval | None":
        """Fit an interval, or return None if there are too few games.

        `errors` are the true minus the estimated ratings (games x colours), in the network's sds.
        """
        if len(plies) < _LEAST_GAMES:
            return None

        def quantiles(rows: Array) -> Array:
            both = weights[rows].repeat(2)
            return np.quantile(
                errors[rows].ravel(), _QUANTILES, weights=both, method="inverted_cdf"
            )

        nearest, overall = np.abs(plies[:, None] - _LENGTHS).argmin(1), quantiles(plies > 0)
        ends = []
        for length in range(len(_LENGTHS)):
            alike = nearest == length
            own = quantiles(alike) if alike.any() else overall
            ends.append(overall + (own - overall) * alike.sum() / (alike.sum() + _PRIOR_GAMES))
        return cls(list(_LENGTHS), *np.round(ends, 4).T.tolist())

    def around(self, ratings: Array, sds: Array, plies: Array) -> tuple[Array, Array]:
        """Return the low and high ends of the interval around each rating."""
        low, high = (np.interp(plies, self.plies, end)[:, None] for end in (self.low, self.high))
        return ratings + low * sds, ratings + high * sds
