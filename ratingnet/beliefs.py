"""A network gives evidence, and a prior says who plays. Together they are a belief about a rating.

Keeping them apart lets skewed sources teach the network without moving its answers: each source is
trained under its own prior, and scoring uses the population's. All are normal distributions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from games.jit import Array

RATING_MEAN, RATING_SD = 1514.0, 366.0  # ratings are standardised as in the paper
# The columns of a prior: the two players' mean rating, and half of White's lead over Black.
LEVEL_MEAN, LEVEL_SD, LEAD_SD = range(3)


class Belief(NamedTuple):
    mean: Tensor
    variance: Tensor


def standardised(ratings: Array) -> Array:
    return (ratings - RATING_MEAN) / RATING_SD


def update(evidence: Tensor, mean: Tensor | float, variance: Tensor) -> Belief:
    """`evidence` is the mean under a standard prior, then the precision before a softplus."""
    precision = nn.functional.softplus(evidence[..., 1])
    combined = 1 / (precision + 1 / variance)
    return Belief((evidence[..., 0] * (1 + precision) + mean / variance) * combined, combined)


def about_both(evidence: Tensor, prior: Tensor) -> Belief:
    """From each colour's evidence (... x 2 x 4) on the game's level and on its own lead."""
    white, black = evidence.unbind(-2)
    level = update((white + black)[..., :2], prior[..., LEVEL_MEAN], prior[..., LEVEL_SD] ** 2)
    on_lead = torch.stack([(white - black)[..., 2], (white + black)[..., 3]], -1)
    lead = update(on_lead, 0.0, prior[..., LEAD_SD] ** 2)
    means = torch.stack([level.mean + lead.mean, level.mean - lead.mean], -1)
    return Belief(means, (level.variance + lead.variance)[..., None].expand_as(means))


def about_each(evidence: Tensor, prior: Tensor) -> Belief:
    """From each colour's evidence (... x 2 x 2) on its own rating, with no word of the other's."""
    variance = prior[..., LEVEL_SD, None] ** 2 + prior[..., LEAD_SD, None] ** 2
    return update(evidence, prior[..., LEVEL_MEAN, None], variance)


def given_opponent(evidence: Tensor, prior: Tensor, opponents: Tensor) -> Belief:
    """As `about_each`, for one who has been told the opponent's rating."""
    mean, level, lead = prior[:, LEVEL_MEAN, None], prior[:, LEVEL_SD, None], prior[:, LEAD_SD, None]
    variance = level**2 + lead**2
    correlation = (level**2 - lead**2) / variance
    return update(evidence, mean + correlation * (opponents - mean), variance * (1 - correlation**2))
