"""Estimates over each player's last games.

The games' evidence is added up first, so that the prior pulls towards the mean only once.
"""

from statistics import NormalDist

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.strength.calibration.scales import Evidence
from plyscore.strength.careers import Careers

WINDOW = 10
RATING_COLUMNS = ("rating", "rating_low", "rating_high", "unshrunk_rating", "unshrunk_rating_se")
# The share of the network's error that two games of one player have in common, in training games.
_NETWORK_PERSISTENCE = 0.15
_SDS_IN_INTERVAL = 2 * NormalDist().inv_cdf(0.9)
_SHRINKING = 0.85  # makes the interval's sd match the network's pull to the mean


def rolling(
    careers: Careers, evidence: Evidence, persistence: Array | float
) -> tuple[Array, Array]:
    """Return the estimate and its standard error after each row, from the last WINDOW games.

    `persistence` is the correlation between one player's errors in two games. A row whose evidence
    is NaN changes nothing.
    """
    rows = np.flatnonzero(~np.isnan(evidence.weighted))
    owners = careers.of_row[rows]
    counts = np.minimum(np.arange(len(rows)) - np.searchsorted(owners, owners) + 1, WINDOW)
    values, totals = np.array(evidence)[:, rows], np.zeros((len(evidence), len(rows)))
    for back in range(WINDOW):
        totals += np.where(back < counts, np.roll(values, back, 1), 0)
    repeated = 1 + np.broadcast_to(persistence, len(careers.of_row))[rows] * (counts - 1)
    estimates = np.full((2, len(careers.of_row)), np.nan)
    estimates[:, rows] = Evidence(*totals[:2] / repeated, *totals[2:] / counts).estimate()
    return careers.carried(estimates[0]), careers.carried(estimates[1])


def _with_normal_prior(sides: pa.Table, interval: Array) -> Evidence:
    """Return the evidence of ratings that have no unshrunk value, by taking the prior out."""
    rating, mean, sd = (floats(sides[n]) for n in ("rating", "prior_rating", "prior_rating_sd"))
    prior_precision, mean = np.nan_to_num(sd**-2), np.nan_to_num(mean)
    precision = np.fmax((_SDS_IN_INTERVAL / _SHRINKING / interval) ** 2, 1.05 * prior_precision)
    precision = np.where(precision > 0, precision, 1)
    weighted, prior_weighted = rating * precision, mean * prior_precision
    return Evidence(
        precision - prior_precision, weighted - prior_weighted, prior_precision, prior_weighted
    )


def network_evidence(sides: pa.Table) -> tuple[Evidence, Array]:
    """Return the evidence of each game's rating, and the persistence.

    The paper's models state no prior, so their ratings are averaged and the error does not narrow.
    """
    rating, low, high, unshrunk, error = (floats(sides[name]) for name in RATING_COLUMNS)
    interval = np.maximum(high - low, 1)
    stated = Evidence.of(error**-2, unshrunk / error**2, rating, (interval / _SDS_IN_INTERVAL) ** 2)
    is_stated = ~np.isnan(stated.prior_weighted)
    evidence = Evidence(*np.where(is_stated, stated, _with_normal_prior(sides, interval)))
    return evidence, np.where(mask_of(sides["prior_rating"].is_null()), 1, _NETWORK_PERSISTENCE)
