"""Fitting a strength scale to a sample of sides."""

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import player_ids
from plyscore.games.pools import Population, todays_ratings, why_no_scale
from plyscore.strength.calibration.sampling import player_numbers
from plyscore.strength.calibration.scales import (
    TRAITS,
    Curve,
    FittedScale,
    PawnbookScale,
    quality_and_length,
    traits_of,
)
from plyscore.strength.calibration.trend import (
    ANY_CLASS,
    TimeClasses,
    fit_trend,
    least_squares,
    persistence,
    six_digits,
)
from plyscore.strength.calibration.versions import CalibrationError

LEAST_SAMPLES = 20
LEAST_LEVELS = 3
_RIDGE = 20  # on every trait but ASE, so that a small sample fits little more than ASE
_USUAL_PERSISTENCE = 0.08
_LEAST_RATING_SD = 10
# One tail of a prior is a wider curve about the same mean.
_WIDE_SHARE = 0.02
_WIDENING = 2.0
# Two more are fitted to the sample's own players who are so many sds below and above that mean.
_FAR_SDS = 2.5
_FAR_SHARE = 0.05  # of their share of the sample

Priors = dict[str, tuple[float, float]]  # the mean and sd of the ratings in each time class


def sides_for_a_scale(sample: pa.Table) -> pa.Table:
    """Return the sides that have enough eligible plies for an ASE, with today's ratings."""
    sides = sample.filter(sample["ase"].is_valid())
    return with_columns(sides, {"elo": todays_ratings(sides, "elo")})


def check_enough(sample: pa.Table) -> None:
    """Raise CalibrationError if the sample has too few sides or too few distinct ratings."""
    if len(sample) < LEAST_SAMPLES:
        raise CalibrationError(
            f"a fit needs {LEAST_SAMPLES} samples, and there are {len(sample)}. A sample is one "
            "side of a rated standard game between people, with a rating and 12 eligible plies"
        )
    levels = len(sample["elo"].unique())
    if levels < LEAST_LEVELS:
        raise CalibrationError(f"a fit needs {LEAST_LEVELS} rating levels, and there are {levels}")


def check_teaches_scale(sample: pa.Table) -> None:
    """Raise CalibrationError if the sample is one account's games, or of one level."""
    # A player's own sides are capped in a sample, but their opponents' sides are not.
    opponents = pa.chunked_array([player_ids(sample["opponent"])])
    reason = why_no_scale(floats(sample["elo"]), opponents, len(sample))
    if reason:
        raise CalibrationError(reason)


def _trait_weights(sample: pa.Table, ratings: Array, weights: Array) -> dict[str, float]:
    """Return the weights of the sum of traits that best predicts the rating.

    They come from a ridge regression on standardised columns, which controls for the game's length
    and time class.
    """
    log_plies = np.log(floats(sample["eligible_plies"]))
    class_indicators = TimeClasses.of(sample["assumed_class"]).common().values()
    predictors = np.column_stack([traits_of(sample), log_plies, *class_indicators])
    sds = np.maximum(predictors.std(axis=0), 1e-6)
    standardised = (predictors - predictors.mean(axis=0)) / sds

    design = np.column_stack([standardised, np.ones(len(sample))])
    ridge = np.full(design.shape[1], _RIDGE)
    ridge[TRAITS.index("ase")] = 0
    ridge[-1] = 0  # the intercept
    coefficients = least_squares(design, ratings, weights, ridge)
    return {name: six_digits(coefficients[at] / sds[at]) for at, name in enumerate(TRAITS)}


def _mean_and_sd(ratings: Array, weights: Array) -> tuple[float, float]:
    mean = np.average(ratings, weights=weights)
    variance = np.average((ratings - mean) ** 2, weights=weights)
    return round(mean), max(round(np.sqrt(variance)), _LEAST_RATING_SD)


def _priors(population: pa.Table | Population) -> Priors:
    if isinstance(population, Population):
        return {ANY_CLASS: population}
    ratings = floats(population["elo"])
    weights = floats(population["weight"])
    priors = {ANY_CLASS: _mean_and_sd(ratings, weights)}
    for name, rows in TimeClasses.of(population["assumed_class"]).common().items():
        priors[name] = _mean_and_sd(ratings[rows], weights[rows])
    return priors


def _tails(ratings: Array, weights: Array, mean: float, sd: float) -> tuple[Curve, ...]:
    """Return the normal curves that give a prior of this mean and sd heavier tails."""
    curves = [(_WIDE_SHARE, mean, six_digits(_WIDENING * sd))]
    is_far_below = ratings < mean - _FAR_SDS * sd
    is_far_above = ratings > mean + _FAR_SDS * sd
    for is_far in (is_far_below, is_far_above):
        if is_far.sum() >= LEAST_SAMPLES:
            share = _FAR_SHARE * weights[is_far].sum() / weights.sum()
            far_mean = ratings[is_far].mean()
            far_sd = max(ratings[is_far].std(), sd / 2)
            curves.append((six_digits(share), round(far_mean), round(far_sd)))
    return tuple(curves)


def _persistence_of(scale: FittedScale, sample: pa.Table) -> float:
    """Return the correlation between a scale's errors in two games of one player."""
    evidence = scale.evidence(sample)
    # This is (most likely rating - true rating) / standard error, in a form that gives 0 for a
    # game whose precision is 0.
    weighted_errors = evidence.weighted - floats(sample["elo"]) * evidence.precision
    z_scores = weighted_errors / np.sqrt(evidence.precision + 1e-30)
    correlation = persistence(z_scores[:, None], player_numbers(sample), _USUAL_PERSISTENCE)
    return six_digits(np.clip(correlation.item(), 0, 1))


def fit_scale(sample: pa.Table, population: pa.Table | Population | None = None) -> FittedScale:
    """Fit the default scale, by which a strength is the posterior mean of the rating.

    The likelihood treats a side's move quality and the log of its number of eligible plies as
    independent and normal, with means that are linear in the rating. The prior comes from
    `population`, or else from the sample.
    """
    ratings = floats(sample["elo"])
    weights = floats(sample["weight"])
    trait_weights = _trait_weights(sample, ratings, weights)
    quality, length = quality_and_length(sample, trait_weights, ratings)
    priors = _priors(sample if population is None else population)
    mean, sd = priors[ANY_CLASS]
    scale = FittedScale(
        trait_weights=trait_weights,
        quality=fit_trend(quality, weights),
        length=fit_trend(length, weights),
        persistence=0,  # it is found from the errors of this scale, which it does not change
        priors=priors,
        tails=_tails(ratings, weights, mean, sd),
    )
    return scale.model_copy(update={"persistence": _persistence_of(scale, sample)})


def fit_pawnbook(sample: pa.Table) -> PawnbookScale:
    """Refit pawnbook's scale: regress the rating on ASE, weighted by n / max(sd, 0.01)^2."""
    ase = floats(sample["ase"])
    weights = floats(sample["eligible_plies"]) / np.maximum(floats(sample["ase_sd"]), 0.01) ** 2
    design = np.column_stack([np.ones(len(ase)), ase])
    intercept, slope = least_squares(design, floats(sample["elo"]), weights)
    if slope > -1 or ase.min() == ase.max():
        raise CalibrationError(
            "ASE does not fall as the rating rises, so the fit is worse than guessing the mean"
        )
    anchor_ase = (PawnbookScale().anchor_elo - intercept) / slope
    return PawnbookScale(anchor_ase=round(anchor_ase, 6), elo_per_ase=round(-slope))
