"""A player's games become signals and a score, each about standard normal for honest players."""

from functools import cached_property

import numpy as np

from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.baseline import Baseline, Standing
from plyscore.strength.fairplay.measures import MEASURES, TIMING

SIGNALS = (*MEASURES, "two_levels", "change")
# How the measures make one level of play. Chosen on simulated cheats among training players.
_PLAY = {"strength": 1.0, "top1": 1.0, "flawless": 0.5, "finds": 0.1, "runs": 0.1}
_PLAY |= {"network": 0.2, "top2": 0.3, "top3": 0.3}  # these by judgement

# The score is the best of four tests: the level of play alone, and with each of three others.
# Each may use this share of the chance of a false flag.
_SHARES = {"level": 0.55, "two_levels": 0.25, "change": 0.15, "timing": 0.05}
_TAIL_SLOPE = 3.2  # near a threshold, the log of a chance falls by this for each unit of z
# What one of those others can add. None of them makes a flag against the level of play.
_LARGEST = {"two_levels": 5.0, "change": 5.0, "timing": 2.5}
_LEAST_GAMES_TO_COMPARE, _LEAST_AT_EACH_LEVEL = 6, 3
# Honest players differ in how much they vary, which no length of history explains away.
_SPREAD_OF_SPREADS = 0.06


def _weights(by_name: dict[str, float]) -> Array:
    return np.array([by_name.get(measure, 0.0) for measure in MEASURES])


def _squared(weights: Array, covariance: Array) -> Array:
    return np.einsum("ij,ij->i", weights @ covariance, weights)


class Comparison:
    """Some careers against honest ones."""

    def __init__(self, careers: Careers, standing: Standing, baseline: Baseline) -> None:
        self._careers, self._standing = careers, standing
        self._within, self._between = baseline.in_one_game, baseline.between_games
        anchored = _weights(_PLAY) * standing.anchored
        self._is_adrift = (careers.total(anchored.sum(1)) == 0)[careers.of_row]
        known = _weights(_PLAY) * np.isfinite(standing.z_scores)
        self._play = np.where(self._is_adrift[:, None], known, anchored)  # each game's weights

    @np.errstate(invalid="ignore", divide="ignore")
    def _pooled(self, by_name: dict[str, float]) -> Array:
        """A weighted sum over measures and games, over its sd. What is missing has no weight."""
        used = np.flatnonzero(_weights(by_name))
        z_scores, anchored, doubts = (values[:, used] for values in self._standing)
        within, between = (matrix[np.ix_(used, used)] for matrix in (self._within, self._between))
        weights, total = _weights(by_name)[used] * anchored, self._careers.total
        variance = (
            total(_squared(weights, within - between).clip(0))
            + total((weights * doubts).sum(1)) ** 2 / 2
        )
        variance += _squared(np.column_stack([total(column) for column in weights.T]), between)
        return total(np.nansum(weights * z_scores, 1)) / np.sqrt(variance)

    @cached_property
    @np.errstate(invalid="ignore", divide="ignore")
    def levels(self) -> Array:
        """Each game's level of play. With no rating to go by, it is against the player's others."""
        total = np.nansum(self._play * self._standing.z_scores, 1)
        levels = total / np.sqrt(_squared(self._play, self._within))
        return levels - np.where(self._is_adrift, self._centres(levels), 0)

    def _centres(self, levels: Array) -> Array:
        careers = self._careers
        return (careers.total(levels) / careers.total(np.isfinite(levels)))[careers.of_row]

    def _two_levels(self, deviations: Array, games: Array) -> Array:
        """Too wide a spread, by Wilson and Hilferty's cube root."""
        root, variance = (
            np.cbrt(self._careers.total(deviations**2) / (games - 1)),
            2 / 9 / (games - 1),
        )
        return (root - 1 + variance) / np.sqrt(variance + _SPREAD_OF_SPREADS**2)

    def _change(self, deviations: Array, games: Array, shared: Array) -> tuple[Array, Array]:
        """The sharpest rise, allowing for the dates tried, and the row where it starts."""
        careers, known = self._careers, np.isfinite(deviations)
        before = careers.so_far(known) - known
        after, lead = (
            games[careers.of_row] - before,
            np.nan_to_num(deviations) - careers.so_far(deviations),
        )
        # What lasts from game to game can still change from one year to another.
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
        """SIGNALS, with `level`, `timing`, `score`, `judged_games` and `change_row`, by career."""
        play, levels = self._play, self.levels
        shared = self._centres(_squared(play, self._between) / _squared(play, self._within))
        deviations = (levels - self._centres(levels)) / np.sqrt(1 - np.minimum(shared, 0.5))
        games = self._careers.total(np.isfinite(levels))
        change, change_rows = self._change(deviations, games, shared)
        contrasts = {"two_levels": self._two_levels(deviations, games), "change": change}
        signals = {
            name: np.where(games >= _LEAST_GAMES_TO_COMPARE, z, np.nan)
            for name, z in contrasts.items()
        }
        signals |= {measure: self._pooled({measure: 1}) for measure in MEASURES}
        signals |= {"level": self._pooled(_PLAY), "timing": self._pooled(dict.fromkeys(TIMING, 1))}
        return signals | {
            "score": _score(signals),
            "judged_games": games,
            "change_row": change_rows,
        }


def _score(signals: dict[str, Array]) -> Array:
    """The tests that the data cannot give leave their shares to the others."""
    level, tests = signals["level"], {"level": signals["level"]}
    for name, largest in _LARGEST.items():
        other = np.minimum(signals[name], largest)
        tests[name] = np.where(np.isnan(level), other, (level + other) / np.sqrt(2))
    z_scores = np.column_stack([tests[name] for name in _SHARES])
    shares = np.isfinite(z_scores) * list(_SHARES.values())
    shares /= shares.sum(1, keepdims=True)
    return np.fmax.reduce(z_scores + np.log(shares) / _TAIL_SLOPE, 1)
