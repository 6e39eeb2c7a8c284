"""Telling the size of a game's centipawn from its own scores.

Lichess's scores grew with each Stockfish until version 15.1 reset them. A date cannot say which
engine analysed a game, but the old ones gave larger scores that jumped about more.
`python -m plyscore.strength.quality.centipawns GAMES...` refits the weights to dated games.
"""

import json
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.columns import mask_of, with_columns
from plyscore.games.jit import Array
from plyscore.games.parse import read_games
from plyscore.games.scores import LARGEST_CENTIPAWN, centipawn_scale_by_date, scores_around
from plyscore.strength.calibration.trend import least_squares, six_digits
from plyscore.strength.engine.analysis import use_embedded

_FILE = Path(__file__).with_suffix(".json")
# The plies are counted in bins with these edges, in centipawns. One set of bins is by the size of
# the score. The other is by a coarser size, and by what the move seemed to gain.
_FINE_SIZES = np.array([1, 30, 60, 100, 160, 240, 330, 430, 530, 630, 750, 900, 1200, 2000])
_COARSE_SIZES = np.array([60, 160, 400, 750])
_GAINS = np.array([-400, -150, -60, -25, -10, -3, 0, 1, 4, 10, 25])
_FITTING_STEPS = 12
_RIDGE = 100


class _Classifier(NamedTuple):
    """A logistic regression for the chance that an old engine analysed a game."""

    weights: list[float]
    when_new: float  # the mean chance that it gives to today's games
    when_old: float  # and to those of the old engines


def _features(replay: Replay, before: Array, after: Array) -> Array:
    """Return the square root of each game's number of plies in each bin, and a column of ones."""
    games = len(replay.plies)
    is_scored = np.isfinite(before) & np.isfinite(after)
    game_of_ply = np.repeat(np.arange(games), replay.plies)[is_scored]
    sizes = np.abs(after[is_scored])
    gains = after[is_scored] - before[is_scored]

    def counts(bin_of_ply: Array, bins: int) -> Array:
        cells = game_of_ply * bins + bin_of_ply
        return np.bincount(cells, minlength=games * bins).reshape(games, bins)

    by_size = counts(_FINE_SIZES.searchsorted(sizes, "right"), len(_FINE_SIZES) + 1)
    coarse_bins = len(_COARSE_SIZES) + 1
    coarse_bin = _COARSE_SIZES.searchsorted(sizes, "right")
    gain_bin = _GAINS.searchsorted(gains, "right")
    by_gain = counts(gain_bin * coarse_bins + coarse_bin, (len(_GAINS) + 1) * coarse_bins)
    return np.sqrt(np.column_stack([by_size, by_gain, np.ones(games)]))


def _chance_of_old(features: Array, weights: Array) -> Array:
    log_odds = (features * weights).sum(axis=1)
    return (1 + np.tanh(log_odds / 2)) / 2  # the logistic function, in a form that cannot overflow


@cache
def _classifier() -> _Classifier:
    return _Classifier(**json.loads(_FILE.read_bytes()))


def centipawn_scale(games: pa.Table, replay: Replay, before: Array, after: Array) -> Array:
    """Return how many of each game's centipawns equal one of today's.

    It is 1 for our own engine, and NaN with no scores. The estimate is stretched to be right on
    average in each period, so that its errors cancel over a player's games.
    """
    has_scores = mask_of(games["evals"].is_valid())
    is_embedded = has_scores & mask_of(games["engine_nodes"].is_null())
    unscaled = np.where(has_scores, 1, np.nan)
    if not is_embedded.any():
        return unscaled
    classifier = _classifier()
    chance = _chance_of_old(_features(replay, before, after), np.array(classifier.weights))
    oldness = (chance - classifier.when_new) / (classifier.when_old - classifier.when_new)
    scales = LARGEST_CENTIPAWN**oldness
    return np.where(is_embedded, scales.round(2), unscaled)


def with_embedded_scores(games: pa.Table) -> pa.Table:
    """Return the games with the scores of their %eval comments, and their `centipawn_scale`."""
    replay = Replay.of(games)
    games = use_embedded(games, replay)
    before, after = scores_around(games, replay)
    return with_columns(games, {"centipawn_scale": centipawn_scale(games, replay, before, after)})


def _fit(features: Array, is_old: Array) -> _Classifier:
    """Fit by iteratively reweighted least squares. The two periods weigh the same."""
    balance = np.where(is_old, 1 / is_old.sum(), 1 / (~is_old).sum())
    weights = np.zeros(features.shape[1])
    for _ in range(_FITTING_STEPS):
        chance = _chance_of_old(features, weights).clip(1e-4, 1 - 1e-4)
        variance = chance * (1 - chance)
        working_response = features @ weights + (is_old - chance) / variance
        weights = least_squares(features, working_response, balance * variance, _RIDGE)
    return _Classifier(
        weights=[six_digits(weight) for weight in weights],
        when_new=six_digits(chance[~is_old].mean()),
        when_old=six_digits(chance[is_old].mean()),
    )


def _write_weights(files: Sequence[str]) -> None:
    games = use_embedded(pa.concat_tables(read_games(Path(file).read_bytes()) for file in files))
    games = games.filter(games["evals"].is_valid())
    games = games.filter(games["played_at"].is_valid())
    is_old = centipawn_scale_by_date(games) == LARGEST_CENTIPAWN
    is_new = games["played_at"].to_numpy() >= np.datetime64("2024")
    is_used = is_old | is_new

    games = games.filter(is_used)
    replay = Replay.of(games)
    before, after = scores_around(games, replay)
    classifier = _fit(_features(replay, before, after), is_old[is_used])
    _FILE.write_text(json.dumps(classifier._asdict()) + "\n")


if __name__ == "__main__":
    _write_weights(sys.argv[1:])
