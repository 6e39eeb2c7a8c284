"""Neighbouring scores of a game correct each other.

The engine's own move should lose nothing, and no move can gain. Where one seems to, a search was
wrong, and more likely the earlier one. Sharing out the gap is worth about half as many nodes again.
"""

import math
from collections.abc import Sequence

from strength.engine import Line

# The shares of a false loss, and of a false gain, that move the later score and then the earlier.
_TO_THE_LATER, _TO_THE_EARLIER = (0.25, 0.25), (0.6, 0.85)
_LARGEST, _UNIT = 1500, 300  # centipawns; errors grow with the score, so gaps are taken in asinh


def _level(line: Line) -> float:
    return math.asinh(min(max(line.centipawns, -_LARGEST), _LARGEST) / _UNIT)


def reconciled(best: Sequence[Line], played: Sequence[str], settled: int = 0) -> list[Line]:
    """From the best line of each position, for its mover.

    The first `settled` scores stay as they are, and so do mates and final positions.
    """
    first = [_level(line) for line in best]
    levels, plies = first.copy(), range(len(played))
    is_open = [
        at >= settled and bool(line.move) and not line.is_mate for at, line in enumerate(best)
    ]
    for step, shares, order in ((1, _TO_THE_LATER, plies), (0, _TO_THE_EARLIER, plies[::-1])):
        for ply in order:
            loss = levels[ply] + levels[ply + 1]
            if is_open[ply + step] and (loss < 0 or played[ply] == best[ply].move):
                levels[ply + step] -= shares[loss < 0] * loss
    return [
        line._replace(score=line.score + round(_UNIT * (math.sinh(new) - math.sinh(old))))
        for line, old, new in zip(best, first, levels, strict=True)
    ]
