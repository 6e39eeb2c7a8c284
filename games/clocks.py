"""Work out the time spent on each move from the clocks and the time control."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.rules import TURN
from plyscore.games.columns import mask_of
from plyscore.games.controls import INCREMENT, MOVES, SECONDS, Controls
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.commands import to_millisecond
from plyscore.games.pgn.evals import CLOCK, CLOCK_PARTS, ELAPSED
from plyscore.games.pgn.moves import Moves
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_classes import time_classes
from plyscore.games.time_control import CORRESPONDENCE
from plyscore.games.venue import Venues

# These index a game's `facts`. The first two are in the order of the colours.
_WHITE_BERSERK, _BLACK_BERSERK = range(2)
_LICHESS, _CHESSCOM, _ARENA, _ALLOWS_BERSERK, _ENDED_BY_MOVE, _DRAWN = range(2, 8)
_CALM, _BERSERK, _UNCLEAR = range(3)
_MOVES_TO_SHOW_NO_INCREMENT = 10
_SLACK = 60  # the seconds by which %emt may exceed what the clocks allow
# Read as minutes and seconds, a clock in hours and minutes shows a sixtieth of the time. A first
# clock is nearer to that than to the whole time if it shows less than this share.
_SHARE_OF_HOURS = 60**-0.5
# No game at a board starts with under 3 minutes, and hardly any with more than 2 hours 35.
_LONGEST_START_IN_HOURS = 155 * 60
_LONGEST_CLOCK_IN_HOURS = 4 * 3600


class Times(NamedTuple):
    """The timing of a batch of games. `clocks` and `spent` are per ply, the rest per game."""

    time_class: pa.Array
    clocks: Array
    spent: Array
    berserk: Array
    ambiguous: Array


@kernel
def _berserk(clocks: Array, base: float, increment: float, facts: Array) -> int:
    """Judge from one side's clocks whether it gave up its increment and half its time."""
    for move in range(1, len(clocks)):
        if clocks[move] > clocks[move - 1]:
            return _CALM
    if not facts[_ALLOWS_BERSERK] or len(clocks) == 0 or math.isnan(clocks[0]):
        return _CALM
    if base > 2 and abs(clocks[0] - base / 2) < 1:
        return _BERSERK
    if facts[_ARENA] and base < 40 * increment:  # Lichess then takes only the increment
        return _BERSERK if len(clocks) >= _MOVES_TO_SHOW_NO_INCREMENT else _UNCLEAR
    return _CALM


@kernel
def _drop_impossible_times(clocks: Array, stages: Array, spent: Array) -> None:
    """Forget each %emt of one side that is longer than its clock allowed.

    An electronic board can count a first move from when it was switched on.
    """
    if len(clocks) == 0:
        return
    base, increment = stages[0, SECONDS], stages[0, INCREMENT]
    if math.isnan(base):
        longest = clocks[0]
    else:
        left = 0.0 if math.isnan(clocks[0]) else clocks[0]
        longest = max(base + 2 * increment - left, 0.0)  # some clocks start with an increment
    if spent[0] > longest + _SLACK:
        spent[0] = math.nan
    for move in range(1, len(clocks)):
        if spent[move] > clocks[move - 1] + _SLACK:
            spent[move] = math.nan


@kernel
def _time_spent(clocks: Array, stages: Array, berserk: bool, spent: Array) -> None:
    """Write the time that one side spent on each move, where %emt did not give it.

    The first move is left out, because sites differ on when the clock starts.
    """
    stage = moves = 0
    for move in range(len(clocks)):
        increment = 0.0 if berserk else stages[stage, INCREMENT]
        seconds = clocks[move - 1] + increment - clocks[move] if move else math.nan
        moves += 1
        if moves == stages[stage, MOVES]:
            stage += stage + 1 < len(stages) and not math.isnan(stages[stage + 1, SECONDS])
            moves = 0
            # Some clocks add the next stage's time later. Only a rise shows that this one did.
            seconds = seconds + stages[stage, SECONDS] if seconds < 0 else math.nan
        if math.isnan(spent[move]) and seconds > -0.0005:  # less means time was given
            spent[move] = to_millisecond(seconds)


@kernel
def _last_time(seconds: float, increment: float, facts: Array) -> float:
    """Return the time spent on a game's last move, or NaN if it cannot be known.

    Lichess adds no increment to a move that ends the game, such as a mate and some draws.
    """
    if increment == 0 or not seconds >= increment or facts[_CHESSCOM]:
        return seconds
    if facts[_ENDED_BY_MOVE]:
        return to_millisecond(seconds - increment) if facts[_LICHESS] else math.nan
    return math.nan if facts[_LICHESS] and facts[_DRAWN] else seconds


