"""The scales that turn the quality of a side's moves into a strength in rating points."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, PositiveFloat, model_validator

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.calibration.trend import (
    ANY_CLASS,
    CENTRE,
    USUAL_COUNT,
    Observed,
    Stored,
    TimeClasses,
    Trend,
)

TRAITS = ("ase", "opening_ase", "acpl", "opening_imbalance", "decided_share")
# The columns of each side that a scale reads, besides `assumed_class` and `centipawn_scale`.
SIDE_COLUMNS = (*TRAITS, "ase_sd", "eligible_plies")
Curve = tuple[PositiveFloat, float, PositiveFloat]  # a normal curve's weight, mean and sd


class Evidence(NamedTuple):
    """A normal likelihood and a normal prior for a rating. The likelihood adds up over games.

    A prior of another shape is given as the normal one that has the same effect in this game. Its
    precision can be negative.
    """

    precision: Array
    weighted: Array  # the most likely rating, times the precision
    prior_precision: Array
    prior_weighted: Array

    @classmethod
    def of(cls, precision: Array, weighted: Array, mean: Array, variance: Array) -> Self:
        """Return the evidence, given its likelihood and its posterior's mean and variance."""
        return cls(precision, weighted, 1 / variance - precision, mean / variance - weighted)

    def estimate(self) -> tuple[Array, Array]:
        """Return the posterior rating and its standard error, in whole points."""
        precision = self.precision + self.prior_precision
        return rounded((self.weighted + self.prior_weighted) / precision), rounded(precision**-0.5)


def rounded(values: Array) -> Array:
    return np.floor(values + 0.5)  # halves go up, as in pawnbook's JavaScript


def traits_of(sides: pa.Table) -> Array:
    """Return a row of TRAITS for each side, in today's centipawns.

    ASE and ACPL are stored in the centipawns of the game's own time, so they are converted here.
    """
    values = {name: floats(sides[name]) for name in TRAITS}
    scale = floats(sides["centipawn_scale"])
    values["ase"] = values["ase"] / scale**0.47  # ASE caps losses and takes their logarithm
    values["acpl"] = np.log1p(values["acpl"] / scale**0.7)
    return np.column_stack(list(values.values()))


class PawnbookScale(Stored, frozen=True):
    """pawnbook's formula, exactly. It was fitted to two bot games, and is wrong for people."""

    method: Literal["pawnbook"] = "pawnbook"
    anchor_elo: int = 1600
    anchor_ase: float = 0.2638
    elo_per_ase: PositiveFloat = 6500

    @property
    def persistence(self) -> float:
        return 0.0

    @np.errstate(invalid="ignore", divide="ignore")
    def estimate(self, sides: pa.Table) -> tuple[Array, Array]:
        """Return each side's strength and its standard error."""
        ase, sd, plies = (floats(sides[name]) for name in ("ase", "ase_sd", "eligible_plies"))
        strength = np.clip(self.anchor_elo - self.elo_per_ase * (ase - self.anchor_ase), 600, 2900)
        return rounded(strength), rounded(self.elo_per_ase * sd / np.sqrt(plies))

    def evidence(self, sides: pa.Table) -> Evidence:
        """Return evidence weighted by each game's own error, which favours clean games."""
        strength, error = self.estimate(sides)
        precision, nothing = np.maximum(error, 1) ** -2, np.zeros(len(sides))
        return Evidence(precision, precision * strength, nothing, nothing)


class FittedScale(Stored, frozen=True):
    """A scale fitted to people.

    Move quality and game length are each normal given the rating, and each time class has a normal
    prior. The tails are more normal curves, which every time class mixes in.
    """

    method: Literal["default"] = "default"
    trait_weights: dict[str, float]
    quality: Trend  # of the weighted sum of the traits
    length: Trend  # of the log of the number of eligible plies
    persistence: Annotated[float, Field(ge=0, le=1)]
    priors: dict[str, tuple[PositiveFloat, PositiveFloat]]  # the mean and sd of ratings
    tails: tuple[Curve, ...] = ()

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if ANY_CLASS not in self.priors or self.trait_weights.keys() != set(TRAITS):
            raise ValueError("the scale lacks a trait's weight or the prior for any time class")
        return self

    def estimate(self, sides: pa.Table) -> tuple[Array, Array]:
        """Return each side's strength and its standard error."""
        return self.evidence(sides).estimate()

    def evidence(self, sides: pa.Table) -> Evidence:
        """Return what each side's game says about the rating, and its time class's prior."""
        measures = quality_and_length(sides, self.trait_weights, np.full(len(sides), CENTRE))
        precision, weighted = np.zeros((2, len(sides)))
        for trend, measure in zip((self.quality, self.length), measures, strict=True):
            (at_centre, sd), slope = trend.expectation(measure), trend.slopes[0] / 1000
            precision += (slope / sd) ** 2
            weighted += slope * (measure.values - at_centre + slope * CENTRE) / sd**2
        mean, sd = measures[0].classes.look_up(self.priors)
        curves = np.array(
            [np.broadcast_arrays(*curve, mean)[:3] for curve in [(1, mean, sd), *self.tails]]
        )
        precision[np.isnan(weighted)] = np.nan
        return Evidence.of(
            precision, weighted, *_posterior(precision, weighted, *curves.swapaxes(0, 1))
        )


def _posterior(
    precision: Array, weighted: Array, shares: Array, means: Array, sds: Array
) -> tuple[Array, Array]:
    """Return the mean and variance under a prior that is a mixture, with a row for each curve."""
    variances = 1 / (precision + sds**-2)
    centres = (weighted + means / sds**2) * variances
    logs = (
        np.log(shares * np.sqrt(variances) / sds)
        + (centres**2 / variances - (means / sds) ** 2) / 2
    )
    weights = np.exp(logs - logs.max(0))
    mean = np.average(centres, 0, weights)
    return mean, np.average(variances + (centres - mean) ** 2, 0, weights)


def quality_and_length(
    sides: pa.Table, trait_weights: dict[str, float], ratings: Array
) -> tuple[Observed, Observed]:
    """Return the two measures that a fitted scale uses."""
    plies, classes = (
        np.maximum(floats(sides["eligible_plies"]), 1),
        TimeClasses.of(sides["assumed_class"]),
    )
    quality = traits_of(sides) @ [trait_weights[name] for name in TRAITS]
    return (
        Observed(quality, plies, ratings, classes),
        Observed(np.log(plies), np.full(len(sides), USUAL_COUNT), ratings, classes),
    )


Scale = PawnbookScale | FittedScale
