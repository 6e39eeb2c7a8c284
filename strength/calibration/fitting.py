"""Fitting a strength scale to a sample of sides, and testing it on held-out players."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import player_ids
from plyscore.games.pools import Population, why_no_scale
from plyscore.strength.calibration.sampling import player_numbers
from plyscore.strength.calibration.scales import (
    TRAITS,
    Curve,
    FittedScale,
    PawnbookScale,
    Scale,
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
from plyscore.strength.calibration.versions import CalibrationError, HeldOut

LEAST_SAMPLES, LEAST_LEVELS = 20, 3
_FOLDS = 5
_RIDGE = 20  # on every trait but ASE, so that a small sample fits little more than ASE
_USUAL_PERSISTENCE = 0.08
_LEAST_RATING_SD = 10
# The tails are a wider curve, and the sample's own players who are far above or below the prior.
_WIDE_SHARE, _WIDENING, _FAR_SHARE, _FAR_SDS = 0.02, 2.0, 0.05, 2.5


def check_enough(sample: pa.Table) -> None:
    """Raise CalibrationError if the sample has too few sides or too few distinct ratings."""
    levels = len(sample["elo"].unique())
    if len(sample) < LEAST_SAMPLES:
        raise CalibrationError(
            f"a fit needs {LEAST_SAMPLES} samples, and there are {len(sample)}. A sample is one "
            "side of a rated standard game between people, with a rating and 12 eligible plies"
        )
    if levels < LEAST_LEVELS:
        raise CalibrationError(f"a fit needs {LEAST_LEVELS} rating levels, and there are {levels}")


def check_teaches_scale(sample: pa.Table) -> None:
    """Raise CalibrationError if the sample is one account's games, or of one level."""
    # A player's own sides are capped in a sample, but their opponents' sides are not.
    if reason := why_no_scale(
        floats(sample["elo"]), pa.chunked_array([player_ids(sample["opponent"])]), len(sample)
    ):
        raise CalibrationError(reason)


def _trait_weights(sample: pa.Table, ratings: Array, weights: Array) -> dict[str, float]:
    """Return the weights that best predict the rating, given the game's length and time class."""
    traits, log_plies = traits_of(sample), np.log(floats(sample["eligible_plies"]))
    classes = TimeClasses.of(sample["assumed_class"]).common().values()
    columns = np.column_stack([traits, log_plies, *classes])
    sds = np.maximum(columns.std(0), 1e-6)
    design = np.column_stack([(columns - columns.mean(0)) / sds, np.ones(len(sample))])
    ridge = np.array([0, *[_RIDGE] * (len(sds) - 1), 0])
    coefficients = least_squares(design, ratings, weights, ridge)
    return {name: six_digits(coefficients[at] / sds[at]) for at, name in enumerate(TRAITS)}


def _priors(population: pa.Table) -> dict[str, tuple[float, float]]:
    ratings, weights = floats(population["elo"]), floats(population["weight"])
    groups = {ANY_CLASS: np.ones(len(ratings), bool)} | TimeClasses.of(
        population["assumed_class"]
    ).common()
    priors = {}
    for name, rows in groups.items():
        mean = np.average(ratings[rows], weights=weights[rows])
        sd = np.sqrt(np.average((ratings[rows] - mean) ** 2, weights=weights[rows]))
        priors[name] = round(mean), max(round(sd), _LEAST_RATING_SD)
    return priors


def _tails(ratings: Array, weights: Array, mean: float, sd: float) -> Iterator[Curve]:
    yield _WIDE_SHARE, mean, six_digits(_WIDENING * sd)
    for rows in (ratings < mean - _FAR_SDS * sd, ratings > mean + _FAR_SDS * sd):
        if rows.sum() >= LEAST_SAMPLES:
            share, far = _FAR_SHARE * weights[rows].sum() / weights.sum(), ratings[rows]
            yield six_digits(share), round(far.mean()), round(max(far.std(), sd / 2))


