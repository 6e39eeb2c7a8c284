"""What the network's ratings of single games say about a player, and how sure that can be.

The model of one game's unshrunk rating is

    unshrunk = prior mean + slope * (true rating - prior mean + player's error + game's error)

With a slope under 1, even an unshrunk rating keeps some pull to the mean. The player's error
comes of their style and their openings, and more games do not remove it. The slope and that error's
sd were fitted for each pool, to players whom the shipped model was not trained on.
`python -m tests.bench.player_errors_fit` fits them again.
"""

import json
from functools import cache
from importlib.resources import files
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games import POOLS
from plyscore.games.columns import floats, mask_of
from plyscore.games.jit import Array
from plyscore.games.pools import scale_numbers, todays_ratings
from plyscore.strength.calibration.scales import Evidence, rounded
from plyscore.strength.careers import Careers
from plyscore.strength.history.rolling import Windows, at_every_row

PLAYER_ERRORS_FILE = "player-errors.json"
RATING_COLUMNS = ("rating", "rating_low", "rating_high", "unshrunk_rating", "unshrunk_rating_se")
PRIOR_COLUMNS = ("prior_rating", "prior_rating_sd")

_SDS_IN_INTERVAL = 2 * NormalDist().inv_cdf(0.9)  # the width of an 80% interval
# A normal posterior as wide as the stated interval would be pulled to the mean more than the
# network's ratings are, so taking its prior out would overshoot. A narrower one is assumed.
_POSTERIOR_SD_PER_INTERVAL_SD = 0.85
_LEAST_PRECISION_OVER_PRIOR = 1.05  # so that every game says something
# A model that is weaker than the shipped one also misjudges a player by more. This is the share of
# the error that two games of one player have in common even among those who were trained on.
_LEAST_CORRELATION = 0.15
_LEAST_GAMES_TO_FIT = 5
_SHARE_WITHIN_ONE_SD = NormalDist().cdf(1) - NormalDist().cdf(-1)


class PlayerError(NamedTuple):
    """The errors that more games do not remove. The sds are in rating points."""

    slope: float  # of the unshrunk rating on the true one
    sd: float  # of the network's misjudgement of a player
    # The prior suits the whole pool. Those with long histories can be far from its mean, as FIDE's
    # masters are, so the pull towards it is an error too. This only widens the band.
    extra_sd: float
    histories: int  # that these were fitted to


def _interval_sds(sides: pa.Table) -> Array:
    widths = floats(sides["rating_high"]) - floats(sides["rating_low"])
    return np.maximum(widths, 1) / _SDS_IN_INTERVAL


def _stated_evidence(sides: pa.Table, slope: Array | float) -> Evidence:
    """Return the evidence of ratings that come with their unshrunk value, and NaN for others.

    The unshrunk rating is taken as a precision-weighted mean of the game, with the share `slope` of
    the stated precision, and of the prior's mean. That second share is counted with the prior, so
    one game's posterior stays as it is, and several games are pulled only once.
    """
    prior_mean = floats(sides["prior_rating"])
    without_pull = prior_mean + (floats(sides["unshrunk_rating"]) - prior_mean) / slope
    precision = slope * floats(sides["unshrunk_rating_se"]) ** -2
    weighted = precision * without_pull
    return Evidence.of(precision, weighted, floats(sides["rating"]), _interval_sds(sides) ** 2)


def _inferred_evidence(sides: pa.Table) -> Evidence:
    """Return the evidence of ratings that have no unshrunk value, by taking a normal prior out."""
    prior_precision = np.nan_to_num(floats(sides["prior_rating_sd"]) ** -2)
    prior_weighted = prior_precision * np.nan_to_num(floats(sides["prior_rating"]))
    posterior_sd = _POSTERIOR_SD_PER_INTERVAL_SD * _interval_sds(sides)
    posterior_precision = np.fmax(posterior_sd**-2, _LEAST_PRECISION_OVER_PRIOR * prior_precision)
    # With neither an interval nor a prior, every game gets the same weight.
    posterior_precision[posterior_precision == 0] = 1
    return Evidence(
        precision=posterior_precision - prior_precision,
        weighted=posterior_precision * floats(sides["rating"]) - prior_weighted,
        prior_precision=prior_precision,
        prior_weighted=prior_weighted,
    )


def _evidence(sides: pa.Table, slope: Array | float) -> Evidence:
    stated = _stated_evidence(sides, slope)
    is_stated = ~np.isnan(stated.prior_weighted)
    return Evidence(*np.where(is_stated, stated, _inferred_evidence(sides)))


