"""Lichess's formulas for accuracy."""

import math

import numpy as np

from plyscore.games.jit import Array, kernel
from plyscore.strength.engine.winning_chances import win_percent
from plyscore.strength.sides import SideSums

_LEAST_WEIGHT = 0.5
_MOST_WEIGHT = 12.0
# A move's weight comes from a window of positions: a tenth of the game, within these limits.
_SHORTEST_WINDOW = 2
_LONGEST_WINDOW = 8


def move_accuracy(before: Array, after: Array) -> Array:
    """Return each move's accuracy, from 0 to 100, given the mover's scores before and after it."""
    drop = win_percent(before) - win_percent(after)
    raw = 103.1668100711649 * np.exp(-0.04354415386753951 * drop) - 3.166924740191411
    return np.clip(raw + 1, 0, 100)


@kernel
def _standard_deviation(first: float, rest: Array) -> float:
    """Return the standard deviation of `first` and `rest` together, leaving out NaN."""
    count = 0.0
    total = 0.0
    squares = 0.0
    for index in range(-1, len(rest)):
        value = rest[index] if index >= 0 else first
        if not math.isnan(value):
            count += 1
            total += value
            squares += value * value
    if not count:
        return 0.0
    variance = squares / count - (total / count) ** 2
    return math.sqrt(max(variance, 0.0))


@kernel
def _write_weights(before: Array, after: Array, offsets: Array, weights: Array) -> None:
    for game in range(len(offsets) - 1):
        start = offsets[game]
        stop = offsets[game + 1]
        window_positions = min(max((stop - start) // 10, _SHORTEST_WINDOW), _LONGEST_WINDOW)
        window_plies = window_positions - 1
        for ply in range(start, stop):
            first = max(ply + 1 - window_plies, start)  # the first moves share the first window
            end = min(first + window_plies, stop)
            sd = _standard_deviation(before[first], after[first:end])
            weights[ply] = min(max(sd, _LEAST_WEIGHT), _MOST_WEIGHT)


def _volatility_weights(white_before: Array, white_after: Array, offsets: Array) -> Array:
    """Return how sharp the game was at each ply, given scores from White's point of view."""
    weights = np.empty(len(white_after))
    _write_weights(win_percent(white_before), win_percent(white_after), offsets, weights)
    return weights


@np.errstate(invalid="ignore", divide="ignore")
def side_accuracies(
    sides: SideSums, movers: Array, offsets: Array, before: Array, after: Array
) -> Array:
    """Return each side's accuracy, given the mover's scores before and after each ply.

    It is the average of two means of the moves' accuracies: the harmonic mean, and a mean weighted
    by how sharp the game was. `offsets` says where each game's plies start.
    """
    accuracies = move_accuracy(before, after)
    is_scored = ~np.isnan(accuracies)
    for_white = 1 - 2 * movers
    weights = _volatility_weights(for_white * before, for_white * after, offsets)
    weighted_mean = sides.weighted_mean(accuracies, weights, is_scored)
    harmonic_mean = 1 / sides.mean(1 / np.maximum(accuracies, 1), is_scored)
    return (weighted_mean + harmonic_mean) / 2
