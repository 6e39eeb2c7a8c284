"""Work out the time spent on each move from the clocks and the time control.

In these kernels `clocks` has the seconds left after each move, and `spent` the seconds that each
move took. `spent` starts with what the %emt comments say, and the kernels fill in its gaps. NaN
means unknown. `stages` is one game's part of `Controls.stages()`.
"""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.rules import TURN, WHITE
from plyscore.games.columns import mask_of
from plyscore.games.controls import INCREMENT, MOVES, SECONDS
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.commands import to_millisecond
from plyscore.games.pgn.evals import ELAPSED
from plyscore.games.pgn.moves import Moves
from plyscore.games.pgn.tags import Tags
from plyscore.games.venue import Venues

# These index a game's `facts`, each of which is true or false.
_WHITE_TAGGED_BERSERK = 0
_BLACK_TAGGED_BERSERK = 1
_LICHESS = 2
_CHESSCOM = 3
_ARENA = 4
_ALLOWS_BERSERK = 5
_ENDED_BY_MOVE = 6
_DRAWN = 7
_FACT_COUNT = 8

# In a Lichess arena, a player who goes berserk gives up the increment and half the time.
_NOT_BERSERK = 0
_BERSERK = 1
_MAYBE_BERSERK = 2
# Lichess takes only the increment if the base time is shorter than so many increments.
_INCREMENTS_IN_A_HALVED_BASE = 40
_MOVES_TO_SHOW_NO_INCREMENT = 10

_SLACK_SECONDS = 60  # An %emt may be this much longer than the clocks allow.
_ROUNDING_ERROR = 0.0005


@kernel
def _judge_berserk(clocks: Array, stages: Array, facts: Array) -> int:
    """Judge from one side's clocks whether it went berserk."""
    if not facts[_ALLOWS_BERSERK] or len(clocks) == 0 or math.isnan(clocks[0]):
        return _NOT_BERSERK
    for move in range(1, len(clocks)):
        if clocks[move] > clocks[move - 1]:
            return _NOT_BERSERK  # The clock rose, so the side had its increment.
    base = stages[0, SECONDS]
    increment = stages[0, INCREMENT]
    # Half of a base of 2 seconds or less is too near the whole to be told from it.
    if base > 2 and abs(clocks[0] - base / 2) < 1:
        return _BERSERK
    if facts[_ARENA] and base < _INCREMENTS_IN_A_HALVED_BASE * increment:
        # The only sign is then a clock that never rises, and a few slow moves would look the same.
        return _BERSERK if len(clocks) >= _MOVES_TO_SHOW_NO_INCREMENT else _MAYBE_BERSERK
    return _NOT_BERSERK


@kernel
def _longest_first_move(first_clock: float, stages: Array) -> float:
    """Return the most time that a side's first move can have taken."""
    base = stages[0, SECONDS]
    if math.isnan(base):
        return first_clock  # With no control, take it that under half of the time was used.
    time_left = 0.0 if math.isnan(first_clock) else first_clock
    # The move earns one increment, and some clocks start with another.
    return max(base + 2 * stages[0, INCREMENT] - time_left, 0.0)


@kernel
def _drop_impossible_times(clocks: Array, stages: Array, spent: Array) -> None:
    """Forget each %emt of one side that is longer than its clock allowed.

    An electronic board can count a first move from when it was switched on.
    """
    for move in range(len(clocks)):
        longest = clocks[move - 1] if move > 0 else _longest_first_move(clocks[0], stages)
        if spent[move] > longest + _SLACK_SECONDS:
            spent[move] = math.nan


@kernel
def _derive_times(clocks: Array, stages: Array, is_berserk: bool, spent: Array) -> None:
    """Write the time that one side spent on each move, where %emt did not give it.

    The first move is left out, because sites differ on when the clock starts.
    """
    stage = 0
    moves_in_stage = 0
    for move in range(len(clocks)):
        clock_before = clocks[move - 1] if move > 0 else math.nan
        increment = 0.0 if is_berserk else stages[stage, INCREMENT]
        seconds = clock_before + increment - clocks[move]
        moves_in_stage += 1
        if moves_in_stage == stages[stage, MOVES]:  # A stage of 0 moves lasts to the end.
            moves_in_stage = 0
            has_next_stage = stage + 1 < len(stages) and not math.isnan(stages[stage + 1, SECONDS])
            if has_next_stage:  # If there is none, the last stage repeats.
                stage += 1
            # Some clocks add the new stage's time only later. One that adds it at once rises
            # beyond the increment, and shows at least that time. Otherwise the time is unknown.
            new_time = stages[stage, SECONDS]
            has_new_time = seconds < 0 and clocks[move] >= new_time
            seconds = seconds + new_time if has_new_time else math.nan
        # A negative time means that the opponent or an arbiter added to the clock.
        if math.isnan(spent[move]) and seconds > -_ROUNDING_ERROR:
            spent[move] = to_millisecond(seconds)


