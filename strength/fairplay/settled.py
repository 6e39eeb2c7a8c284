"""Telling from the course of a player's rating tags that some of them were not settled."""

import numpy as np

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers

_JUMP, _STEP = 100, 20  # points from one game to the next
_GAMES_TO_SETTLE = 12  # a new account on Lichess is provisional for about so many


def unsettled_tags(careers: Careers) -> Array:
    """Return whether each game's rating is in a run of large steps that includes a jump.

    A career that starts with a jump is a new account's, whose first games are all unsettled.
    """
    numbers = np.arange(len(careers.of_row)) - careers.starts[careers.of_row]
    steps = np.abs(np.diff(careers.carried(floats(careers.sides["elo"])), prepend=np.nan))
    steps[careers.starts] = 0
    runs, jumps = np.cumsum(~(steps >= _STEP)), steps >= _JUMP
    is_new = careers.total(jumps & (numbers <= 2))[careers.of_row] > 0
    return np.isin(runs, runs[jumps]) | (is_new & (numbers < _GAMES_TO_SETTLE))
