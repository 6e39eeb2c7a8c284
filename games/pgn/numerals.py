"""Read the numbers that are written in text."""

import math

from plyscore.games.jit import Array, inline_kernel
from plyscore.games.pgn.characters import (
    COMMA,
    DOT,
    RIGHT_BRACKET,
    SPACE,
    ZERO,
    byte_at,
    character,
    is_digit,
)

# A larger integer is read as this one, so that no run of digits can overflow.
_LARGEST_INTEGER = 10**15
# Digits after the sixth decimal place are skipped.
_LARGEST_DENOMINATOR = 1e6


@inline_kernel
def read_integer(text: Array, at: int) -> tuple[int, int]:
    """Return the number that the digits at `at` spell, or 0 if there are none, and their end."""
    value = 0
    while is_digit(byte_at(text, at)):
        digit = text[at] - ZERO
        value = min(10 * value + digit, _LARGEST_INTEGER)
        at += 1
    return value, at


@inline_kernel
def skip_digits(text: Array, at: int) -> int:
    while is_digit(byte_at(text, at)):
        at += 1
    return at


@inline_kernel
def digit_follows(text: Array, at: int, separator: int) -> bool:
    """Return whether `separator` is at `at`, with a digit just after it."""
    return byte_at(text, at) == separator and is_digit(byte_at(text, at + 1))


@inline_kernel
def read_decimal(text: Array, at: int) -> tuple[float, int]:
    """Return the unsigned number at `at` and its end. The number is NaN if there is none."""
    if not (is_digit(byte_at(text, at)) or digit_follows(text, at, DOT)):
        return math.nan, at
    whole, at = read_integer(text, at)
    numerator = float(whole)
    denominator = 1.0
    if byte_at(text, at) == DOT:
        at += 1
        while is_digit(byte_at(text, at)):
            if denominator < _LARGEST_DENOMINATOR:
                digit = text[at] - ZERO
                numerator = 10 * numerator + digit
                denominator *= 10
            at += 1
    return numerator / denominator, at


@inline_kernel
def ends_value(text: Array, at: int) -> bool:
    """Return whether the number in a command such as [%clk 0:01:30] can end at `at`."""
    code, _ = character(text, at)
    return code in (SPACE, RIGHT_BRACKET, COMMA)
