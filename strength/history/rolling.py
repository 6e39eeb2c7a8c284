"""Estimates over each player's last games: evidence is added up, and pulled to the mean once."""

from statistics import NormalDist

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.calibration.scales import Evidence
from plyscore.strength.careers import Careers

WINDOW = 10
# Both were measured on training players. The first is the share of the network's error that two
# games of one player have in common. The second gives the sd that explains its pull to the mean.
_NETWORK_PERSISTENCE = 0.15
_SDS_IN_INTERVAL = 2 * NormalDist().inv_cdf(0.9) / 0.85


def rolling(
    careers: Careers, evidence: Evidence, persistence: Array | float
) -> tuple[Array, Array]:
    """The estimate and its error after each row. Rows with NaN evidence change nothing."""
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


def network_evidence(sides: pa.Table) -> tuple[Evidence, Array]:
    """Each game's rating with the network's prior taken out again, and the persistence.

    The paper's models state no prior. Their mean is taken, and its error does not narrow.
    """
    rating, low, high, mean, sd = (
        floats(sides[name])
        for name in ("rating", "rating_low", "rating_high", "prior_rating", "prior_rating_sd")
    )
    prior_precision, mean = np.nan_to_num(sd**-2), np.nan_to_num(mean)
    precision = np.fmax((_SDS_IN_INTERVAL / np.maximum(high - low, 1)) ** 2, 1.05 * prior_precision)
    precision = np.where(precision > 0, precision, 1)
    weighted, prior_weighted = rating * precision, mean * prior_precision
    evidence = Evidence(
        precision - prior_precision, weighted - prior_weighted, prior_precision, prior_weighted
    )
    return evidence, np.where(np.isnan(sd), 1, _NETWORK_PERSISTENCE)
