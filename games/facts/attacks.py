"""What each side attacks, which pieces are pinned, and what an exchange wins."""

import numpy as np

from plyscore.games.board.bitboards import (
    DIAGONAL,
    FILE_A,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    RAYS,
    STRAIGHT,
    count,
    lowest,
    slider_attacks,
)
from plyscore.games.board.rules import (
    BISHOP,
    BLACK,
    COLOURS,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
    occupied_squares,
    piece_at,
)
from plyscore.games.jit import Array, inline_kernel, kernel

VALUES = np.array([1, 3, 3, 5, 9, 15])
# A side's row of the attack table: one entry for each kind of piece, then these.
ANY, TWICE, PINNED, ATTACK_FIELDS = range(KING + 1, KING + 5)

_FILE_H = ~0 << 63 | 0x0080808080808080


def _rays_through() -> Array:
    table = np.zeros((64, 64), np.int64)
    for ray in RAYS:
        table |= np.where(ray[:, None] >> np.arange(64) & 1, ray[:, None], 0)
    return table


RAY_THROUGH = _rays_through()  # from the first square, through the second, to the edge


@inline_kernel
def pieces(board: Array, side: int, piece: int) -> int:
    return board[piece] & board[COLOURS + side]


@inline_kernel
def between(first: int, second: int) -> int:
    return RAY_THROUGH[first, second] & RAY_THROUGH[second, first]


@inline_kernel
def forwards(pawns: int, side: int) -> int:
    return pawns << 8 if side == WHITE else pawns >> 8


@inline_kernel
def leftwards(squares: int) -> int:
    return squares >> 1 & ~_FILE_H


@inline_kernel
def rightwards(squares: int) -> int:
    return squares << 1 & ~FILE_A


@inline_kernel
def attacks_from(piece: int, square: int, occupied: int) -> int:
    """Return the squares that a piece attacks. The piece must not be a pawn."""
    if piece == KNIGHT:
        return KNIGHT_ATTACKS[square]
    if piece == KING:
        return KING_ATTACKS[square]
    attacks = 0 if piece == ROOK else slider_attacks(square, occupied, DIAGONAL)
    return attacks if piece == BISHOP else attacks | slider_attacks(square, occupied, STRAIGHT)


@inline_kernel
def _sliders_seeing(board: Array, square: int, occupied: int) -> int:
    straight = slider_attacks(square, occupied, STRAIGHT) & (board[ROOK] | board[QUEEN])
    return straight | slider_attacks(square, occupied, DIAGONAL) & (board[BISHOP] | board[QUEEN])


@inline_kernel
def _pinned(board: Array, side: int) -> int:
    king, enemies = lowest(pieces(board, side, KING)), board[COLOURS + 1 - side]
    snipers, pinned = _sliders_seeing(board, king, enemies) & enemies, 0
    while snipers:
        blockers = between(king, lowest(snipers)) & board[COLOURS + side]
        pinned |= blockers if count(blockers) == 1 else 0
        snipers &= snipers - 1
    return pinned


@kernel
def write_attacks(board: Array, side: int, row: Array) -> None:
    """Fill one side's row of the attack table."""
    ahead = forwards(pieces(board, side, PAWN), side)
    once, twice = leftwards(ahead) | rightwards(ahead), leftwards(ahead) & rightwards(ahead)
    row[PAWN] = once
    # A king cannot step back along the line that it is attacked on.
    occupied = occupied_squares(board) & ~pieces(board, 1 - side, KING)
    for piece in range(KNIGHT, KING + 1):
        squares, attacked = pieces(board, side, piece), 0
        while squares:
            attacks = attacks_from(piece, lowest(squares), occupied)
            attacked, twice, once = attacked | attacks, twice | once & attacks, once | attacks
            squares &= squares - 1
        row[piece] = attacked
    row[ANY], row[TWICE], row[PINNED] = once, twice, _pinned(board, side)


@inline_kernel
def _steppers_seeing(board: Array, square: int) -> int:
    pawns = PAWN_ATTACKS[BLACK, square] & pieces(board, WHITE, PAWN)
    pawns |= PAWN_ATTACKS[WHITE, square] & pieces(board, BLACK, PAWN)
    return pawns | KNIGHT_ATTACKS[square] & board[KNIGHT] | KING_ATTACKS[square] & board[KING]


@kernel
def exchange(board: Array, attacks: Array, side: int, square: int) -> int:
    """Return the material, in pawns, that `side` wins by starting to capture on a square.

    Either side may stop capturing at any point.
    """
    occupied, steppers, held = occupied_squares(board), _steppers_seeing(board, square), 0
    for owner in range(2):
        line = RAY_THROUGH[lowest(pieces(board, owner, KING)), square]
        held |= attacks[owner, PINNED] & ~line
    victim, victims = VALUES[piece_at(board, square)], 0  # `victims` is a stack, four bits each
    while victims < 1 << 56:
        seeing = (steppers | _sliders_seeing(board, square, occupied)) & occupied
        able, piece = seeing & board[COLOURS + side] & ~held, PAWN
        if not able:
            break
        while not able & board[piece]:
            piece += 1
        if piece == KING and seeing & board[COLOURS + 1 - side]:
            break
        victims, victim = victims << 4 | victim, VALUES[piece]
        occupied, side = occupied ^ 1 << lowest(able & board[piece]), 1 - side
    gain = 0
    while victims:
        gain, victims = max((victims & 15) - gain, 0), victims >> 4
    return gain
