"""Read one written move, and find the legal move that it means.

A pattern is an integer that packs what is written: the target square, the piece, the promotion, and
whichever of the file and rank of origin are given.
"""

import numpy as np

from plyscore.games.board.bitboards import EVERY_SQUARE, FILE_A, RANK_1, lowest
from plyscore.games.board.rules import (
    BISHOP,
    CHESS960,
    KING,
    NO_MOVE,
    NO_PIECE,
    NO_PROMOTION,
    PAWN,
    castling_move,
    make_move,
    origins,
    piece_at,
    promotes,
)
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    DASH,
    ZERO,
    as_text,
    character,
    character_set,
    is_upper,
    starts_with,
)
from plyscore.games.pgn.tokens import IS_GLYPH, ONE, RIGHT_PAREN

UNKNOWN, ANNOTATION, NULL_MOVE, KINGSIDE, QUEENSIDE = range(-1, -6, -1)
AMBIGUOUS = -2  # `resolve` returns this, so it must differ from NO_MOVE
# These bits make up a move's style, which shows how the writer uses capitals.
UPPER_PIECE, LOWER_PIECE, UPPER_FILE, LOWER_CASTLING = 1, 2, 4, 8
LONGEST_WORD = 16

_ANY_PIECE, _ANY_LINE = 7, 8
_PIECES = np.full(256, NO_PIECE)
_PIECES[list(b"PNBRQK")] = _PIECES[list(b"pnbrqk")] = range(6)
_BEFORE_TARGET, _BEFORE_PROMOTION = character_set(b"xX:-"), character_set(b"=/(")
_CASTLES = character_set(b"Oo0")
_EP, _E_P, _Z0, _ZEROS = as_text(b"ep"), as_text(b"e.p"), as_text(b"z0"), as_text(b"0000")


@inline_kernel
def _pattern(piece: int, file: int, rank: int, target: int, promotion: int) -> int:
    return target | piece << 6 | promotion << 9 | file << 12 | rank << 16


@inline_kernel
def _file(code: int) -> int:
    return (code | 32) - 97 if 97 <= code | 32 <= 104 else -1


@inline_kernel
def _rank(code: int) -> int:
    return code - ONE if ONE <= code < ONE + 8 else -1


@inline_kernel
def _fold(text: Array, word: Array) -> int:
    """Copy a word's folded characters. Return their number, or -1 if there are too many."""
    at = length = 0
    while at < len(text):
        if length == len(word):
            return -1
        word[length], at = character(text, at)
        length += 1
    return length


@inline_kernel
def _without_suffixes(word: Array, length: int) -> int:
    """Return the length of a word without its check marks, annotations and "e.p."."""
    while length:
        if IS_GLYPH[word[length - 1]]:
            length -= 1
        elif length >= 3 and starts_with(word, length - 3, _E_P):
            length -= 3
        elif length >= 2 and starts_with(word, length - 2, _EP):
            length -= 2
        else:
            break
    return length


@kernel
def _castling(word: Array) -> int:
    rings = 0
    for code in word:
        if _CASTLES[code]:
            rings += 1
        elif code != DASH:
            return UNKNOWN
    return KINGSIDE if rings == 2 else QUEENSIDE if rings == 3 else UNKNOWN


@inline_kernel
def _promotion(word: Array) -> tuple[int, int]:
    """Return the piece promoted to, and the length of the word before the promotion."""
    length = len(word) - (word[-1] == RIGHT_PAREN)
    if length < 3 or not PAWN < _PIECES[word[length - 1]] < KING:
        return NO_PROMOTION, len(word)
    return _PIECES[word[length - 1]], length - 1 - _BEFORE_PROMOTION[word[length - 2]]


@inline_kernel
def _with_origin(piece: int, origin: Array, target: int, promotion: int) -> int:
    """Return the pattern of a move whose `origin` is a file, a rank, both or neither."""
    file = rank = _ANY_LINE
    at = 0
    if at < len(origin) and _file(origin[at]) >= 0:
        file, at = _file(origin[at]), at + 1
    if at < len(origin) and _rank(origin[at]) >= 0:
        rank, at = _rank(origin[at]), at + 1
    if at < len(origin):
        return UNKNOWN
    if piece == _ANY_PIECE and len(origin) < 2:
        if len(origin) and (file == _ANY_LINE or abs(file - target % 8) != 1):
            return UNKNOWN
        piece = PAWN
    if piece == PAWN and file == _ANY_LINE:
        file = target % 8
    return _pattern(piece, file, rank, target, promotion)


