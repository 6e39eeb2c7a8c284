"""Apply the rules of chess and Chess960 in compiled code.

A board is an int64 array with the fields that are listed below. A move is a code, as in `codes`.
"""

import numpy as np

from plyscore.games.board.bitboards import bit, contains, lowest, span, whole_rank, without_lowest
from plyscore.games.board.codes import NO_MOVE, move_code, origin_of, promotion_of, target_of
from plyscore.games.board.reach import (
    DIAGONAL,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    STRAIGHT,
    sliders_reaching,
)
from plyscore.games.board.squares import SQUARES, file_of, rank_of, square_at
from plyscore.games.jit import Array, inline_kernel, kernel

WHITE, BLACK = range(2)
PIECE_TYPES = 6
PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(PIECE_TYPES)
NO_PIECE = -1
NO_SQUARE = -1
NO_PROMOTION = PAWN  # Nothing promotes to a pawn, so in a move's code that type stands for none.

# A board starts with a bitboard for each piece type. These fields follow.
COLOURS = 6  # The bitboard of White's pieces is here, and that of Black's is next.
TURN = 8  # This is WHITE or BLACK.
CASTLING = 9  # This is a bitboard of the rooks that may still castle.
EN_PASSANT = 10  # This is the square that a pawn has just passed over, or NO_SQUARE.
CHESS960 = 11  # This is 1 in a game of Chess960, and otherwise 0.
BOARD_SIZE = 12

_A, _B, _C, _D, _E, _F, _G, _H = range(8)  # These are the files.


def new_board(
    by_type: list[int],
    by_colour: list[int],
    castling_rooks: int,
    turn: int = WHITE,
    en_passant: int = NO_SQUARE,
    chess960: bool = False,
) -> Array:
    """Return a board. The bitboards are given without a sign, as python-chess has them."""
    board = np.empty(BOARD_SIZE, np.int64)
    unsigned = board.view(np.uint64)
    unsigned[:COLOURS] = by_type
    unsigned[COLOURS:TURN] = by_colour
    unsigned[CASTLING] = castling_rooks
    board[TURN] = turn
    board[EN_PASSANT] = en_passant
    board[CHESS960] = chess960
    return board


USUAL_START = new_board(
    by_type=[
        0x00FF_0000_0000_FF00,  # pawns
        0x4200_0000_0000_0042,  # knights
        0x2400_0000_0000_0024,  # bishops
        0x8100_0000_0000_0081,  # rooks
        0x0800_0000_0000_0008,  # queens
        0x1000_0000_0000_0010,  # kings
    ],
    by_colour=[0x0000_0000_0000_FFFF, 0xFFFF_0000_0000_0000],
    castling_rooks=0x8100_0000_0000_0081,
)


@kernel
def copy_board(source: Array, destination: Array) -> None:
    for field in range(BOARD_SIZE):
        destination[field] = source[field]


@inline_kernel
def opponent(side: int) -> int:
    return 1 - side


@inline_kernel
def relative_rank(rank: int, side: int) -> int:
    """Return a rank as a side counts it, from its own back rank."""
    return rank if side == WHITE else 7 - rank


@inline_kernel
def back_rank(side: int) -> int:
    """Return the squares on which a side's king and pieces start."""
    return whole_rank(relative_rank(0, side))


@inline_kernel
def occupied_by(board: Array, side: int) -> int:
    return board[COLOURS + side]


@inline_kernel
def own_squares(board: Array) -> int:
    """Return the squares occupied by the side to move."""
    return occupied_by(board, board[TURN])


@inline_kernel
def occupied_squares(board: Array) -> int:
    return board[COLOURS + WHITE] | board[COLOURS + BLACK]


@inline_kernel
def pieces(board: Array, side: int, piece: int) -> int:
    """Return the squares of one side's pieces of one type."""
    return board[piece] & board[COLOURS + side]


@inline_kernel
def king_square(board: Array, side: int) -> int:
    return lowest(pieces(board, side, KING))


@inline_kernel
def piece_at(board: Array, square: int) -> int:
    """Return the type of the piece on a square, or NO_PIECE."""
    # The loop does not stop early, because a processor cannot predict where it would.
    found = NO_PIECE
    for piece in range(PIECE_TYPES):
        if contains(board[piece], square):
            found = piece
    return found


