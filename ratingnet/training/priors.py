"""Fitting priors: how common each rating is in some games, for each time control."""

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
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL, CONTROLS, UNKNOWN_CONTROL
from plyscore.ratingnet.grid import GRID_POINTS

GRID = standardised(np.linspace(50, 3500, GRID_POINTS))
_STEP = GRID[1] - GRID[0]
# A group's moments are shrunk towards the wider ones, and its histogram towards a normal curve,
# by the weight of this many games.
_GAMES_FOR_MOMENTS, _GAMES_FOR_SHAPE = 40, 300
_LEAST_SD, _LEAST_LEAD_SD = 0.4, 0.08
# A rating is never rarer than these shares of a wider normal curve, and of the pool's games.
_WIDE_SHARE, _WIDENING, _POOL_SHARE = 0.03, 2.2, 0.1
_NEVER = -100  # the log weight of a rating below the lowest that a pool gives
_FAR_SDS, _FAR_SHARE, _LARGEST_ODDS, _GAMES_FOR_ODDS = 2.2, 0.25, 4, 1000


def _normal(mean: Array | float, sd: Array | float) -> Array:
    weights = np.exp(-(((GRID - mean) / sd) ** 2) / 2) + 1e-30
    return weights / weights.sum(-1, keepdims=True)


def _spread(ratings: Array) -> Array:
    """Return each rating's weights on the grid, which are shared between its two neighbours."""
    return (1 - np.abs(ratings.clip(GRID[0], GRID[-1])[:, None] - GRID) / _STEP).clip(0)


def _shrunk(values: Array, weights: Array, places: Array, wider: Array, games: float) -> Array:
    sums = np.stack([np.bincount(places, weights * row, len(wider)) for row in values.T], 1)
    return (sums + games * wider) / (np.bincount(places, weights, len(wider))[:, None] + games)


def _by_control(values: Array, weights: Array, control: Array, start: Array) -> Array:
    """Return the mean values for each time control, shrunk towards those of its time class."""
    means = _shrunk(values, weights, control * 0, start[None], 1).repeat(CONTROLS, 0)
    overall = means[0]
    for places in (CLASS_OF_CONTROL[control], control):
        means = _shrunk(values, weights, places, means[CLASS_OF_CONTROL], _GAMES_FOR_MOMENTS)
    means[UNKNOWN_CONTROL] = overall
    return means


def _with_tails(weights: Array) -> Array:
    mean = (weights @ GRID)[..., None]
    sd = np.sqrt((weights * (GRID - mean) ** 2).sum(-1, keepdims=True))
    return np.maximum(weights, _WIDE_SHARE * _normal(mean, _WIDENING * sd))


def _log_weights(ratings: Array, weights: Array, control: Array) -> Array:
    powers, spread = np.stack([ratings, ratings**2], 1), _spread(ratings)
    mean, square = _by_control(powers, weights, control, np.array([0.0, 1.0])).T[..., None]
    normal = _normal(mean, np.sqrt((square - mean**2).clip(_LEAST_SD**2)))
    shapes = _shrunk(spread, weights, control, normal, _GAMES_FOR_SHAPE)
    shapes[UNKNOWN_CONTROL] = _shrunk(spread, weights, control * 0, normal[:1], _GAMES_FOR_SHAPE)[0]
    return np.log(_with_tails(shapes))


def _lead_variances(ratings: Array, weights: Array, control: Array) -> Array:
    """Return the variance of the lead, as a factor for the time control times one for the level."""
    squares = (ratings[:, :1] - ratings[:, 1:]) ** 2 / 4
    of_control = _by_control(squares, weights, control, np.array([0.04])).clip(_LEAST_LEAD_SD**2)
    near = _spread(ratings.mean(1)).T * weights
    ratios = (squares / of_control[control])[:, 0]
    of_level = (near @ ratios + _GAMES_FOR_SHAPE) / (near.sum(1) + _GAMES_FOR_SHAPE)
    return (of_control * of_level).clip(_LEAST_LEAD_SD**2)


def fit_priors(ratings: Array, weights: Array, control: Array) -> Array:
    """Return a prior for each time control, in which the skill is the rating."""
    level = _log_weights(ratings.mean(1), weights, control)
    player = _log_weights(ratings.ravel(), weights.repeat(2) / 2, control.repeat(2))
    rows = GRID, GRID, level, player, _lead_variances(ratings, weights, control)
    return np.stack(np.broadcast_arrays(*rows), 1)


def _of_stated(stated: Population, lead_variance: Array, of_the_pool: Array, games: Array) -> Array:
    """Return weights for a stated population, with a share for training games far outside it.

    That share is large in a time control that only they play, such as Titled Tuesday's. A control
    with few `games` of its own says nothing about who plays it.
    """
    mean, variance = standardised(np.array(stated.mean)), (stated.sd / RATING_SD) ** 2
    lead = _normal(mean, variance**0.5) @ lead_variance
    usual = _with_tails(_normal(mean, np.sqrt([[variance - lead], [variance]]).clip(_LEAST_SD)))
    far = of_the_pool * (np.abs(GRID - mean) > _FAR_SDS * variance**0.5)
    share = far.sum(-1, keepdims=True)
    odds = (share**2 / (1 - share**2).clip(1e-3)).clip(max=_LARGEST_ODDS)
    odds *= games[:, None, None] >= _GAMES_FOR_ODDS
    return np.maximum(usual, np.maximum(odds * far, _FAR_SHARE * far[UNKNOWN_CONTROL]))


def population_priors(
    typical: Array, of_the_pool: Array, control: Array, stated: Population | None, lowest: int
) -> Array:
    """Return the priors that a model scores with.

    They are those of the typical games or the stated population. Their tails also cover the pool's
    other training games, so that a master is within reach on a site of amateurs. `control`
    has the time control of each of the pool's games.
    """
    priors, rows = typical.copy(), [LEVEL, PLAYER]
    if stated:
        lead_variance = typical[UNKNOWN_CONTROL, LEAD_VARIANCE]
        weights, games = np.exp(of_the_pool[:, rows]), np.bincount(control, minlength=CONTROLS)
        priors[:, rows] = np.log(_of_stated(stated, lead_variance, weights, games))
    rare = of_the_pool[UNKNOWN_CONTROL, rows] + np.log(_POOL_SHARE)
    priors[:, rows] = np.where(
        in_points(GRID) < lowest - 1, _NEVER, np.maximum(priors[:, rows], rare)
    )
    return priors


def density(priors: Array, ratings: Array) -> Array:
    """Return how common each game's level is under some priors, whatever the time control."""
    return np.interp(ratings.mean(1), GRID, np.exp(priors[UNKNOWN_CONTROL, LEVEL]))
