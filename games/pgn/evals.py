"""Read %eval commands, which some programs write in pawns and others in centipawns.

"0.28,17" is pawns and a depth. "28,17" is centipawns and a depth. "-0,35" is pawns with a decimal
comma. One value often cannot show which is meant, so all the values of a game decide together.
"""

import math

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    DASH,
    DOT,
    ZERO,
    byte_at,
    character,
    is_digit,
    read_decimal,
    read_integer,
    skip_space,
)
from plyscore.games.pgn.tokens import COMMA, ends_value

# The fields of a ply's notes. Each is NaN unless a comment gives it. PENDING_EVAL is the offset of
# an evaluation with no decimal point, which `settle_evals` reads once the whole game is known.
# CLOCK_PARTS is 2 for a clock such as 1:30, which CLOCK holds as minutes and seconds.
CLOCK, CLOCK_PARTS, ELAPSED, EVAL, MATE, PENDING_EVAL, NOTE_FIELDS = range(7)

_PLUS, _HASH = b"+#"
_LARGEST_SCORE = 32000
# ChessBase writes a mate as the first of these minus its moves, or the second minus its plies.
_MATE_LESS_MOVES, _MATE_LESS_PLIES, _LONGEST_MATE = 32767, 30000, 500
_MANY_PAWNS = 10
_PAWNS, _PAWNS_WITH_COMMA, _CENTIPAWNS, _UNCLEAR = range(4)


@inline_kernel
def _sign(text: Array, at: int) -> tuple[int, int]:
    """Return 1 or -1, and the offset after any sign."""
    code, after = character(text, at)
    return (-1 if code == DASH else 1), (after if code in (DASH, _PLUS) else at)


@inline_kernel
def _rounded(sign: int, size: float) -> int:
    return sign * math.floor(min(size, _LARGEST_SCORE) + 0.5)


@kernel
def read_eval(text: Array, at: int, notes: Array) -> None:
    """Write the evaluation at `at` to a ply's notes, unless they already have one."""
    if not (math.isnan(notes[EVAL]) and math.isnan(notes[MATE])):
        return
    start = skip_space(text, at)
    is_mate = byte_at(text, start) == _HASH
    sign, digits = _sign(text, start + is_mate)
    value, stop = read_decimal(text, digits)
    if math.isnan(value) or not ends_value(text, stop) or not math.isnan(notes[PENDING_EVAL]):
        return
    if is_mate:
        notes[MATE] = _rounded(sign, value)
    elif byte_at(text, read_integer(text, digits)[1]) == DOT:
        notes[EVAL] = _rounded(sign, 100 * value)
    elif 0 <= _MATE_LESS_MOVES - value < _LONGEST_MATE:
        notes[MATE] = _rounded(sign, _MATE_LESS_MOVES - value)
    elif 0 <= _MATE_LESS_PLIES - value < _LONGEST_MATE:
        notes[MATE] = _rounded(sign, (_MATE_LESS_PLIES - value) / 2)
    else:
        notes[PENDING_EVAL] = start


@kernel
def _pending_value(text: Array, at: int) -> tuple[int, int, float, bool]:
    """Return an evaluation's sign and whole part, and what its comma shows.

    The third value is the fraction if the comma is decimal, or NaN if there is no comma. The fourth
    is whether the comma has to be decimal.
    """
    sign, at = _sign(text, at)
    whole, comma = read_integer(text, at)
    if byte_at(text, comma) != COMMA:
        return sign, whole, math.nan, False
    digits, stop = read_integer(text, comma + 1)
    places = stop - comma - 1
    # No program writes -0 centipawns, a depth with a leading zero, or two depths.
    is_decimal = (
        (sign < 0 and whole == 0)
        or (places > 1 and text[comma + 1] == ZERO)
        or (byte_at(text, stop) == COMMA and is_digit(byte_at(text, stop + 1)))
    )
    return sign, whole, digits / 10.0 ** min(places, 99), is_decimal


@kernel
def _eval_style(text: Array, notes: Array) -> int:
    """Decide how a game writes the evaluations that have no decimal point."""
    has_point = has_comma = False
    small = large = 0
    for ply in range(len(notes)):
        has_point |= not math.isnan(notes[ply, EVAL])
        if not math.isnan(notes[ply, PENDING_EVAL]):
            _, whole, fraction, is_decimal = _pending_value(text, int(notes[ply, PENDING_EVAL]))
            if is_decimal:
                return _PAWNS_WITH_COMMA
            has_comma |= not math.isnan(fraction)
            small += 0 < whole < _MANY_PAWNS
            large += whole >= _MANY_PAWNS
    if has_point:
        return _PAWNS
    if has_comma:
        # A game of values such as "0,28" and "1,15" makes sense with either kind of comma.
        return _CENTIPAWNS if large else _UNCLEAR
    return _CENTIPAWNS if large > max(small, 1) else _PAWNS


@kernel
def settle_evals(text: Array, notes: Array) -> None:
    """Convert a game's pending evaluations to centipawns. They stay NaN if the style is unclear."""
    style = -1
    for ply in range(len(notes)):
        if not math.isnan(notes[ply, PENDING_EVAL]):
            style = _eval_style(text, notes) if style < 0 else style
            if style == _UNCLEAR:
                return
            sign, whole, fraction, _ = _pending_value(text, int(notes[ply, PENDING_EVAL]))
            size = whole + (fraction if style == _PAWNS_WITH_COMMA and fraction > 0 else 0.0)
            notes[ply, EVAL] = _rounded(sign, size if style == _CENTIPAWNS else 100 * size)
