"""Sorting each player's games into the order of play."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, ranks
from plyscore.games.jit import Array
from plyscore.strength.rounds import sorted_by_round
from plyscore.strength.sides import in_input_order


class Careers:
    """A table of sides, sorted into one career for each player and value of the `apart` columns.

    A career is in order of date and time, then of round, then of the input. A game with no date
    takes the date of the player's game before it. `of_row` gives the career of each row.
    """

    def __init__(
        self, sides: pa.Table, apart: Sequence[str] = ("time_class",), is_in_order: bool = False
    ) -> None:
        """With `is_in_order`, each career's games keep the order that they have."""
        if not is_in_order:
            sides = in_input_order(sides)
        keys = ranks(sides["player_id"])
        for name in apart:
            keys = keys << 8 | ranks(sides[name])
        order = np.argsort(keys, kind="stable")
        self.starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self.lengths = np.diff(self.starts, append=len(keys))
        self.of_row = np.repeat(np.arange(len(self.starts)), self.lengths)
        self.sides = sides.take(order if is_in_order else self._by_time(sides, order))

    def _by_time(self, sides: pa.Table, order: Array) -> Array:
        moments = floats(sides["played_at"].cast(pa.int64()))[order]
        moments = np.nan_to_num(self.carried(moments), nan=-np.inf)
        by_moment = np.lexsort([moments, self.of_row])
        order, moments = order[by_moment], moments[by_moment]
        starts_tie = np.diff(self.of_row, prepend=-1) > 0
        starts_tie[1:] |= moments[1:] != moments[:-1]
        return sorted_by_round(sides, order, starts_tie.cumsum())

    def with_sides(self, sides: pa.Table) -> Self:
        """Return the same careers with other columns. `sides` has the same rows, in order."""
        careers = copy.copy(self)
        careers.sides = sides
        return careers

    @property
    def lasts(self) -> Array:
        """The last row of each career."""
        return self.starts + self.lengths - 1

    def carried(self, values: Array) -> Array:
        """Return the values, with each NaN replaced by the career's latest known value."""
        latest = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))
        return np.where(latest >= self.starts[self.of_row], values[latest], np.nan)

    def total(self, values: Array) -> Array:
        """Return the sum of each career's values, leaving out NaN."""
        return np.bincount(self.of_row, np.nan_to_num(values), len(self.starts)).astype(float)

    def so_far(self, values: Array) -> Array:
        """Return the career's running total at each row, including that row."""
        totals = np.cumsum(values := np.nan_to_num(values))
        return totals - (totals - values)[self.starts][self.of_row]