@kernel
def _corrected_last_time(seconds: float, increment: float, facts: Array) -> float:
    """Return the time spent on a game's last move, or NaN if it cannot be known.

    `seconds` assumes that the move earned its increment, as it always does on chess.com. But
    Lichess adds none to a move that ends the game, such as a mate and some draws.
    """
    clock_rose = seconds < increment
    if math.isnan(seconds) or increment == 0 or clock_rose or facts[_CHESSCOM]:
        return seconds
    if facts[_ENDED_BY_MOVE]:
        return to_millisecond(seconds - increment) if facts[_LICHESS] else math.nan
    if facts[_LICHESS] and facts[_DRAWN]:
        return math.nan  # The move may have drawn the game, or the players may have agreed later.
    return seconds


@kernel
def _fill_game(
    clocks: Array, stages: Array, white_starts: bool, facts: Array, spent: Array
) -> bool:
    """Write one game's times, and return whether either side went berserk.

    Each side is taken by itself. Its impossible %emt times are dropped, and the gaps are filled
    from its clocks. They stay empty if it may have gone berserk, as its increment is then unknown.
    """
    any_berserk = False
    for first_ply in range(2):
        own_clocks = clocks[first_ply::2]
        own_spent = spent[first_ply::2]
        is_white = white_starts if first_ply == 0 else not white_starts
        is_tagged = facts[_WHITE_TAGGED_BERSERK if is_white else _BLACK_TAGGED_BERSERK]
        berserk = _BERSERK if is_tagged else _judge_berserk(own_clocks, stages, facts)
        if berserk == _BERSERK:
            any_berserk = True

        _drop_impossible_times(own_clocks, stages, own_spent)
        # The game's last move may have earned no increment. That needs correcting only if its time
        # comes from the clocks, and the side had an increment to lose.
        moved_last = (len(clocks) - 1) % 2 == first_ply
        derives_last_time = moved_last and math.isnan(spent[-1])
        if berserk != _MAYBE_BERSERK:
            _derive_times(own_clocks, stages, berserk == _BERSERK, own_spent)
        if derives_last_time and berserk == _NOT_BERSERK:
            spent[-1] = _corrected_last_time(spent[-1], stages[0, INCREMENT], facts)
    return any_berserk


@kernel
def _fill_games(
    clocks: Array,
    offsets: Array,
    stages: Array,
    white_starts: Array,
    facts: Array,
    spent: Array,
    berserk: Array,
) -> None:
    for game in range(len(berserk)):
        start = offsets[game]
        stop = offsets[game + 1]
        if stop > start:
            berserk[game] = _fill_game(
                clocks[start:stop], stages[game], white_starts[game], facts[game], spent[start:stop]
            )


def _facts(tags: Tags, venues: Venues, result: pa.Array, moves: Moves) -> Array:
    facts = np.empty((len(tags), _FACT_COUNT), bool)
    facts[:, _WHITE_TAGGED_BERSERK] = tags.matches("^true$", "WhiteBerserk")
    facts[:, _BLACK_TAGGED_BERSERK] = tags.matches("^true$", "BlackBerserk")
    facts[:, _LICHESS] = venues.lichess
    facts[:, _CHESSCOM] = venues.chesscom
    facts[:, _ARENA] = venues.arena
    facts[:, _ALLOWS_BERSERK] = venues.allows_berserk
    facts[:, _ENDED_BY_MOVE] = moves.ended_by_move
    facts[:, _DRAWN] = mask_of(pc.equal(result, "1/2-1/2"))
    return facts


def move_times(
    tags: Tags, venues: Venues, result: pa.Array, moves: Moves, clocks: Array, stages: Array
) -> tuple[Array, Array]:
    """Return the seconds spent on each ply, and whether either side of each game went berserk."""
    spent = moves.notes[:, ELAPSED].copy()
    berserk = np.zeros(len(tags), bool)
    white_starts = moves.starts[:, TURN] == WHITE
    facts = _facts(tags, venues, result, moves)
    _fill_games(clocks, moves.offsets, stages, white_starts, facts, spent, berserk)
    return spent, berserk
