"""Regressing a measure of one side's game on the player's rating.

Strength and the fair-play signals both use these trends. The measure is modelled given the rating,
so a sample with skewed ratings does no harm. The base class of everything in strength-model.json is
here too.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, NonNegativeFloat, PositiveFloat, model_validator

from plyscore.games.columns import distinct, whole
from plyscore.games.jit import Array


class Stored(BaseModel, frozen=True, allow_inf_nan=False):
    """A part of strength-model.json.

    It is validated when it is read, so that a damaged file gives an error and never a rating.
    """


def six_digits(value: float) -> float:
    """Return the value rounded to six significant digits, for storing."""
    return float(f"{value:.6g}")


ANY_CLASS = "any"
# Intercepts are stated at this rating and this number of moves.
CENTRE = 1500
USUAL_COUNT = 25
LEAST_OF_A_CLASS = 30  # sides; a rarer time class has no figures of its own
# Small samples are shrunk towards a default, which counts as this many sides or pairs of games.
_PRIOR_SIDES = 30
_PRIOR_PAIRS = 300
_MOVE_VARIANCE_RIDGE = 3  # This shrinks the part of a variance that falls with more moves.
_LEAST_VARIANCE = 1e-10
_LARGEST_MOVE_SHARE = 0.95  # of the residual variance
# The ridge penalties of a trend's coefficients. The intercept and the first slope have none.
_COUNT_RIDGE = 1e-6  # only so that the fit has one solution where every count is the same
_SLOWNESS_RIDGE = 10
_BEND_RIDGE = 3
_CLASS_RIDGE = 3


class TimeClasses(NamedTuple):
    """The time class of each row, as a place in a list of names."""

    names: list[str | None]
    places: Array

    @classmethod
    def of(cls, time_classes: pa.Array) -> Self:
        names, places = distinct(whole(time_classes))
        return cls(names, places)

    def look_up(self, figures: Mapping[str, Sequence[float]]) -> Array:
        """Return each figure's value at every row. A class with no entry uses ANY_CLASS."""
        default = figures[ANY_CLASS]
        entries = [figures.get(name or ANY_CLASS, default) for name in self.names]
        by_class = np.reshape(entries, (len(self.names), len(default)))
        return by_class[self.places].T

    def common(self) -> dict[str, Array]:
        """Return a mask of the rows of each time class that has enough of them."""
        masks = {}
        for name in sorted(filter(None, self.names)):
            is_of_class = self.places == self.names.index(name)
            if is_of_class.sum() >= LEAST_OF_A_CLASS:
                masks[name] = is_of_class
        return masks


class Observed(NamedTuple):
    """A measure's value for each side, with its number of moves, rating and time class."""

    values: Array
    counts: Array
    ratings: Array
    classes: TimeClasses
    slowness: Array | float = 0  # the log of the time control's length over its class's usual one

    def rows(self, chosen: Array) -> "Observed":
        return Observed(
            values=self.values[chosen],
            counts=self.counts[chosen],
            ratings=self.ratings[chosen],
            classes=TimeClasses(self.classes.names, self.classes.places[chosen]),
            slowness=np.broadcast_to(self.slowness, len(self.values))[chosen],
        )


def _rating_terms(observations: Observed, bends: Sequence[int]) -> Array:
    """Return the piecewise-linear terms of the rating, in thousands of points."""
    past_bends = [np.maximum(observations.ratings - bend, 0) for bend in bends]
    return np.column_stack([observations.ratings - CENTRE, *past_bends]) / 1000


class Trend(Stored, frozen=True):
    """A measure's mean and variance, given the rating, time control and number of moves.

    It is a linear model with normal errors whose variance falls with the count of moves:

        mean = the time class's intercept + a piecewise-linear function of the rating
               + per_log_count * log(count / USUAL_COUNT) + per_slowness * slowness
        sd = the time class's factor * sqrt(game_variance + move_variance / count)
    """

    bends: list[int]  # the ratings at which the slope changes
    slopes: list[float]  # for 1,000 points: the first slope, then each change
    per_log_count: float
    per_slowness: float = 0
    game_variance: PositiveFloat
    move_variance: NonNegativeFloat  # this part is divided by the count
    time_classes: dict[str, tuple[float, PositiveFloat]]  # the intercept, and a factor on the sd

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if ANY_CLASS not in self.time_classes or len(self.slopes) != len(self.bends) + 1:
            raise ValueError("the trend lacks a slope or the entry for any time class")
        return self

    def expectation(self, observations: Observed) -> tuple[Array, Array]:
        """Return the measure's expected mean and sd for each side.

        A game's own sd is not used, since it can be small by luck.
        """
        intercept, sd_factor = observations.classes.look_up(self.time_classes)
        counts = np.maximum(observations.counts, 1)
        mean = intercept + _rating_terms(observations, self.bends) @ self.slopes
        mean += self.per_log_count * np.log(counts / USUAL_COUNT)
        mean += self.per_slowness * observations.slowness
        sd = sd_factor * np.sqrt(self.game_variance + self.move_variance / counts)
        return mean, sd

    def z_scores(self, observations: Observed) -> Array:
        mean, sd = self.expectation(observations)
        return (observations.values - mean) / sd


