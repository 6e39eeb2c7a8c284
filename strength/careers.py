"""Sort each player's games into the order of play."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from plyscore.games.columns import milliseconds, ranks
from plyscore.games.jit import Array
from plyscore.strength.rounds import sorted_by_round
from plyscore.strength.sides import in_input_order


def _sort_keys(sides: pa.Table, columns: Sequence[str]) -> Array:
    """Return an integer for each row that sorts as its values do, by the first column first."""
    keys = np.zeros(len(sides), np.int64)
    for name in columns:
        digits = ranks(sides[name])
        base = digits.max(initial=0) + 1
        keys = keys * base + digits
    return keys


def _starts_a_run(values: Array) -> Array:
    """Return whether each value is the first, or differs from the one before it."""
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return is_start


class Careers:
    """A table of sides, sorted into one career for each player and value of the `apart` columns.

    A career is in order of date and time, then of round, then of the input. A game with no date
    takes the date of the player's game before it.

    `sides` is the sorted table. `starts` and `lengths` give the rows of each career, and `of_row`
    gives the career of each row.
    """

    def __init__(
        self, sides: pa.Table, apart: Sequence[str] = ("time_class",), is_in_order: bool = False
    ) -> None:
        """With `is_in_order`, each career's games keep the order that they have."""
        if not is_in_order:
            sides = in_input_order(sides)
        keys = _sort_keys(sides, ["player_id", *apart])
        order = np.argsort(keys, kind="stable")
        self.starts = np.flatnonzero(_starts_a_run(keys[order]))
        self.lengths = np.diff(self.starts, append=len(keys))
        self.of_row = np.repeat(np.arange(len(self.starts)), self.lengths)
        if not is_in_order:
            order = self._sorted_by_time(sides, order)
        self.sides = sides.take(order)

    def _sorted_by_time(self, sides: pa.Table, order: Array) -> Array:
        """Return `order`, which lists the rows career by career, with each career sorted."""
        moments = self.carried(milliseconds(sides["played_at"])[order])
        moments[np.isnan(moments)] = -np.inf  # Games before the first dated one stay at the start.
        by_moment = np.lexsort([moments, self.of_row])
        # A tie is a run of games of one career that have the same moment.
        starts_a_tie = _starts_a_run(self.of_row) | _starts_a_run(moments[by_moment])
        return sorted_by_round(sides, order[by_moment], ties=starts_a_tie.cumsum())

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
        known_rows = np.where(np.isnan(values), -1, np.arange(len(values)))
        latest_known_row = np.maximum.accumulate(known_rows)
        is_in_same_career = latest_known_row >= self.starts[self.of_row]
        return np.where(is_in_same_career, values[latest_known_row], np.nan)

    def total(self, values: Array) -> Array:
        """Return the sum of each career's values, leaving out NaN."""
        totals = np.bincount(self.of_row, np.nan_to_num(values), minlength=len(self.starts))
        return totals.astype(float)

    def so_far(self, values: Array) -> Array:
        """Return the career's running total at each row, including that row and leaving out NaN."""
        values = np.nan_to_num(values)
        through_row = np.cumsum(values)
        before_row = through_row - values
        before_career = before_row[self.starts]
        return through_row - before_career[self.of_row]
