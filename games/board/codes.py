"""Pack a move into one small integer, its code.

From the lowest bit up, a code has six bits for the square of origin, six for the target square, and
then the type of the piece that a pawn promotes to.
"""

from plyscore.games.jit import inline_kernel

NO_MOVE = -1

_SQUARE_MASK = 0b111111
_TARGET_SHIFT = 6
_PROMOTION_SHIFT = 12


@inline_kernel
def move_code(origin: int, target: int, promotion: int) -> int:
    return origin | (target << _TARGET_SHIFT) | (promotion << _PROMOTION_SHIFT)


@inline_kernel
def origin_of(move: int) -> int:
    return move & _SQUARE_MASK


@inline_kernel
def target_of(move: int) -> int:
    return (move >> _TARGET_SHIFT) & _SQUARE_MASK


@inline_kernel
def promotion_of(move: int) -> int:
    return move >> _PROMOTION_SHIFT
