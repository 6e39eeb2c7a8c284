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

CHECKED_PLIES = np.array([1, 2, 4, 7, 10, 15, 20, 30, 40, 50, 60, 80, 100])
_LENGTHS = {"1-20": (1, 20), "21-40": (21, 40), "41-80": (41, 80), "81+": (81, np.inf)}
_BAND_WIDTH, _LOWEST_BAND, _HIGHEST_BAND = 400, 800, 2400
Figures = dict[str, Any]


class Outcomes(NamedTuple):
    """True and estimated ratings, with a row for each game and a column for each colour."""

    scale: Array  # a place in POOLS
    time_class: Array  # a place in TIME_CLASSES, or -1
    plies: Array
    truth: Array
    rating: Array
    low: Array
    high: Array
    own: Array
    error_so_far: Array  # at each of CHECKED_PLIES that the game reached

    @classmethod
    def of(cls, games: pa.Table) -> "Outcomes":
        """Return the outcomes of scored games, which must have true and estimated ratings."""
        plies, truth = games["plies"].to_numpy().astype(int), true_ratings(games)
        places = offsets_of(plies)[:-1, None] + np.minimum(CHECKED_PLIES, plies[:, None]) - 1
        so_far = np.stack([per_ply(games[f"{c}_trajectory"], plies)[places] for c in COLOURS], -1)
        errors = np.where(
            plies[:, None] >= CHECKED_PLIES, np.abs(so_far - truth[:, None]).mean(-1), np.nan
        )
        rating, low, high, own = (
            ratings_of(games, name)
            for name in ("rating", "rating_low", "rating_high", "own_rating")
        )
        classes = pc.index_in(games["time_class"], pa.array(TIME_CLASSES)).fill_null(-1).to_numpy()
        return cls(
            scale_numbers(games["rating_scale"]),
            classes,
            plies,
            truth,
            rating,
            low,
            high,
            own,
            errors.astype(np.float32),
        )

    @classmethod
    def joined(cls, parts: list["Outcomes"]) -> "Outcomes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by_scale(self) -> dict[str, "Outcomes"]:
        """Return the outcomes on each scale, the commonest first."""
        counts = np.bincount(self.scale)
        places = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {POOLS[at]: Outcomes(*(each[self.scale == at] for each in self)) for at in places}


def _mean(values: Array) -> Figures:
    """Return the mean and its standard error.

    Each row is one observation, since the errors for a game's two sides are correlated.
    """
    rows = values.reshape(len(values), -1).mean(1)
    error = rows.std(ddof=1) / np.sqrt(len(rows)) if len(rows) > 1 else None
    return {"value": float(rows.mean()), "se": error}


def error_figures(truth: Array, rating: Array, mean: float) -> Figures:
    """Return the errors of the ratings, and those of always guessing `mean`."""
    errors, guess_errors = np.abs(rating - truth), np.abs(truth - mean)
    figures: Figures = {"count": len(truth), "mae": _mean(errors), "mean_mae": _mean(guess_errors)}
    figures |= {"mse": _mean(errors**2), "mean_mse": _mean(guess_errors**2), "share": None}
    if guess_errors.any():
        share = errors.mean() / guess_errors.mean()
        figures["share"] = _mean(share + (errors - share * guess_errors) / guess_errors.mean())
    return figures


def _correlation_of_gaps(truth: Array, rating: Array) -> float | None:
    gaps = np.diff(truth)[:, 0], np.diff(rating)[:, 0]
    return float(np.corrcoef(gaps)[0, 1]) if all(gap.std() > 0 for gap in gaps) else None


def _bias_by_band(ratings: Array, errors: Array) -> Figures:
    bands = (ratings // _BAND_WIDTH * _BAND_WIDTH).clip(_LOWEST_BAND, _HIGHEST_BAND).astype(int)
    names = {
        _LOWEST_BAND: f"under {_LOWEST_BAND + _BAND_WIDTH}",
        _HIGHEST_BAND: f"{_HIGHEST_BAND}+",
    }
    return {
        names.get(band, f"{band}-{band + _BAND_WIDTH - 1}"): {
            "sides": int((bands == band).sum()),
            "bias": float(errors[bands == band].mean()),
        }
        for band in np.unique(bands).tolist()
    }


def _coverage(outcomes: Outcomes) -> Figures:
    if np.isnan(outcomes.low).any():
        return {}
    held = (outcomes.low <= outcomes.truth) & (outcomes.truth <= outcomes.high)
    groups = {
        name: (a <= outcomes.plies) & (outcomes.plies <= b) for name, (a, b) in _LENGTHS.items()
    }
    groups["all"] = outcomes.plies > 0
    return {
        name: {"count": int(rows.sum()), **_mean(held[rows])}
        for name, rows in groups.items()
        if rows.any()
    }


def game_figures(outcomes: Outcomes) -> Figures:
    """Return all the figures that `evaluate` reports for games."""
    truth, rating, mean = outcomes.truth, outcomes.rating, outcomes.truth.mean()
    groups = {name: outcomes.time_class == place for place, name in enumerate(TIME_CLASSES)}
    groups |= {"unknown": outcomes.time_class < 0, "all": outcomes.plies > 0}
    has_own, reached = not np.isnan(outcomes.own).any(), ~np.isnan(outcomes.error_so_far).all(0)
    by_ply = np.nanmean(outcomes.error_so_far[:, reached], 0, dtype=float)
    return {
        "by_time_class": {
            name: error_figures(truth[rows], rating[rows], mean)
            for name, rows in groups.items()
            if rows.any()
        },
        "own_moves": error_figures(truth, outcomes.own, mean) if has_own else None,
        "interval_coverage": _coverage(outcomes),
        "gap_correlation": _correlation_of_gaps(truth, rating),
        "own_moves_gap_correlation": _correlation_of_gaps(truth, outcomes.own),
        "bias_by_true_rating": _bias_by_band(truth, rating - truth),
        "bias_by_estimate": _bias_by_band(rating, rating - truth),
        "range_of_estimates": [float(rating.min()), float(rating.max())],
        "mae_by_ply": dict(zip(CHECKED_PLIES[reached].tolist(), by_ply.tolist(), strict=True)),
    }
