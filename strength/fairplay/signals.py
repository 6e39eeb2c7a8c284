"""Combining a player's games into signals and one score.

Each of them is close to standard normal for honest players.
"""

from functools import cached_property

import numpy as np

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.baseline import ZScores
from plyscore.strength.fairplay.measures import (
    LEAST_MOVES,
    MEASURES,
    NETWORK,
    RESULTS,
    STYLE,
    TIMING,
)
from plyscore.strength.fairplay.reference import Covariances
from plyscore.strength.fairplay.threshold import LEAST_GAMES

SIGNALS = (*MEASURES, "two_levels", "change")
# Each measure's weight in the level of a game with no scores, which says half as much, with a
# site's and with Stockfish's. `make bench ONLY=weights` fits them, and gives the others none.
LEVEL_MEASURES = "hard_moves", NETWORK, STYLE
_LEVEL_WEIGHTS = (
    {NETWORK: 0.17, STYLE: 0.33},
    {"hard_moves": 0.8, STYLE: 0.2},
    {"hard_moves": 0.56, "top1": 0.27, STYLE: 0.17},
)
# Beside a level with an sd of 1: in the score, and as fitted for triage.
_RESULTS_WEIGHT, _RESULTS_WEIGHT_IN_TRIAGE = 0.5, 0.75
_MOST_MOVES = 36  # a game's weight grows with the root of its moves, up to so many

# The score is the best of five tests: the level of play alone, and with each of four others.
# Each test may use this share of the probability of a false flag.
_SHARES = {"level": 0.45, RESULTS: 0.25, "two_levels": 0.18, "change": 0.09, "timing": 0.03}
_TAIL_SLOPE = 3.2  # near a threshold, the log of a p-value falls by this for each unit of z
# The others are capped, so that none of them can outweigh a low level of play.
_LARGEST = {"two_levels": 5.0, "change": 5.0, "timing": 2.5}
_MOST_FROM_RESULTS = 1.0  # that they can add to the level
_LEAST_AT_EACH_LEVEL = 3
# Honest players differ in how much they vary, however long their histories are.
_SD_OF_SPREADS = 0.06


def _weights(by_name: dict[str, float]) -> Array:
    return np.array([by_name.get(measure, 0.0) for measure in MEASURES])


def level_weights(has_scores: Array, has_best_moves: Array) -> Array:
    """Return the weights of the measures for each of some games."""
    return np.array([*map(_weights, _LEVEL_WEIGHTS)])[has_scores * (1 + has_best_moves)]


def _variance_of_sum(weights: Array, covariance: Array) -> Array:
    return np.einsum("ij,ij->i", weights @ covariance, weights)


