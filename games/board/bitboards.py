"""Work with bitboards: sets of squares as 64-bit integers, where bit 0 is a1 and 63 is h8."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from plyscore.games.jit import Array, inline_kernel, kernel

Step = tuple[int, int]

FILE_A = 0x0101010101010101
RANK_1 = 0xFF
EVERY_SQUARE = -1


def _reach(steps: list[Step], distance: int = 1) -> Array:
    """Return, for each square, the squares reached by repeating a step up to `distance` times."""
    table = np.zeros(64, np.uint64)
    for square in range(64):
        for files, ranks in steps:
            for count in range(1, distance + 1):
                file, rank = square % 8 + count * files, square // 8 + count * ranks
                if 0 <= file < 8 and 0 <= rank < 8:
                    table[square] |= np.uint64(1 << (8 * rank + file))
    return table.view(np.int64)


# In each group of four, the first two directions lead to higher squares.
_DIRECTIONS = [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
STRAIGHT, DIAGONAL = 0, 4

RAYS = np.stack([_reach([direction], 7) for direction in _DIRECTIONS])
KING_ATTACKS = _reach(_DIRECTIONS)
KNIGHT_ATTACKS = _reach([(x, y) for x in (-2, -1, 1, 2) for y in (-2, -1, 1, 2) if (x + y) % 2])
PAWN_ATTACKS = np.stack([_reach([(-1, 1), (1, 1)]), _reach([(-1, -1), (1, -1)])])


@inline_kernel
def lowest(squares: int) -> int:
    """Return the lowest square in a set that is not empty."""
    return int(trailing_zeros(squares))  # type: ignore[call-arg]


@inline_kernel
def highest(squares: int) -> int:
    """Return the highest square in a set that is not empty."""
    return 63 - int(leading_zeros(squares))  # type: ignore[call-arg]


@intrinsic
def _population(_context: Any, bits: Any) -> Any:
    return bits(bits), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@inline_kernel
def count(squares: int) -> int:
    """Return the number of squares in a set."""
    return int(_population(squares))  # type: ignore[call-arg]


@kernel
def span(first: int, second: int) -> int:
    """Return the squares from one square to another on the same rank, including both."""
    return (2 << max(first, second)) - (1 << min(first, second))


@inline_kernel
def sliders_reaching(square: int, sliders: int, occupied: int, lines: int) -> int:
    """Return those of `sliders` that attack `square` along STRAIGHT or DIAGONAL `lines`."""
    found = 0
    for direction in range(lines, lines + 4):
        ray = RAYS[direction, square]
        if ray & sliders & occupied:
            blockers = ray & occupied
            nearest = lowest(blockers) if direction - lines < 2 else highest(blockers)
            found |= sliders & (1 << nearest)
    return found


@inline_kernel
def slider_attacks(square: int, occupied: int, lines: int) -> int:
    """Return the squares attacked from `square` along STRAIGHT or DIAGONAL `lines`."""
    attacks = 0
    for up in range(lines, lines + 2):
        rising, falling = RAYS[up, square], RAYS[up + 2, square]
        # No ray continues past a corner, so a corner serves as the blocker where there is none.
        attacks |= rising ^ RAYS[up, lowest(rising & occupied | -1 << 63)]
        attacks |= falling ^ RAYS[up + 2, highest(falling & occupied | 1)]
    return attacks
