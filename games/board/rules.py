"""Apply the rules of chess and Chess960 in compiled code.

A board is an int64 array. It holds a bitboard for each piece type and each colour, then the turn,
the rooks that may castle, the en passant square and whether the game is Chess960. A move code is
origin | target << 6 | promotion << 12.
"""

import numpy as np

from plyscore.games.board.bitboards import (
    DIAGONAL,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    RANK_1,
    STRAIGHT,
    lowest,
    sliders_reaching,
    span,
)
from plyscore.games.jit import Array, inline_kernel, kernel

PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(6)
COLOURS, TURN, CASTLING, EN_PASSANT, CHESS960, BOARD_SIZE = 6, 8, 9, 10, 11, 12
WHITE, BLACK = 0, 1
NO_MOVE = NO_SQUARE = NO_PIECE = -1
NO_PROMOTION = PAWN
_ON_BOTH_BACK_RANKS = [files << 56 | files for files in (0x42, 0x24, 0x81, 0x08, 0x10)]
USUAL_START = np.array(
    [
        0xFF << 48 | 0xFF00,
        *_ON_BOTH_BACK_RANKS,
        0xFFFF,
        0xFFFF << 48,
        0,
        0x81 << 56 | 0x81,
        2**64 - 1,
        0,
    ],
    np.uint64,
).view(np.int64)


@inline_kernel
def make_move(origin: int, target: int, promotion: int) -> int:
    """Return the code of a move."""
    return origin | target << 6 | promotion << 12


@kernel
def copy_board(source: Array, destination: Array) -> None:
    for field in range(BOARD_SIZE):
        destination[field] = source[field]


@inline_kernel
def occupied_squares(board: Array) -> int:
    return board[COLOURS + WHITE] | board[COLOURS + BLACK]


@inline_kernel
def own_squares(board: Array) -> int:
    """Return the squares occupied by the side to move."""
    return board[COLOURS + board[TURN]]


@inline_kernel
def king_square(board: Array) -> int:
    """Return the square of the king of the side to move."""
    return lowest(board[KING] & own_squares(board))


@inline_kernel
def piece_at(board: Array, square: int) -> int:
    """Return the type of the piece on a square, or NO_PIECE."""
    for piece in range(KING + 1):
        if board[piece] & (1 << square):
            return piece
    return NO_PIECE


@kernel
def enemy_attackers(board: Array, square: int, occupied: int) -> int:
    """Return the opponent's pieces that attack `square` when `occupied` squares block them."""
    enemies = board[COLOURS + 1 - board[TURN]]
    return enemies & (
        (PAWN_ATTACKS[board[TURN], square] & board[PAWN])
        | (KNIGHT_ATTACKS[square] & board[KNIGHT])
        | (KING_ATTACKS[square] & board[KING])
        | sliders_reaching(square, (board[ROOK] | board[QUEEN]) & enemies, occupied, STRAIGHT)
        | sliders_reaching(square, (board[BISHOP] | board[QUEEN]) & enemies, occupied, DIAGONAL)
    )


@kernel
def in_check(board: Array) -> bool:
    """Return whether the side to move is in check."""
    return enemy_attackers(board, king_square(board), occupied_squares(board)) != 0


@inline_kernel
def _pawn_origins(board: Array, pawns: int, target: int) -> int:
    side, occupied = board[TURN], occupied_squares(board)
    if occupied & (1 << target) or target == board[EN_PASSANT]:
        return pawns & PAWN_ATTACKS[1 - side, target]
    back = 16 * side - 8
    if not 0 <= target + back < 64:
        return 0
    if target // 8 == 3 + side and not occupied & (1 << (target + back)):
        return pawns & (1 << (target + 2 * back))
    return pawns & (1 << (target + back))


@inline_kernel
def _unchecked_origins(board: Array, piece: int, target: int) -> int:
    """Return the squares from which `piece` can reach `target`, ignoring checks."""
    pieces = board[piece] & own_squares(board)
    if piece == PAWN:
        return _pawn_origins(board, pieces, target)
    if piece == KNIGHT:
        return pieces & KNIGHT_ATTACKS[target]
    if piece == KING:
        return pieces & KING_ATTACKS[target]
    found = 0
    if piece != BISHOP:
        found |= sliders_reaching(target, pieces, occupied_squares(board), STRAIGHT)
    if piece != ROOK:
        found |= sliders_reaching(target, pieces, occupied_squares(board), DIAGONAL)
    return found


@inline_kernel
def _captured_square(board: Array, piece: int, target: int) -> int:
    if piece == PAWN and target == board[EN_PASSANT]:
        return target + 16 * board[TURN] - 8
    return target


