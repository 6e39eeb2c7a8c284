"""Measuring how far a model's ratings are from the true ones."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOLS
from plyscore.games.columns import offsets_of, per_ply
from plyscore.games.jit import Array
from plyscore.games.pools import scale_numbers
from plyscore.games.schema import COLOURS
from plyscore.games.time_control import TIME_CLASSES
from plyscore.ratingnet.training.selection import ratings_of, true_ratings

Figures = dict[str, Any]

CHECKED_PLIES = np.array([1, 2, 4, 7, 10, 15, 20, 30, 40, 50, 60, 80, 100])
_LENGTHS = {"1-20": (1, 20), "21-40": (21, 40), "41-80": (41, 80), "81+": (81, np.inf)}
_UNKNOWN_CLASS = -1
# A band of ratings is known by its lowest rating. The first and the last band are open-ended.
_BAND_WIDTH = 400
_LOWEST_BAND = 800
_HIGHEST_BAND = 2400


def _errors_so_far(games: pa.Table, plies: Array, truth: Array) -> Array:
    """Return the trajectories' mean absolute error, as games x CHECKED_PLIES.

    It is NaN at a ply that the game did not reach.
    """
    trajectories = np.stack(
        [per_ply(games[f"{colour}_trajectory"], plies) for colour in COLOURS], axis=-1
    )
    first_plies = offsets_of(plies)[:-1, None]
    lengths = plies[:, None]
    places = first_plies + np.minimum(CHECKED_PLIES, lengths) - 1
    errors = np.abs(trajectories[places] - truth[:, None]).mean(axis=-1)
    return np.where(lengths >= CHECKED_PLIES, errors, np.nan).astype(np.float32)


class Outcomes(NamedTuple):
    """True and estimated ratings, with a row for each game and a column for each colour."""

    scale: Array  # a place in POOLS
    time_class: Array  # a place in TIME_CLASSES, or _UNKNOWN_CLASS
    plies: Array
    truth: Array
    rating: Array
    low: Array
    high: Array
    own: Array
    error_so_far: Array  # games x CHECKED_PLIES

    @classmethod
    def of(cls, games: pa.Table) -> "Outcomes":
        """Return the outcomes of scored games, which must have true and estimated ratings."""
        plies = games["plies"].to_numpy().astype(int)
        truth = true_ratings(games)
        classes = pc.index_in(games["time_class"], pa.array(TIME_CLASSES))
        return cls(
            scale=scale_numbers(games["rating_scale"]),
            time_class=classes.fill_null(_UNKNOWN_CLASS).to_numpy(),
            plies=plies,
            truth=truth,
            rating=ratings_of(games, "rating"),
            low=ratings_of(games, "rating_low"),
            high=ratings_of(games, "rating_high"),
            own=ratings_of(games, "own_rating"),
            error_so_far=_errors_so_far(games, plies, truth),
        )

    @classmethod
    def joined(cls, parts: list["Outcomes"]) -> "Outcomes":
        """Return the games of all the parts, one part after another."""
        return cls._make(np.concatenate(field) for field in zip(*parts, strict=True))

    def by_scale(self) -> dict[str, "Outcomes"]:
        """Return the outcomes on each scale, the commonest first."""
        counts = np.bincount(self.scale)
        outcomes = {}
        for scale in np.argsort(-counts, kind="stable"):
            if counts[scale]:
                rows = self.scale == scale
                outcomes[POOLS[scale]] = Outcomes._make(field[rows] for field in self)
        return outcomes


def _mean(values: Array) -> Figures:
    """Return the mean and its standard error.

    Each row is one observation, since the errors for a game's two sides are correlated.
    """
    count = len(values)
    observations = values.reshape(count, -1).mean(axis=1)
    standard_error = observations.std(ddof=1) / np.sqrt(count) if count > 1 else None
    return {"value": float(observations.mean()), "se": standard_error}


def _ratio_of_means(numerators: Array, denominators: Array) -> Figures | None:
    """Return the ratio of two means, and its standard error by the delta method."""
    if not denominators.any():
        return None
    ratio = numerators.mean() / denominators.mean()
    influences = (numerators - ratio * denominators) / denominators.mean()  # Their mean is 0.
    return _mean(ratio + influences)


def error_figures(truth: Array, rating: Array, mean: float) -> Figures:
    """Return the errors of the ratings, and those of always guessing `mean`."""
    errors = np.abs(rating - truth)
    guess_errors = np.abs(truth - mean)
    return {
        "count": len(truth),
        "mae": _mean(errors),
        "mean_mae": _mean(guess_errors),
        "mse": _mean(errors**2),
        "mean_mse": _mean(guess_errors**2),
        "share": _ratio_of_means(errors, guess_errors),
    }


def _errors_by_time_class(outcomes: Outcomes) -> Figures:
    groups = {name: outcomes.time_class == place for place, name in enumerate(TIME_CLASSES)}
    groups["unknown"] = outcomes.time_class == _UNKNOWN_CLASS
    groups["all"] = outcomes.plies > 0
    mean = outcomes.truth.mean()
    return {
        name: error_figures(outcomes.truth[rows], outcomes.rating[rows], mean)
        for name, rows in groups.items()
        if rows.any()
    }


def _correlation_of_gaps(truth: Array, rating: Array) -> float | None:
    """Return the correlation of the players' true and estimated gaps, if both vary."""
    true_gaps = truth[:, 1] - truth[:, 0]
    estimated_gaps = rating[:, 1] - rating[:, 0]
    if true_gaps.std() > 0 and estimated_gaps.std() > 0:
        return float(np.corrcoef(true_gaps, estimated_gaps)[0, 1])
    return None