@inline_kernel
def _readings(word: Array) -> tuple[int, int, int]:
    promotion, length = _promotion(word)
    if length < 2 or _file(word[length - 2]) < 0 or _rank(word[length - 1]) < 0:
        return UNKNOWN, UNKNOWN, 0
    target = _file(word[length - 2]) + 8 * _rank(word[length - 1])
    style = UPPER_FILE if is_upper(word[length - 2]) else 0
    head = word[: length - 2 - (length > 3 and _BEFORE_TARGET[word[length - 3]])]
    as_file = _with_origin(_ANY_PIECE, head, target, promotion)
    if len(head) == 0:
        return as_file, UNKNOWN, style
    piece = _PIECES[head[0]]
    as_piece = UNKNOWN if piece == NO_PIECE else _with_origin(piece, head[1:], target, promotion)
    if is_upper(head[0]):
        return as_piece, as_file, style | UPPER_PIECE * (as_piece != UNKNOWN)
    if as_file == UNKNOWN:
        return as_piece, UNKNOWN, style | LOWER_PIECE * (as_piece != UNKNOWN)
    return as_file, as_piece, style


@kernel
def read_word(text: Array, word: Array) -> tuple[int, int, int]:
    """Return a word's pattern as written, its pattern if case is ignored, and its style.

    `word` is scratch space of LONGEST_WORD bytes.
    """
    length = _fold(text, word)
    if length < 0:
        return UNKNOWN, UNKNOWN, 0
    if length >= 2 and word[0] == DASH and word[1] == DASH and word[length - 1] == DASH:
        return NULL_MOVE, UNKNOWN, 0
    word = word[: _without_suffixes(word, length)]
    if len(word) == 0:
        return ANNOTATION, UNKNOWN, 0
    if (len(word) == 2 and starts_with(word, 0, _Z0)) or starts_with(word, 0, _ZEROS):
        return NULL_MOVE, UNKNOWN, 0
    if _CASTLES[word[0]]:
        return _castling(word), UNKNOWN, LOWER_CASTLING * (word[0] != ZERO and word[0] > 96)
    return _readings(word)


@inline_kernel
def is_bishop_move(pattern: int) -> bool:
    return pattern >= 0 and pattern >> 6 & 7 == BISHOP


@kernel
def _castling_by_squares(board: Array, origin: int, target: int) -> int:
    """Return the castling move that is written as the king's move, or NO_MOVE.

    The target may be the king's final square or the rook's square.
    """
    move = castling_move(board, target > origin)
    if move == NO_MOVE or origin // 8 != target // 8:
        return NO_MOVE
    kingside = target > origin
    onto_rook = target == move >> 6 if board[CHESS960] else target % 8 == 7 * kingside
    to_its_square = target % 8 == (6 if kingside else 2) and abs(target - origin) > 1
    return move if move & 63 == origin and (onto_rook or to_its_square) else NO_MOVE


@kernel
def resolve(board: Array, pattern: int) -> int:
    """Return the one legal move that fits a pattern, or NO_MOVE, or AMBIGUOUS."""
    if pattern < 0:
        castles = pattern in (KINGSIDE, QUEENSIDE)
        return castling_move(board, pattern == KINGSIDE) if castles else NO_MOVE
    target, piece, promotion = pattern & 63, pattern >> 6 & 7, pattern >> 9 & 7
    file, rank = pattern >> 12 & 15, pattern >> 16
    if piece == _ANY_PIECE:
        piece = piece_at(board, file + 8 * rank)
    if piece == NO_PIECE or promotes(piece, target) != (promotion != NO_PROMOTION):
        return NO_MOVE
    squares = origins(board, piece, target)
    squares &= EVERY_SQUARE if file == _ANY_LINE else FILE_A << file
    squares &= EVERY_SQUARE if rank == _ANY_LINE else RANK_1 << 8 * rank
    if squares == 0:
        may_castle = piece == KING and file != _ANY_LINE and rank != _ANY_LINE
        return _castling_by_squares(board, file + 8 * rank, target) if may_castle else NO_MOVE
    if squares != 1 << lowest(squares):
        return AMBIGUOUS
    return make_move(lowest(squares), target, promotion)
