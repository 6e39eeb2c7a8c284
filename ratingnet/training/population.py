"""The priors that a model scores with: those of a pool's players, with room for unusual ones."""

import numpy as np

from plyscore.games.jit import Array
from plyscore.games.pools import Population
from plyscore.ratingnet.beliefs import (
    LEAD_VARIANCE,
    LEVEL,
    PLAYER,
    RATING_SD,
    in_points,
    standardised,
)
from plyscore.ratingnet.default.context import CONTROLS, UNKNOWN_CONTROL
from plyscore.ratingnet.training.priors import GRID, LEAST_SD, normal_weights, with_heavier_tails

_WEIGHT_ROWS = [LEVEL, PLAYER]
# No rating is rarer than it would be in this share of the pool's training games.
_LEAST_SHARE_OF_THE_POOL = 0.1
_IMPOSSIBLE = -100  # the log weight of a rating below the lowest that a pool gives

# An outlier is a rating that is this many sds from the mean of a stated population.
_OUTLIER_SDS = 2.2
# Outliers keep at least this share of the weight that they have in the pool's training games.
_LEAST_SHARE_OF_OUTLIERS = 0.25
_LARGEST_ODDS_OF_OUTLIERS = 4
# A time control with fewer games says nothing about who plays it.
_LEAST_GAMES_OF_A_CONTROL = 1000


def _stated_weights(stated: Population, lead_variances: Array) -> Array:
    """Return the weights of the level and of one player's rating, as 2 x GRID_POINTS."""
    mean = standardised(stated.mean)
    player_sd = stated.sd / RATING_SD
    # A player's rating is the level plus the lead, so its variance is the sum of theirs.
    lead_variance = normal_weights(mean, player_sd) @ lead_variances
    level_variance = player_sd**2 - lead_variance
    variances = np.array([[level_variance], [player_sd**2]])
    sds = np.sqrt(variances.clip(min=LEAST_SD**2))
    return with_heavier_tails(normal_weights(mean, sds))


def _outlier_weights(stated: Population, of_the_pool: Array, control: Array) -> Array:
    """Return weights for ratings far outside a stated population, as CONTROLS x 2 x GRID_POINTS.

    They are large in a time control that only such players use, such as Titled Tuesday's.
    """
    is_outlier = np.abs(in_points(GRID) - stated.mean) > _OUTLIER_SDS * stated.sd
    weights = np.where(is_outlier, np.exp(of_the_pool[:, _WEIGHT_ROWS]), 0)

    # The outliers' weights sum to their share s of a control's games. Each is multiplied by the
    # odds s^2 / (1 - s^2), which stay small until outliers are most of the games.
    squared_share = weights.sum(axis=-1, keepdims=True) ** 2
    odds = squared_share / (1 - squared_share).clip(min=1e-3)
    odds = odds.clip(max=_LARGEST_ODDS_OF_OUTLIERS)
    games = np.bincount(control, minlength=CONTROLS)
    odds[games < _LEAST_GAMES_OF_A_CONTROL] = 0

    in_any_control = _LEAST_SHARE_OF_OUTLIERS * weights[UNKNOWN_CONTROL]
    return np.maximum(odds * weights, in_any_control)


def population_priors(
    typical: Array, of_the_pool: Array, control: Array, stated: Population | None, lowest: int
) -> Array:
    """Return the priors that a model scores with, as CONTROLS x PRIOR_ROWS x GRID_POINTS.

    They are `typical`, the priors of the reference games, or else those of a `stated` population.
    Their tails also cover `of_the_pool`, the priors of all the pool's training games, so that a
    master is within reach on a site of amateurs. `control` has the time control of each of those
    games, and `lowest` is the lowest rating that the pool gives. The weights need not sum to 1,
    since a softmax normalises them where they are used.
    """
    log_weights = typical[:, _WEIGHT_ROWS]
    if stated:
        of_population = _stated_weights(stated, typical[UNKNOWN_CONTROL, LEAD_VARIANCE])
        of_outliers = _outlier_weights(stated, of_the_pool, control)
        log_weights = np.log(np.maximum(of_population, of_outliers))

    floor = of_the_pool[UNKNOWN_CONTROL, _WEIGHT_ROWS] + np.log(_LEAST_SHARE_OF_THE_POOL)
    log_weights = np.maximum(log_weights, floor)
    is_too_low = in_points(GRID) < lowest - 1  # The margin allows for rounding.
    log_weights[..., is_too_low] = _IMPOSSIBLE

    priors = typical.copy()
    priors[:, _WEIGHT_ROWS] = log_weights
    return priors
