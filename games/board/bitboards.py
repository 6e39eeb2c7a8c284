"""Work with bitboards: sets of squares as 64-bit integers, where bit 0 is a1 and bit 63 is h8.

Bitboards are signed, because numba makes a float when it mixes signed and unsigned integers. A set
that holds h8 is therefore negative. In hexadecimal each pair of digits is a rank, with the first
rank on the right.
"""

from typing import Any

from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from plyscore.games.jit import inline_kernel

FILE_A = 0x0101_0101_0101_0101
RANK_1 = 0xFF
_FILES_A_TO_G = 0x7F7F_7F7F_7F7F_7F7F
_RANKS_1_TO_7 = 0x00FF_FFFF_FFFF_FFFF


@inline_kernel
def bit(square: int) -> int:
    """Return the set that holds just this square."""
    return 1 << square


@inline_kernel
def contains(squares: int, square: int) -> bool:
    return (squares & (1 << square)) != 0


@inline_kernel
def lowest(squares: int) -> int:
    """Return the lowest square in a set that is not empty."""
    return int(trailing_zeros(squares))  # type: ignore[call-arg]


@inline_kernel
def highest(squares: int) -> int:
    """Return the highest square in a set that is not empty."""
    return 63 - int(leading_zeros(squares))  # type: ignore[call-arg]


@inline_kernel
def without_lowest(squares: int) -> int:
    """Return a set without its lowest square."""
    return squares & (squares - 1)


@intrinsic
def _population_count(_typing_context: Any, integer_type: Any) -> Any:
    """Give kernels the processor's instruction that counts bits, for which numba has no name."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    signature = integer_type(integer_type)  # It takes an integer, and returns one of the same type.
    return signature, generate


@inline_kernel
def count(squares: int) -> int:
    """Return the number of squares in a set."""
    return int(_population_count(squares))  # type: ignore[call-arg]


@inline_kernel
def whole_file(file: int) -> int:
    return FILE_A << file


@inline_kernel
def whole_rank(rank: int) -> int:
    return RANK_1 << (8 * rank)


@inline_kernel
def span(first: int, second: int) -> int:
    """Return the squares from one square to another on the same rank, including both."""
    left_end = bit(min(first, second))
    past_right_end = bit(max(first, second)) << 1
    # The difference of two powers of two has all the bits from the lower up to the higher.
    return past_right_end - left_end


@inline_kernel
def leftwards(squares: int) -> int:
    """Move every square one file to the left. Those on the a-file drop off the board."""
    return (squares >> 1) & _FILES_A_TO_G


@inline_kernel
def rightwards(squares: int) -> int:
    """Move every square one file to the right. Those on the h-file drop off the board."""
    return (squares << 1) & ~FILE_A


@inline_kernel
def all_above(squares: int) -> int:
    """Return every square that is above one of these on its file."""
    filled = squares << 8
    for ranks in (1, 2, 4):
        filled |= filled << (8 * ranks)
    return filled


@inline_kernel
def all_below(squares: int) -> int:
    """Return every square that is below one of these on its file."""
    filled = (squares >> 8) & _RANKS_1_TO_7
    for ranks in (1, 2, 4):
        filled |= filled >> (8 * ranks)
    return filled