class Comparison:
    """A comparison of some careers with those of honest players."""

    def __init__(
        self, careers: Careers, z_scores: ZScores, covariances: Covariances, spread: float = 1
    ) -> None:
        self._careers, self._z_scores, self._spread = careers, z_scores, spread
        self._within, self._between = covariances
        judged, played = (floats(careers.sides[f"{n}_count"]) for n in ("hard_moves", STYLE))
        of_scores, of_style = (
            z_scores.comparable[:, MEASURES.index(n)] for n in ("hard_moves", STYLE)
        )
        has_scores = (judged >= LEAST_MOVES) & (of_scores | ~of_style)
        weights = level_weights(has_scores, np.isfinite(z_scores.values[:, MEASURES.index("top1")]))
        comparable = weights * z_scores.comparable
        self._has_no_norm = (careers.total(comparable.sum(1)) == 0)[careers.of_row]
        known = weights * np.isfinite(z_scores.values)
        self._level_weights = np.where(self._has_no_norm[:, None], known, comparable)
        moves = np.where(has_scores, judged, played).clip(1, _MOST_MOVES)
        self._weights = comparable * np.sqrt(moves)[:, None]

    @np.errstate(invalid="ignore", divide="ignore")
    def _combined(self, weights: Array) -> Array:
        """Return each career's weighted sum of z-scores, divided by that sum's sd.

        A measure that is missing or not comparable has no weight.
        """
        used = np.flatnonzero(np.atleast_2d(weights).any(0))
        z_scores, comparable, uncertainties = (values[:, used] for values in self._z_scores)
        within, between = (matrix[np.ix_(used, used)] for matrix in (self._within, self._between))
        weights, total = weights[..., used] * comparable, self._careers.total

        def totals(columns: Array) -> Array:
            shape = len(used), len(self._careers.starts)
            return np.reshape([total(column) for column in columns.T], shape).T

        variance = total(_variance_of_sum(weights, within - between).clip(0))
        variance += _variance_of_sum(totals(weights), between)
        variance += _variance_of_sum(totals(weights * uncertainties), within)
        return total(np.nansum(weights * z_scores, 1)) / np.sqrt(variance)

    @cached_property
    def level(self) -> Array:
        """Each career's level of play."""
        return self._combined(self._weights) / self._spread

    def _level_with_results(self, weight: float) -> Array:
        sizes = np.sqrt(_variance_of_sum(self._weights, self._within))
        usual = self._centres(np.where(sizes > 0, sizes, np.nan))[:, None]
        of_results = np.nan_to_num(usual) * _weights({RESULTS: weight})
        return self._combined(self._weights + of_results) / max(self._spread, 1)

    @cached_property
    @np.errstate(invalid="ignore", divide="ignore")
    def levels(self) -> Array:
        """Each game's level of play. If no norm suits, it is relative to the player's mean."""
        total = np.nansum(self._level_weights * self._z_scores.values, 1)
        levels = total / np.sqrt(_variance_of_sum(self._level_weights, self._within))
        return levels - np.where(self._has_no_norm, self._centres(levels), 0)

    def _centres(self, levels: Array) -> Array:
        careers = self._careers
        return (careers.total(levels) / careers.total(np.isfinite(levels)))[careers.of_row]

    def _two_levels(self, deviations: Array, games: Array) -> Array:
        """Return a z-score for the spread of the games, by Wilson and Hilferty's cube root."""
        root, variance = (
            np.cbrt(self._careers.total(deviations**2) / (games - 1)),
            2 / 9 / (games - 1),
        )
        return (root - 1 + variance) / np.sqrt(variance + _SD_OF_SPREADS**2)

    def _change(self, deviations: Array, games: Array, shared: Array) -> tuple[Array, Array]:
        """Return a z-score for each career's sharpest rise, and the row where it starts.

        The z-score allows for the number of starting points that were tried.
        """
        careers, known = self._careers, np.isfinite(deviations)
        before = careers.so_far(known) - known
        after, lead = (
            games[careers.of_row] - before,
            np.nan_to_num(deviations) - careers.so_far(deviations),
        )
        # `shared` is added because a player's style can also change over the years.
        rises = lead * (1 / before + 1 / after) / np.sqrt(1 / before + 1 / after + shared)
        rises = np.where(
            known & (np.minimum(before, after) >= _LEAST_AT_EACH_LEVEL), rises, -np.inf
        )
        rows = np.lexsort([rises, careers.of_row])[careers.lasts]
        # The mean and sd of the largest of so many rises, fitted to simulated honest players.
        tries = np.log(np.maximum(games - 2 * _LEAST_AT_EACH_LEVEL + 1, 1))
        return (rises[rows] - 1.5 * np.tanh(tries / 3.4)) / np.maximum(1 - 0.07 * tries, 0.65), rows

    @np.errstate(invalid="ignore", divide="ignore")
    def signals(self) -> dict[str, Array]:
        """Return each career's SIGNALS, level, timing, score, judged_games and change_row.

        `suspicion` is a score in which results count in full. It says only whom to analyse first.
        """
        weights, levels = self._level_weights, self.levels
        shared = self._centres(
            _variance_of_sum(weights, self._between) / _variance_of_sum(weights, self._within)
        )
        deviations = (levels - self._centres(levels)) / np.sqrt(1 - np.minimum(shared, 0.5))
        games = self._careers.total(np.isfinite(levels))
        change, change_rows = self._change(deviations, games, shared)
        contrasts = {"two_levels": self._two_levels(deviations, games), "change": change}
        signals = {
            name: np.where((games >= LEAST_GAMES) & np.isfinite(z), z, np.nan)
            for name, z in contrasts.items()
        }
        signals |= {measure: self._combined(_weights({measure: 1})) for measure in MEASURES}
        signals |= {
            "level": self.level,
            "timing": self._combined(_weights(dict.fromkeys(TIMING, 1))),
        }
        score = _score(signals, self._level_with_results(_RESULTS_WEIGHT))
        return signals | {
            "score": score,
            "suspicion": np.fmax(score, self._level_with_results(_RESULTS_WEIGHT_IN_TRIAGE)),
            "judged_games": games,
            "change_row": change_rows,
        }


def _score(signals: dict[str, Array], with_results: Array) -> Array:
    """Return the best of the tests. One that lacks data leaves its share to the others."""
    level, tests = signals["level"], {"level": signals["level"]}
    for name, largest in _LARGEST.items():
        other = np.minimum(signals[name], largest)
        tests[name] = np.where(np.isnan(level), other, (level + other) / np.sqrt(2))
    supported = np.minimum(with_results, level + _MOST_FROM_RESULTS)
    tests[RESULTS] = np.where(np.isnan(signals[RESULTS]), np.nan, supported)
    z_scores = np.column_stack([tests[name] for name in _SHARES])
    shares = np.isfinite(z_scores) * list(_SHARES.values())
    shares /= shares.sum(1, keepdims=True)
    return np.fmax.reduce(z_scores + np.log(shares) / _TAIL_SLOPE, 1)
