"""The statistical model of a player's games, and the tests that make up their score.

It is a random-effects model. For an honest player, the z-score of game i is

    z[i] = sqrt(persistence) * u + uncertainty[i] * v + sqrt(1 - persistence) * e[i]

where u, v and each e[i] are independent and standard normal. u is the player's own effect, such as
their style or the error in their rating, and v is the error in the reference. Neither shrinks with
more games, so a long history raises no flag by itself. Every test is close to standard normal
under this model.
"""

from typing import NamedTuple, Self

import numpy as np

from plyscore.games.jit import Array
from plyscore.strength.careers import Careers

LARGEST_Z = 3.5  # of one game, so that no single game makes a case
MOST_MOVES = 30  # that count in one game, for the same reason

# The score is the best of four tests, and each may use this share of the chance of a false flag.
_SHARES = {"level": 0.45, "results": 0.27, "two_levels": 0.2, "change": 0.08}
_TAIL_SLOPE = 3.2  # near a threshold, the log of a p-value falls by this for each unit of z
_RESULTS_WEIGHT = 0.5  # where the level has 1
_RESULTS_CORRELATION = 0.45  # with the level, among honest players
# These keep the other signals from outweighing a low level of play.
_MOST_FROM_RESULTS = 1.0
_LARGEST_CONTRAST = 5.0

_LEAST_MOVES_FOR_CONTRAST = 4  # the z-score of a shorter game is far from normal
_LEAST_GAMES_FOR_CONTRAST = 5
_LEAST_GAMES_AT_EACH_LEVEL = 3
_SD_BETWEEN_PLAYERS = 0.06  # honest players differ in how much they vary, on the cube-root scale


class Signal(NamedTuple):
    """One measure of each side, in the terms of the model."""

    z: Array  # NaN where there is no measure, or no reference to compare it with
    moves: Array  # that it rests on
    persistence: Array
    uncertainty: Array
    spread: Array  # the sd of the careers' z-scores in the side's field, which should be 1
    excess: Array  # by which the z-score was over LARGEST_Z, before it was capped

    @classmethod
    def of(
        cls, z: Array, moves: Array | float, persistence: Array | float, uncertainty: Array | float
    ) -> Self:
        capped = z.clip(-LARGEST_Z, LARGEST_Z)
        spread = 1.0
        excess = np.fmax(z - LARGEST_Z, 0)
        fields = capped, moves, persistence, uncertainty, spread, excess
        return cls._make(np.broadcast_arrays(*fields))

    @property
    def counted_moves(self) -> Array:
        return np.where(np.isnan(self.z), 0, np.minimum(self.moves, MOST_MOVES))

    def where(self, rows: Array, otherwise: "Signal") -> "Signal":
        """Return this signal in these rows, and another in the rest."""
        return Signal._make(np.where(rows, *pair) for pair in zip(self, otherwise, strict=True))

    def shifted(self, shifts: Array) -> "Signal":
        return self._replace(z=self.z + shifts)

    def lowered_before_the_cap(self, falls: Array) -> "Signal":
        """Return the signal as it would be if each z-score had been lower by so much."""
        return self.shifted(-np.maximum(falls - self.excess, 0))


def variance_of_sum(careers: Careers, weights: Array, signal: Signal) -> Array:
    """Return the variance of each career's weighted sum of z-scores, under the model."""
    of_the_games = careers.total(weights**2 * (1 - signal.persistence))
    of_the_player = careers.total(weights * np.sqrt(signal.persistence)) ** 2
    of_the_reference = careers.total(weights * signal.uncertainty) ** 2
    return of_the_games + of_the_player + of_the_reference


@np.errstate(invalid="ignore", divide="ignore")
def career_z(careers: Careers, signal: Signal) -> Array:
    """Return a z-score for each career's mean. Help shows more clearly in a game of more moves."""
    weights = np.sqrt(signal.counted_moves)
    sd = np.sqrt(variance_of_sum(careers, weights * signal.spread, signal))
    return careers.total(weights * signal.z) / sd


class Contrasts(NamedTuple):
    """How a player's games differ among themselves. Both are independent of the level."""

    two_levels: Array
    change: Array
    change_rows: Array  # where each career's sharpest rise starts


def _two_levels(careers: Careers, deviations: Array, games: Array) -> Array:
    """Return a z-score for the variance of each career's games, which help in only some raises."""
    degrees_of_freedom = games - 1
    sample_variance = careers.total(deviations**2) / degrees_of_freedom
    # Wilson and Hilferty: the cube root of a scaled chi-square is nearly normal.
    root_variance = 2 / (9 * degrees_of_freedom)
    root_mean = 1 - root_variance
    return (np.cbrt(sample_variance) - root_mean) / np.sqrt(root_variance + _SD_BETWEEN_PLAYERS**2)


