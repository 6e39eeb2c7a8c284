"""Fitting a reference: how honest players of each rating and time control score on each measure."""

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, map_distinct, mask_of, whole
from plyscore.games.jit import Array
from plyscore.games.pools import USUAL_DURATIONS, classes_by_duration, todays_ratings
from plyscore.strength.calibration.references import (
    HARD_MOVES,
    MEASURES,
    STYLE,
    USUAL_PERSISTENCE,
    Norm,
    Reference,
)
from plyscore.strength.calibration.sampling import player_numbers
from plyscore.strength.calibration.trend import Observed, TimeClasses, fit_trend, persistence
from plyscore.strength.fairplay.measures import LEAST_MOVES
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.signals import LARGEST_Z

LEAST_SIDES = 300
_LEAST_SIDES_OF_A_CLASS = 60
_LEAST_PLAYERS_OF_A_CLASS = 30
_BENDS = (1100, 1500, 1900, 2300, 2700)  # the ratings at which a norm's slope may change
_LEAST_PERSISTENCE = 0.02
_UNKNOWN_CLASS = "unknown"


def usable_measures(reference: Reference) -> list[str]:
    """Return the measures whose norms still hold. Two hold only for their own move model."""
    stale = () if reference.move_model == move_model().version else (HARD_MOVES, STYLE)
    return [name for name in reference.norms if name in MEASURES and name not in stale]


def observed(sides: pa.Table) -> dict[str, Observed]:
    """Return each measure's values for a table of sides. An unsettled rating gives none."""
    durations = floats(sides["duration"])
    classes = classes_by_duration(whole(sides["assumed_class"]), durations)
    usual_durations = floats(map_distinct(classes, USUAL_DURATIONS.get, pa.float64()))
    slowness = np.nan_to_num(np.log(durations / usual_durations))
    time_classes = TimeClasses.of(classes.fill_null(_UNKNOWN_CLASS))
    ratings = todays_ratings(sides, "elo")
    is_unsettled = mask_of(sides["unsettled"])
    observations = {}
    for name in MEASURES:
        values = np.where(is_unsettled, np.nan, floats(sides[f"{name}_value"]))
        counts = floats(sides[f"{name}_count"])
        if name == HARD_MOVES:  # the value is already scaled to its number of moves
            counts = np.maximum(counts, LEAST_MOVES)
        observations[name] = Observed(values, counts, ratings, time_classes, slowness)
    return observations


def _players_by_class(classes: TimeClasses, players: Array) -> dict[str, int]:
    """Return the number of players in each time class that has enough for a norm."""
    counts = {}
    for name, rows in classes.common().items():
        count = len(np.unique(players[rows]))
        if rows.sum() >= _LEAST_SIDES_OF_A_CLASS and count >= _LEAST_PLAYERS_OF_A_CLASS:
            counts[name] = count
    return counts


def _fit_norm(observations: Observed, players: Array) -> Norm | None:
    """Return None if there are too few sides, or if they all have the same value."""
    players_by_class = _players_by_class(observations.classes, players)
    if len(players) < LEAST_SIDES or not players_by_class or np.ptp(observations.values) == 0:
        return None
    # The sampling weights are not used, as the norm must hold at rare ratings too.
    trend = fit_trend(observations, np.ones(len(players)), _BENDS)
    low, high = np.quantile(observations.ratings, [0.01, 0.99]).astype(int).tolist()
    return Norm(trend=trend, ratings=(low, high), players=players_by_class)


def _covariance_in_one_game(z_scores: Array) -> Array:
    """Return the covariance of the columns, whose means are 0, from the rows that have both."""
    is_known = np.isfinite(z_scores).astype(float)
    filled = np.nan_to_num(z_scores)
    return filled.T @ filled / np.maximum(is_known.T @ is_known, 1)


def _covariance_between_games(z_scores: Array, players: Array, usual: Array) -> Array:
    """Return the covariance of the columns between two games of one player."""
    in_one_game = _covariance_in_one_game(z_scores)
    prior = in_one_game * np.sqrt(np.outer(usual, usual))
    estimate = persistence(z_scores, players, prior)
    # Each pair of columns uses different rows, which could give a sum a negative variance. So the
    # part above the floor is replaced by the nearest positive semidefinite matrix.
    floor = _LEAST_PERSISTENCE * in_one_game
    eigenvalues, eigenvectors = np.linalg.eigh(estimate - floor)
    return (eigenvectors * eigenvalues.clip(0)) @ eigenvectors.T + floor


def fit_reference(sample: pa.Table, model: str) -> Reference | None:
    """Fit a reference to a sample of sides. Return None if no measure has enough sides."""
    players = player_numbers(sample)
    norms = {}
    columns = []
    for measure, observations in observed(sample).items():
        is_known = np.isfinite(observations.values)
        norm = _fit_norm(observations.rows(is_known), players[is_known])
        if norm:
            norms[measure] = norm
            columns.append(norm.trend.z_scores(observations))
    if not norms:
        return None
    z_scores = np.column_stack(columns).clip(-LARGEST_Z, LARGEST_Z)
    usual = np.array([USUAL_PERSISTENCE[measure] for measure in norms])
    return Reference(
        model=model,
        move_model=move_model().version,
        norms=norms,
        in_one_game=_covariance_in_one_game(z_scores).round(4).tolist(),
        between_games=_covariance_between_games(z_scores, players, usual).round(4).tolist(),
    )
