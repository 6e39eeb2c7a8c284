"""Combining the default network's evidence with a prior, which gives beliefs about ratings.

Ratings are standardised here, and a game's two ratings are modelled as

    White = level + lead
    Black = level - lead

The level has a prior of any shape, as weights on a grid of ratings. Each of those ratings goes with
a skill, which all pools share. Given the level, the lead is normal around 0. The network's evidence
is two normal likelihoods: one for the skill, and one for the lead. Bayes' rule does the rest.

Keeping evidence and prior apart lets every pool and every skewed source teach the network without
biasing it: each is trained under its own prior, and scoring uses the population's.

Evidence is games x stages x colours x EVIDENCE_WIDTH, where a stage is any moment of a game, such
as a ply. A prior is games x PRIOR_ROWS x GRID_POINTS.
"""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import softplus

from plyscore.games.jit import Array
from plyscore.ratingnet.grid import Likelihood, posterior_means

# Ratings are standardised as in the paper.
RATING_MEAN = 1514.0
RATING_SD = 366.0

# Evidence has two numbers about the skill, and then two about the lead. Each pair is the posterior
# mean under a standard normal prior, and the precision before a softplus.
EVIDENCE_WIDTH = 4
_ABOUT_THE_SKILL = slice(0, 2)
_ABOUT_THE_LEAD = slice(2, 4)
_WITH_THE_LEAD_REVERSED = [1, 1, -1, 1]

# A prior has these rows, and a column for each point of the grid.
RATING = 0
SKILL = 1  # the skill that goes with the rating
LEVEL = 2  # the log weight of the rating as a game's level
PLAYER = 3  # the log weight of the rating as one player's
LEAD_VARIANCE = 4  # the variance of the lead in games at this level
PRIOR_ROWS = 5

_LEAST_LEVEL_VARIANCE = 1e-3  # All the weight may fall on one point of the grid.
_UNEVEN_LEAD_SD = 250 / RATING_SD  # for players who were not paired by their ratings
# A wide lead could carry a rating past these, which no person has.
_LOWEST_RATING = 100.0
_HIGHEST_RATING = 3400.0

Ratings = TypeVar("Ratings", float, Array, Tensor)


class Belief(NamedTuple):
    """The mean and variance of a standardised rating."""

    mean: Tensor
    variance: Tensor

    @property
    def sd(self) -> Tensor:
        return self.variance.sqrt()


def standardised(ratings: Ratings) -> Ratings:
    """Convert ratings from points to the standardised scale."""
    return (ratings - RATING_MEAN) / RATING_SD


def in_points(ratings: Ratings) -> Ratings:
    """Convert ratings from the standardised scale to points."""
    return ratings * RATING_SD + RATING_MEAN


def _likelihood(pair: Tensor) -> Likelihood:
    """Return the likelihood that one pair of the evidence stands for."""
    precision = softplus(pair[..., 1].contiguous())
    # Under a standard normal prior, the posterior mean is precision * mean / (1 + precision).
    posterior_mean = pair[..., 0]
    return Likelihood(weighted_mean=posterior_mean * (1 + precision), precision=precision)


def of_both_colours(evidence: Tensor) -> Tensor:
    """Add up the colours' evidence, which gives evidence on the level and on White's lead.

    The raw numbers are added, and not their likelihoods. The network is trained under this rule.
    """
    white, black = evidence.unbind(-2)
    return white + black * evidence.new_tensor(_WITH_THE_LEAD_REVERSED)


