"""Reading and writing bfloat16 in kernels, so that one kernel serves both precisions.

A bfloat16 is the upper half of a float32's bits. numpy has no such type, so an array of them is an
array of uint16. numba picks the right form of each function here when it compiles a kernel.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from plyscore.games.jit import Array

_LOWER_BITS = 16
_HALF_OF_THE_LAST_BIT = 0x8000


def load(element: Any) -> Any:
    """Return an array's element as a float32. A uint16 is taken to be a bfloat16."""
    raise TypeError("only kernels can call this")


def store(row: Array, index: int, value: Any) -> None:
    """Set `row[index]` to a float32, which is rounded to a bfloat16 if the row is of uint16."""
    raise TypeError("only kernels can call this")


@overload(load, inline="always")
def _choose_load(element):  # type: ignore[no-untyped-def]
    def from_bfloat16(element):  # type: ignore[no-untyped-def]
        bits = np.uint32(np.uint32(element) << np.uint32(_LOWER_BITS))
        return bits.view(np.float32)

    def from_a_number(element):  # type: ignore[no-untyped-def]
        return np.float32(element)

    return from_bfloat16 if element == types.uint16 else from_a_number


@overload(store, inline="always")
def _choose_store(row, index, value):  # type: ignore[no-untyped-def]
    def as_bfloat16(row, index, value):  # type: ignore[no-untyped-def]
        bits = np.float32(value).view(np.uint32)
        rounded_bits = np.uint32(bits + np.uint32(_HALF_OF_THE_LAST_BIT))
        row[index] = np.uint16(rounded_bits >> np.uint32(_LOWER_BITS))

    def as_it_is(row, index, value):  # type: ignore[no-untyped-def]
        row[index] = value

    return as_bfloat16 if row.dtype == types.uint16 else as_it_is
