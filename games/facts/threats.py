"""Find what a side could do if it were to move: win material, check, fork or mate.

These are a network's inputs, so they are quick and nearly right rather than exact.
"""

from plyscore.games.board.bitboards import count, leftwards, lowest, rightwards, without_lowest
from plyscore.games.board.reach import KING_ATTACKS, between
from plyscore.games.board.rules import (
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
    king_square,
    occupied_by,
    occupied_squares,
    opponent,
    piece_at,
    pieces,
)
from plyscore.games.facts.attacks import ANY, PINNED, TWICE, attacks_from, pawn_steps
from plyscore.games.facts.exchanges import VALUES, exchange
from plyscore.games.jit import Array, inline_kernel


@inline_kernel
def best_captures(board: Array, attacks: Array, side: int) -> tuple[int, int, int]:
    """Return the two largest gains from captures, and the square of the larger or NO_SQUARE."""
    enemy = opponent(side)
    targets = attacks[side, ANY] & occupied_by(board, enemy) & ~board[KING]
    # A lone attacker gains nothing by taking a pawn that another pawn defends.
    safe_pawns = board[PAWN] & attacks[enemy, PAWN] & ~attacks[side, TWICE]
    targets &= ~safe_pawns

    best_gain = 0
    second_gain = 0
    best_square = NO_SQUARE
    while targets:
        square = lowest(targets)
        targets = without_lowest(targets)
        most_to_gain = VALUES[piece_at(board, square)]
        if most_to_gain <= second_gain:
            continue
        gain = exchange(board, attacks, side, square)
        if gain > best_gain:
            second_gain = best_gain
            best_gain = gain
            best_square = square
        elif gain > second_gain:
            second_gain = gain
    return best_gain, second_gain, best_square


@inline_kernel
def _safe_squares(board: Array, attacks: Array, side: int) -> int:
    """Return the squares that a side's pieces can move to without being captured."""
    enemy = opponent(side)
    unguarded = ~attacks[enemy, ANY]
    guarded_by_king_alone = attacks[enemy, KING] & ~attacks[enemy, TWICE]
    # The king cannot capture a piece that a second one supports.
    supported = attacks[side, TWICE]
    safe = unguarded | (guarded_by_king_alone & supported)
    return safe & ~occupied_by(board, side)


@inline_kernel
def _mates(board: Array, attacks: Array, side: int, piece: int, square: int) -> bool:
    """Return whether a safe check from `square` can be neither escaped nor blocked."""
    enemy = opponent(side)
    king = king_square(board, enemy)
    occupied_without_king = occupied_squares(board) & ~pieces(board, enemy, KING)
    covered = attacks[side, ANY] | attacks_from(piece, square, occupied_without_king)
    flight_squares = KING_ATTACKS[king] & ~occupied_by(board, enemy) & ~covered
    if flight_squares:
        return False
    blockable = pawn_steps(board, enemy)
    for blocker in range(KNIGHT, QUEEN + 1):
        blockable |= attacks[enemy, blocker]
    return not between(king, square) & blockable


@inline_kernel
def safe_checks(board: Array, attacks: Array, side: int) -> tuple[int, bool]:
    """Return the number of safe checks, and whether one of them mates."""
    king = king_square(board, opponent(side))
    safe = _safe_squares(board, attacks, side)
    checks = 0
    has_mate = False
    for piece in range(KNIGHT, QUEEN + 1):
        destinations = attacks[side, piece] & safe
        if not destinations:
            continue
        checking_squares = destinations & attacks_from(piece, king, occupied_squares(board))
        checks += count(checking_squares)
        while checking_squares and not has_mate:
            has_mate = _mates(board, attacks, side, piece, lowest(checking_squares))
            checking_squares = without_lowest(checking_squares)
    return checks, has_mate


@inline_kernel
def _pawn_forking_squares(side: int, targets: int) -> int:
    """Return the squares from which a pawn would attack two `targets`."""
    between_targets = leftwards(targets) & rightwards(targets)
    return between_targets >> 8 if side == WHITE else between_targets << 8


@inline_kernel
def _forking_squares(board: Array, piece: int, targets: int) -> int:
    """Return the squares from which a piece of this type would attack two or more `targets`."""
    once = 0
    twice = 0
    while targets:
        attacking_squares = attacks_from(piece, lowest(targets), occupied_squares(board))
        targets = without_lowest(targets)
        twice |= once & attacking_squares
        once |= attacking_squares
    return twice


@inline_kernel
def _worth_more_than(board: Array, piece: int) -> int:
    """Return both sides' pieces that are worth more than a knight, bishop, rook or queen."""
    dearer = board[KING]
    if piece < QUEEN:
        dearer |= board[QUEEN]
    if piece < ROOK:
        dearer |= board[ROOK]
    return dearer


@inline_kernel
def forks(board: Array, attacks: Array, side: int) -> tuple[int, int]:
    """Return the number of safe forks by pawns and knights, and the number by sliders.

    A target is an enemy other than a pawn that is undefended, or worth more than its attacker.
    """
    enemy = opponent(side)
    enemy_pieces = occupied_by(board, enemy) & ~board[PAWN]
    undefended = ~attacks[enemy, ANY]
    safe = _safe_squares(board, attacks, side)

    pushes = pawn_steps(board, side) & ~occupied_squares(board)
    safe_or_defended_pushes = pushes & (safe | attacks[side, ANY])
    short_forks = count(_pawn_forking_squares(side, enemy_pieces) & safe_or_defended_pushes)
    long_forks = 0
    for piece in range(KNIGHT, QUEEN + 1):
        destinations = attacks[side, piece] & safe
        targets = enemy_pieces & (_worth_more_than(board, piece) | undefended)
        if not destinations or count(targets) < 2:
            continue
        found = count(_forking_squares(board, piece, targets) & destinations)
        if piece == KNIGHT:
            short_forks += found
        else:
            long_forks += found
    return short_forks, long_forks


@inline_kernel
def pressed_pins(attacks: Array, side: int) -> int:
    """Return the number of pinned enemy pieces that are attacked a second time, or by a pawn."""
    pressed = attacks[side, TWICE] | attacks[side, PAWN]
    return count(attacks[opponent(side), PINNED] & pressed)
