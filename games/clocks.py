"""Time left becomes time spent."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.rules import TURN
from plyscore.games.columns import distinct, mask_of
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.commands import CLOCK, ELAPSED, to_millisecond
from plyscore.games.pgn.moves import Moves
from plyscore.games.pgn.tags import Tags
from plyscore.games.time_control import (
    CORRESPONDENCE,
    MOST_STAGES,
    Stages,
    in_minutes,
    may_be_minutes,
    read_time_control,
    time_class,
)

_MOVES, _SECONDS, _INCREMENT = range(3)
# What is known of a game besides its control. The first two are indexed by colour.
_WHITE_BERSERK, _BLACK_BERSERK, _LICHESS, _CHESSCOM, _ARENA, _ENDED_BY_MOVE, _DRAWN = range(7)
_CALM, _BERSERK, _UNCLEAR = range(3)
_MOVES_TO_SHOW_NO_INCREMENT = 10


class Times(NamedTuple):
    time_class: pa.Array
    clocks: Array
    spent: Array
    berserk: Array
    ambiguous: Array


@kernel
def _berserk(clocks: Array, base: float, increment: float, facts: Array) -> int:
    """Whether one side gave up its increment and half its time, going by its clocks."""
    for move in range(1, len(clocks)):
        if clocks[move] > clocks[move - 1]:
            return _CALM
    if facts[_CHESSCOM] or len(clocks) == 0 or math.isnan(clocks[0]):
        return _CALM
    if base > 2 and abs(clocks[0] - base / 2) < 1:
        return _BERSERK
    if facts[_ARENA] and base < 40 * increment:  # here Lichess takes away only the increment
        return _BERSERK if len(clocks) >= _MOVES_TO_SHOW_NO_INCREMENT else _UNCLEAR
    return _CALM


@kernel
def _time_spent(clocks: Array, stages: Array, berserk: bool, spent: Array) -> None:
    """One side's times, from its second move: sites differ on when the clock starts."""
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
        if math.isnan(spent[move]) and seconds > -0.0005:  # below that, time was given
            spent[move] = to_millisecond(seconds)


@kernel
def _last_time(seconds: float, increment: float, facts: Array) -> float:
    """Lichess adds no increment to a move that ends the game: a mate, and some draws."""
    if increment == 0 or not seconds >= increment or facts[_CHESSCOM]:
        return seconds
    if facts[_ENDED_BY_MOVE]:
        return to_millisecond(seconds - increment) if facts[_LICHESS] else math.nan
    return math.nan if facts[_LICHESS] and facts[_DRAWN] else seconds


@kernel
def _game_times(clocks: Array, stages: Array, turn: int, facts: Array, spent: Array) -> bool:
    """Fill in the times that %emt did not give. Returns whether either side went berserk."""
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
    table = np.full((len(controls), MOST_STAGES, 3), np.nan)
    for row, stages in zip(table, controls, strict=True):
        row[: len(stages)] = np.reshape(stages, (-1, 3))
    return table


def _controls(tags: Tags, first_clock: Array, has_pool: Array) -> tuple[list[Stages], Array, Array]:
    """The distinct controls, each game's place among them, and where the unit is in doubt."""
    texts, places = distinct(tags["TimeControl"])
    written = [read_time_control(text) for text in texts]
    _, base, increment = _stage_table(written)[places, 0].T
    clock_shows_minutes = (first_clock - increment > 25 * base) & (base > 0)
    doubtful = np.array([may_be_minutes(stages) for stages in written], bool)[places]
    ambiguous = doubtful & ~has_pool & np.isnan(first_clock)
    places = np.where(ambiguous, -1, places + len(written) * clock_shows_minutes)
    return [*written, *map(in_minutes, written), ()], places, ambiguous


def read_times(tags: Tags, pool: pa.Array, result: pa.Array, moves: Moves) -> Times:
    clocks, spent = moves.notes[:, CLOCK].copy(), moves.notes[:, ELAPSED].copy()
    first_clock = np.where(moves.plies > 0, np.append(clocks, np.nan)[moves.offsets[:-1]], np.nan)
    controls, places, ambiguous = _controls(tags, first_clock, mask_of(pool.is_valid()))
    lichess, chesscom = (mask_of(pc.equal(pool, name)) for name in ("lichess", "chesscom"))

    classes = pa.array(map(time_class, controls), pa.string()).take(places % len(controls))
    untimed = mask_of(pc.equal(tags["TimeControl"], "-"))
    untimed &= lichess | tags.matches("correspondence", "Event")
    classes = pc.if_else(untimed, CORRESPONDENCE, classes)

    facts = [tags.matches("^true$", f"{colour}Berserk") for colour in ("White", "Black")]
    facts += [lichess, chesscom, tags.matches(r"arena|^(rated|casual) .*tournament", "Event")]
    facts += [moves.ended_by_move, mask_of(pc.equal(result, "1/2-1/2"))]
    berserk = np.zeros(len(places), bool)
    stages, turns = _stage_table(controls)[places], moves.starts[:, TURN].copy()
    _all_times(clocks, moves.offsets, stages, turns, np.stack(facts, axis=1), spent, berserk)

    # In daily games %clk is not time left.
    daily = np.repeat(mask_of(pc.equal(classes, CORRESPONDENCE)), moves.plies)
    clocks[daily] = spent[daily] = np.nan
    return Times(classes, clocks, spent, berserk, ambiguous)