@kernel
def _keeps_king_safe(board: Array, piece: int, origin: int, target: int) -> bool:
    captured = 1 << _captured_square(board, piece, target)
    occupied = (occupied_squares(board) & ~(1 << origin) & ~captured) | (1 << target)
    king = target if piece == KING else king_square(board)
    return enemy_attackers(board, king, occupied) & ~captured == 0


@kernel
def origins(board: Array, piece: int, target: int) -> int:
    """Return the squares from which `piece` can legally move to `target`, without castling."""
    if own_squares(board) & (1 << target):
        return 0
    legal = untried = _unchecked_origins(board, piece, target)
    while untried:
        origin = lowest(untried)
        untried ^= 1 << origin
        if not _keeps_king_safe(board, piece, origin, target):
            legal ^= 1 << origin
    return legal


@inline_kernel
def promotes(piece: int, target: int) -> bool:
    """Return whether moving `piece` to `target` is a promotion."""
    return piece == PAWN and not 8 <= target < 56


@kernel
def _castling_squares(board: Array, kingside: bool) -> tuple[int, int, int]:
    """Return the castling rook's square or NO_SQUARE, then the king's and rook's targets."""
    corner = 56 * board[TURN]
    rooks = board[CASTLING] & span(king_square(board), corner + 7 * kingside) & RANK_1 << corner
    rook = lowest(rooks) if rooks else NO_SQUARE
    return rook, corner + (6 if kingside else 2), corner + (5 if kingside else 3)


@kernel
def castling_move(board: Array, kingside: bool) -> int:
    """Return the legal castling move to that side, or NO_MOVE.

    In Chess960 the move's target is the rook's square.
    """
    rook, king_to, rook_to = _castling_squares(board, kingside)
    if rook == NO_SQUARE or in_check(board):
        return NO_MOVE
    king = king_square(board)
    others = occupied_squares(board) & ~(1 << king) & ~(1 << rook)
    if others & (span(king, king_to) | span(rook, rook_to)):
        return NO_MOVE
    for square in range(min(king, king_to), max(king, king_to) + 1):
        if enemy_attackers(board, square, others):
            return NO_MOVE
    return make_move(king, rook if board[CHESS960] else king_to, NO_PROMOTION)


@inline_kernel
def _toggle(board: Array, side: int, piece: int, square: int) -> None:
    board[piece] ^= 1 << square
    board[COLOURS + side] ^= 1 << square


@kernel
def _castle(board: Array, king: int, kingside: bool) -> None:
    rook, king_to, rook_to = _castling_squares(board, kingside)
    for piece, square in ((KING, king), (ROOK, rook), (KING, king_to), (ROOK, rook_to)):
        _toggle(board, board[TURN], piece, square)


@kernel
def play(board: Array, move: int) -> None:
    """Play a legal move on the board, in place."""
    origin, target, promotion = move & 63, move >> 6 & 63, move >> 12
    side, piece = board[TURN], piece_at(board, origin)
    if piece == KING and (own_squares(board) & (1 << target) or abs(target - origin) == 2):
        _castle(board, origin, target > origin)
    else:
        captured = _captured_square(board, piece, target)
        if occupied_squares(board) & (1 << captured):
            _toggle(board, 1 - side, piece_at(board, captured), captured)
        _toggle(board, side, piece, origin)
        _toggle(board, side, promotion if promotion != NO_PROMOTION else piece, target)
    board[CASTLING] &= ~(1 << origin | 1 << target)
    if piece == KING:
        board[CASTLING] &= ~(RANK_1 << 56 * side)
    double_step = piece == PAWN and abs(target - origin) == 16
    board[EN_PASSANT] = (origin + target) // 2 if double_step else NO_SQUARE
    board[TURN] = 1 - side


@inline_kernel
def _append(moves: Array, count: int, move: int) -> int:
    if move == NO_MOVE or count == len(moves):
        return count
    moves[count] = move
    return count + 1


@kernel
def _append_moves_to(board: Array, piece: int, target: int, moves: Array, count: int) -> int:
    squares = origins(board, piece, target)
    first, last = (KNIGHT, QUEEN) if promotes(piece, target) else (NO_PROMOTION, NO_PROMOTION)
    while squares:
        origin = lowest(squares)
        squares ^= 1 << origin
        for promotion in range(first, last + 1):
            count = _append(moves, count, make_move(origin, target, promotion))
    return count


@kernel
def legal_moves(board: Array, moves: Array) -> int:
    """Write legal moves until there are no more or `moves` is full, and return their number."""
    count = 0
    for piece in range(KING + 1):
        if board[piece] & own_squares(board):
            for target in range(64):
                count = _append_moves_to(board, piece, target, moves, count)
                if count == len(moves):
                    return count
    for kingside in (True, False):
        count = _append(moves, count, castling_move(board, kingside))
    return count
