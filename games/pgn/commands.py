"""Read the commands inside a comment: %clk, %clkc, %emt, %timestamp and %eval."""

import math

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    COLON,
    COMMA,
    LEFT_BRACE,
    PERCENT,
    RIGHT_BRACE,
    as_text,
    byte_at,
    skip_space,
    starts_with,
)
from plyscore.games.pgn.evals import CLOCK, CLOCK_PARTS, ELAPSED, read_eval
from plyscore.games.pgn.numerals import digit_follows, ends_value, read_decimal, read_integer

NEVER_CLOSED = -1

_CLK = as_text(b"clk")  # This gives the time left.
_CLKC = as_text(b"clkc")  # This gives the time left in hundredths of a second.
_EMT = as_text(b"emt")  # This gives the time that the move took.
_TIMESTAMP = as_text(b"timestamp")  # chess.com gives the same in tenths of a second.
_EVAL = as_text(b"eval")
_IMPOSSIBLE_SECONDS = 1e9


@inline_kernel
def to_millisecond(seconds: float) -> float:
    """Return seconds rounded to the nearest millisecond."""
    return math.floor(1000 * seconds + 0.5) / 1000


@kernel
def _read_time(text: Array, at: int) -> tuple[float, int]:
    """Return a time such as 1:02:03.4 in seconds, and the number of parts that colons divide.

    The seconds are NaN if the time is malformed.
    """
    seconds, at = read_decimal(text, skip_space(text, at))
    parts = 1
    while byte_at(text, at) == COLON:
        part_start = skip_space(text, at + 1)  # ChessBase may wrap a line after the colon.
        part, at = read_decimal(text, part_start)
        seconds = 60 * seconds + part
        parts += 1
    if digit_follows(text, at, COMMA):  # The comma is a decimal comma.
        decimals_start = at + 1
        decimals, at = read_integer(text, decimals_start)
        places = at - decimals_start
        seconds += decimals / 10.0**places
    if seconds < _IMPOSSIBLE_SECONDS and ends_value(text, at):
        return to_millisecond(seconds), parts
    return math.nan, parts


@kernel
def _read_command(text: Array, at: int, notes: Array) -> None:
    """Write the command whose name starts at `at` to a ply's notes.

    The first value of each kind counts, except that %clkc, which is finer, replaces any clock.
    """
    has_clock = not math.isnan(notes[CLOCK])
    has_elapsed = not math.isnan(notes[ELAPSED])
    if starts_with(text, at, _CLKC):
        hundredths, _ = _read_time(text, at + len(_CLKC))
        if not math.isnan(hundredths):
            notes[CLOCK] = hundredths / 100
            notes[CLOCK_PARTS] = math.nan  # Unlike 1:30, this can have only one meaning.
    elif starts_with(text, at, _CLK):
        if not has_clock:
            notes[CLOCK], notes[CLOCK_PARTS] = _read_time(text, at + len(_CLK))
    elif starts_with(text, at, _EMT):
        if not has_elapsed:
            notes[ELAPSED], _ = _read_time(text, at + len(_EMT))
    elif starts_with(text, at, _EVAL):
        read_eval(text, at + len(_EVAL), notes)
    elif starts_with(text, at, _TIMESTAMP):
        tenths, parts = _read_time(text, at + len(_TIMESTAMP))
        # A count of tenths has no colon, and so one part. If the ply has a clock already, the
        # move's time is worked out from the clocks instead.
        if parts == 1 and not (has_clock or has_elapsed):
            notes[ELAPSED] = tenths / 10


@kernel
def _closes_again(text: Array, at: int) -> bool:
    """Return whether the next brace is a closing one."""
    while at < len(text) and text[at] != LEFT_BRACE and text[at] != RIGHT_BRACE:
        at += 1
    return byte_at(text, at) == RIGHT_BRACE


@kernel
def read_comment(text: Array, at: int, notes: Array, is_wanted: bool) -> int:
    """Return the end of the comment that goes on at `at` in one game's text, or NEVER_CLOSED.

    If `is_wanted` is true, also write its commands to `notes`.
    """
    inner_braces = 0
    while at < len(text):
        code = text[at]
        at += 1
        if code == RIGHT_BRACE:
            # The standard does not let comments nest, but a second closing brace shows that this
            # one does.
            if inner_braces == 0 or not _closes_again(text, at):
                return at
            inner_braces -= 1
        elif code == LEFT_BRACE:
            inner_braces += 1
        elif code == PERCENT and is_wanted:
            _read_command(text, at, notes)
    return NEVER_CLOSED
