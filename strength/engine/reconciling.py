"""Making the noisy scores of neighbouring positions agree with each other.

A move's loss is the mover's score before it minus their score after it. With perfect scores, no
loss would be negative, and the engine's own move would lose nothing. Where short searches say
otherwise, the difference is an error, and most of it is taken out of the two scores.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from plyscore.strength.engine.process import Line

# The engine's errors grow with the score, so scores are compared as asinh(centipawns / _UNIT).
_UNIT = 300
_LARGEST_CENTIPAWNS = 1500


class _Shares(NamedTuple):
    """How much of each kind of error is taken out of one score."""

    of_false_loss: float  # when the engine's own move seems to lose
    of_false_gain: float  # when any move seems to gain


_FROM_THE_LATER_SCORE = _Shares(of_false_loss=0.25, of_false_gain=0.25)
_FROM_THE_EARLIER_SCORE = _Shares(of_false_loss=0.6, of_false_gain=0.85)


def _compressed_score(line: Line) -> float:
    centipawns = min(max(line.centipawns, -_LARGEST_CENTIPAWNS), _LARGEST_CENTIPAWNS)
    return math.asinh(centipawns / _UNIT)


def _correction(before: float, after: float, is_engines_move: bool, shares: _Shares) -> float:
    """Return what to subtract from one of the two scores around a move."""
    loss = before + after  # The score after the move is the opponent's, so its sign is reversed.
    if loss < 0:
        return shares.of_false_gain * loss
    if is_engines_move:
        return shares.of_false_loss * loss
    return 0.0


def reconciled(best: Sequence[Line], played: Sequence[str], settled: int = 0) -> list[Line]:
    """Return the best line of each position, with its score corrected by its neighbours.

    Scores are the mover's. `played` has the moves between the positions. The first `settled` scores
    stay as they are, and so do mates and positions with no legal move.
    """
    original = [_compressed_score(line) for line in best]
    may_change = [
        ply >= settled and bool(line.move) and not line.is_mate for ply, line in enumerate(best)
    ]
    plies = range(len(played))
    is_engines_move = [played[ply] == best[ply].move for ply in plies]

    # A pass forwards takes a little of each error out of the later score. A pass backwards then
    # takes most of what is left out of the earlier one, whose search saw less of the game.
    scores = original.copy()
    for ply in plies:
        if may_change[ply + 1]:
            scores[ply + 1] -= _correction(
                scores[ply], scores[ply + 1], is_engines_move[ply], _FROM_THE_LATER_SCORE
            )
    for ply in reversed(plies):
        if may_change[ply]:
            scores[ply] -= _correction(
                scores[ply], scores[ply + 1], is_engines_move[ply], _FROM_THE_EARLIER_SCORE
            )

    corrected = []
    for line, old, new in zip(best, original, scores, strict=True):
        change_in_centipawns = round(_UNIT * (math.sinh(new) - math.sinh(old)))
        corrected.append(line._replace(score=line.score + change_in_centipawns))
    return corrected
