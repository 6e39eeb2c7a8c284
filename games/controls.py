"""Settle the time control of each game in a batch: whether its numbers are seconds or minutes."""

from collections.abc import Callable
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
    Stage,
    chance_of_minutes,
    in_minutes,
    read_control,
)
from plyscore.games.venue import Venues

# These index the fields of a `Stage` in an array.
MOVES = 0
SECONDS = 1
INCREMENT = 2
# If a base time is in minutes, the first clock is up to 60 times as large.
_LEAST_FACTOR_FOR_MINUTES = 25


class Controls(NamedTuple):
    """The time controls of a batch of games. That of a game is `distinct[places[game]]`."""

    distinct: list[Control]
    places: Array

    @classmethod
    def as_written(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        """Read TimeControl tags, taking bare numbers for seconds as PGN does."""
        values, places = distinct(whole(texts))
        return cls([read_control(text) for text in values], places)

    def _of_each_game(self, value_of: Callable[[Control], object], kind: type) -> Array:
        """Return a value for each game, which is worked out once for each distinct control."""
        return np.array([value_of(control) for control in self.distinct], kind)[self.places]

    @property
    def known(self) -> Array:
        """Whether each game has a control that is understood."""
        return self._of_each_game(lambda control: len(control.stages) > 0, bool)

    @property
    def has_delay(self) -> Array:
        return self._of_each_game(lambda control: control.has_delay, bool)

    def stages(self) -> Array:
        """Return an array indexed by game, stage and field, padded with NaN."""
        table = np.full((len(self.distinct), MOST_STAGES, len(Stage._fields)), np.nan)
        for place, control in enumerate(self.distinct):
            for number, stage in enumerate(control.stages):
                table[place, number] = stage
        return table[self.places]

    def shown_to_be_minutes(self, first_clocks: Array) -> Array:
        """Return whether each game's first clock shows that its bare numbers are minutes."""
        has_bare_numbers = self._of_each_game(lambda control: not control.states_units, bool)
        first_stages = self.stages()[:, 0]
        bases = first_stages[:, SECONDS]
        starting_times = first_clocks - first_stages[:, INCREMENT]
        is_far_longer = starting_times > _LEAST_FACTOR_FOR_MINUTES * bases
        return has_bare_numbers & (bases > 0) & is_far_longer

    def in_minutes(self, games: Array) -> "Controls":
        """Return the controls with the numbers of some games, given as a mask, read as minutes."""
        if not games.any():
            return self
        scaled = [Control(in_minutes(control.stages)) for control in self.distinct]
        scaled_places = len(self.distinct) + self.places
        return Controls(self.distinct + scaled, np.where(games, scaled_places, self.places))

    def without(self, games: Array) -> "Controls":
        """Return the controls with those of some games, given as a mask, made unknown."""
        unknown_place = len(self.distinct)
        return Controls([*self.distinct, Control()], np.where(games, unknown_place, self.places))

    def lack_unit(self, venues: Venues) -> Array:
        """Return whether each game's tags leave it open if its control is minutes or seconds.

        Lichess and chess.com always write seconds, but --pool alone does not show that they wrote
        the game. Elsewhere, the surer it is that a server wrote the control, the more it may look
        like minutes and still be taken for seconds.
        """
        chances = self._of_each_game(chance_of_minutes, int)
        open_to_doubt = (chances > Minutes.NO) & ~venues.has_link
        if not open_to_doubt.any():
            return open_to_doubt
        is_of_a_sites_pool = venues.lichess | venues.chesscom
        open_to_doubt &= ~(is_of_a_sites_pool & venues.online)
        # People also type "3+2" under a server's name. Only a server's own Event vouches for that.
        seconds_up_to = np.select(
            [venues.server_event, venues.online | is_of_a_sites_pool, venues.over_the_board],
            [Minutes.LIKELY, Minutes.POSSIBLE, Minutes.NO],
            default=Minutes.UNLIKELY,
        )
        return open_to_doubt & (chances > seconds_up_to)

    def settled(self, first_clocks: Array, venues: Venues) -> tuple["Controls", Array]:
        """Return the controls that were meant, and whether each game's is ambiguous.

        A first clock shows the unit. A control that has neither that nor a unit is made unknown.
        """
        meant = self.in_minutes(self.shown_to_be_minutes(first_clocks))
        ambiguous = np.isnan(first_clocks) & self.lack_unit(venues)
        return meant.without(ambiguous), ambiguous


def first_clocks_of(games: pa.Table) -> Array:
    """Return the clock after each game's first ply, or NaN."""
    firsts = pc.list_slice(whole(games["clocks"]), 0, 1)
    games_with_clocks = pc.list_parent_indices(firsts).to_numpy()
    seconds = np.full(len(games), np.nan)
    seconds[games_with_clocks] = floats(firsts.flatten())
    return seconds


def controls_of(games: pa.Table) -> Controls:
    """Return the controls of a table of games, in minutes where their clocks show that."""
    written = Controls.as_written(games["time_control"])
    return written.in_minutes(written.shown_to_be_minutes(first_clocks_of(games)))
