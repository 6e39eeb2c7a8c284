"""Convert a table's engine scores to flat arrays with a value for each ply."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats, mask_of, per_ply
from plyscore.games.jit import Array

# Lichess's scores grew with each Stockfish until version 15.1 reset the scale. Each figure is the
# median score for an extra pawn in that period's games, divided by the same for Stockfish 15.1.
_PERIOD_STARTS = np.array(["2019-07", "2021-07", "2023-01"], "datetime64[ms]").astype(float)
LARGEST_CENTIPAWN = 1.58
_PERIOD_SCALES = np.array([1.0, 1.3, LARGEST_CENTIPAWN, 1.0])


def centipawn_scale_by_date(games: pa.Table) -> Array:
    """Return how many centipawns equal one of today's, if each game was analysed when played.

    This labels training games, and serves stored weights and output that relied on it. It is 1
    except for older games whose scores come from %eval comments.
    """
    moments = floats(games["played_at"].cast(pa.int64()))
    scales = _PERIOD_SCALES[np.searchsorted(_PERIOD_STARTS, moments, "right")]  # NaN sorts last
    return np.where(np.isnan(floats(games["engine_nodes"])), scales, 1.0)


def scores_around(games: pa.Table, replay: Replay) -> tuple[Array, Array]:
    """Return the score before and after each ply, from the mover's side.

    Scores are in centipawns. A mate is infinite, and a missing score is NaN.
    """
    sign = 1 - 2 * replay.movers()
    evals, mates = (per_ply(games[name], replay.plies) for name in ("evals", "mates"))
    after = _centipawns(evals, np.where(mates == 0, sign, mates))  # 0 means this move mated
    before = np.roll(after, 1)
    played = replay.plies > 0
    starts = _centipawns(floats(games["start_eval"]), floats(games["start_mate"]))
    before[replay.offsets[:-1][played]] = starts[played]
    return sign * before, sign * after


def agreement_with_engine(games: pa.Table, replay: Replay) -> Array:
    """Return 1 for each move that is the engine's own, -1 for another, and 0 if that is unknown."""
    agreement, known = np.zeros(len(replay.codes), np.int8), mask_of(games["best_moves"].is_valid())
    if known.any():
        moves = (pc.list_flatten(games[name].filter(known)) for name in ("moves", "best_moves"))
        agreement[np.repeat(known, replay.plies)] = 2 * mask_of(pc.equal(*moves)) - 1
    return agreement


def _centipawns(evals: Array, mates: Array) -> Array:
    return np.where(np.isnan(mates), evals, np.copysign(np.inf, mates))
