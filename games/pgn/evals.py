"""Read %eval commands, which some programs write in pawns and others in centipawns.

"0.28,17" is pawns and a depth. "28,17" is centipawns and a depth. "-0,35" is pawns with a decimal
comma. One value often cannot show which is meant, so an evaluation with no decimal point is left
pending, and all the values of a game then decide together.
"""

import math
from typing import NamedTuple

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    COMMA,
    DASH,
    DOT,
    HASH,
    PLUS,
    ZERO,
    byte_at,
    character,
    skip_space,
)
from plyscore.games.pgn.numerals import (
    digit_follows,
    ends_value,
    read_decimal,
    read_integer,
    skip_digits,
)

# These are the fields of a ply's notes. Each is NaN unless a comment gives it.
CLOCK = 0  # This is the time left, in seconds.
CLOCK_PARTS = 1  # This is 2 for a clock such as 1:30, which CLOCK takes for minutes and seconds.
ELAPSED = 2  # This is the time that the move took, in seconds.
EVAL = 3  # This is in centipawns.
MATE = 4  # This is the number of moves to mate, and is negative if Black mates.
_PENDING_EVAL = 5  # This is the offset in the text of an evaluation that is left pending.
NOTE_FIELDS = 6

# These are the ways in which a game may write its pending evaluations.
_PAWNS, _PAWNS_WITH_COMMA, _CENTIPAWNS, _UNCLEAR = range(4)

_LARGEST_SCORE = 32000
_MOST_DECIMAL_PLACES = 99  # This keeps the power of ten finite.
# A value of at least this is more likely to be centipawns than pawns.
_MANY_PAWNS = 10
# Among so many values with a decimal comma, one is nearly sure to be like "-0,35" or "1,05".
_VALUES_TO_SHOW_A_DECIMAL = 50
# ChessBase writes a mate as the first of these less its moves, or as the second less its plies.
_MATE_LESS_MOVES = 32767
_MATE_LESS_PLIES = 30000
_LONGEST_MATE = 500


class _Pending(NamedTuple):
    """The parts of an evaluation with no decimal point, such as "-1,25"."""

    sign: int
    whole: int
    fraction: float  # If the comma is decimal, this is what follows it. It is 0 with no comma.
    has_comma: bool
    must_be_decimal: bool  # What follows the comma cannot be a depth.


@inline_kernel
def _read_sign(text: Array, at: int) -> tuple[int, int]:
    """Return 1 or -1, and the offset after any sign."""
    code, after = character(text, at)
    if code == DASH:
        return -1, after
    if code == PLUS:
        return 1, after
    return 1, at


@inline_kernel
def _rounded(sign: int, size: float) -> int:
    return sign * math.floor(min(size, _LARGEST_SCORE) + 0.5)


@inline_kernel
def _is_pending(notes: Array) -> bool:
    return not math.isnan(notes[_PENDING_EVAL])


@kernel
def read_eval(text: Array, at: int, notes: Array) -> None:
    """Write the evaluation at `at` to a ply's notes, unless they already have one.

    "#3" is a mate and "0.28" is pawns. A whole number just under 32767 or 30000 is ChessBase's code
    for a mate. Any other whole number may be pawns or centipawns, so only its place in the text is
    noted, and `settle_evals` reads it once the whole game has been seen.
    """
    is_first = math.isnan(notes[EVAL]) and math.isnan(notes[MATE]) and not _is_pending(notes)
    if not is_first:
        return
    start = skip_space(text, at)
    is_mate = byte_at(text, start) == HASH
    sign, digits_start = _read_sign(text, start + 1 if is_mate else start)
    size, stop = read_decimal(text, digits_start)
    if math.isnan(size) or not ends_value(text, stop):
        return

    has_point = byte_at(text, skip_digits(text, digits_start)) == DOT
    moves_to_mate = _MATE_LESS_MOVES - size
    plies_to_mate = _MATE_LESS_PLIES - size
    if is_mate:
        notes[MATE] = _rounded(sign, size)
    elif has_point:
        notes[EVAL] = _rounded(sign, 100 * size)
    elif 0 <= moves_to_mate < _LONGEST_MATE:
        notes[MATE] = _rounded(sign, moves_to_mate)
    elif 0 <= plies_to_mate < _LONGEST_MATE:
        notes[MATE] = _rounded(sign, plies_to_mate / 2)
    else:
        notes[_PENDING_EVAL] = start


