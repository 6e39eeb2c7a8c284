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
CENTRE, USUAL_COUNT = 1500, 25  # the rating and number of moves at which intercepts are stated
LEAST_OF_A_CLASS = 30  # sides; a rarer time class has no figures of its own
# Small samples are shrunk towards a default, which counts as this many sides or pairs of games.
_PRIOR_SIDES, _PRIOR_PAIRS = 30, 300
_LEAST_VARIANCE = 1e-10


class TimeClasses(NamedTuple):
    """The time class of each row, as a place in a list of names."""

    names: list[str | None]
    places: Array

    @classmethod
    def of(cls, time_classes: pa.Array) -> Self:
        return cls(*distinct(whole(time_classes)))

    def look_up(self, figures: Mapping[str, Sequence[float]]) -> Array:
        """Return each figure's value at every row. A class with no entry uses ANY_CLASS."""
        rows = [figures.get(name or ANY_CLASS, figures[ANY_CLASS]) for name in self.names]
        return np.reshape(rows, (-1, len(figures[ANY_CLASS])))[self.places].T

    def common(self) -> dict[str, Array]:
        """Return a mask of the rows of each time class that has enough of them."""
        rows = {name: self.places == at for at, name in enumerate(self.names) if name}
        return {name: rows[name] for name in sorted(rows) if rows[name].sum() >= LEAST_OF_A_CLASS}


class Observed(NamedTuple):
    """A measure's value for each side, with its number of moves, rating and time class."""

    values: Array
    counts: Array
    ratings: Array
    classes: TimeClasses
    slowness: Array | float = 0  # the log of the time control's length over its class's usual one

    def rows(self, chosen: Array) -> "Observed":
        classes = TimeClasses(self.classes.names, self.classes.places[chosen])
        slowness = np.broadcast_to(self.slowness, len(self.values))[chosen]
        return Observed(
            self.values[chosen], self.counts[chosen], self.ratings[chosen], classes, slowness
        )


def _terms(observations: Observed, bends: Sequence[int]) -> Array:
    """Return the piecewise-linear terms of the rating, in thousands of points."""
    past_bends = [np.maximum(observations.ratings - bend, 0) for bend in bends]
    return np.column_stack([observations.ratings - CENTRE, *past_bends]) / 1000


class Trend(Stored, frozen=True):
    """A measure's mean and variance, given the rating, time control and number of moves."""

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
        mean = intercept + _terms(observations, self.bends) @ self.slopes
        mean += self.per_log_count * np.log(counts / USUAL_COUNT)
        mean += self.per_slowness * observations.slowness
        return mean, sd_factor * np.sqrt(self.game_variance + self.move_variance / counts)

    def z_scores(self, observations: Observed) -> Array:
        mean, sd = self.expectation(observations)
        return (observations.values - mean) / sd


def least_squares(design: Array, target: Array, weights: Array, ridge: Array | float = 0) -> Array:
    """Return the coefficients of a weighted ridge regression. `ridge` is in rows of mean weight."""
    weighted = design.T * (weights / weights.mean())
    normal = weighted @ design + np.diag(np.broadcast_to(ridge, design.shape[1]))
    return np.linalg.lstsq(normal, weighted @ target)[0]


def _variances(squares: Array, counts: Array, weights: Array) -> tuple[float, float]:
    """Split the residual variance into a part for each game and a part for each move.

    The second part is shrunk towards 0 in a small sample.
    """
    overall, inverse = np.average(squares, weights=weights), 1 / counts
    usual = np.average(inverse, weights=weights)
    design = np.column_stack([np.ones(len(counts)), inverse / usual - 1])
    by_count = least_squares(design, squares, weights, np.array([0, _PRIOR_SIDES / 10]))[1]
    by_count = np.clip(by_count, 0, 0.95 * overall)
    return max(overall - by_count, _LEAST_VARIANCE), by_count / usual


def fit_trend(observations: Observed, weights: Array, bends: Sequence[int] = ()) -> Trend:
    """Fit a trend by weighted least squares.

    `weights` undo the sampling. The second pass also divides them by each side's variance.
    """
    common, counts, terms = (
        observations.classes.common(),
        observations.counts,
        _terms(observations, bends),
    )
    slowness = np.broadcast_to(observations.slowness, len(counts))
    design = np.column_stack(
        [np.ones(len(counts)), np.log(counts / USUAL_COUNT), slowness, terms, *common.values()]
    )
    ridge = np.array([0, 1e-6, 10, 0] + [3] * (len(bends) + len(common)))
    variance = np.ones(len(counts))
    for _ in range(2):
        coefficients = least_squares(design, observations.values, weights / variance, ridge)
        squares = (observations.values - design @ coefficients) ** 2
        per_game, per_move = _variances(squares, counts, weights)
        variance = per_game + per_move / counts

    first_class = 3 + terms.shape[1]
    offsets = design[:, first_class:] @ coefficients[first_class:]
    classes = {ANY_CLASS: (six_digits(coefficients[0] + np.average(offsets, weights=weights)), 1.0)}
    for (name, rows), offset in zip(common.items(), coefficients[first_class:], strict=True):
        ratio = np.average((squares / variance)[rows], weights=weights[rows])
        ratio = 1 + (ratio - 1) * rows.sum() / (rows.sum() + _PRIOR_SIDES)
        classes[name] = six_digits(coefficients[0] + offset), six_digits(np.sqrt(ratio))
    return Trend(
        bends=list(bends),
        slopes=[six_digits(slope) for slope in coefficients[3:first_class]],
        per_log_count=six_digits(coefficients[1]),
        per_slowness=six_digits(coefficients[2]),
        game_variance=six_digits(per_game),
        move_variance=six_digits(per_move),
        time_classes=classes,
    )


def persistence(z_scores: Array, players: Array, otherwise: Array | float) -> Array:
    """Return the covariance of the columns between two games of one player, leaving out NaN.

    That part of a player's difference from the trend remains however many games there are. The
    result tends to `otherwise` when few players have two games.
    """

    def over_pairs(columns: Array) -> Array:
        totals = np.column_stack([np.bincount(players, column) for column in columns.T])
        return totals.T @ totals - columns.T @ columns

    pairs = over_pairs(np.isfinite(z_scores).astype(float))
    products = over_pairs(np.nan_to_num(z_scores))
    return (products + _PRIOR_PAIRS * otherwise) / (pairs + _PRIOR_PAIRS)
