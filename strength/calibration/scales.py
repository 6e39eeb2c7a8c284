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
# The columns of each side that a scale reads, besides `time_class` and `centipawn_scale`.
SIDE_COLUMNS = (*TRAITS, "ase_sd", "eligible_plies")


class Evidence(NamedTuple):
    """A normal likelihood and a normal prior for a rating. The likelihood adds up over games."""

    precision: Array
    weighted: Array  # the most likely rating, times the precision
    prior_precision: Array
    prior_weighted: Array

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
    prior.
    """

    method: Literal["default"] = "default"
    trait_weights: dict[str, float]
    quality: Trend  # of the weighted sum of the traits
    length: Trend  # of the log of the number of eligible plies
    persistence: Annotated[float, Field(ge=0, le=1)]
    priors: dict[str, tuple[PositiveFloat, PositiveFloat]]  # the mean and sd of ratings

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
        return Evidence(
            np.where(np.isnan(weighted), np.nan, precision), weighted, sd**-2, mean / sd**2
        )


def quality_and_length(
    sides: pa.Table, trait_weights: dict[str, float], ratings: Array
) -> tuple[Observed, Observed]:
    """Return the two measures that a fitted scale uses."""
    plies, classes = (
        np.maximum(floats(sides["eligible_plies"]), 1),
        TimeClasses.of(sides["time_class"]),
    )
    quality = traits_of(sides) @ [trait_weights[name] for name in TRAITS]
    return (
        Observed(quality, plies, ratings, classes),
        Observed(np.log(plies), np.full(len(sides), USUAL_COUNT), ratings, classes),
    )


Scale = PawnbookScale | FittedScale