@kernel
def _read_pending(text: Array, notes: Array) -> _Pending:
    """Return the parts of a ply's pending evaluation."""
    sign, digits_start = _read_sign(text, int(notes[_PENDING_EVAL]))
    whole, comma = read_integer(text, digits_start)
    if byte_at(text, comma) != COMMA:
        return _Pending(sign, whole, fraction=0.0, has_comma=False, must_be_decimal=False)
    decimals, stop = read_integer(text, comma + 1)
    places = stop - (comma + 1)
    fraction = decimals / 10.0 ** min(places, _MOST_DECIMAL_PLACES)
    # No program writes -0 centipawns, a depth with a leading zero, or two depths.
    is_minus_zero = sign < 0 and whole == 0
    has_leading_zero = places > 1 and text[comma + 1] == ZERO
    has_second_comma = digit_follows(text, stop, COMMA)
    must_be_decimal = is_minus_zero or has_leading_zero or has_second_comma
    return _Pending(sign, whole, fraction, has_comma=True, must_be_decimal=must_be_decimal)


@kernel
def _pending_style(text: Array, notes: Array) -> int:
    """Decide how a game writes the evaluations that have no decimal point.

    One value whose comma must be decimal decides for all. Failing that, a decimal point elsewhere
    in the game shows that it counts in pawns. Otherwise the sizes of the values decide, since a
    lead of ten pawns is rare and one of ten centipawns is not.
    """
    has_point = False
    has_comma = False
    small_values = 0
    large_values = 0
    for ply in range(len(notes)):
        # Only a value with a decimal point has been converted so far.
        if not math.isnan(notes[ply, EVAL]):
            has_point = True
        if not _is_pending(notes[ply]):
            continue
        value = _read_pending(text, notes[ply])
        if value.must_be_decimal:
            return _PAWNS_WITH_COMMA
        has_comma |= value.has_comma
        if value.whole >= _MANY_PAWNS:
            large_values += 1
        elif value.whole > 0 or value.fraction > 0:
            small_values += 1

    if has_point:
        return _PAWNS
    if has_comma:
        # A game of values such as "0,28" and "1,15" makes sense with either kind of comma.
        # A few large values may be a final lead such as "12,50", so at least half must be large,
        # unless the game is so long that a decimal comma would have shown itself.
        is_often_large = large_values >= small_values
        is_long = large_values + small_values >= _VALUES_TO_SHOW_A_DECIMAL
        return _CENTIPAWNS if large_values and (is_often_large or is_long) else _UNCLEAR
    # One large value may be a final lead in pawns, so it takes two to show centipawns.
    is_mostly_large = large_values > small_values and large_values > 1
    return _CENTIPAWNS if is_mostly_large else _PAWNS


@kernel
def settle_evals(text: Array, notes: Array) -> None:
    """Convert a game's pending evaluations to centipawns. They stay NaN if the style is unclear."""
    style = _pending_style(text, notes)
    if style == _UNCLEAR:
        return
    for ply in range(len(notes)):
        if not _is_pending(notes[ply]):
            continue
        value = _read_pending(text, notes[ply])
        if style == _CENTIPAWNS:
            centipawns = float(value.whole)
        elif style == _PAWNS_WITH_COMMA:
            centipawns = 100 * (value.whole + value.fraction)
        else:
            centipawns = 100.0 * value.whole
        notes[ply, EVAL] = _rounded(value.sign, centipawns)