@cache
def _player_errors() -> list[PlayerError]:
    """Return the fitted errors, in the order of POOLS."""
    fitted = json.loads((files(__package__) / PLAYER_ERRORS_FILE).read_bytes())
    return [PlayerError(**fitted[pool]) for pool in POOLS]


def _correlation(windows: Windows, player_sd: Array | float) -> Array:
    """Return the share of one game's error variance that belongs to the player."""
    usual_precision = windows.totals.precision / windows.games
    return np.clip(player_sd**2 * usual_precision, _LEAST_CORRELATION, 1)


def rolling_ratings(careers: Careers, is_left_out: Array) -> tuple[Array, Array]:
    """Return the network's rating after each game, and its standard error."""
    sides = careers.sides
    scales = scale_numbers(sides["rating_scale"])
    slope = np.array([error.slope for error in _player_errors()])[scales]
    windows = Windows.of(careers, _evidence(sides, slope).without(is_left_out))
    scales_of_windows = scales[windows.rows]
    player_sd = np.array([error.sd for error in _player_errors()])[scales_of_windows]
    extra_sd = np.array([error.extra_sd for error in _player_errors()])[scales_of_windows]

    # Some models state no prior. A correlation of 1 averages their ratings, with no narrower error.
    has_prior = mask_of(sides["prior_rating"].is_valid())[windows.rows]
    ratings, errors = windows.estimate(np.where(has_prior, _correlation(windows, player_sd), 1))
    # One game keeps the error that the model itself states.
    extra_variance = np.where(has_prior, extra_sd**2 * (1 - 1 / windows.games), 0)
    errors = at_every_row(careers, windows.rows, rounded(np.sqrt(errors**2 + extra_variance)))
    has_an_interval = ~np.isnan(careers.carried(floats(sides["rating_low"])))
    return at_every_row(careers, windows.rows, ratings), np.where(has_an_interval, errors, np.nan)


def _windows_to_fit(careers: Careers, slope: float) -> tuple[Windows, Array, Array]:
    """Return the long windows, their rating tags, and weights that give each history one vote."""
    windows = Windows.of(careers, _evidence(careers.sides, slope))
    windows = windows.where(windows.games >= _LEAST_GAMES_TO_FIT)
    truth = todays_ratings(careers.sides, "elo")[windows.rows]
    history_of_window = careers.of_row[windows.rows]
    windows_of_history = np.bincount(history_of_window)
    return windows, truth, 1 / windows_of_history[history_of_window]


def fit_slope(careers: Careers) -> float:
    """Regress the unshrunk rating on the rating tag, both measured from the prior's mean.

    Unlike the reverse regression, this does not depend on how widely the players' ratings spread.
    """
    windows, truth, weights = _windows_to_fit(careers, slope=1)
    prior_mean = floats(careers.sides["prior_rating"])[windows.rows]
    true_distance = truth - prior_mean
    estimated_distance = windows.totals.most_likely - prior_mean
    mean_product = np.average(true_distance * estimated_distance, weights=weights)
    mean_square = np.average(true_distance**2, weights=weights)
    return round(float(mean_product / mean_square), 2)


def fit_player_error(careers: Careers, slope: float) -> PlayerError:
    """Fit the errors to the rating tags, given the slope.

    The sd t is fitted by the method of moments. If one game's unshrunk rating has the variance v,
    the mean of n has a mean square error of v / n + t^2 (1 - 1 / n). The extra sd is then the least
    with which the band holds 68% of the tags.
    """
    windows, truth, weights = _windows_to_fit(careers, slope)
    lasting_share = 1 - 1 / windows.games

    without_pull = windows.totals.most_likely
    variance_if_independent = 1 / windows.totals.precision  # this is v / n
    excess = np.average((without_pull - truth) ** 2 - variance_if_independent, weights=weights)
    sd = np.sqrt(max(excess, 0) / np.average(lasting_share, weights=weights))

    ratings, errors = windows.estimate(_correlation(windows, sd))
    # `rolling_ratings` adds the extra variance times the lasting share, so that is divided out.
    variances_needed = ((ratings - truth) ** 2 - errors**2) / lasting_share
    extra_variance = np.quantile(
        variances_needed, _SHARE_WITHIN_ONE_SD, weights=weights, method="inverted_cdf"
    )
    extra_sd = np.sqrt(max(extra_variance, 0))
    histories = len(np.unique(careers.of_row[windows.rows]))
    return PlayerError(slope, round(sd), round(extra_sd), histories)
