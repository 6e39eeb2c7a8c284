"""Testing a way of fitting a scale on held-out players, by cross-validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, numbered
from plyscore.games.jit import Array
from plyscore.games.pools import Population
from plyscore.strength.calibration.scales import Scale
from plyscore.strength.calibration.versions import HeldOut

_FOLDS = 5


class HeldOutEstimates(NamedTuple):
    """What is said of each side by a scale that was fitted without that side's fold."""

    strengths: Array
    standard_errors: Array
    mean_ratings: Array  # of the other folds, which is the guess that a scale must beat


def _folds(sample: pa.Table) -> Array:
    """Return each side's fold. A player's sides share one, unless there are too few players."""
    players = numbered(sample["player_id"])
    if players.max() >= _FOLDS:
        return players % _FOLDS
    return np.arange(len(sample)) % _FOLDS


def held_out_estimates(sample: pa.Table, fit: Callable[[pa.Table], Scale]) -> HeldOutEstimates:
    folds = _folds(sample)
    strengths = np.empty(len(sample))
    standard_errors = np.empty(len(sample))
    mean_ratings = np.empty(len(sample))
    for fold in range(_FOLDS):
        is_held_out = folds == fold
        training = sample.filter(~is_held_out)
        scale = fit(training)
        strength, standard_error = scale.estimate(sample.filter(is_held_out))
        strengths[is_held_out] = strength
        standard_errors[is_held_out] = standard_error
        mean_ratings[is_held_out] = np.average(
            floats(training["elo"]), weights=floats(training["weight"])
        )
    return HeldOutEstimates(strengths, standard_errors, mean_ratings)


def _weights_for(population: Population, sample: pa.Table) -> Array:
    """Return weights that give the sample's rating bands their shares of a normal population."""
    weights = floats(sample["weight"])
    _, bands = np.unique(floats(sample["band"]), return_inverse=True)
    band_totals = np.bincount(bands, weights)
    z_scores = (floats(sample["elo"]) - population.mean) / population.sd
    density = np.exp(-(z_scores**2) / 2)
    return density * weights / band_totals[bands]


def held_out_errors(
    sample: pa.Table, estimates: HeldOutEstimates, population: Population | None = None
) -> HeldOut:
    """Return the mean errors among those whom the sample stands for, or in a stated population."""
    ratings = floats(sample["elo"])
    if population:
        weights = _weights_for(population, sample)
        errors_of_mean = np.abs(population.mean - ratings)
    else:
        weights = floats(sample["weight"])
        errors_of_mean = np.abs(estimates.mean_ratings - ratings)
    errors = np.abs(estimates.strengths - ratings)
    return HeldOut(
        mae=round(np.average(errors, weights=weights), 1),
        mae_of_mean=round(np.average(errors_of_mean, weights=weights), 1),
        within_se=round(np.average(errors <= estimates.standard_errors, weights=weights), 3),
    )
