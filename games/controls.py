"""Settle the time control of each game in a batch: whether its numbers are seconds or minutes."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import distinct, floats, whole
from plyscore.games.jit import Array
from plyscore.games.time_control import (
    MOST_STAGES,
    Control,
    Minutes,
    chance_of_minutes,
    in_minutes,
    read_control,
)
from plyscore.games.venue import Venues

MOVES, SECONDS, INCREMENT = range(3)  # the fields of a stage
_LEAST_FACTOR_FOR_MINUTES = 25  # a first clock is about 60 times a base that is in minutes


class Controls(NamedTuple):
    """Some time controls, and each game's place among them."""

    distinct: list[Control]
    places: Array

    @classmethod
    def as_written(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        """Read TimeControl tags, taking bare numbers for seconds as PGN does."""
        values, places = distinct(whole(texts))
        return cls([read_control(text) for text in values], places)

    @property
    def known(self) -> Array:
        """Whether each game has a control that is understood."""
        return np.array([bool(control.stages) for control in self.distinct], bool)[self.places]

    @property
    def has_delay(self) -> Array:
        return np.array([control.has_delay for control in self.distinct], bool)[self.places]

    def stages(self) -> Array:
        """Return an array indexed by game, stage and field, padded with NaN."""
        table = np.full((len(self.distinct), MOST_STAGES, 3), np.nan)
        for row, control in zip(table, self.distinct, strict=True):
            row[: len(control.stages)] = np.reshape(control.stages, (-1, 3))
        return table[self.places]

    def shown_to_be_minutes(self, first_clocks: Array) -> Array:
        """Return whether each game's first clock shows that its bare numbers are minutes."""
        first_stages = self.stages()[:, 0]
        bases = first_stages[:, SECONDS]
        is_bare = np.array([not control.states_units for control in self.distinct], bool)
        starting_times = first_clocks - first_stages[:, INCREMENT]
        is_far_longer = starting_times > _LEAST_FACTOR_FOR_MINUTES * bases
        return is_bare[self.places] & (bases > 0) & is_far_longer

    def in_minutes(self, games: Array) -> "Controls":
        """Return the controls with the numbers of some games, given as a mask, read as minutes."""
        if not games.any():
            return self
        scaled = [Control(in_minutes(control.stages)) for control in self.distinct]
        return Controls([*self.distinct, *scaled], self.places + len(self.distinct) * games)

    def without(self, games: Array) -> "Controls":
        """Return the controls with those of some games, given as a mask, made unknown."""
        places = np.where(games, len(self.distinct), self.places)
        return Controls([*self.distinct, Control()], places)

    def lack_unit(self, venues: Venues) -> Array:
        """Return whether each game's tags leave it open if its control is minutes or seconds."""
        chances = np.array([chance_of_minutes(control) for control in self.distinct])[self.places]
        open_to_doubt = (chances > Minutes.NO) & ~venues.lichess & ~venues.chesscom
        if not open_to_doubt.any():
            return open_to_doubt
        # People also type "3+2" under a server's name. Only a server's own Event vouches for that.
        evidence = [venues.server_event, venues.online, venues.over_the_board]
        trusted_up_to = [Minutes.LIKELY, Minutes.POSSIBLE, Minutes.NO]
        return open_to_doubt & (chances > np.select(evidence, trusted_up_to, Minutes.UNLIKELY))

    def settled(self, first_clocks: Array, venues: Venues) -> tuple["Controls", Array]:
        """Return the controls that were meant, and whether each game's is ambiguous."""
        ambiguous = np.isnan(first_clocks) & self.lack_unit(venues)
        return self.in_minutes(self.shown_to_be_minutes(first_clocks)).without(ambiguous), ambiguous


def first_clocks_of(games: pa.Table) -> Array:
    """Return the clock after each game's first ply, or NaN."""
    firsts = pc.list_slice(whole(games["clocks"]), 0, 1)
    seconds = np.full(len(games), np.nan)
    seconds[pc.list_parent_indices(firsts).to_numpy()] = floats(firsts.flatten())
    return seconds


def controls_of(games: pa.Table) -> Controls:
    """Return the controls of a table of games, in minutes where their clocks show that."""
    written = Controls.as_written(games["time_control"])
    return written.in_minutes(written.shown_to_be_minutes(first_clocks_of(games)))