@kernel
def _enemy_attackers(board: Array, square: int, occupied: int) -> int:
    """Return the opponent's pieces that attack `square`, if just `occupied` squares block them."""
    side = board[TURN]
    enemies = occupied_by(board, opponent(side))
    rooks_and_queens = (board[ROOK] | board[QUEEN]) & enemies
    bishops_and_queens = (board[BISHOP] | board[QUEEN]) & enemies
    # An enemy attacks the square if one of our pieces of its type would attack it from there.
    attackers = PAWN_ATTACKS[side, square] & board[PAWN]
    attackers |= KNIGHT_ATTACKS[square] & board[KNIGHT]
    attackers |= KING_ATTACKS[square] & board[KING]
    attackers |= sliders_reaching(square, rooks_and_queens, occupied, STRAIGHT)
    attackers |= sliders_reaching(square, bishops_and_queens, occupied, DIAGONAL)
    return attackers & enemies


@kernel
def in_check(board: Array) -> bool:
    """Return whether the side to move is in check."""
    king = king_square(board, board[TURN])
    return _enemy_attackers(board, king, occupied_squares(board)) != 0


@inline_kernel
def _behind(square: int, side: int) -> int:
    """Return the square from which a side's pawn steps to `square`. It may be off the board."""
    return square - 8 if side == WHITE else square + 8


@inline_kernel
def _pawn_origins(board: Array, pawns: int, target: int) -> int:
    """Return those of `pawns` that can move to `target`, ignoring checks."""
    side = board[TURN]
    occupied = occupied_squares(board)
    is_capture = contains(occupied, target) or target == board[EN_PASSANT]
    if is_capture:
        return pawns & PAWN_ATTACKS[opponent(side), target]
    one_back = _behind(target, side)
    if not 0 <= one_back < SQUARES:
        return 0
    is_on_fourth_rank = relative_rank(rank_of(target), side) == 3
    if is_on_fourth_rank and not contains(occupied, one_back):
        two_back = _behind(one_back, side)
        return pawns & bit(two_back)
    return pawns & bit(one_back)


@inline_kernel
def _pseudo_legal_origins(board: Array, piece: int, target: int) -> int:
    """Return the squares from which `piece` can move to `target`, ignoring checks."""
    candidates = pieces(board, board[TURN], piece)
    if piece == PAWN:
        return _pawn_origins(board, candidates, target)
    if piece == KNIGHT:
        return candidates & KNIGHT_ATTACKS[target]
    if piece == KING:
        return candidates & KING_ATTACKS[target]
    found = 0
    if piece != BISHOP:
        found |= sliders_reaching(target, candidates, occupied_squares(board), STRAIGHT)
    if piece != ROOK:
        found |= sliders_reaching(target, candidates, occupied_squares(board), DIAGONAL)
    return found


@inline_kernel
def _capture_square(board: Array, piece: int, target: int) -> int:
    """Return the square on which a move would capture. That is its target, except en passant."""
    if piece == PAWN and target == board[EN_PASSANT]:
        return _behind(target, board[TURN])
    return target


@kernel
def _keeps_king_safe(board: Array, piece: int, origin: int, target: int) -> bool:
    """Return whether the mover would be out of check after a move, without playing it."""
    captured = bit(_capture_square(board, piece, target))
    vacated = bit(origin) | captured
    occupied_after = (occupied_squares(board) & ~vacated) | bit(target)
    king = target if piece == KING else king_square(board, board[TURN])
    checkers = _enemy_attackers(board, king, occupied_after) & ~captured
    return checkers == 0


@kernel
def origins(board: Array, piece: int, target: int) -> int:
    """Return the squares from which `piece` can legally move to `target`, without castling."""
    if contains(own_squares(board), target):
        return 0
    legal = 0
    untried = _pseudo_legal_origins(board, piece, target)
    while untried:
        origin = lowest(untried)
        untried = without_lowest(untried)
        if _keeps_king_safe(board, piece, origin, target):
            legal |= bit(origin)
    return legal


@inline_kernel
def promotes(piece: int, target: int) -> bool:
    """Return whether moving `piece` to `target` is a promotion."""
    rank = rank_of(target)
    return piece == PAWN and (rank == 0 or rank == 7)


@inline_kernel
def castling_files(kingside: bool) -> tuple[int, int, int]:
    """Return the file of the corner on that side, then those where the king and the rook land."""
    if kingside:
        return _H, _G, _F
    return _A, _C, _D


@kernel
def _castling_squares(board: Array, kingside: bool) -> tuple[int, int, int]:
    """Return the square of the rook that may castle, then where the king and the rook land.

    The first is NO_SQUARE if the mover has no right to castle to that side.
    """
    side = board[TURN]
    rank = relative_rank(0, side)
    corner_file, king_file, rook_file = castling_files(kingside)
    king_to_corner = span(king_square(board, side), square_at(corner_file, rank))
    rooks = board[CASTLING] & back_rank(side) & king_to_corner
    rook = lowest(rooks) if rooks else NO_SQUARE
    return rook, square_at(king_file, rank), square_at(rook_file, rank)


