"""Fitting priors: how common each rating is in some games, for each time control.

Ratings are standardised here. Every estimate for a small group is shrunk towards that of a wider
one, as if some more games had given the wider estimate.
"""

import numpy as np

from plyscore.games.jit import Array
from plyscore.ratingnet.beliefs import (
    LEAD_VARIANCE,
    LEVEL,
    PLAYER,
    PRIOR_ROWS,
    RATING,
    SKILL,
    standardised,
)
from plyscore.ratingnet.default.context import CLASS_OF_CONTROL, CLASSES, CONTROLS, UNKNOWN_CONTROL
from plyscore.ratingnet.grid import GRID_POINTS

GRID = standardised(np.linspace(50, 3500, GRID_POINTS))
_GRID_STEP = GRID[1] - GRID[0]

# Moments are shrunk towards a wider group's, and a histogram towards a normal curve, by the weight
# of this many games.
_SHRINKAGE_GAMES_OF_MOMENTS = 40
_SHRINKAGE_GAMES_OF_SHAPES = 300

# These are assumed where there are no games at all.
_STANDARD_MOMENTS = np.array([0.0, 1.0])  # a rating's mean, and its mean square
_USUAL_LEAD_VARIANCE = np.array([0.04])

LEAST_SD = 0.4
_LEAST_LEAD_SD = 0.08
_LEAST_WEIGHT = 1e-30  # This keeps logarithms finite.

# No rating is rarer than it would be in this share of a normal curve that is so many times as wide.
_TAIL_SHARE = 0.03
_TAIL_WIDENING = 2.2


def normal_weights(mean: Array | float, sd: Array | float) -> Array:
    """Return a normal curve as weights on the grid, which sum to 1 in the last dimension."""
    z_scores = (GRID - mean) / sd
    weights = np.exp(-(z_scores**2) / 2) + _LEAST_WEIGHT
    return weights / weights.sum(axis=-1, keepdims=True)


def with_heavier_tails(weights: Array) -> Array:
    """Return weights on the grid, raised where they fall below a wide normal curve."""
    mean = (weights @ GRID)[..., None]
    variance = (weights * (GRID - mean) ** 2).sum(axis=-1, keepdims=True)
    tails = _TAIL_SHARE * normal_weights(mean, _TAIL_WIDENING * np.sqrt(variance))
    return np.maximum(weights, tails)


def _linear_bins(ratings: Array) -> Array:
    """Share each rating between the two nearest points of the grid, as ratings x GRID_POINTS."""
    within_the_grid = ratings.clip(GRID[0], GRID[-1])
    steps_away = np.abs(within_the_grid[:, None] - GRID) / _GRID_STEP
    return (1 - steps_away).clip(min=0)


def _shrunk_means(
    values: Array, weights: Array, groups: Array, targets: Array, shrinkage_games: float
) -> Array:
    """Return each group's weighted mean of the `values`, shrunk towards its row of `targets`.

    `values` has a row for each game. `targets` and the result have a row for each group.
    """

    def sums_by_group(terms: Array) -> Array:
        return np.bincount(groups, weights=terms, minlength=len(targets))

    sums = np.stack([sums_by_group(weights * column) for column in values.T], axis=1)
    games = sums_by_group(weights)[:, None]
    return (sums + shrinkage_games * targets) / (games + shrinkage_games)


def _shrunk_mean(values: Array, weights: Array, target: Array, shrinkage_games: float) -> Array:
    """Do as `_shrunk_means` does, for all the games as one group."""
    one_group = np.zeros(len(values), int)
    return _shrunk_means(values, weights, one_group, target[None], shrinkage_games)[0]