def weighted_to(sample: pa.Table, population: Population) -> pa.Table:
    """Return the sample with weights that give its rating bands a population's shares."""
    _, bands = np.unique(floats(sample["band"]), return_inverse=True)
    ratings, weights = floats(sample["elo"]), floats(sample["weight"])
    density = np.exp(-(((ratings - population.mean) / population.sd) ** 2) / 2)
    return with_columns(sample, {"weight": density * weights / np.bincount(bands, weights)[bands]})


def fit_scale(sample: pa.Table, population: pa.Table | Population | None = None) -> FittedScale:
    """Fit the default scale. Its prior comes from `population`, or else from the sample."""
    ratings, weights = floats(sample["elo"]), floats(sample["weight"])
    trait_weights = _trait_weights(sample, ratings, weights)
    measures = quality_and_length(sample, trait_weights, ratings)
    quality, length = (fit_trend(measure, weights) for measure in measures)
    if isinstance(population, Population):
        priors: dict[str, tuple[float, float]] = {ANY_CLASS: population}
    else:
        priors = _priors(sample if population is None else population)
    scale = FittedScale(
        trait_weights=trait_weights,
        quality=quality,
        length=length,
        persistence=0,
        priors=priors,
        tails=tuple(_tails(ratings, weights, *priors[ANY_CLASS])),
    )
    evidence = scale.evidence(sample)
    residuals = (evidence.weighted - ratings * evidence.precision) / np.sqrt(
        evidence.precision + 1e-30
    )
    shared = persistence(residuals[:, None], player_numbers(sample), _USUAL_PERSISTENCE)
    return scale.model_copy(update={"persistence": six_digits(np.clip(shared.item(), 0, 1))})


def fit_pawnbook(sample: pa.Table) -> PawnbookScale:
    """Refit pawnbook's scale: regress the rating on ASE, weighted by n / max(sd, 0.01)^2."""
    ase, sd, plies, ratings = (
        floats(sample[n]) for n in ("ase", "ase_sd", "eligible_plies", "elo")
    )
    design = np.column_stack([np.ones(len(ase)), ase])
    intercept, slope = least_squares(design, ratings, plies / np.maximum(sd, 0.01) ** 2)
    if slope > -1 or not np.ptp(ase):
        raise CalibrationError(
            "ASE does not fall as the rating rises, so the fit is worse than guessing the mean"
        )
    anchor_ase = (PawnbookScale().anchor_elo - intercept) / slope
    return PawnbookScale(anchor_ase=round(anchor_ase, 6), elo_per_ase=round(-slope))


def held_out_estimates(sample: pa.Table, fit: Callable[[pa.Table], Scale]) -> Array:
    """Return each side's strength, its error and the mean rating, by cross-validation.

    The folds are split by player, unless there are too few players.
    """
    players = player_numbers(sample)
    folds = (players if players.max() >= _FOLDS else np.arange(len(sample))) % _FOLDS
    estimates = np.empty((3, len(sample)))
    for fold in range(_FOLDS):
        training, held_out = sample.filter(folds != fold), sample.filter(folds == fold)
        estimates[:2, folds == fold] = fit(training).estimate(held_out)
        estimates[2, folds == fold] = np.average(
            floats(training["elo"]), weights=floats(training["weight"])
        )
    return estimates


def held_out_errors(sample: pa.Table, estimates: Array) -> HeldOut:
    """Return the weighted errors of the estimates from `held_out_estimates`."""
    ratings, (strengths, errors, means) = floats(sample["elo"]), estimates
    absolute_errors = np.abs(strengths - ratings)
    figures = [absolute_errors, np.abs(means - ratings), absolute_errors <= errors]
    mae, mean_mae, within = np.average(figures, 1, floats(sample["weight"]))
    return HeldOut(mae=round(mae, 1), mae_of_mean=round(mean_mae, 1), within_se=round(within, 3))
