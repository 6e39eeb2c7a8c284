"""Look up the squares that a piece attacks.

A slider is a bishop, a rook or a queen. A ray is all the squares in one direction from a square, up
to the edge of the board. Each table here is indexed by a square, and holds bitboards.
"""

import numpy as np

from plyscore.games.board.bitboards import bit, highest, lowest
from plyscore.games.board.squares import SQUARES
from plyscore.games.jit import Array, inline_kernel

Step = tuple[int, int]  # A step is a number of files to the right, and of ranks up.

# In each list, the first two directions lead to higher squares. The last two are their opposites.
_STRAIGHT_STEPS = [(1, 0), (0, 1), (-1, 0), (0, -1)]
_DIAGONAL_STEPS = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
_DIRECTIONS = _STRAIGHT_STEPS + _DIAGONAL_STEPS
# These are where each kind of line starts in _DIRECTIONS.
STRAIGHT = 0
DIAGONAL = 4

_KNIGHT_STEPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
_WHITE_PAWN_CAPTURES = [(-1, 1), (1, 1)]
_BLACK_PAWN_CAPTURES = [(-1, -1), (1, -1)]
_A1 = 0


def _reach(steps: list[Step], repeats: int = 1) -> Array:
    """Return, for each square, the squares reached by taking one step up to `repeats` times."""
    table = np.zeros(SQUARES, np.uint64)
    for square in range(SQUARES):
        start_rank, start_file = divmod(square, 8)
        for files, ranks in steps:
            for times in range(1, repeats + 1):
                file = start_file + times * files
                rank = start_rank + times * ranks
                if 0 <= file < 8 and 0 <= rank < 8:
                    table[square] |= np.uint64(1 << (8 * rank + file))
    return table.view(np.int64)


def _rays(direction: Step) -> Array:
    return _reach([direction], repeats=7)


KING_ATTACKS = _reach(_DIRECTIONS)
KNIGHT_ATTACKS = _reach(_KNIGHT_STEPS)
# A slider would attack these squares on an empty board.
STRAIGHT_LINES = _reach(_STRAIGHT_STEPS, repeats=7)
DIAGONAL_LINES = _reach(_DIAGONAL_STEPS, repeats=7)
# This table has a row for White and a row for Black.
PAWN_ATTACKS = np.stack([_reach(_WHITE_PAWN_CAPTURES), _reach(_BLACK_PAWN_CAPTURES)])
# This one has a row for each direction.
_RAYS = np.stack([_rays(direction) for direction in _DIRECTIONS])


def _rays_through() -> Array:
    """Return, for any two squares, the ray from the first that passes through the second.

    It is empty if no line joins them.
    """
    table = np.zeros((SQUARES, SQUARES), np.int64)
    for rays in _RAYS:
        for start, ray in enumerate(rays.tolist()):
            on_ray = [square for square in range(SQUARES) if ray & (1 << square)]
            table[start, on_ray] = ray
    return table


RAY_THROUGH = _rays_through()


@inline_kernel
def between(first: int, second: int) -> int:
    """Return the squares strictly between two squares. There are none unless a line joins them."""
    return RAY_THROUGH[first, second] & RAY_THROUGH[second, first]


@inline_kernel
def sliders_reaching(square: int, sliders: int, occupied: int, lines: int) -> int:
    """Return those of `sliders` that attack `square` along STRAIGHT or DIAGONAL `lines`."""
    found = 0
    for direction in range(lines, lines + 4):
        blockers = _RAYS[direction, square] & occupied
        if blockers & sliders:
            is_rising = direction < lines + 2
            nearest = lowest(blockers) if is_rising else highest(blockers)
            found |= sliders & bit(nearest)
    return found


@inline_kernel
def slider_attacks(square: int, occupied: int, lines: int) -> int:
    """Return the squares attacked from `square` along STRAIGHT or DIAGONAL `lines`.

    On each line they run from the nearest blocker below to the nearest one above. Subtracting the
    first from the blockers above changes just the bits of that run. This method is known as
    obstruction difference. A corner stands in for the blocker below, on a line that has none.
    """
    attacks = 0
    for rising in range(lines, lines + 2):
        ray_above = _RAYS[rising, square]
        ray_below = _RAYS[rising + 2, square]
        blockers_above = ray_above & occupied
        blocker_below = highest((ray_below & occupied) | bit(_A1))
        run = blockers_above ^ (blockers_above - bit(blocker_below))
        attacks |= run & (ray_above | ray_below)
    return attacks
