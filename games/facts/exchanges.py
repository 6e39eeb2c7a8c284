"""Work out what a series of captures on one square wins: static exchange evaluation."""

import numpy as np

from plyscore.games.board.bitboards import bit, lowest
from plyscore.games.board.reach import KING_ATTACKS, KNIGHT_ATTACKS, PAWN_ATTACKS, RAY_THROUGH
from plyscore.games.board.rules import (
    BLACK,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    WHITE,
    king_square,
    occupied_by,
    occupied_squares,
    opponent,
    piece_at,
    pieces,
)
from plyscore.games.facts.attacks import PINNED, sliders_attacking
from plyscore.games.jit import Array, inline_kernel, kernel

# This is the value of each type of piece, in pawns.
VALUES = np.array([1, 3, 3, 5, 9, 15])

# A kernel cannot allocate a list, so one integer serves as a stack of values, with four bits each.
_VALUE_BITS = 4
_VALUE_MASK = 0b1111
_EMPTY_STACK = 0
_FULL_STACK = 1 << 56  # With one more value, a stack this large could reach the sign bit.


@inline_kernel
def _push(stack: int, value: int) -> int:
    return (stack << _VALUE_BITS) | value


@inline_kernel
def _pop(stack: int) -> tuple[int, int]:
    """Return the stack without its last value, and that value."""
    return stack >> _VALUE_BITS, stack & _VALUE_MASK


@inline_kernel
def _non_sliders_attacking(board: Array, square: int) -> int:
    """Return both sides' pawns, knights and kings that attack a square."""
    # A pawn attacks the square if a pawn of the other colour would attack it from there.
    white_pawns = PAWN_ATTACKS[BLACK, square] & pieces(board, WHITE, PAWN)
    black_pawns = PAWN_ATTACKS[WHITE, square] & pieces(board, BLACK, PAWN)
    knights = KNIGHT_ATTACKS[square] & board[KNIGHT]
    kings = KING_ATTACKS[square] & board[KING]
    return white_pawns | black_pawns | knights | kings


@inline_kernel
def _held_by_pins(board: Array, attacks: Array, square: int) -> int:
    """Return both sides' pinned pieces that would leave the line of their pin to reach a square."""
    held = 0
    for side in range(2):
        line_from_king = RAY_THROUGH[king_square(board, side), square]
        held |= attacks[side, PINNED] & ~line_from_king
    return held


@inline_kernel
def _cheapest_type(board: Array, squares: int) -> int:
    """Return the type of the least valuable piece on some occupied squares."""
    cheapest = KING
    for piece in range(QUEEN, PAWN - 1, -1):
        if squares & board[piece]:
            cheapest = piece
    return cheapest


@inline_kernel
def _victims(board: Array, attacks: Array, side: int, square: int) -> int:
    """Return a stack of the values that are captured if both sides go on for as long as they can.

    `side` starts, and each side captures with its cheapest piece.
    """
    occupied = occupied_squares(board)
    non_sliders = _non_sliders_attacking(board, square)
    held = _held_by_pins(board, attacks, square)
    value_on_square = VALUES[piece_at(board, square)]
    victims = _EMPTY_STACK
    while victims < _FULL_STACK:
        # Each capture may uncover a slider behind the piece that made it.
        attackers = (non_sliders | sliders_attacking(board, square, occupied)) & occupied
        capturers = attackers & occupied_by(board, side) & ~held
        if not capturers:
            break
        piece = _cheapest_type(board, capturers)
        # A king may not capture a defended piece, even if the defender is pinned.
        defenders = attackers & occupied_by(board, opponent(side))
        if piece == KING and defenders:
            break
        victims = _push(victims, value_on_square)
        value_on_square = VALUES[piece]
        origin = lowest(capturers & board[piece])
        occupied &= ~bit(origin)
        side = opponent(side)
    return victims


@kernel
def exchange(board: Array, attacks: Array, side: int, square: int) -> int:
    """Return the material, in pawns, that `side` wins by starting to capture on a square.

    Either side may stop capturing at any point, so the result is never negative.
    """
    victims = _victims(board, attacks, side, square)
    # Going back from the last capture, each one wins its victim less what the reply then wins.
    gain = 0
    while victims != _EMPTY_STACK:
        victims, victim = _pop(victims)
        gain = max(victim - gain, 0)
    return gain
