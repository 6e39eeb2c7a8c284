"""The score at which a player is flagged. It rises with the number of players swept."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from plyscore.games.jit import Array

LEAST_GAMES = 5
_LARGEST_P_VALUE, _MOST_BY_CHANCE = 0.004, 0.5  # the second counts false flags in a whole sweep
_DEGREES_OF_FREEDOM = 20  # honest scores have heavier tails than a normal


def p_values(scores: Array) -> Array:
    """Return the probability that an honest player reaches each score."""
    return stdtr(_DEGREES_OF_FREEDOM, -scores)


def q_values(scores: Array) -> Array:
    """Return Benjamini and Hochberg's false discovery rate for each score and those above it."""
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    shares = p_values(scores[order]) * len(order) / np.arange(len(order), 0, -1)
    values = np.full(len(scores), np.nan)
    values[order] = np.minimum.accumulate(shares)
    return values


def may_be_flagged(scores: Array, judged_games: Array) -> Array:
    return np.isfinite(scores) & (judged_games >= LEAST_GAMES)


class Threshold(NamedTuple):
    """The score that is flagged in a sweep of some number of players."""

    players: int  # the people who have enough games to be flagged
    score: float
    by_chance: float  # the flags to expect if all of them are honest

    @classmethod
    def for_sweep(cls, players: int, careers: int | None = None) -> Self:
        """A person has a career in each time class, and so may have several chances of a flag."""
        by_chance = min(_LARGEST_P_VALUE * players, _MOST_BY_CHANCE)
        p_value = by_chance / (careers or players) if players else _LARGEST_P_VALUE
        return cls(players, float(-stdtrit(_DEGREES_OF_FREEDOM, p_value)), by_chance)
