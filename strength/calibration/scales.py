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
# ASE and ACPL cap each loss, so they grow only as these powers of the centipawn's size.
_ASE_POWER = 0.47
_ACPL_POWER = 0.7
_PAWNBOOK_RANGE = (600, 2900)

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
        return cls(
            precision=precision,
            weighted=weighted,
            prior_precision=1 / variance - precision,
            prior_weighted=mean / variance - weighted,
        )

    @property
    def most_likely(self) -> Array:
        """Return the rating that the likelihood alone favours, with no pull to the prior."""
        return self.weighted / self.precision

    def without(self, is_left_out: Array) -> Self:
        """Return the evidence with none at some rows."""
        return self._replace(weighted=np.where(is_left_out, np.nan, self.weighted))

    def estimate(self) -> tuple[Array, Array]:
        """Return the posterior rating and its standard error, in whole points."""
        precision = self.precision + self.prior_precision
        mean = (self.weighted + self.prior_weighted) / precision
        return rounded(mean), rounded(precision**-0.5)


def rounded(values: Array) -> Array:
    return np.floor(values + 0.5)  # halves go up, as in pawnbook's JavaScript


def traits_of(sides: pa.Table) -> Array:
    """Return a row of TRAITS for each side, in today's centipawns.

    ASE and ACPL are stored in the centipawns of the game's own time, so they are converted here.
    """
    values = {name: floats(sides[name]) for name in TRAITS}
    scale = floats(sides["centipawn_scale"])
    values["ase"] = values["ase"] / scale**_ASE_POWER
    values["acpl"] = np.log1p(values["acpl"] / scale**_ACPL_POWER)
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
        strength = self.anchor_elo - self.elo_per_ase * (floats(sides["ase"]) - self.anchor_ase)
        sd_in_points = self.elo_per_ase * floats(sides["ase_sd"])
        error = sd_in_points / np.sqrt(floats(sides["eligible_plies"]))
        return rounded(np.clip(strength, *_PAWNBOOK_RANGE)), rounded(error)

    def evidence(self, sides: pa.Table) -> Evidence:
        """Return evidence weighted by each game's own error, which favours clean games."""
        strength, error = self.estimate(sides)
        precision = np.maximum(error, 1) ** -2
        no_prior = np.zeros(len(sides))
        return Evidence(precision, precision * strength, no_prior, no_prior)


class FittedScale(Stored, frozen=True):
    """A scale fitted to people.

    Move quality and game length are each normal given the rating, and each time class has a normal
    prior. The tails are more normal curves, which every time class mixes in.
    """

    method: Literal["default"] = "default"
    trait_weights: dict[str, float]
    quality: Trend  # of the weighted sum of the traits
    length: Trend  # of the log of the number of eligible plies
    persistence: Annotated[float, Field(ge=0, le=1)]  # the correlation of one player's errors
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
        # The rating is unknown, so each trend is read at CENTRE and followed along its slope.
        quality, length = quality_and_length(sides, self.trait_weights, np.full(len(sides), CENTRE))
        precision = np.zeros(len(sides))
        weighted = np.zeros(len(sides))
        for trend, measure in [(self.quality, quality), (self.length, length)]:
            # The measure is normal around intercept + slope x rating.
            at_centre, sd = trend.expectation(measure)
            slope = trend.slopes[0] / 1000  # A scale's trend has one slope, for 1,000 points.
            above_intercept = measure.values - at_centre + slope * CENTRE
            precision += (slope / sd) ** 2
            weighted += slope * above_intercept / sd**2
        precision[np.isnan(weighted)] = np.nan  # A side that lacks a measure gives no evidence.
        mean, variance = _posterior(precision, weighted, self._prior(quality.classes))
        return Evidence.of(precision, weighted, mean, variance)

    def _prior(self, classes: TimeClasses) -> "_Mixture":
        """Return each side's prior: its time class's own curve, and then the tails."""
        class_means, class_sds = classes.look_up(self.priors)
        each_side = np.ones(len(class_means))
        return _Mixture(
            shares=np.array([each_side, *(share * each_side for share, _, _ in self.tails)]),
            means=np.array([class_means, *(mean * each_side for _, mean, _ in self.tails)]),
            sds=np.array([class_sds, *(sd * each_side for _, _, sd in self.tails)]),
        )


class _Mixture(NamedTuple):
    """A mixture of normal curves, with a row for each curve and a column for each side."""

    shares: Array
    means: Array
    sds: Array


def _posterior(precision: Array, weighted: Array, prior: _Mixture) -> tuple[Array, Array]:
    """Return the posterior's mean and variance, given a normal likelihood.

    The posterior is a mixture too. Each curve is updated by itself, and its share is multiplied by
    its marginal likelihood, of which the factor that all curves have in common is left out.
    """
    variances = 1 / (precision + prior.sds**-2)
    means = (weighted + prior.means / prior.sds**2) * variances
    exponents = (means**2 / variances - (prior.means / prior.sds) ** 2) / 2
    log_shares = np.log(prior.shares * np.sqrt(variances) / prior.sds) + exponents
    shares = np.exp(log_shares - log_shares.max(axis=0))
    mean = np.average(means, axis=0, weights=shares)
    variance = np.average(variances + (means - mean) ** 2, axis=0, weights=shares)
    return mean, variance


def quality_and_length(
    sides: pa.Table, trait_weights: dict[str, float], ratings: Array
) -> tuple[Observed, Observed]:
    """Return the two measures that a fitted scale uses."""
    plies = np.maximum(floats(sides["eligible_plies"]), 1)
    classes = TimeClasses.of(sides["assumed_class"])
    weighted_traits = traits_of(sides) @ [trait_weights[name] for name in TRAITS]
    quality = Observed(weighted_traits, plies, ratings, classes)
    length = Observed(np.log(plies), np.full(len(sides), USUAL_COUNT), ratings, classes)
    return quality, length


Scale = PawnbookScale | FittedScale
