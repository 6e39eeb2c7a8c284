"""Moves as UCI strings and as the board's codes."""

from functools import cache

import numpy as np
import pyarrow as pa

from games.board import NO_PROMOTION, make_move
from games.columns import string_bytes
from games.jit import Array, kernel

_PROMOTIONS = "nbrq"
_PROMOTION_CODES = np.zeros(256, np.int64)
_PROMOTION_CODES[list(_PROMOTIONS.encode())] = range(1, 5)


@cache
def _names() -> pa.Array:
    squares = [file + rank for rank in "12345678" for file in "abcdefgh"]
    return pa.array([o + t + p for p in ["", *_PROMOTIONS] for t in squares for o in squares])


def move_names(codes: Array) -> pa.Array:
    return _names().take(codes)


@kernel
def _square(text: Array, at: int) -> int:
    return (text[at] - 1 & 7) + 8 * (text[at + 1] - 1 & 7)


@kernel
def _encode(text: Array, bounds: Array, codes: Array) -> None:
    for index in range(len(codes)):
        at = bounds[index]
        promotion = _PROMOTION_CODES[text[at + 4]] if bounds[index + 1] > at + 4 else NO_PROMOTION
        codes[index] = make_move(_square(text, at), _square(text, at + 2), promotion)


def move_codes(names: pa.Array) -> Array:
    codes = np.empty(len(names), np.int16)
    if len(names):
        _encode(*string_bytes(names), codes)
    return codes
