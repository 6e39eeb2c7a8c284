"""Which scores are flagged. The more players are swept, the more it takes."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from plyscore.games.jit import Array

LEAST_GAMES = 5
_LARGEST_CHANCE, _MOST_BY_CHANCE = 0.004, 0.5  # for one honest player, and flags in a whole sweep
_TAIL = 20  # degrees of freedom: honest scores have heavier tails than a normal


def p_values(scores: Array) -> Array:
    return stdtr(_TAIL, -scores)


def q_values(scores: Array) -> Array:
    """Benjamini and Hochberg's: the share of chance results among all who score as high."""
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    shares = p_values(scores[order]) * len(order) / np.arange(len(order), 0, -1)
    values = np.full(len(scores), np.nan)
    values[order] = np.minimum.accumulate(shares)
    return values


def may_be_flagged(scores: Array, judged_games: Array) -> Array:
    return np.isfinite(scores) & (judged_games >= LEAST_GAMES)


class Threshold(NamedTuple):
    players: int  # who have enough games to be flagged
    score: float
    by_chance: float  # the flags to expect if all of them are honest

    @classmethod
    def for_sweep(cls, players: int) -> Self:
        chance = min(_LARGEST_CHANCE, _MOST_BY_CHANCE / max(players, 1))
        return cls(players, float(-stdtrit(_TAIL, chance)), chance * players)