@kernel
def castling_move(board: Array, kingside: bool) -> int:
    """Return the legal castling move to that side, or NO_MOVE.

    In Chess960 the move's target is the rook's square, as it is in UCI.
    """
    rook, king_target, rook_target = _castling_squares(board, kingside)
    if rook == NO_SQUARE or in_check(board):
        return NO_MOVE
    king = king_square(board, board[TURN])
    other_pieces = occupied_squares(board) & ~bit(king) & ~bit(rook)
    paths = span(king, king_target) | span(rook, rook_target)
    if other_pieces & paths:
        return NO_MOVE
    for square in range(min(king, king_target), max(king, king_target) + 1):
        if _enemy_attackers(board, square, other_pieces):
            return NO_MOVE
    target = rook if board[CHESS960] else king_target
    return move_code(king, target, NO_PROMOTION)


@inline_kernel
def _toggle(board: Array, side: int, piece: int, square: int) -> None:
    """Put a piece on an empty square, or lift it if it is already there."""
    board[piece] ^= bit(square)
    board[COLOURS + side] ^= bit(square)


@inline_kernel
def _is_castling(board: Array, piece: int, origin: int, target: int) -> bool:
    """Return whether a legal move takes the king two files along, or onto its own rook."""
    if piece != KING:
        return False
    is_onto_own_rook = contains(own_squares(board), target)
    return is_onto_own_rook or abs(file_of(target) - file_of(origin)) == 2


@kernel
def _castle(board: Array, king: int, kingside: bool) -> None:
    side = board[TURN]
    rook, king_target, rook_target = _castling_squares(board, kingside)
    _toggle(board, side, KING, king)
    _toggle(board, side, ROOK, rook)
    _toggle(board, side, KING, king_target)
    _toggle(board, side, ROOK, rook_target)


@kernel
def play(board: Array, move: int) -> None:
    """Play a legal move on the board, in place."""
    side = board[TURN]
    origin = origin_of(move)
    target = target_of(move)
    piece = piece_at(board, origin)

    if _is_castling(board, piece, origin, target):
        kingside = target > origin
        _castle(board, origin, kingside)
    else:
        victim_square = _capture_square(board, piece, target)
        if contains(occupied_squares(board), victim_square):
            _toggle(board, opponent(side), piece_at(board, victim_square), victim_square)
        promotion = promotion_of(move)
        arriving_piece = piece if promotion == NO_PROMOTION else promotion
        _toggle(board, side, piece, origin)
        _toggle(board, side, arriving_piece, target)

    # A rook loses its right to castle when it moves or is captured, or when its king moves.
    board[CASTLING] &= ~(bit(origin) | bit(target))
    if piece == KING:
        board[CASTLING] &= ~back_rank(side)
    is_double_step = piece == PAWN and abs(rank_of(target) - rank_of(origin)) == 2
    board[EN_PASSANT] = _behind(target, side) if is_double_step else NO_SQUARE
    board[TURN] = opponent(side)


@inline_kernel
def _append(moves: Array, count: int, move: int) -> int:
    """Add a move after the first `count`, if it is one and there is room. Return the new count."""
    if move == NO_MOVE or count == len(moves):
        return count
    moves[count] = move
    return count + 1


@kernel
def _append_moves_to(board: Array, piece: int, target: int, moves: Array, count: int) -> int:
    """Add the legal moves of one type of piece to one square, and return the new count."""
    squares = origins(board, piece, target)
    while squares:
        origin = lowest(squares)
        squares = without_lowest(squares)
        if promotes(piece, target):
            for promotion in range(KNIGHT, QUEEN + 1):
                count = _append(moves, count, move_code(origin, target, promotion))
        else:
            count = _append(moves, count, move_code(origin, target, NO_PROMOTION))
    return count


@kernel
def legal_moves(board: Array, moves: Array) -> int:
    """Write legal moves until there are no more or `moves` is full, and return their number."""
    count = 0
    for piece in range(PIECE_TYPES):
        if not pieces(board, board[TURN], piece):
            continue
        for target in range(SQUARES):
            count = _append_moves_to(board, piece, target, moves, count)
            if count == len(moves):
                return count
    for kingside in (True, False):
        count = _append(moves, count, castling_move(board, kingside))
    return count
