"""How honest players of each rating and time control score on each measure."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import PositiveInt, model_validator

from plyscore.games.columns import floats, map_distinct, mask_of, whole
from plyscore.games.jit import Array
from plyscore.games.pools import USUAL_DURATIONS, classes_by_duration, todays_ratings
from plyscore.strength.calibration.sampling import player_numbers
from plyscore.strength.calibration.trend import (
    Observed,
    Stored,
    TimeClasses,
    Trend,
    fit_trend,
    persistence,
)
from plyscore.strength.fairplay.measures import (
    HARD_MOVES,
    LEAST_MOVES,
    MEASURES,
    STYLE,
    USUAL_PERSISTENCE,
)
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.signals import LARGEST_Z

LEAST_SIDES, _LEAST_SIDES_OF_A_CLASS, _LEAST_PLAYERS_OF_A_CLASS = 300, 60, 30
_BENDS = (1100, 1500, 1900, 2300, 2700)
_LEAST_PERSISTENCE = 0.02
_UNKNOWN_CLASS = "unknown"
# Stored references may have norms for these.
_RETIRED_MEASURES = {"flawless", "finds", "runs", "strength", "top1", "top2", "top3"}


class Norm(Stored, frozen=True):
    """How honest players score on one measure."""

    trend: Trend
    ratings: tuple[int, int]  # the sample's 1st and 99th percentiles
    players: dict[str, PositiveInt]  # how many there were in each time class that had enough


class Reference(Stored, frozen=True):
    """The norms for one pool and engine setting.

    The matrices hold the covariances of the norms' z-scores, in the order of `norms`.
    """

    model: str  # the network's version
    move_model: str | None = None  # its version; format version 1 was made without one
    norms: dict[str, Norm]
    in_one_game: list[list[float]]
    between_games: list[list[float]]  # of one player

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        shapes = {np.shape(self.in_one_game), np.shape(self.between_games)}
        unknown = self.norms.keys() - {*MEASURES, *_RETIRED_MEASURES}
        if shapes != {(len(self.norms),) * 2} or unknown:
            raise ValueError(
                "the reference has an unknown measure, or covariances of the wrong size"
            )
        return self

    @property
    def measures(self) -> list[str]:
        """The measures whose norms still hold. Some depend on the move model."""
        stale = () if self.move_model == move_model().version else (HARD_MOVES, STYLE)
        return [name for name in self.norms if name in MEASURES and name not in stale]

    def persistence(self, measure: str) -> float:
        """Return the correlation between two games of one player.

        A sample can understate it, so the usual figure is a floor.
        """
        place = list(self.norms).index(measure)
        return max(self.between_games[place][place], USUAL_PERSISTENCE[measure])


def observed(sides: pa.Table) -> dict[str, Observed]:
    """Return each measure's values for a table of sides. An unsettled rating gives none."""
    classes = classes_by_duration(whole(sides["assumed_class"]), floats(sides["duration"]))
    usual = floats(map_distinct(classes, USUAL_DURATIONS.get, pa.float64()))
    ratings = todays_ratings(sides, "elo")
    time_classes = TimeClasses.of(classes.fill_null(_UNKNOWN_CLASS))
    slowness = np.nan_to_num(np.log(floats(sides["duration"]) / usual))
    is_unsettled = mask_of(sides["unsettled"])
    observations = {}
    for name in MEASURES:
        values = np.where(is_unsettled, np.nan, floats(sides[f"{name}_value"]))
        counts = floats(sides[f"{name}_count"])
        if name == HARD_MOVES:  # the value is already scaled to its number of moves
            counts = np.maximum(counts, LEAST_MOVES)
        observations[name] = Observed(values, counts, ratings, time_classes, slowness)
    return observations


def _fit_norm(observations: Observed, players: Array) -> Norm | None:
    counts = {
        name: len(np.unique(players[rows]))
        for name, rows in observations.classes.common().items()
        if rows.sum() >= _LEAST_SIDES_OF_A_CLASS
    }
    counts = {name: count for name, count in counts.items() if count >= _LEAST_PLAYERS_OF_A_CLASS}
    if len(players) < LEAST_SIDES or not counts or not np.ptp(observations.values):
        return None
    # The sampling weights are not used, as the norm must hold at rare ratings too.
    trend = fit_trend(observations, np.ones(len(players)), _BENDS)
    low, high = np.quantile(observations.ratings, [0.01, 0.99]).astype(int).tolist()
    return Norm(trend=trend, ratings=(low, high), players=counts)


def _covariances(z_scores: Array, players: Array, usual: Array) -> tuple[Array, Array]:
    known, filled = np.isfinite(z_scores).astype(float), np.nan_to_num(z_scores)
    within = filled.T @ filled / np.maximum(known.T @ known, 1)
    between = persistence(z_scores, players, within * np.sqrt(np.outer(usual, usual)))
    # Each pair of columns uses different rows, which could give a sum a negative variance.
    values, vectors = np.linalg.eigh(between - _LEAST_PERSISTENCE * within)
    return within, (vectors * values.clip(0)) @ vectors.T + _LEAST_PERSISTENCE * within


def fit_reference(sample: pa.Table, model: str) -> Reference | None:
    """Fit a reference to a sample of sides. Return None if no measure has enough sides."""
    players, norms, columns = player_numbers(sample), {}, []
    for measure, observations in observed(sample).items():
        known = np.isfinite(observations.values)
        if norm := _fit_norm(observations.rows(known), players[known]):
            norms[measure] = norm
            columns.append(norm.trend.z_scores(observations).clip(-LARGEST_Z, LARGEST_Z))
    if not norms:
        return None
    usual = np.array([USUAL_PERSISTENCE[measure] for measure in norms])
    within, between = np.round(_covariances(np.column_stack(columns), players, usual), 4).tolist()
    return Reference(
        model=model,
        move_model=move_model().version,
        norms=norms,
        in_one_game=within,
        between_games=between,
    )
