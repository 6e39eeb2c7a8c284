"""Lichess's formulas for winning chances and move accuracy."""

import math

import numpy as np

from plyscore.games.jit import Array, kernel

CLAMP = 1000  # centipawns; a mate also counts as this much
_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 12.0


def win_percent(centipawns: Array) -> Array:
    """Return the winning chances, from 0 to 100, for a score."""
    return 100 / (1 + np.exp(-0.00368208 * np.clip(centipawns, -CLAMP, CLAMP)))


def move_accuracy(before: Array, after: Array) -> Array:
    """Return each move's accuracy, from 0 to 100, given the mover's scores before and after it."""
    drop = win_percent(before) - win_percent(after)
    raw = 103.1668100711649 * np.exp(-0.04354415386753951 * drop) - 3.166924740191411
    return np.clip(raw + 1, 0, 100)


@kernel
def _spread(first: float, rest: Array) -> float:
    """Return the standard deviation of `first` and `rest` together, leaving out NaN."""
    count = total = squares = 0.0
    for index in range(-1, len(rest)):
        value = rest[index] if index >= 0 else first
        if not math.isnan(value):
            count, total, squares = count + 1, total + value, squares + value * value
    return math.sqrt(max(squares / count - (total / count) ** 2, 0.0)) if count else 0.0


@kernel
def _write_weights(before: Array, after: Array, offsets: Array, weights: Array) -> None:
    for game in range(len(offsets) - 1):
        start, stop = offsets[game], offsets[game + 1]
        reach = min(max((stop - start) // 10, 2), 8) - 1
        for ply in range(start, stop):
            first = max(ply + 1 - reach, start)  # the first moves share the first window
            spread = _spread(before[first], after[first : min(first + reach, stop)])
            weights[ply] = min(max(spread, _LEAST_WEIGHT), _MOST_WEIGHT)


def volatility_weights(white_before: Array, white_after: Array, offsets: Array) -> Array:
    """Return how sharp the game was at each ply, given scores from White's point of view."""
    weights = np.empty(len(white_after))
    _write_weights(win_percent(white_before), win_percent(white_after), offsets, weights)
    return weights
