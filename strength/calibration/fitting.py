"""Fitting a scale to a sample of sides, and judging it on players that it has not seen."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.calibration.sampling import player_numbers
from plyscore.strength.calibration.scales import (
    TRAITS,
    FittedScale,
    PawnbookScale,
    Scale,
    quality_and_length,
    traits_of,
)
from plyscore.strength.calibration.trend import (
    ANY_CLASS,
    Classes,
    fit_trend,
    least_squares,
    persistence,
    short,
)
from plyscore.strength.calibration.versions import CalibrationError, HeldOut

LEAST_SAMPLES, LEAST_LEVELS = 20, 3
_FOLDS = 5
_SIDES_OF_DOUBT = 20  # in every trait but ASE, so that a small sample fits little more than that
_USUAL_PERSISTENCE = 0.08
_LEAST_RATING_SD = 10


def check_enough(sample: pa.Table) -> None:
    levels = len(sample["elo"].unique())
    if len(sample) < LEAST_SAMPLES:
        raise CalibrationError(
            f"it needs {LEAST_SAMPLES} samples, and there are {len(sample)}. A sample is one side "
            "of a rated game between people, with a rating and 12 eligible plies"
        )
    if levels < LEAST_LEVELS:
        raise CalibrationError(f"it needs {LEAST_LEVELS} rating levels, and there are {levels}")


def _trait_weights(sample: pa.Table, ratings: Array, weights: Array) -> dict[str, float]:
    """The sum of the traits that says most about the rating, given the length and time class."""
    traits, log_plies = traits_of(sample), np.log(floats(sample["eligible_plies"]))
    classes = Classes.of(sample["time_class"]).common().values()
    columns = np.column_stack([traits, log_plies, *classes])
    sds = np.maximum(columns.std(0), 1e-6)
    design = np.column_stack([(columns - columns.mean(0)) / sds, np.ones(len(sample))])
    ridge = np.array([0, *[_SIDES_OF_DOUBT] * (len(sds) - 1), 0])
    line = least_squares(design, ratings, weights, ridge)
    return {name: short(line[at] / sds[at]) for at, name in enumerate(TRAITS)}


def _priors(population: pa.Table) -> dict[str, tuple[float, float]]:
    ratings, weights = floats(population["elo"]), floats(population["weight"])
    groups = {ANY_CLASS: np.ones(len(ratings), bool)} | Classes.of(
        population["time_class"]
    ).common()
    priors = {}
    for name, rows in groups.items():
        mean = np.average(ratings[rows], weights=weights[rows])
        sd = np.sqrt(np.average((ratings[rows] - mean) ** 2, weights=weights[rows]))
        priors[name] = round(mean), max(round(sd), _LEAST_RATING_SD)
    return priors


def fit_scale(sample: pa.Table, population: pa.Table | None = None) -> FittedScale:
    """The prior is the population's, which is the sample's own unless another is given."""
    ratings, weights = floats(sample["elo"]), floats(sample["weight"])
    trait_weights = _trait_weights(sample, ratings, weights)
    measures = quality_and_length(sample, trait_weights, ratings)
    quality, length = (fit_trend(seen, weights) for seen in measures)
    scale = FittedScale(
        trait_weights=trait_weights,
        quality=quality,
        length=length,
        persistence=0,
        priors=_priors(sample if population is None else population),
    )
    evidence = scale.evidence(sample)
    misses = (evidence.weighted - ratings * evidence.precision) / np.sqrt(
        evidence.precision + 1e-30
    )
    shared = persistence(misses[:, None], player_numbers(sample), _USUAL_PERSISTENCE)
    return scale.model_copy(update={"persistence": short(np.clip(shared.item(), 0, 1))})


def fit_pawnbook(sample: pa.Table) -> PawnbookScale:
    """pawnbook's own refit: the rating on ASE, weighted by n / max(sd, 0.01)^2."""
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
    """Rows of strengths, errors and mean ratings, each fitted without that player."""
    players = player_numbers(sample)
    folds = (players if players.max() >= _FOLDS else np.arange(len(sample))) % _FOLDS
    estimates = np.empty((3, len(sample)))
    for fold in range(_FOLDS):
        seen, unseen = sample.filter(folds != fold), sample.filter(folds == fold)
        estimates[:2, folds == fold] = fit(seen).estimate(unseen)
        estimates[2, folds == fold] = np.average(
            floats(seen["elo"]), weights=floats(seen["weight"])
        )
    return estimates


def held_out_errors(sample: pa.Table, estimates: Array) -> HeldOut:
    ratings, (strengths, errors, means) = floats(sample["elo"]), estimates
    misses = np.abs(strengths - ratings)
    figures = [misses, np.abs(means - ratings), misses <= errors]
    mae, mean_mae, within = np.average(figures, 1, floats(sample["weight"]))
    return HeldOut(mae=round(mae, 1), mae_of_mean=round(mean_mae, 1), within_se=round(within, 3))
