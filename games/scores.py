"""Engine scores as one flat array, with a value for every position."""

import numpy as np
import pyarrow as pa

from games.columns import floats, per_ply
from games.jit import Array
from games.replay import Replay


def scores_around(games: pa.Table, replay: Replay) -> tuple[Array, Array]:
    """The mover's score before and after each ply: centipawns, infinite for a mate, or NaN."""
    sign = 1 - 2 * replay.movers()
    evals, mates = (per_ply(games[name], replay.plies) for name in ("evals", "mates"))
    after = _centipawns(evals, np.where(mates == 0, sign, mates))  # 0: this move gave mate
    before = np.roll(after, 1)
    played = replay.plies > 0
    starts = _centipawns(floats(games["start_eval"]), floats(games["start_mate"]))
    before[replay.offsets[:-1][played]] = starts[played]
    return sign * before, sign * after


def _centipawns(evals: Array, mates: Array) -> Array:
    return np.where(np.isnan(mates), evals, np.copysign(np.inf, mates))
