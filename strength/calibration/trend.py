"""How a measure of one side's game goes with the player's rating. Both strength and the fair-play
signals rest on this: the measure is modelled given the rating, so a skewed sample does no harm.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, NonNegativeFloat, PositiveFloat, model_validator

from plyscore.games.columns import distinct, whole
from plyscore.games.jit import Array


class Stored(BaseModel, frozen=True, allow_inf_nan=False):
    """Checked when it is read, so that a damaged file gives an error and never a rating."""


def short(value: float) -> float:
    return float(f"{value:.6g}")


ANY_CLASS = "any"
CENTRE, USUAL_COUNT = 1500, 25  # the rating and number of moves at which levels are stated
LEAST_OF_A_CLASS = 30  # sides; a rarer time class has no figures of its own
_SIDES_OF_DOUBT, _PAIRS_OF_DOUBT = 30, 300
_LEAST_VARIANCE = 1e-10


class Classes(NamedTuple):
    """The time class of each row."""

    names: list[str | None]
    places: Array

    @classmethod
    def of(cls, time_classes: pa.Array) -> Self:
        return cls(*distinct(whole(time_classes)))

    def look_up(self, figures: Mapping[str, Sequence[float]]) -> Array:
        """A row for each figure. A class that has none takes those of any class."""
        rows = [figures.get(name or ANY_CLASS, figures[ANY_CLASS]) for name in self.names]
        return np.reshape(rows, (-1, len(figures[ANY_CLASS])))[self.places].T

    def common(self) -> dict[str, Array]:
        """The rows of each class that has enough."""
        rows = {name: self.places == at for at, name in enumerate(self.names) if name}
        return {name: rows[name] for name in sorted(rows) if rows[name].sum() >= LEAST_OF_A_CLASS}


class Observed(NamedTuple):
    """A measure for each side, and the number of moves that it rests on."""

    values: Array
    counts: Array
    ratings: Array
    classes: Classes

    def rows(self, chosen: Array) -> "Observed":
        classes = Classes(self.classes.names, self.classes.places[chosen])
        return Observed(self.values[chosen], self.counts[chosen], self.ratings[chosen], classes)


def _terms(seen: Observed, bends: Sequence[int]) -> Array:
    """In thousands of rating points."""
    past_bends = [np.maximum(seen.ratings - bend, 0) for bend in bends]
    return np.column_stack([seen.ratings - CENTRE, *past_bends]) / 1000


class Trend(Stored, frozen=True):
    bends: list[int]  # the ratings at which the slope changes
    slopes: list[float]  # for 1,000 points: the first slope, then each change
    per_log_count: float
    game_variance: PositiveFloat
    move_variance: NonNegativeFloat  # this part is divided by the count
    time_classes: dict[str, tuple[float, PositiveFloat]]  # the level, and a factor on the sd

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if ANY_CLASS not in self.time_classes or len(self.slopes) != len(self.bends) + 1:
            raise ValueError("a trend lacks a figure")
        return self

    def expectation(self, seen: Observed) -> tuple[Array, Array]:
        """The mean and sd of the measure. A game's own sd plays no part: it is small by luck."""
        level, spread = seen.classes.look_up(self.time_classes)
        counts = np.maximum(seen.counts, 1)
        mean = level + _terms(seen, self.bends) @ self.slopes
        mean += self.per_log_count * np.log(counts / USUAL_COUNT)
        return mean, spread * np.sqrt(self.game_variance + self.move_variance / counts)

    def z_scores(self, seen: Observed) -> Array:
        mean, sd = self.expectation(seen)
        return (seen.values - mean) / sd


def least_squares(design: Array, target: Array, weights: Array, ridge: Array | float = 0) -> Array:
    """`ridge` is how many rows' worth of doubt pulls each coefficient towards 0."""
    weighted = design.T * (weights / weights.mean())
    normal = weighted @ design + np.diag(np.broadcast_to(ridge, design.shape[1]))
    return np.linalg.lstsq(normal, weighted @ target)[0]


def _variances(squares: Array, counts: Array, weights: Array) -> tuple[float, float]:
    """For the game, and for each move. A small sample is taken to have only the first."""
    overall, inverse = np.average(squares, weights=weights), 1 / counts
    usual = np.average(inverse, weights=weights)
    design = np.column_stack([np.ones(len(counts)), inverse / usual - 1])
    by_count = least_squares(design, squares, weights, np.array([0, _SIDES_OF_DOUBT / 10]))[1]
    by_count = np.clip(by_count, 0, 0.95 * overall)
    return max(overall - by_count, _LEAST_VARIANCE), by_count / usual


def fit_trend(seen: Observed, weights: Array, bends: Sequence[int] = ()) -> Trend:
    """Weighted least squares. `weights` undo the sampling, and are then divided by the variance."""
    common, counts, terms = seen.classes.common(), seen.counts, _terms(seen, bends)
    design = np.column_stack(
        [np.ones(len(counts)), np.log(counts / USUAL_COUNT), terms, *common.values()]
    )
    ridge = np.array([0, 1e-6, 0] + [3] * (len(bends) + len(common)))
    variance = np.ones(len(counts))
    for _ in range(2):
        line = least_squares(design, seen.values, weights / variance, ridge)
        squares = (seen.values - design @ line) ** 2
        per_game, per_move = _variances(squares, counts, weights)
        variance = per_game + per_move / counts

    first_class = 2 + terms.shape[1]
    offsets = design[:, first_class:] @ line[first_class:]
    classes = {ANY_CLASS: (short(line[0] + np.average(offsets, weights=weights)), 1.0)}
    for (name, rows), offset in zip(common.items(), line[first_class:], strict=True):
        ratio = np.average((squares / variance)[rows], weights=weights[rows])
        ratio = 1 + (ratio - 1) * rows.sum() / (rows.sum() + _SIDES_OF_DOUBT)
        classes[name] = short(line[0] + offset), short(np.sqrt(ratio))
    return Trend(
        bends=list(bends),
        slopes=[short(slope) for slope in line[2:first_class]],
        per_log_count=short(line[1]),
        game_variance=short(per_game),
        move_variance=short(per_move),
        time_classes=classes,
    )


def persistence(z_scores: Array, players: Array, otherwise: Array | float) -> Array:
    """The covariance of each two columns between two games of one player. NaN is unknown.

    That share of a player's difference from the trend stays however many games there are. With few
    players who have two games, it tends to `otherwise`.
    """

    def over_pairs(columns: Array) -> Array:
        totals = np.column_stack([np.bincount(players, column) for column in columns.T])
        return totals.T @ totals - columns.T @ columns

    pairs = over_pairs(np.isfinite(z_scores).astype(float))
    products = over_pairs(np.nan_to_num(z_scores))
    return (products + _PAIRS_OF_DOUBT * otherwise) / (pairs + _PAIRS_OF_DOUBT)
