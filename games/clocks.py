"""Work out the time spent on each move from the clocks and the time control."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.rules import TURN
from plyscore.games.columns import distinct, mask_of
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.commands import to_millisecond
from plyscore.games.pgn.evals import CLOCK, ELAPSED
from plyscore.games.pgn.moves import Moves
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_control import (
    CORRESPONDENCE,
    MOST_STAGES,
    Control,
    Minutes,
    Stages,
    chance_of_minutes,
    in_minutes,
    read_control,
    time_class,
)
from plyscore.games.venue import Venues

_MOVES, _SECONDS, _INCREMENT = range(3)
# These index a game's `facts`. The first two are in the order of the colours.
_WHITE_BERSERK, _BLACK_BERSERK = range(2)
_LICHESS, _CHESSCOM, _ARENA, _ALLOWS_BERSERK, _ENDED_BY_MOVE, _DRAWN = range(2, 8)
_CALM, _BERSERK, _UNCLEAR = range(3)
_MOVES_TO_SHOW_NO_INCREMENT = 10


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
def _time_spent(clocks: Array, stages: Array, berserk: bool, spent: Array) -> None:
    """Write the time that one side spent on each move, where %emt did not give it.

    The first move is left out, because sites differ on when the clock starts.
    """
    stage = moves = 0
    for move in range(len(clocks)):
        increment = 0.0 if berserk else stages[stage, _INCREMENT]
        seconds = clocks[move - 1] + increment - clocks[move] if move else math.nan
        moves += 1
        if moves == stages[stage, _MOVES]:
            stage += stage + 1 < len(stages) and not math.isnan(stages[stage + 1, _SECONDS])
            moves = 0
            # Some clocks add the next stage's time later. Only a rise shows that this one did.
            seconds = seconds + stages[stage, _SECONDS] if seconds < 0 else math.nan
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
    last_is_derived = math.isnan(spent[-1])
    for first in range(2):
        own = clocks[first::2]
        state = _berserk(own, stages[0, _SECONDS], stages[0, _INCREMENT], facts)
        state = _BERSERK if facts[(turn + first) % 2] else state
        any_berserk |= state == _BERSERK
        if state != _UNCLEAR:
            _time_spent(own, stages, state == _BERSERK, spent[first::2])
        if (len(clocks) - first) % 2 and state == _CALM and last_is_derived:
            spent[-1] = _last_time(spent[-1], stages[0, _INCREMENT], facts)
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


def _stage_table(controls: list[Stages]) -> Array:
    """Return the controls as an array indexed by control, stage and field, padded with NaN."""
    table = np.full((len(controls), MOST_STAGES, 3), np.nan)
    for row, stages in zip(table, controls, strict=True):
        row[: len(stages)] = np.reshape(stages, (-1, 3))
    return table


def _lacks_unit(chances: Array, venues: Venues) -> Array:
    """Return whether each game's control could be in either minutes or seconds.

    `chances` holds the `Minutes` of each game.
    """
    open_to_doubt = (chances > Minutes.NO) & ~venues.lichess & ~venues.chesscom
    if not open_to_doubt.any():
        return open_to_doubt
    # People also type "3+2" under a server's name. Only a server's own Event vouches for that.
    evidence = [venues.server_event, venues.online, venues.over_the_board]
    trusted_up_to = [Minutes.LIKELY, Minutes.POSSIBLE, Minutes.NO]
    return open_to_doubt & (chances > np.select(evidence, trusted_up_to, Minutes.UNLIKELY))


def _controls(tags: Tags, first_clock: Array, venues: Venues) -> tuple[list[Control], Array, Array]:
    """Return the distinct controls, each game's index among them, and whether it is ambiguous."""
    texts, places = distinct(tags["TimeControl"])
    written = [read_control(text) for text in texts]
    _, base, increment = _stage_table([control.stages for control in written])[places, 0].T
    is_bare = np.array([not control.states_units for control in written])[places]
    clock_shows_minutes = (first_clock - increment > 25 * base) & (base > 0) & is_bare
    chances = np.array([chance_of_minutes(control) for control in written])[places]
    ambiguous = _lacks_unit(np.where(np.isnan(first_clock), chances, Minutes.NO), venues)
    places = np.where(ambiguous, 2 * len(written), places + len(written) * clock_shows_minutes)
    scaled = [Control(in_minutes(control.stages)) for control in written]
    return [*written, *scaled, Control()], places, ambiguous


def read_times(tags: Tags, venues: Venues, result: pa.Array, moves: Moves) -> Times:
    """Return the time class of each game, and the clock and the time spent for each ply."""
    clocks, spent = moves.notes[:, CLOCK].copy(), moves.notes[:, ELAPSED].copy()
    first_clock = np.where(moves.plies > 0, np.append(clocks, np.nan)[moves.offsets[:-1]], np.nan)
    controls, places, ambiguous = _controls(tags, first_clock, venues)

    classes = pa.array([time_class(each.stages) for each in controls], pa.string()).take(places)
    untimed = mask_of(pc.equal(tags["TimeControl"], "-"))
    untimed &= venues.lichess | tags.matches("correspondence", "Event")
    classes = pc.if_else(untimed, CORRESPONDENCE, classes)

    facts = [tags.matches("^true$", f"{colour}Berserk") for colour in ("White", "Black")]
    facts += [venues.lichess, venues.chesscom, venues.arena, venues.allows_berserk]
    facts += [moves.ended_by_move, mask_of(pc.equal(result, "1/2-1/2"))]
    berserk = np.zeros(len(places), bool)
    # A clock with a delay does not show the first seconds of a move.
    stages = _stage_table([() if each.has_delay else each.stages for each in controls])[places]
    turns = moves.starts[:, TURN].copy()
    _all_times(clocks, moves.offsets, stages, turns, np.stack(facts, axis=1), spent, berserk)

    # In daily games %clk is not time left.
    daily = np.repeat(mask_of(pc.equal(classes, CORRESPONDENCE)), moves.plies)
    clocks[daily] = spent[daily] = np.nan
    return Times(classes, clocks, spent, berserk, ambiguous)