def _means_by_control(values: Array, weights: Array, control: Array, default: Array) -> Array:
    """Return the mean values of each time control, as CONTROLS x columns.

    A control's are shrunk towards its time class's, and those towards the means of all the games.
    An unknown control gets the means of all the games.
    """
    overall = _shrunk_mean(values, weights, default, shrinkage_games=1)
    of_classes = _shrunk_means(
        values,
        weights,
        groups=CLASS_OF_CONTROL[control],
        targets=np.tile(overall, (CLASSES, 1)),
        shrinkage_games=_SHRINKAGE_GAMES_OF_MOMENTS,
    )
    of_controls = _shrunk_means(
        values,
        weights,
        groups=control,
        targets=of_classes[CLASS_OF_CONTROL],
        shrinkage_games=_SHRINKAGE_GAMES_OF_MOMENTS,
    )
    of_controls[UNKNOWN_CONTROL] = overall
    return of_controls


def _log_weights(ratings: Array, weights: Array, control: Array) -> Array:
    """Return how common each rating is, as CONTROLS x GRID_POINTS.

    Each control's histogram is shrunk towards a normal curve with that control's mean and sd.
    """
    powers = np.stack([ratings, ratings**2], axis=1)
    moments = _means_by_control(powers, weights, control, _STANDARD_MOMENTS)
    mean, mean_square = np.split(moments, 2, axis=1)
    variance = (mean_square - mean**2).clip(min=LEAST_SD**2)
    normals = normal_weights(mean, np.sqrt(variance))

    bins = _linear_bins(ratings)
    histograms = _shrunk_means(bins, weights, control, normals, _SHRINKAGE_GAMES_OF_SHAPES)
    histograms[UNKNOWN_CONTROL] = _shrunk_mean(
        bins, weights, normals[UNKNOWN_CONTROL], _SHRINKAGE_GAMES_OF_SHAPES
    )
    return np.log(with_heavier_tails(histograms))


def _lead_variances(ratings: Array, weights: Array, control: Array) -> Array:
    """Return the variance of the lead, as CONTROLS x GRID_POINTS.

    It is modelled as a variance for the time control, times a factor for the level.
    """
    white, black = np.split(ratings, 2, axis=1)
    squared_leads = ((white - black) / 2) ** 2
    of_controls = _means_by_control(squared_leads, weights, control, _USUAL_LEAD_VARIANCE)
    of_controls = of_controls.clip(min=_LEAST_LEAD_SD**2)

    # A level's factor is the mean of these ratios in the games near it, shrunk towards 1.
    ratios = (squared_leads / of_controls[control])[:, 0]
    nearness = _linear_bins(ratings.mean(axis=1)).T * weights  # GRID_POINTS x games
    sums = nearness @ ratios + _SHRINKAGE_GAMES_OF_SHAPES
    games = nearness.sum(axis=1) + _SHRINKAGE_GAMES_OF_SHAPES
    of_levels = sums / games
    return (of_controls * of_levels).clip(min=_LEAST_LEAD_SD**2)


def fit_priors(ratings: Array, weights: Array, control: Array) -> Array:
    """Return CONTROLS x PRIOR_ROWS x GRID_POINTS of priors, in which the skill is the rating.

    `ratings` is games x colours. `weights` and `control` have a value for each game.
    """
    priors = np.empty((CONTROLS, PRIOR_ROWS, GRID_POINTS))
    priors[:, RATING] = GRID
    priors[:, SKILL] = GRID
    priors[:, LEVEL] = _log_weights(ratings.mean(axis=1), weights, control)
    # Each of a game's two players gets half its weight.
    priors[:, PLAYER] = _log_weights(ratings.ravel(), weights.repeat(2) / 2, control.repeat(2))
    priors[:, LEAD_VARIANCE] = _lead_variances(ratings, weights, control)
    return priors


def density(priors: Array, ratings: Array) -> Array:
    """Return how common each game's level is under some priors, whatever the time control."""
    level_weights = np.exp(priors[UNKNOWN_CONTROL, LEVEL])
    return np.interp(ratings.mean(axis=1), GRID, level_weights)
