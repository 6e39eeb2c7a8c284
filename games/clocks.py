"""Read the clocks of a batch of games, and settle each game's timing by them."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.controls import SECONDS, Controls
from plyscore.games.jit import Array
from plyscore.games.move_times import move_times
from plyscore.games.pgn.evals import CLOCK, CLOCK_PARTS
from plyscore.games.pgn.moves import Moves
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_classes import time_classes
from plyscore.games.time_control import CORRESPONDENCE
from plyscore.games.venue import Venues

# If a clock in hours and minutes is read as minutes and seconds, it shows a sixtieth of the time.
# The line is drawn at the geometric mean of a sixtieth and the whole.
_LARGEST_SHARE_IF_HOURS = 1 / math.sqrt(60)
# No game at a board starts with under 3 minutes, and hardly any with more than 2 hours 35. So a
# first clock up to 2:35 is in hours there.
_LONGEST_START_SECONDS = 155 * 60
_LONGEST_CLOCK_SECONDS = 4 * 3600


class Times(NamedTuple):
    """The timing of a batch of games. `clocks` and `spent` are per ply, the rest per game."""

    time_class: pa.Array
    clocks: Array
    spent: Array
    berserk: Array
    ambiguous: Array  # Whether the time control could be in minutes or in seconds.


def _at_first_plies(values: Array, moves: Moves) -> Array:
    """Return the value of each game's first ply, or NaN if it has no plies."""
    has_plies = moves.plies > 0
    first_plies = moves.offsets[:-1][has_plies]
    firsts = np.full(len(has_plies), np.nan)
    firsts[has_plies] = values[first_plies]
    return firsts


def _shows_hours(moves: Moves, written: Controls, venues: Venues) -> Array:
    """Return whether each game's clocks of two parts, such as 1:30, are hours and minutes.

    They have been read as minutes and seconds. That is wrong if it leaves the first clock far
    shorter than the control or, where the control is no help, too short for a game at a board.
    """
    has_two_parts = _at_first_plies(moves.notes[:, CLOCK_PARTS], moves) == 2
    if not has_two_parts.any():
        return has_two_parts
    first_clocks = _at_first_plies(moves.notes[:, CLOCK], moves)
    base_times = written.stages()[:, 0, SECONDS]
    is_short_for_control = first_clocks < _LARGEST_SHARE_IF_HOURS * base_times

    control_is_no_help = np.where(written.known, written.lack_unit(venues), venues.over_the_board)
    control_is_no_help &= ~written.shown_to_be_minutes(first_clocks)
    is_short_for_a_board = 60 * first_clocks <= _LONGEST_START_SECONDS
    return has_two_parts & (is_short_for_control | (control_is_no_help & is_short_for_a_board))


def _clocks(moves: Moves, in_hours: Array) -> Array:
    """Return the seconds left after each ply. `in_hours` marks the games that show hours."""
    clocks = moves.notes[:, CLOCK].copy()
    for game in np.flatnonzero(in_hours):
        plies = slice(moves.offsets[game], moves.offsets[game + 1])
        has_two_parts = moves.notes[plies, CLOCK_PARTS] == 2
        seconds = np.where(has_two_parts, 60 * clocks[plies], clocks[plies])
        # Some clocks change to minutes and seconds when time is short, which shows as a reading
        # such as 19:45. From then on, 1:30 could mean either.
        has_changed = np.logical_or.accumulate(seconds > _LONGEST_CLOCK_SECONDS)
        clocks[plies] = np.where(has_changed & has_two_parts, np.nan, seconds)
    return clocks


def read_times(
    tags: Tags, venues: Venues, played_at: pa.Array, result: pa.Array, moves: Moves
) -> Times:
    """Return the time class of each game, and the clock and the time spent for each ply."""
    written = Controls.as_written(tags["TimeControl"])
    in_hours = _shows_hours(moves, written, venues)
    clocks = _clocks(moves, in_hours)
    first_clocks = _at_first_plies(clocks, moves)
    controls, ambiguous = written.settled(first_clocks, venues)
    classes = time_classes(tags, venues, played_at, first_clocks, controls)

    # A clock with a delay hides the first seconds of a move, and one in hours shows no seconds.
    # Without their controls, such games get no times from their clocks.
    stages = controls.without(controls.has_delay | in_hours).stages()
    spent, berserk = move_times(tags, venues, result, moves, clocks, stages)

    # In daily games %clk is not time left.
    is_daily = mask_of(pc.equal(classes, CORRESPONDENCE))
    daily_plies = np.repeat(is_daily, moves.plies)
    clocks[daily_plies] = np.nan
    spent[daily_plies] = np.nan
    return Times(classes, clocks, spent, berserk, ambiguous)