def _band_name(band: int) -> str:
    if band == _LOWEST_BAND:
        return f"under {band + _BAND_WIDTH}"
    if band == _HIGHEST_BAND:
        return f"{band}+"
    return f"{band}-{band + _BAND_WIDTH - 1}"


def _bias_by_band(ratings: Array, errors: Array) -> Figures:
    """Return the mean error of the sides whose `ratings` are in each band."""
    rounded_down = ratings // _BAND_WIDTH * _BAND_WIDTH
    bands = rounded_down.clip(_LOWEST_BAND, _HIGHEST_BAND).astype(int)
    figures = {}
    for band in np.unique(bands).tolist():
        in_band = errors[bands == band]
        figures[_band_name(band)] = {"sides": len(in_band), "bias": float(in_band.mean())}
    return figures


def _interval_coverage(outcomes: Outcomes) -> Figures:
    """Return how often the interval holds the true rating, in games of each length."""
    if np.isnan(outcomes.low).any():
        return {}
    holds = (outcomes.low <= outcomes.truth) & (outcomes.truth <= outcomes.high)
    groups = {
        name: (shortest <= outcomes.plies) & (outcomes.plies <= longest)
        for name, (shortest, longest) in _LENGTHS.items()
    }
    groups["all"] = outcomes.plies > 0
    return {
        name: {"count": int(rows.sum()), **_mean(holds[rows])}
        for name, rows in groups.items()
        if rows.any()
    }


def _error_by_ply(outcomes: Outcomes) -> dict[int, float]:
    """Return the mean absolute error at each of CHECKED_PLIES that some game reached."""
    is_reached = ~np.isnan(outcomes.error_so_far).all(axis=0)
    errors = np.nanmean(outcomes.error_so_far[:, is_reached], axis=0, dtype=float)
    return dict(zip(CHECKED_PLIES[is_reached].tolist(), errors.tolist(), strict=True))


def game_figures(outcomes: Outcomes) -> Figures:
    """Return all the figures that `evaluate` reports for games."""
    truth = outcomes.truth
    rating = outcomes.rating
    has_own_ratings = not np.isnan(outcomes.own).any()
    return {
        "by_time_class": _errors_by_time_class(outcomes),
        "own_moves": error_figures(truth, outcomes.own, truth.mean()) if has_own_ratings else None,
        "interval_coverage": _interval_coverage(outcomes),
        "gap_correlation": _correlation_of_gaps(truth, rating),
        "own_moves_gap_correlation": _correlation_of_gaps(truth, outcomes.own),
        "bias_by_true_rating": _bias_by_band(truth, rating - truth),
        "bias_by_estimate": _bias_by_band(rating, rating - truth),
        "range_of_estimates": [float(rating.min()), float(rating.max())],
        "mae_by_ply": _error_by_ply(outcomes),
    }
