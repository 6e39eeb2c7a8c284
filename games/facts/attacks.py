"""Find what each side attacks, and which of its pieces are pinned.

The results are kept in an attack table, which has a row of bitboards for each side.
"""

from plyscore.games.board.bitboards import count, leftwards, lowest, rightwards, without_lowest
from plyscore.games.board.reach import (
    DIAGONAL,
    DIAGONAL_LINES,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    STRAIGHT,
    STRAIGHT_LINES,
    between,
    slider_attacks,
)
from plyscore.games.board.rules import (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
    king_square,
    occupied_by,
    occupied_squares,
    opponent,
    pieces,
)
from plyscore.games.jit import Array, inline_kernel

# A side's row starts with the squares that each type of piece attacks. These fields follow.
ANY = 6  # The side attacks these squares with at least one piece.
TWICE = 7  # It attacks these with at least two.
PINNED = 8  # Its pieces on these squares are pinned to their king.
ATTACK_FIELDS = 9


@inline_kernel
def pawn_steps(board: Array, side: int) -> int:
    """Return the squares just in front of a side's pawns."""
    pawns = pieces(board, side, PAWN)
    return pawns << 8 if side == WHITE else pawns >> 8


@inline_kernel
def attacks_from(piece: int, square: int, occupied: int) -> int:
    """Return the squares that a piece attacks. The piece must not be a pawn."""
    if piece == KNIGHT:
        return KNIGHT_ATTACKS[square]
    if piece == KING:
        return KING_ATTACKS[square]
    attacks = 0
    if piece != ROOK:
        attacks |= slider_attacks(square, occupied, DIAGONAL)
    if piece != BISHOP:
        attacks |= slider_attacks(square, occupied, STRAIGHT)
    return attacks


@inline_kernel
def sliders_attacking(board: Array, square: int, occupied: int) -> int:
    """Return both sides' sliders that attack a square, if just `occupied` squares block them."""
    straight = slider_attacks(square, occupied, STRAIGHT) & (board[ROOK] | board[QUEEN])
    diagonal = slider_attacks(square, occupied, DIAGONAL) & (board[BISHOP] | board[QUEEN])
    return straight | diagonal


@inline_kernel
def _pinned(board: Array, side: int) -> int:
    """Return a side's pieces that stand alone between their king and an enemy slider."""
    king = king_square(board, side)
    straight = STRAIGHT_LINES[king] & (board[ROOK] | board[QUEEN])
    diagonal = DIAGONAL_LINES[king] & (board[BISHOP] | board[QUEEN])
    aimed_at_king = (straight | diagonal) & occupied_by(board, opponent(side))
    pinned = 0
    while aimed_at_king:
        slider = lowest(aimed_at_king)
        aimed_at_king = without_lowest(aimed_at_king)
        blockers = between(king, slider) & occupied_squares(board)
        if count(blockers) == 1:
            pinned |= blockers
    return pinned & occupied_by(board, side)


@inline_kernel
def write_attacks(board: Array, side: int, row: Array) -> None:
    """Fill one side's row of the attack table."""
    ahead = pawn_steps(board, side)
    once = leftwards(ahead) | rightwards(ahead)
    twice = leftwards(ahead) & rightwards(ahead)
    row[PAWN] = once
    # Attacks pass through the enemy king, since it cannot step back along the line of a check.
    occupied = occupied_squares(board) & ~pieces(board, opponent(side), KING)
    for piece in range(KNIGHT, KING + 1):
        by_this_type = 0
        squares = pieces(board, side, piece)
        while squares:
            attacked = attacks_from(piece, lowest(squares), occupied)
            squares = without_lowest(squares)
            by_this_type |= attacked
            twice |= once & attacked
            once |= attacked
        row[piece] = by_this_type
    row[ANY] = once
    row[TWICE] = twice
    row[PINNED] = _pinned(board, side)