def least_squares(design: Array, target: Array, weights: Array, ridge: Array | float = 0) -> Array:
    """Return the coefficients of a weighted ridge regression, by solving its normal equations.

    `ridge` is the penalty of each coefficient. The weights are scaled to a mean of 1, so a penalty
    of 3 counts as much as three usual rows.
    """
    weighted_transpose = design.T * (weights / weights.mean())
    penalty = np.diag(np.broadcast_to(ridge, design.shape[1]))
    normal_matrix = weighted_transpose @ design + penalty
    return np.linalg.lstsq(normal_matrix, weighted_transpose @ target)[0]


def _variance_components(
    squared_residuals: Array, counts: Array, weights: Array
) -> tuple[float, float]:
    """Return the `game_variance` and the `move_variance` of a trend.

    The squared residuals are regressed on 1 / count. In a small sample, the slope is shrunk to 0.
    """
    total_variance = np.average(squared_residuals, weights=weights)
    inverse_counts = 1 / counts
    mean_inverse_count = np.average(inverse_counts, weights=weights)

    # On this scale, the slope is the variance that the moves add to a usual game.
    relative_inverse_counts = inverse_counts / mean_inverse_count - 1
    design = np.column_stack([np.ones(len(counts)), relative_inverse_counts])
    ridge = np.array([0, _MOVE_VARIANCE_RIDGE])
    _, slope = least_squares(design, squared_residuals, weights, ridge)
    from_moves = np.clip(slope, 0, _LARGEST_MOVE_SHARE * total_variance)

    game_variance = max(total_variance - from_moves, _LEAST_VARIANCE)
    move_variance = from_moves / mean_inverse_count
    return game_variance, move_variance


def _sd_factor(squared_z_scores: Array, weights: Array) -> float:
    """Return the sd of one time class's z-scores, shrunk towards 1 if it has few sides."""
    sides = len(weights)
    variance = np.average(squared_z_scores, weights=weights)
    shrunk_variance = 1 + (variance - 1) * sides / (sides + _PRIOR_SIDES)
    return np.sqrt(shrunk_variance)


def fit_trend(observations: Observed, weights: Array, bends: Sequence[int] = ()) -> Trend:
    """Fit a trend by feasible generalised least squares, in two passes.

    `weights` undo the sampling. The second pass also divides them by each side's variance, as the
    residuals of the first pass show it.
    """
    counts = observations.counts
    classes = observations.classes.common()
    rating_terms = _rating_terms(observations, bends)
    design = np.column_stack(
        [
            np.ones(len(counts)),
            np.log(counts / USUAL_COUNT),
            np.broadcast_to(observations.slowness, len(counts)),
            rating_terms,
            *classes.values(),
        ]
    )
    slope_ridges = [0] + [_BEND_RIDGE] * len(bends)
    class_ridges = [_CLASS_RIDGE] * len(classes)
    ridge = np.array([0, _COUNT_RIDGE, _SLOWNESS_RIDGE, *slope_ridges, *class_ridges])

    variances = np.ones(len(counts))
    for _ in range(2):
        coefficients = least_squares(design, observations.values, weights / variances, ridge)
        squared_residuals = (observations.values - design @ coefficients) ** 2
        game_variance, move_variance = _variance_components(squared_residuals, counts, weights)
        variances = game_variance + move_variance / counts

    intercept, per_log_count, per_slowness, *others = coefficients
    slopes = others[: len(slope_ridges)]
    class_offsets = others[len(slope_ridges) :]

    squared_z_scores = squared_residuals / variances
    offsets = np.zeros(len(counts))
    of_classes = {}
    for (name, rows), offset in zip(classes.items(), class_offsets, strict=True):
        offsets[rows] = offset
        sd_factor = _sd_factor(squared_z_scores[rows], weights[rows])
        of_classes[name] = (six_digits(intercept + offset), six_digits(sd_factor))
    mean_intercept = intercept + np.average(offsets, weights=weights)

    return Trend(
        bends=list(bends),
        slopes=[six_digits(slope) for slope in slopes],
        per_log_count=six_digits(per_log_count),
        per_slowness=six_digits(per_slowness),
        game_variance=six_digits(game_variance),
        move_variance=six_digits(move_variance),
        time_classes={ANY_CLASS: (six_digits(mean_intercept), 1.0), **of_classes},
    )


def _sums_over_pairs(columns: Array, players: Array) -> Array:
    """Return the matrix that sums x[i] * y[j] over different games i and j of one player.

    It has an entry for each two columns x and y. The product of a player's totals has every such
    term, and also those in which i is j, which are taken away.
    """
    totals = np.column_stack([np.bincount(players, column) for column in columns.T])
    return totals.T @ totals - columns.T @ columns


def persistence(z_scores: Array, players: Array, otherwise: Array | float) -> Array:
    """Return the covariance of the columns between two games of one player, leaving out NaN.

    In a random-effects model this is the covariance of the players' effects: the part of a player's
    difference from the trend that remains however many games there are. It is estimated by the
    method of moments, and tends to `otherwise` when few players have two games.
    """
    is_known = np.isfinite(z_scores).astype(float)
    pairs = _sums_over_pairs(is_known, players)
    products = _sums_over_pairs(np.nan_to_num(z_scores), players)
    return (products + _PRIOR_PAIRS * otherwise) / (pairs + _PRIOR_PAIRS)
