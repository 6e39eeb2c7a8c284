"""What a side could do if it were to move: win material, check, fork or mate.

These are a network's inputs, so they are quick and nearly right rather than exact.
"""

from plyscore.games.board.bitboards import KING_ATTACKS, PAWN_ATTACKS, count, lowest
from plyscore.games.board.rules import (
    COLOURS,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    occupied_squares,
    piece_at,
)
from plyscore.games.facts.attacks import (
    ANY,
    PINNED,
    TWICE,
    VALUES,
    attacks_from,
    between,
    exchange,
    forwards,
    pieces,
)
from plyscore.games.jit import Array, inline_kernel, kernel


@kernel
def best_captures(board: Array, attacks: Array, side: int) -> tuple[int, int, int]:
    """Return the two largest gains from captures, and the square of the first (or -1)."""
    own, enemy = attacks[side], attacks[1 - side]
    targets = own[ANY] & board[COLOURS + 1 - side] & ~board[KING]
    targets &= ~(board[PAWN] & enemy[PAWN] & ~own[TWICE])
    best, second, place = 0, 0, -1
    while targets:
        square = lowest(targets)
        targets &= targets - 1
        if VALUES[piece_at(board, square)] > second:
            gain = exchange(board, attacks, side, square)
            second = max(second, min(gain, best))
            best, place = (gain, square) if gain > best else (best, place)
    return best, second, place


@inline_kernel
def _safe_squares(board: Array, attacks: Array, side: int) -> int:
    """Return the squares that are not attacked, or only by a king that cannot capture there."""
    enemy = attacks[1 - side]
    only_by_king = enemy[KING] & ~enemy[TWICE] & attacks[side, TWICE]
    return ~board[COLOURS + side] & (~enemy[ANY] | only_by_king)


@inline_kernel
def _mates(board: Array, attacks: Array, side: int, piece: int, square: int) -> bool:
    enemy, king = attacks[1 - side], lowest(pieces(board, 1 - side, KING))
    covered = attacks[side, ANY] | attacks_from(piece, square, occupied_squares(board) ^ 1 << king)
    if KING_ATTACKS[king] & ~board[COLOURS + 1 - side] & ~covered:
        return False
    blocks = forwards(pieces(board, 1 - side, PAWN), 1 - side)
    for blocker in range(KNIGHT, KING):
        blocks |= enemy[blocker]
    return not between(king, square) & blocks


@kernel
def safe_checks(board: Array, attacks: Array, side: int) -> tuple[int, bool]:
    """Return the number of safe checks, and whether one of them mates."""
    king, safe = lowest(pieces(board, 1 - side, KING)), _safe_squares(board, attacks, side)
    checks, mate = 0, False
    for piece in range(KNIGHT, KING):
        squares = attacks[side, piece] & safe
        squares &= attacks_from(piece, king, occupied_squares(board)) if squares else 0
        checks += count(squares)
        while squares and not mate:
            mate = _mates(board, attacks, side, piece, lowest(squares))
            squares &= squares - 1
    return checks, mate


@inline_kernel
def _forking_squares(board: Array, side: int, piece: int, targets: int) -> int:
    once = twice = 0
    while targets:
        square = lowest(targets)
        targets &= targets - 1
        if piece == PAWN:
            seeing = PAWN_ATTACKS[1 - side, square]
        else:
            seeing = attacks_from(piece, square, occupied_squares(board))
        once, twice = once | seeing, twice | once & seeing
    return twice


@kernel
def forks(board: Array, attacks: Array, side: int) -> tuple[int, int]:
    """Return the number of safe forks by pawns and knights, and the number by other pieces."""
    enemy, safe = attacks[1 - side], _safe_squares(board, attacks, side)
    men = board[COLOURS + 1 - side] & ~board[PAWN]
    pushes = forwards(pieces(board, side, PAWN), side) & ~occupied_squares(board)
    short = count(_forking_squares(board, side, PAWN, men) & pushes & (safe | attacks[side, ANY]))
    long = 0
    for piece in range(KNIGHT, KING):
        dearer = board[KING] | board[QUEEN] * (piece < QUEEN) | board[ROOK] * (piece < ROOK)
        targets = men & (dearer | ~enemy[ANY])
        if attacks[side, piece] & safe and count(targets) > 1:
            found = count(
                _forking_squares(board, side, piece, targets) & attacks[side, piece] & safe
            )
            short, long = (short + found, long) if piece == KNIGHT else (short, long + found)
    return short, long


@inline_kernel
def pressed_pins(attacks: Array, side: int) -> int:
    """Return the number of pinned enemy pieces that are attacked a second time."""
    return count(attacks[1 - side, PINNED] & (attacks[side, TWICE] | attacks[side, PAWN]))
