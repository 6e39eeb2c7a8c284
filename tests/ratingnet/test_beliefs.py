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

GAMES = 20_000
CONTROLS = np.full(GAMES, UNKNOWN_CONTROL)
LEAD_SD = 28  # Each player is 40 points from the level, independently.


def priors_of(mean, sd):
    """Priors that are fitted to games whose level is normal."""
    rng = np.random.default_rng(0)
    levels = rng.normal(mean, sd, (GAMES, 1))
    ratings = levels + rng.normal(0, 40, (GAMES, 2))
    return fit_priors(standardised(ratings), np.ones(GAMES), CONTROLS)


def for_one_game(priors):
    return torch.tensor(priors[None, UNKNOWN_CONTROL]).float()


def evidence_for(skill, sd):
    """Evidence of a skill, half from each colour, with none of a lead."""
    precision = (RATING_SD / sd) ** 2
    posterior_mean = standardised(skill) * precision / (1 + precision)
    precision_before_softplus = np.log(np.expm1(precision))
    of_one_colour = [posterior_mean / 2, precision_before_softplus / 2, 0, -20]
    return torch.tensor([[[of_one_colour, of_one_colour]]]).float()


def whites_rating_and_sd(belief):
    return in_points(belief.mean[0, 0, 0]).item(), RATING_SD * belief.sd[0, 0, 0].item()


def test_a_normal_population_gives_the_textbook_posterior():
    prior = for_one_game(priors_of(1500, 400))
    posterior = joint_posterior(evidence_for(1900, 300), prior)
    # The normal prior 1500 ± 400 and the likelihood 1900 ± 300 give a level of 1756 ± 240.
    expected = 1756, np.hypot(240, LEAD_SD)
    assert whites_rating_and_sd(posterior) == pytest.approx(expected, abs=8)


def test_a_master_is_within_reach_on_a_site_of_amateurs():
    amateurs = priors_of(1000, 400)
    masters = priors_of(2500, 250)
    priors = population_priors(amateurs, masters, CONTROLS, Population(1000, 400), lowest=100)

    def rating_for(skill):
        posterior = joint_posterior(evidence_for(skill, 250), for_one_game(priors))
        rating, _ = whites_rating_and_sd(posterior)
        return rating

    assert rating_for(2600) == pytest.approx(2550, abs=40)  # A normal prior would give 2150.
    assert rating_for(1000) == pytest.approx(1000, abs=10)


@pytest.mark.parametrize("mean", [1000, 2200])
def test_the_unshrunk_rating_is_on_the_scale_and_ignores_the_prior(mean):
    prior = for_one_game(priors_of(mean, 350))
    prior[:, SKILL] /= 2  # Now a skill of 1714 goes with a rating of 1914.
    unshrunk = without_prior(evidence_for(1714, 200), prior)
    assert whites_rating_and_sd(unshrunk) == pytest.approx((1914, 401), abs=2)
