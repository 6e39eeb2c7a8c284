"""Read the spelling of one written move, without looking at the board.

Some people write moves all in lower case, or all in capitals. "bxc3" may then be a pawn's move or a
bishop's, so a word can have two readings. Each word also gives clues to how its writer uses
capitals, and the clues of a whole game decide which readings are tried.
"""

from typing import NamedTuple

import numpy as np

from plyscore.games.board.rules import KNIGHT, NO_PIECE, NO_PROMOTION, PAWN, PIECE_TYPES, QUEEN
from plyscore.games.board.squares import file_of, square_at
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    DASH,
    LOWER_A,
    ONE,
    RIGHT_PAREN,
    as_text,
    character,
    character_set,
    is_rank,
    is_upper,
    starts_with,
    to_lower,
)
from plyscore.games.pgn.patterns import (
    ANNOTATION,
    ANY_LINE,
    ANY_PIECE,
    KINGSIDE,
    NULL_MOVE,
    QUEENSIDE,
    UNKNOWN,
    pack,
)

# Each clue to the use of capitals is one bit, so that a game's clues can be gathered with `|`.
NO_CLUES = 0
UPPER_PIECE = 1  # A piece is a capital, as in "Nf3".
LOWER_PIECE = 2  # A piece is in lower case, as in "nf3".
UPPER_FILE = 4  # A file is a capital, as in "E4".
LOWER_CASTLING = 8  # Castling is in lower case, as in "o-o".

LONGEST_WORD = 16
_TOO_LONG = -1

_PIECE_OF_LETTER = np.full(256, NO_PIECE)
_PIECE_OF_LETTER[list(b"PNBRQK")] = range(PIECE_TYPES)
_PIECE_OF_LETTER[list(b"pnbrqk")] = range(PIECE_TYPES)

_IS_MARK = character_set(b"!?+-=/#~.,:")
_MAY_PRECEDE_TARGET = character_set(b"xX:-")
_MAY_PRECEDE_PROMOTION = character_set(b"=/(")
_IS_CASTLING_LETTER = character_set(b"Oo0")
_LOWER_O = ord("o")
# These follow a capture en passant.
_EP = as_text(b"ep")
_E_P = as_text(b"e.p")
# These are null moves, as ChessBase and UCI write them.
_Z0 = as_text(b"z0")
_FOUR_ZEROS = as_text(b"0000")


class Readings(NamedTuple):
    """The patterns that a word can stand for, and its clues to the use of capitals."""

    as_written: int
    other_case: int  # This is its pattern if its first letter is in the wrong case, or UNKNOWN.
    clues: int


@inline_kernel
def _one_reading(pattern: int) -> Readings:
    return Readings(pattern, UNKNOWN, NO_CLUES)


@inline_kernel
def _named_file(code: int) -> int:
    """Return the file that a letter names in either case, or ANY_LINE if it names none."""
    file = to_lower(code) - LOWER_A
    return file if 0 <= file < 8 else ANY_LINE


@inline_kernel
def _named_rank(code: int) -> int:
    """Return the rank that a digit names, or ANY_LINE if it names none."""
    return code - ONE if is_rank(code) else ANY_LINE


@inline_kernel
def _fold(text: Array, letters: Array) -> int:
    """Copy a word's folded characters to `letters`. Return their number, or _TOO_LONG."""
    at = 0
    length = 0
    while at < len(text):
        if length == len(letters):
            return _TOO_LONG
        letters[length], at = character(text, at)
        length += 1
    return length


@inline_kernel
def _length_without_suffixes(letters: Array, length: int) -> int:
    """Return the length of a word without its check marks, annotations and "e.p."."""
    while length > 0:
        if _IS_MARK[letters[length - 1]]:
            length -= 1
        elif length >= len(_E_P) and starts_with(letters, length - len(_E_P), _E_P):
            length -= len(_E_P)
        elif length >= len(_EP) and starts_with(letters, length - len(_EP), _EP):
            length -= len(_EP)
        else:
            break
    return length


@kernel
def _castling_pattern(word: Array) -> int:
    """Return the pattern of a word such as "O-O", "0-0-0" or "oo", or UNKNOWN."""
    letters = 0
    for code in word:
        if _IS_CASTLING_LETTER[code]:
            letters += 1
        elif code != DASH:
            return UNKNOWN
    if letters == 2:
        return KINGSIDE
    if letters == 3:
        return QUEENSIDE
    return UNKNOWN