def _change(
    careers: Careers, deviations: Array, games: Array, persistence: Array
) -> tuple[Array, Array]:
    """Return a z-score for each career's sharpest rise, and the row where it starts.

    Each game is tried as the start of a rise, by a two-sample z-test of the games from it on
    against those before it. The largest of these is then standardised for the number of tries.
    `deviations` and `persistence` have a value for each game, and `games` one for each career.
    An honest deviation has a variance of 1.
    """
    known = np.isfinite(deviations)
    games_before = careers.so_far(known) - known  # `so_far` includes the game itself.
    games_after = games[careers.of_row] - games_before
    # A career's games have about one persistence, so its deviations sum to 0, and their sum from a
    # game on is minus their sum before it. The difference of the two means is then that sum times
    # 1 / games_before + 1 / games_after.
    sum_after = np.nan_to_num(deviations) - careers.so_far(deviations)
    sampling_variance = 1 / games_before + 1 / games_after
    difference_of_means = sum_after * sampling_variance
    # A player's own effect can drift over the years. The persistence is a rough allowance for that.
    variance_of_difference = sampling_variance + persistence
    rises = difference_of_means / np.sqrt(variance_of_difference)
    may_start = known & (np.minimum(games_before, games_after) >= _LEAST_GAMES_AT_EACH_LEVEL)
    rises = np.where(may_start, rises, -np.inf)
    # Once sorted, each career's last row is that of its largest rise.
    by_career_then_rise = np.lexsort([rises, careers.of_row])
    rows = by_career_then_rise[careers.lasts]

    # The mean and sd of the largest of so many rises were fitted to simulated honest players.
    log_tries = np.log(np.maximum(games - 2 * _LEAST_GAMES_AT_EACH_LEVEL + 1, 1))
    mean_of_largest = 1.5 * np.tanh(log_tries / 3.4)
    sd_of_largest = np.maximum(1 - 0.07 * log_tries, 0.65)
    return (rises[rows] - mean_of_largest) / sd_of_largest, rows


@np.errstate(invalid="ignore", divide="ignore")
def contrasts(careers: Careers, level: Signal) -> Contrasts:
    """Test how each career's games differ from its own mean, in units of their honest sd."""
    z = np.where(level.moves >= _LEAST_MOVES_FOR_CONTRAST, level.z, np.nan)
    games = careers.total(np.isfinite(z))
    means = careers.total(z) / games
    deviations = (z - means[careers.of_row]) / np.sqrt(1 - level.persistence)
    two_levels = _two_levels(careers, deviations, games)
    change, change_rows = _change(careers, deviations, games, level.persistence)
    return Contrasts(
        np.where(games >= _LEAST_GAMES_FOR_CONTRAST, two_levels, np.nan),
        np.where(np.isfinite(change), change, np.nan),
        change_rows,
    )


def level_for_score(wanted_score: float) -> float:
    """Return the level that reaches a score by itself, when all four tests have data."""
    return wanted_score - np.log(_SHARES["level"]) / _TAIL_SLOPE


def with_results(level: Array, results: Array, weight: float) -> Array:
    """Return a z-score for the level plus so much of the results."""
    variance = 1 + weight**2 + 2 * weight * _RESULTS_CORRELATION
    return (level + weight * results) / np.sqrt(variance)


@np.errstate(invalid="ignore", divide="ignore")
def score(level: Array, results: Array, among_games: Contrasts) -> Array:
    """Return the best of the tests, after a weighted Bonferroni correction.

    `level` and `results` are each career's z-scores for its moves and for its points won. A test
    that lacks data leaves its share to the others.
    """
    supported = with_results(level, results, _RESULTS_WEIGHT)
    tests = {"level": level, "results": np.minimum(supported, level + _MOST_FROM_RESULTS)}
    # A contrast is independent of the level, so their sum over sqrt(2) is a z-score (Stouffer).
    for name, contrast in [("two_levels", among_games.two_levels), ("change", among_games.change)]:
        tests[name] = (level + np.minimum(contrast, _LARGEST_CONTRAST)) / np.sqrt(2)
    z_scores = np.column_stack([tests[name] for name in _SHARES])
    shares = np.isfinite(z_scores) * list(_SHARES.values())
    shares /= shares.sum(axis=1, keepdims=True)
    # Dividing a test's p-value by its share is close to lowering its z-score by this much.
    penalties = -np.log(shares) / _TAIL_SLOPE
    return np.fmax.reduce(z_scores - penalties, axis=1)
