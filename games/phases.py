"""Divide games into the opening, the middlegame and the endgame.

A ply belongs to the phase of the position before it, and a game never returns to an earlier phase.
The counts of pieces are those that Lichess uses. Lichess also ends the opening once the two armies
have mingled, where this has a limit on the number of moves.
"""

import numpy as np
import pyarrow as pa

from plyscore.games.board.bitboards import RANK_1
from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import BLACK, KING, KNIGHT, WHITE
from plyscore.games.jit import Array

PHASES = ("opening", "middlegame", "endgame")
OPENING, MIDDLEGAME, ENDGAME = range(len(PHASES))

# "Pieces" are the knights, bishops, rooks and queens of both sides.
_MOST_MIDDLEGAME_PIECES = 10
_MOST_ENDGAME_PIECES = 6
_MOST_ON_DEVELOPED_BACK_RANK = 3  # the king counts here
_MOST_OPENING_PLIES = 30


def ply_phases(replay: Replay) -> Array:
    """Return OPENING, MIDDLEGAME or ENDGAME for each ply of each game."""
    bitboards = replay.pieces_before().view(np.uint64).reshape(-1, 2, KING + 1)
    pieces = np.bitwise_count(bitboards[:, :, KNIGHT:KING]).sum(axis=(1, 2))
    white_squares = np.bitwise_or.reduce(bitboards[:, WHITE], axis=1)
    black_squares = np.bitwise_or.reduce(bitboards[:, BLACK], axis=1)
    on_first_rank = np.bitwise_count(white_squares & RANK_1)
    on_eighth_rank = np.bitwise_count(black_squares >> 56)

    is_developed = np.minimum(on_first_rank, on_eighth_rank) <= _MOST_ON_DEVELOPED_BACK_RANK
    is_late = replay.ply_numbers() >= _MOST_OPENING_PLIES
    phases = np.full(len(pieces), OPENING)
    phases[is_developed | is_late | (pieces <= _MOST_MIDDLEGAME_PIECES)] = MIDDLEGAME
    phases[pieces <= _MOST_ENDGAME_PIECES] = ENDGAME
    return _highest_so_far(phases, replay.plies)


def _highest_so_far(phases: Array, plies: Array) -> Array:
    """Return the running maximum within each game."""
    # Each game is lifted above all those before it, so that one running maximum serves them all.
    lift = np.repeat(np.arange(len(plies)) * len(PHASES), plies)
    return np.maximum.accumulate(phases + lift) - lift


def phase_names(phases: Array) -> pa.Array:
    """Return the word for each phase."""
    return pa.array(PHASES).take(phases)