@inline_kernel
def _split_promotion(word: Array) -> tuple[int, int]:
    """Return the piece in an ending such as "Q", "=Q" or "(Q)", and where that ending starts.

    If there is none, return NO_PROMOTION and the word's length.
    """
    letter_at = len(word) - 1
    if word[letter_at] == RIGHT_PAREN:
        letter_at -= 1
    if letter_at < 2:  # There is no room for a target square before it.
        return NO_PROMOTION, len(word)
    piece = _PIECE_OF_LETTER[word[letter_at]]
    if not KNIGHT <= piece <= QUEEN:
        return NO_PROMOTION, len(word)
    if _MAY_PRECEDE_PROMOTION[word[letter_at - 1]]:
        return piece, letter_at - 1
    return piece, letter_at


@inline_kernel
def _pattern(piece: int, origin: Array, target: int, promotion: int) -> int:
    """Return a move's pattern, or UNKNOWN if its parts make no move.

    `piece` is ANY_PIECE if no letter names one. `origin` is the text that should give the file of
    origin, the rank, both or neither.
    """
    at = 0
    file = _named_file(origin[at]) if at < len(origin) else ANY_LINE
    if file != ANY_LINE:
        at += 1
    rank = _named_rank(origin[at]) if at < len(origin) else ANY_LINE
    if rank != ANY_LINE:
        at += 1
    if at < len(origin):
        return UNKNOWN

    # With no letter, a whole square of origin fits any piece, as in "g1f3". Anything less is a
    # pawn's move, which has no origin, as in "e4", or the next file, as in "exd5".
    if piece == ANY_PIECE and len(origin) < 2:
        is_from_next_file = file != ANY_LINE and abs(file - file_of(target)) == 1
        if len(origin) == 1 and not is_from_next_file:
            return UNKNOWN
        piece = PAWN
        if file == ANY_LINE:
            file = file_of(target)
    return pack(piece, file, rank, target, promotion)


@inline_kernel
def _readings(word: Array) -> Readings:
    """Read any move but castling, working back from the end of the word.

    The word has a head, then perhaps a mark such as "x", the target square and perhaps a promotion.
    The head of "Nbxd2" is "Nb", that of "e2-e4" is "e2", and that of "e8=Q" is empty.
    """
    promotion, target_stop = _split_promotion(word)
    target_start = target_stop - 2
    if target_start < 0:
        return _one_reading(UNKNOWN)
    target_file = _named_file(word[target_start])
    target_rank = _named_rank(word[target_start + 1])
    if target_file == ANY_LINE or target_rank == ANY_LINE:
        return _one_reading(UNKNOWN)
    target = square_at(target_file, target_rank)
    clues = UPPER_FILE if is_upper(word[target_start]) else NO_CLUES

    has_mark = target_start >= 2 and _MAY_PRECEDE_TARGET[word[target_start - 1]]
    head_stop = target_start - 1 if has_mark else target_start
    head = word[:head_stop]

    # The head's first letter may be a file or a piece. Only "b" can be both.
    as_file = _pattern(ANY_PIECE, head, target, promotion)
    if len(head) == 0:
        return Readings(as_file, UNKNOWN, clues)
    piece = _PIECE_OF_LETTER[head[0]]
    as_piece = UNKNOWN if piece == NO_PIECE else _pattern(piece, head[1:], target, promotion)

    if is_upper(head[0]):  # As written, a capital is a piece.
        if as_piece != UNKNOWN:
            clues |= UPPER_PIECE
        return Readings(as_piece, as_file, clues)
    if as_file != UNKNOWN:  # A small letter is a file wherever it can be.
        return Readings(as_file, as_piece, clues)
    if as_piece != UNKNOWN:
        clues |= LOWER_PIECE
    return Readings(as_piece, UNKNOWN, clues)


@kernel
def read_word(text: Array, letters: Array) -> Readings:
    """Return the readings of one word. `letters` is scratch space of LONGEST_WORD bytes."""
    length = _fold(text, letters)
    if length == _TOO_LONG:
        return _one_reading(UNKNOWN)
    # "--" is a null move. It is looked for first, because dashes are also dropped as marks.
    if length >= 2 and letters[0] == letters[1] == letters[length - 1] == DASH:
        return _one_reading(NULL_MOVE)
    word = letters[: _length_without_suffixes(letters, length)]
    if len(word) == 0:
        return _one_reading(ANNOTATION)
    is_z0 = len(word) == len(_Z0) and starts_with(word, 0, _Z0)
    if is_z0 or starts_with(word, 0, _FOUR_ZEROS):
        return _one_reading(NULL_MOVE)
    if _IS_CASTLING_LETTER[word[0]]:
        clues = LOWER_CASTLING if word[0] == _LOWER_O else NO_CLUES
        return Readings(_castling_pattern(word), UNKNOWN, clues)
    return _readings(word)
