"""Read the commands inside a comment: %clk, %clkc, %emt, %timestamp and %eval."""

import math

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    as_text,
    byte_at,
    is_digit,
    read_decimal,
    read_integer,
    skip_space,
    starts_with,
)
from plyscore.games.pgn.evals import CLOCK, CLOCK_PARTS, ELAPSED, read_eval
from plyscore.games.pgn.tokens import COLON, COMMA, LEFT_BRACE, PERCENT, RIGHT_BRACE, ends_value

_CLK, _CLKC, _EMT, _EVAL = as_text(b"clk"), as_text(b"clkc"), as_text(b"emt"), as_text(b"eval")
_TIMESTAMP = as_text(b"timestamp")


@inline_kernel
def to_millisecond(seconds: float) -> float:
    """Return seconds rounded to the nearest millisecond."""
    return math.floor(1000 * seconds + 0.5) / 1000


@kernel
def _seconds(text: Array, at: int) -> tuple[float, int]:
    """Return a time such as 1:02:03.4 in seconds, or NaN if it is malformed, and its parts."""
    parts = 1
    seconds, at = read_decimal(text, skip_space(text, at))
    while byte_at(text, at) == COLON:
        part, at = read_decimal(text, skip_space(text, at + 1))  # ChessBase wraps lines here
        seconds = 60 * seconds + part
        parts += 1
    if byte_at(text, at) == COMMA and is_digit(byte_at(text, at + 1)):
        fraction, stop = read_integer(text, at + 1)
        seconds, at = seconds + fraction / 10.0 ** (stop - at - 1), stop
    is_valid = seconds < 1e9 and ends_value(text, at)
    return (to_millisecond(seconds) if is_valid else math.nan), parts


@kernel
def _read_command(text: Array, at: int, notes: Array) -> None:
    if starts_with(text, at, _CLKC):
        notes[CLOCK] = _seconds(text, at + 4)[0] / 100
    elif starts_with(text, at, _CLK):
        if math.isnan(notes[CLOCK]):
            notes[CLOCK], notes[CLOCK_PARTS] = _seconds(text, at + 3)
    elif starts_with(text, at, _EMT):
        if math.isnan(notes[ELAPSED]):
            notes[ELAPSED] = _seconds(text, at + 3)[0]
    elif starts_with(text, at, _EVAL):
        read_eval(text, at + 4, notes)
    elif starts_with(text, at, _TIMESTAMP) and math.isnan(notes[CLOCK]):
        # chess.com's tenths of a second. Where there is a clock too, it gives the same time.
        tenths, parts = _seconds(text, at + len(_TIMESTAMP))
        if parts == 1 and math.isnan(notes[ELAPSED]):
            notes[ELAPSED] = tenths / 10


@kernel
def _closes_again(text: Array, at: int) -> bool:
    """Return whether the next brace is a closing one.

    The standard does not let comments nest, but a second closing brace shows that this one does.
    """
    while at < len(text) and text[at] != LEFT_BRACE and text[at] != RIGHT_BRACE:
        at += 1
    return byte_at(text, at) == RIGHT_BRACE


@kernel
def read_comment(text: Array, at: int, notes: Array, wanted: bool) -> int:
    """Return where a comment ends, or -1 if it is never closed.

    If `wanted` is true, also write its commands to `notes`.
    """
    inner_braces = 0
    while at < len(text):
        code = text[at]
        at += 1
        if code == RIGHT_BRACE and not (inner_braces and _closes_again(text, at)):
            return at
        inner_braces += (code == LEFT_BRACE) - (code == RIGHT_BRACE)
        if code == PERCENT and wanted:
            _read_command(text, at, notes)
    return -1