def level_and_lead(
    evidence: Tensor, prior: Tensor, weights_row: int = LEVEL
) -> tuple[Belief, Belief]:
    """Return the posteriors of the level and the lead, as games x stages.

    This evidence has no dimension for the colours. `weights_row` is the prior's LEVEL or PLAYER.
    """
    ratings = prior[:, RATING]
    mean, mean_square, prior_lead_variance = posterior_means(
        _likelihood(evidence[..., _ABOUT_THE_SKILL]),
        skills=prior[:, SKILL],
        log_priors=prior[:, weights_row],
        values=(ratings, ratings**2, prior[:, LEAD_VARIANCE]),
    )

    # The lead's prior and likelihood are both normal, so their precisions add.
    of_lead = _likelihood(evidence[..., _ABOUT_THE_LEAD])
    lead_variance = 1 / (of_lead.precision + 1 / prior_lead_variance)

    level = Belief(mean, (mean_square - mean**2).clamp(min=_LEAST_LEVEL_VARIANCE))
    lead = Belief(of_lead.weighted_mean * lead_variance, lead_variance)
    return level, lead


def _by_colour(level: Belief, lead: Belief) -> Belief:
    """Return White's and Black's ratings, in a new last dimension."""
    means = torch.stack([level.mean + lead.mean, level.mean - lead.mean], dim=-1)
    variance = level.variance + lead.variance
    return Belief(means, variance[..., None].expand_as(means))


def joint_posterior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return both ratings from both colours' evidence, as games x stages x colours."""
    level, lead = level_and_lead(of_both_colours(evidence), prior)
    return _by_colour(level, lead)


def own_posterior(evidence: Tensor, prior: Tensor) -> tuple[Belief, Belief]:
    """Return each colour's rating and lead from its own evidence, as games x stages x colours."""

    def with_colours(belief: Belief) -> Belief:
        return Belief(belief.mean.unflatten(1, (-1, 2)), belief.variance.unflatten(1, (-1, 2)))

    # Each colour's evidence is treated as a stage of its own.
    level, lead = map(with_colours, level_and_lead(evidence.flatten(1, 2), prior, PLAYER))
    # The PLAYER prior already has the whole spread of one player's rating, so the lead moves the
    # mean but adds no variance.
    return Belief(level.mean + lead.mean, level.variance), lead


def own_ratings(evidence: Tensor, prior: Tensor) -> Tensor:
    """Return the means of `own_posterior`, without assuming that the opponent is as strong."""
    wide_lead_variance = prior[:, LEAD_VARIANCE].clamp(min=_UNEVEN_LEAD_SD**2)
    wide_prior = prior.select_scatter(wide_lead_variance, dim=1, index=LEAD_VARIANCE)
    rating, _ = own_posterior(evidence, wide_prior)
    return rating.mean.clamp(standardised(_LOWEST_RATING), standardised(_HIGHEST_RATING))


def without_prior(evidence: Tensor, prior: Tensor) -> Belief:
    """Return both ratings without the prior's pull on the level, as games x stages x colours.

    This is a likelihood, so it adds up over a player's games. The evidence is about the skill, and
    is carried over to the rating by the delta method: along the tangent of the skill's curve, near
    the posterior mean.
    """
    joint = of_both_colours(evidence)
    of_skill = _likelihood(joint[..., _ABOUT_THE_SKILL])
    ratings = prior[:, RATING]
    skills = prior[:, SKILL]
    (skill_steps,) = torch.gradient(skills, dim=1)
    (rating_steps,) = torch.gradient(ratings, dim=1)
    slopes = skill_steps / rating_steps

    rating, skill, slope = posterior_means(
        of_skill, skills, log_priors=prior[:, LEVEL], values=(ratings, skills, slopes)
    )
    likeliest_skill = of_skill.weighted_mean / of_skill.precision
    level = Belief(
        mean=rating + (likeliest_skill - skill) / slope,
        variance=1 / (of_skill.precision * slope**2),
    )
    _, lead = level_and_lead(joint, prior)
    return _by_colour(level, lead)


def rating_prior(prior: Tensor) -> Belief:
    """Return the distribution of one player's rating before any move, for each game."""
    weights = prior[:, PLAYER].softmax(-1)
    ratings = prior[:, RATING]
    mean = (weights * ratings).sum(-1)
    mean_square = (weights * ratings**2).sum(-1)
    return Belief(mean, mean_square - mean**2)
