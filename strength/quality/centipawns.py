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
# These divide the plies by the size of the score, and by that and what the move seemed to gain.
_SIZES = np.array([1, 30, 60, 100, 160, 240, 330, 430, 530, 630, 750, 900, 1200, 2000])
_BANDS = np.array([60, 160, 400, 750])
_GAINS = np.array([-400, -150, -60, -25, -10, -3, 0, 1, 4, 10, 25])
_KINDS = (len(_BANDS) + 1) * (len(_GAINS) + 1)


def _profiles(replay: Replay, before: Array, after: Array) -> Array:
    """Return the roots of each game's numbers of plies of each kind, and a column of ones."""
    known, games = np.isfinite(before) & np.isfinite(after), len(replay.plies)
    game, before, after = (
        np.repeat(np.arange(games), replay.plies)[known],
        before[known],
        after[known],
    )

    def counts(kinds: Array, width: int) -> Array:
        return np.bincount(game * width + kinds, minlength=games * width).reshape(games, width)

    size, band = (edges.searchsorted(np.abs(after), "right") for edges in (_SIZES, _BANDS))
    gain = _GAINS.searchsorted(after - before, "right") * (len(_BANDS) + 1) + band
    return np.sqrt(np.c_[counts(size, len(_SIZES) + 1), counts(gain, _KINDS), np.ones(games)])


def _chance_of_old(profiles: Array, weights: Array) -> Array:
    return (1 + np.tanh((profiles * weights).sum(1) / 2)) / 2


@cache
def _fitted() -> tuple[Array, float, float]:
    weights, when_new, when_old = json.loads(_FILE.read_bytes()).values()
    return np.array(weights), when_new, when_old


def centipawn_scale(games: pa.Table, replay: Replay, before: Array, after: Array) -> Array:
    """Return how many of each game's centipawns equal one of today's.

    It is 1 for our own engine, and NaN with no scores. The estimate is stretched to be right on
    average in each period, so that its errors cancel over a player's games.
    """
    otherwise = np.where(mask_of(games["evals"].is_valid()), 1, np.nan)
    if not (is_embedded := mask_of(games["engine_nodes"].is_null()) & (otherwise == 1)).any():
        return otherwise
    weights, when_new, when_old = _fitted()
    chance = _chance_of_old(_profiles(replay, before, after), weights)
    scales = LARGEST_CENTIPAWN ** ((chance - when_new) / (when_old - when_new))
    return np.where(is_embedded, scales.round(2), otherwise)


def with_embedded_scores(games: pa.Table) -> pa.Table:
    """Return the games with the scores of their %eval comments, and their `centipawn_scale`."""
    games = use_embedded(games, replay := Replay.of(games))
    return with_columns(
        games, {"centipawn_scale": centipawn_scale(games, replay, *scores_around(games, replay))}
    )


def _write_weights(files: Sequence[str]) -> None:
    """Fit a logistic regression, in which the old period and the present one weigh the same."""
    games = use_embedded(pa.concat_tables(read_games(Path(file).read_bytes()) for file in files))
    games = games.filter(games["evals"].is_valid())
    games = games.filter(games["played_at"].is_valid())
    years = games["played_at"].to_numpy().astype("datetime64[Y]")
    is_old = centipawn_scale_by_date(games) == LARGEST_CENTIPAWN
    used = is_old | (years >= np.datetime64("2024"))
    replay = Replay.of(games := games.filter(used))
    profiles, is_old = _profiles(replay, *scores_around(games, replay)), is_old[used]
    weights, balance = np.zeros(profiles.shape[1]), 1 / np.bincount(is_old)[is_old * 1]
    for _ in range(12):
        chance = _chance_of_old(profiles, weights).clip(1e-4, 1 - 1e-4)
        spread = chance * (1 - chance)
        target = profiles @ weights + (is_old - chance) / spread
        weights = least_squares(profiles, target, balance * spread, ridge=100)
    fit: dict[str, object] = {"weights": list(map(six_digits, weights))}
    fit |= {
        "when_new": six_digits(chance[~is_old].mean()),
        "when_old": six_digits(chance[is_old].mean()),
    }
    _FILE.write_text(json.dumps(fit) + "\n")


if __name__ == "__main__":
    _write_weights(sys.argv[1:])