@kernel
def _game_times(clocks: Array, stages: Array, turn: int, facts: Array, spent: Array) -> bool:
    """Write the times that %emt did not give, and return whether either side went berserk."""
    any_berserk = False
    for first in range(2):
        _drop_impossible_times(clocks[first::2], stages, spent[first::2])
    last_is_derived = math.isnan(spent[-1])
    for first in range(2):
        own = clocks[first::2]
        state = _berserk(own, stages[0, SECONDS], stages[0, INCREMENT], facts)
        state = _BERSERK if facts[(turn + first) % 2] else state
        any_berserk |= state == _BERSERK
        if state != _UNCLEAR:
            _time_spent(own, stages, state == _BERSERK, spent[first::2])
        if (len(clocks) - first) % 2 and state == _CALM and last_is_derived:
            spent[-1] = _last_time(spent[-1], stages[0, INCREMENT], facts)
    return any_berserk


@kernel
def _all_times(
    clocks: Array,
    offsets: Array,
    stages: Array,
    turns: Array,
    facts: Array,
    spent: Array,
    berserk: Array,
) -> None:
    for game in range(len(berserk)):
        start, stop = offsets[game], offsets[game + 1]
        if stop > start:
            berserk[game] = _game_times(
                clocks[start:stop], stages[game], turns[game], facts[game], spent[start:stop]
            )


def _at_first_plies(values: Array, moves: Moves) -> Array:
    return np.where(moves.plies > 0, np.append(values, np.nan)[moves.offsets[:-1]], np.nan)


def _shows_hours(moves: Moves, written: Controls, venues: Venues) -> Array:
    """Return whether each game's clocks of two parts, such as 1:30, are hours and minutes."""
    has_two_parts = _at_first_plies(moves.notes[:, CLOCK_PARTS], moves) == 2
    if not has_two_parts.any():
        return has_two_parts
    first_clocks = _at_first_plies(moves.notes[:, CLOCK], moves)
    by_control = first_clocks < _SHARE_OF_HOURS * written.stages()[:, 0, SECONDS]
    control_is_no_help = np.where(written.known, written.lack_unit(venues), venues.over_the_board)
    by_length = control_is_no_help & (60 * first_clocks <= _LONGEST_START_IN_HOURS)
    by_length &= ~written.shown_to_be_minutes(first_clocks)
    return has_two_parts & (by_control | by_length)


def _clocks(moves: Moves, in_hours: Array) -> Array:
    """Return the seconds left after each ply. `in_hours` marks the games that show hours."""
    clocks = moves.notes[:, CLOCK].copy()
    for game in np.flatnonzero(in_hours):
        plies = slice(moves.offsets[game], moves.offsets[game + 1])
        has_two_parts = moves.notes[plies, CLOCK_PARTS] == 2
        seconds = np.where(has_two_parts, 60 * clocks[plies], clocks[plies])
        # Some clocks change to minutes and seconds when time is short. From then on 1:30 is either.
        has_changed = np.logical_or.accumulate(seconds > _LONGEST_CLOCK_IN_HOURS)
        clocks[plies] = np.where(has_changed & has_two_parts, np.nan, seconds)
    return clocks


def read_times(
    tags: Tags, venues: Venues, played_at: pa.Array, result: pa.Array, moves: Moves
) -> Times:
    """Return the time class of each game, and the clock and the time spent for each ply."""
    written = Controls.as_written(tags["TimeControl"])
    in_hours = _shows_hours(moves, written, venues)
    clocks = _clocks(moves, in_hours)
    spent = moves.notes[:, ELAPSED].copy()
    first_clocks = _at_first_plies(clocks, moves)
    controls, ambiguous = written.settled(first_clocks, venues)
    classes = time_classes(tags, venues, played_at, first_clocks, controls)

    facts = [tags.matches("^true$", f"{colour}Berserk") for colour in ("White", "Black")]
    facts += [venues.lichess, venues.chesscom, venues.arena, venues.allows_berserk]
    facts += [moves.ended_by_move, mask_of(pc.equal(result, "1/2-1/2"))]
    berserk = np.zeros(len(tags), bool)
    # A clock with a delay hides the first seconds of a move, and one in hours shows no seconds.
    stages = controls.without(controls.has_delay | in_hours).stages()
    turns = moves.starts[:, TURN].copy()
    _all_times(clocks, moves.offsets, stages, turns, np.stack(facts, axis=1), spent, berserk)

    # In daily games %clk is not time left.
    daily = np.repeat(mask_of(pc.equal(classes, CORRESPONDENCE)), moves.plies)
    clocks[daily] = spent[daily] = np.nan
    return Times(classes, clocks, spent, berserk, ambiguous)
