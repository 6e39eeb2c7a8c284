"""The clocks and move times that the default network reads."""

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.columns import per_ply
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.ratingnet.schema import LONGEST_CLOCK, LONGEST_MOVE

# Each ply has these two columns of seconds.
LEFT = 0
SPENT = 1

# A side may spend this many times what its control allows, as an opponent or a stage can add time.
_MOST_OVERSPENDING = 4


@inline_kernel
def _rounded(seconds: float) -> float:
    return np.floor(seconds + 0.5)


@inline_kernel
def _clipped(seconds: float, most: float) -> float:
    """Return the seconds within 0 and `most`. NaN stays NaN."""
    return np.minimum(np.maximum(seconds, 0.0), most)


@kernel
def _write_side(
    clocks: Array, move_times: Array, base: float, increment: float, out: Array
) -> None:
    """Write the whole seconds left and spent at each of one side's moves.

    Once the side has spent far more than its control allows, its move times are NaN. No training
    game has such times, and cutting them down instead would make the player look fast.
    """
    total_spent = 0.0
    previous_rounding = 0.0
    for move in range(len(clocks)):
        left = _rounded(clocks[move])
        rounding = 0.0 if np.isnan(left) else left - clocks[move]
        # The move's time is made to fit the rounded clocks before and after it.
        spent = _clipped(_rounded(move_times[move] + previous_rounding - rounding), LONGEST_MOVE)
        previous_rounding = rounding

        if not np.isnan(spent):
            total_spent += spent
        allowed = base + increment * (move + 1)
        is_overspent = total_spent > _MOST_OVERSPENDING * allowed

        out[move, LEFT] = _clipped(left, LONGEST_CLOCK)
        out[move, SPENT] = np.nan if is_overspent else spent


@kernel
def _write_games(
    clocks: Array, move_times: Array, offsets: Array, base_increment: Array, out: Array
) -> None:
    for game in range(len(base_increment)):
        base = base_increment[game, 0]
        increment = base_increment[game, 1]
        for side in range(2):
            own_plies = slice(offsets[game] + side, offsets[game + 1], 2)
            _write_side(clocks[own_plies], move_times[own_plies], base, increment, out[own_plies])


def whole_seconds(games: pa.Table, replay: Replay, base_increment: Array) -> Array:
    """Return the seconds left and spent at each ply, within the range of the training games.

    They are rounded as in Lichess's PGN, since the network was trained on that and a time of 0
    seconds matters much to it.
    """
    clocks = per_ply(games["clocks"], replay.plies)
    move_times = per_ply(games["move_times"], replay.plies)
    out = np.empty((len(clocks), 2), np.float32)
    _write_games(clocks, move_times, replay.offsets, np.ascontiguousarray(base_increment), out)
    return out
