import numpy as np
import pytest
import torch

from plyscore.games.pools import Population
from plyscore.ratingnet.beliefs import (
    RATING_SD,
    SKILL,
    in_points,
    joint_posterior,
    standardised,
    without_prior,
)
from plyscore.ratingnet.default.context import UNKNOWN_CONTROL
from plyscore.ratingnet.training.population import population_priors
from plyscore.ratingnet.training.priors import fit_priors


def priors_of(mean, sd):
    rng = np.random.default_rng(0)
    ratings = rng.normal(mean, sd, (20_000, 1)) + rng.normal(0, 40, (20_000, 2))
    return fit_priors(standardised(ratings), np.ones(20_000), np.zeros(20_000, int))


def as_tensor(priors):
    return torch.tensor(priors[None, UNKNOWN_CONTROL]).float()


def evidence_for(skill, sd):
    """Both colours' evidence of a level, with none of a lead."""
    precision = (RATING_SD / sd) ** 2
    shrunk = standardised(np.array(skill)) * precision / (1 + precision)
    half = [shrunk / 2, np.log(np.expm1(precision)) / 2, 0, -20]
    return torch.tensor([[[half, half]]]).float()


def points(belief):
    return in_points(belief.mean[0, 0, 0]).item(), RATING_SD * belief.variance[
        0, 0, 0
    ].sqrt().item()


def test_a_normal_population_gives_the_textbook_posterior():
    rating, sd = points(joint_posterior(evidence_for(1900, 300), as_tensor(priors_of(1500, 400))))
    assert (rating, sd) == pytest.approx((1756, np.hypot(240, 28)), abs=8)


def test_a_master_is_within_reach_on_a_site_of_amateurs():
    amateurs, masters = priors_of(1000, 400), priors_of(2500, 250)
    control = np.zeros(20_000, int)
    prior = as_tensor(population_priors(amateurs, masters, control, Population(1000, 400), 100))
    # A normal prior alone would give 2150 and 1000.
    assert points(joint_posterior(evidence_for(2600, 250), prior))[0] == pytest.approx(2550, abs=40)
    assert points(joint_posterior(evidence_for(1000, 250), prior))[0] == pytest.approx(1000, abs=10)


@pytest.mark.parametrize("mean", [1000, 2200])
def test_the_unshrunk_rating_is_on_the_scale_and_ignores_the_prior(mean):
    prior = as_tensor(priors_of(mean, 350))
    prior[:, SKILL] /= 2  # so a skill of 1714 goes with a rating of 1914
    assert points(without_prior(evidence_for(1714, 200), prior)) == pytest.approx(
        (1914, 401), abs=2
    )
