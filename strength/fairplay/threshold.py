"""The score at which a player is flagged. It rises with the number of players swept."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from plyscore.games.jit import Array

_LARGEST_P_VALUE = 0.004
_MOST_BY_CHANCE = 0.5  # false flags in a whole sweep
_DEGREES_OF_FREEDOM = 20  # honest scores have heavier tails than a normal


def p_values(scores: Array) -> Array:
    """Return the probability that an honest player reaches each score."""
    return stdtr(_DEGREES_OF_FREEDOM, -scores)


def q_values(scores: Array, tests: int) -> Array:
    """Return Benjamini and Hochberg's false discovery rate for each score and those above it.

    The scores are from among so many `tests`, and the others count as having found nothing.
    """
    lowest_first = np.argsort(scores)[: np.isfinite(scores).sum()]  # NaN sorts last
    ranks = np.arange(len(lowest_first), 0, -1)
    shares = p_values(scores[lowest_first]) * tests / ranks
    values = np.full(len(scores), np.nan)
    values[lowest_first] = np.minimum.accumulate(shares).clip(max=1)
    return values


class Threshold(NamedTuple):
    """The score that is flagged in a sweep of some number of players."""

    players: int  # who have played enough to be judged
    score: float
    by_chance: float  # the most flags to expect if all of them are honest

    @classmethod
    def for_sweep(cls, players: int) -> Self:
        p_value = min(_LARGEST_P_VALUE, _MOST_BY_CHANCE / max(players, 1))
        upper_quantile = -float(stdtrit(_DEGREES_OF_FREEDOM, p_value))
        return cls(players, score=upper_quantile, by_chance=p_value * players)
