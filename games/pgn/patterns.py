"""Hold what a written move says, and find the legal move that fits it.

A pattern is one integer that packs the target square, the piece, the promotion, and whichever of
the file and rank of origin are written. The patterns of other words are the negative numbers below.
"""

from plyscore.games.board.bitboards import lowest, whole_file, whole_rank, without_lowest
from plyscore.games.board.codes import NO_MOVE, move_code, origin_of, target_of
from plyscore.games.board.rules import (
    BISHOP,
    CHESS960,
    KING,
    NO_PIECE,
    NO_PROMOTION,
    castling_files,
    castling_move,
    origins,
    piece_at,
    promotes,
)
from plyscore.games.board.squares import file_of, rank_of, square_at
from plyscore.games.jit import Array, inline_kernel, kernel

UNKNOWN = -1  # The word is no notation that we know.
ANNOTATION = -2  # The word is only marks, such as "!?" or "+-".
NULL_MOVE = -3
KINGSIDE = -4
QUEENSIDE = -5

# These stand for the parts of a pattern that are not written.
ANY_PIECE = 7
ANY_LINE = 8

# `resolve` returns this in place of a move. Like NO_MOVE it is negative, as no move's code is.
AMBIGUOUS = -2

# The target takes a pattern's lowest six bits. The other parts start at these bits.
_PIECE_SHIFT = 6
_PROMOTION_SHIFT = 9
_FILE_SHIFT = 12
_RANK_SHIFT = 16
_SQUARE_MASK = 0b111111
_PIECE_MASK = 0b111
_LINE_MASK = 0b1111


@inline_kernel
def pack(piece: int, file: int, rank: int, target: int, promotion: int) -> int:
    """Return the pattern of a move. `file` and `rank` are those of its origin."""
    pattern = target
    pattern |= piece << _PIECE_SHIFT
    pattern |= promotion << _PROMOTION_SHIFT
    pattern |= file << _FILE_SHIFT
    pattern |= rank << _RANK_SHIFT
    return pattern


@inline_kernel
def _unpack(pattern: int) -> tuple[int, int, int, int, int]:
    """Return the arguments that `pack` was given."""
    target = pattern & _SQUARE_MASK
    piece = (pattern >> _PIECE_SHIFT) & _PIECE_MASK
    promotion = (pattern >> _PROMOTION_SHIFT) & _PIECE_MASK
    file = (pattern >> _FILE_SHIFT) & _LINE_MASK
    rank = (pattern >> _RANK_SHIFT) & _LINE_MASK
    return piece, file, rank, target, promotion


@inline_kernel
def is_bishop_move(pattern: int) -> bool:
    if pattern < 0:
        return False
    piece, _, _, _, _ = _unpack(pattern)
    return piece == BISHOP


@kernel
def _castling_by_squares(board: Array, origin: int, target: int) -> int:
    """Return the castling move that is written as the king's move, or NO_MOVE.

    The target may be the king's final square, as in "e1g1", or the rook's square, as in "e1h1".
    """
    kingside = target > origin
    move = castling_move(board, kingside)
    if move == NO_MOVE or origin_of(move) != origin or rank_of(target) != rank_of(origin):
        return NO_MOVE
    corner_file, final_file, _ = castling_files(kingside)
    rook_file = file_of(target_of(move)) if board[CHESS960] else corner_file
    is_onto_rook = file_of(target) == rook_file
    # In Chess960 the final square may be next to the king, and then this is an ordinary step.
    is_to_final_square = file_of(target) == final_file and abs(target - origin) > 1
    return move if is_onto_rook or is_to_final_square else NO_MOVE


@kernel
def resolve(board: Array, pattern: int) -> int:
    """Return the one legal move that fits a pattern, or NO_MOVE, or AMBIGUOUS."""
    if pattern in (KINGSIDE, QUEENSIDE):
        return castling_move(board, pattern == KINGSIDE)
    if pattern < 0:
        return NO_MOVE
    piece, file, rank, target, promotion = _unpack(pattern)
    if piece == ANY_PIECE:  # Such a pattern always has the whole square of origin.
        piece = piece_at(board, square_at(file, rank))
    names_promotion = promotion != NO_PROMOTION
    if piece == NO_PIECE or promotes(piece, target) != names_promotion:
        return NO_MOVE

    candidates = origins(board, piece, target)
    if file != ANY_LINE:
        candidates &= whole_file(file)
    if rank != ANY_LINE:
        candidates &= whole_rank(rank)
    if candidates:
        has_several = without_lowest(candidates) != 0
        return AMBIGUOUS if has_several else move_code(lowest(candidates), target, promotion)
    if piece == KING and file != ANY_LINE and rank != ANY_LINE:
        return _castling_by_squares(board, square_at(file, rank), target)
    return NO_MOVE
