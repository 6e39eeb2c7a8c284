"""The marks that a move can get, and Lichess's rules for marking mistakes."""

import math
from typing import NamedTuple

import chess.pgn


class Mark(NamedTuple):
    text: str
    nag: int
    plural: str = ""
    least_drop: float = 0  # in points of winning chances

    @property
    def meaning(self) -> str:
        return f"Moves marked {self.text} lose {self.least_drop} or more points of winning chances."


INACCURACY = Mark("?!", chess.pgn.NAG_DUBIOUS_MOVE, "Inaccuracies", 5)
MISTAKE = Mark("?", chess.pgn.NAG_MISTAKE, "Mistakes", 10)
BLUNDER = Mark("??", chess.pgn.NAG_BLUNDER, "Blunders", 15)
MISTAKES = (INACCURACY, MISTAKE, BLUNDER)
TELLING = Mark("!", chess.pgn.NAG_GOOD_MOVE)
UNMARKED = Mark("", 0)

# A mate matters less when the side that can give it leads by more than these centipawns anyway.
_WINNING_LEAD = 700
_OVERWHELMING_LEAD = 999


class Mistake(NamedTuple):
    mark: Mark
    reason: str | None = None  # if it is not the loss of winning chances


def _mark_for_a_mate(lead_without_it: float) -> Mark:
    if lead_without_it > _OVERWHELMING_LEAD:
        return INACCURACY
    return MISTAKE if lead_without_it > _WINNING_LEAD else BLUNDER


def mistake_by_mate(before: float, after: float) -> Mistake | None:
    """Judge a move by the mover's scores before and after it, in which a mate is infinite."""
    if after == -math.inf and before != -math.inf:
        return Mistake(_mark_for_a_mate(-before), "This allows a forced mate.")
    if before == math.inf and after != math.inf:
        return Mistake(_mark_for_a_mate(after), "This misses a forced mate.")
    return None


def mistake_by_drop(drop: float) -> Mistake | None:
    """Judge a move by the points of winning chances that it lost."""
    for mark in reversed(MISTAKES):
        if drop >= mark.least_drop:
            return Mistake(mark)
    return None
