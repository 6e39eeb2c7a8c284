"""Divide PGN into tokens, both for finding games and for reading them."""

from typing import NamedTuple

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    BACKSLASH,
    COLON,
    COMMA,
    DASH,
    DOLLAR,
    DOT,
    END_OF_TEXT,
    FIVE,
    HALF,
    LEFT_BRACE,
    LEFT_PAREN,
    ONE,
    PERCENT,
    RIGHT_PAREN,
    SEMICOLON,
    SLASH,
    STAR,
    TWO,
    ZERO,
    byte_at,
    character,
    character_set,
    is_digit,
    is_letter,
    is_line_break,
    is_rank,
    line_end,
    skip_space,
    skip_space_in_line,
)
from plyscore.games.pgn.numerals import skip_digits
from plyscore.games.pgn.tag_pairs import opens_tag

# These are the kinds of token.
END = 0  # The text has ended.
TAG = 1  # This is just the bracket that opens a tag.
COMMENT = 2  # This is just the brace that opens a comment.
OPEN = 3  # A variation opens.
CLOSE = 4  # A variation closes.
NUMBER = 5  # This is a move number, with its dots.
RESULT = 6  # This is a result, or "*".
GLYPH = 7  # This can be skipped: "$1", a stray dot, or a comment that runs to the end of the line.
WORD = 8  # This is anything else, and is usually a move.

# A player's score is counted in half points.
_NO_SCORE = -1
_NO_POINT = 0
_HALF_POINT = 1
_FULL_POINT = 2
# An ordinary result is White's score.
NO_RESULT = _NO_SCORE
BLACK_WON = _NO_POINT
DRAWN = _HALF_POINT
WHITE_WON = _FULL_POINT
PENALTY = 3  # This is any result whose scores do not add up to one point.
RESULTS = {WHITE_WON: "1-0", BLACK_WON: "0-1", DRAWN: "1/2-1/2"}

_ENDS_WORD = character_set(bytes([END_OF_TEXT]) + b" {}()[;,$*")
_LONGEST_MOVE_BYTES = 12


class Token(NamedTuple):
    """The kind and the span of a token."""

    kind: int
    start: int
    stop: int


@inline_kernel
def _score(text: Array, at: int) -> tuple[int, int]:
    """Return the score at `at`, which is written as 0, 1, ½, 1/2, 0.5 or 0,5, and its end."""
    code, after = character(text, at)
    second = byte_at(text, after)
    third = byte_at(text, after + 1)
    if code == HALF:
        return _HALF_POINT, after
    if code == ONE:
        if second == SLASH and third == TWO:
            return _HALF_POINT, after + 2
        return _FULL_POINT, after
    if code == ZERO:
        if second in (DOT, COMMA) and third == FIVE:
            return _HALF_POINT, after + 2
        return _NO_POINT, after
    return _NO_SCORE, at


@inline_kernel
def read_result(text: Array, at: int) -> tuple[int, int]:
    """Return the result at `at` in any spelling, or NO_RESULT, and where it ends.

    "0-0" is NO_RESULT here, because only the whole game shows whether it is castling.
    """
    white, white_stop = _score(text, at)
    if white == _NO_SCORE:
        return NO_RESULT, at
    separator, separator_stop = character(text, skip_space_in_line(text, white_stop))
    if separator in (DASH, COLON):
        black, black_stop = _score(text, skip_space_in_line(text, separator_stop))
        if black != _NO_SCORE:
            if white + black == _FULL_POINT:
                return white, black_stop
            may_be_castling = white == black == _NO_POINT and separator == DASH
            is_cut_off_draw = white == _HALF_POINT and black == _FULL_POINT  # It is "1/2-1".
            is_longer_number = is_digit(byte_at(text, black_stop))
            if not (may_be_castling or is_cut_off_draw or is_longer_number):
                return PENALTY, black_stop
    if white == _HALF_POINT:  # Half a point alone is a draw.
        return DRAWN, white_stop
    return NO_RESULT, at


@inline_kernel
def _number_end(text: Array, at: int) -> int:
    """Return the end of a move number, such as "12", "12.", "12..." or "12)"."""
    at = skip_digits(text, at)
    if byte_at(text, at) == RIGHT_PAREN:
        return at + 1
    code, after = character(text, at)
    while code == DOT:
        at = after
        code, after = character(text, at)
    return at


@inline_kernel
def _word_end(text: Array, at: int) -> int:
    """Return the end of the word that goes on at `at`. It includes a promotion such as "(Q)"."""
    code, after = character(text, at)
    while not _ENDS_WORD[code]:
        at = after
        code, after = character(text, at)
    has_bracketed_promotion = (
        code == LEFT_PAREN
        and is_letter(byte_at(text, at + 1))
        and byte_at(text, at + 2) == RIGHT_PAREN
    )
    return at + 3 if has_bracketed_promotion else at


@inline_kernel
def _symbol_token(text: Array, start: int, code: int, after: int) -> Token:
    """Return the token whose first character, `code`, runs from `start` to `after`."""
    if code == LEFT_BRACE:
        return Token(COMMENT, start, after)
    if code == LEFT_PAREN:
        return Token(OPEN, start, after)
    if code == RIGHT_PAREN:
        return Token(CLOSE, start, after)
    if code == STAR:
        return Token(RESULT, start, after)
    if code == DOLLAR:
        return Token(GLYPH, start, skip_digits(text, after))
    is_escaped_line = code == PERCENT and (start == 0 or is_line_break(text[start - 1]))
    if code == SEMICOLON or is_escaped_line:
        return Token(GLYPH, start, line_end(text, start))
    escapes_dollar = code == BACKSLASH and byte_at(text, after) == DOLLAR
    if code in (DOT, COMMA) or escapes_dollar:
        return Token(GLYPH, start, after)
    if opens_tag(text, start):
        return Token(TAG, start, after)
    return Token(WORD, start, _word_end(text, after))


@inline_kernel
def next_token(text: Array, at: int) -> Token:
    """Return the first token from `at` on."""
    start = skip_space(text, at)
    code, after = character(text, start)
    if code == END_OF_TEXT:
        return Token(END, start, start)
    if is_letter(code):
        return Token(WORD, start, _word_end(text, after))
    if is_digit(code) or code == HALF:
        result, stop = read_result(text, start)
        if result != NO_RESULT:
            return Token(RESULT, start, stop)
        if code != ZERO:  # A zero starts a word such as "0-0", and never a move number.
            return Token(NUMBER, start, _number_end(text, start))
    return _symbol_token(text, start, code, after)


@inline_kernel
def depth_after(token: Token, depth: int) -> int:
    """Return how many variations are open after a token, if `depth` were open before it."""
    if token.kind == OPEN:
        return depth + 1
    if token.kind == CLOSE and depth > 0:
        return depth - 1
    return depth


@kernel
def looks_like_move(text: Array, token: Token) -> bool:
    """Return whether a token could be a move in some notation, even one that is not supported.

    That is a short word in which a rank follows a letter.
    """
    if token.kind != WORD or token.stop - token.start > _LONGEST_MOVE_BYTES:
        return False
    for at in range(token.start + 1, token.stop):
        is_lone_rank = is_rank(text[at]) and not is_digit(byte_at(text, at + 1))
        if is_lone_rank and is_letter(text[at - 1]):
            return True
    return False


@kernel
def move_follows(text: Array, at: int) -> bool:
    """Return whether the next token looks like a move."""
    return looks_like_move(text, next_token(text, at))


@kernel
def opens_first_move(text: Array, at: int) -> bool:
    """Return whether "1." and a move start at `at`. Black's "1..." does not count."""
    if text[at] != ONE or is_digit(byte_at(text, at + 1)):
        return False
    token = next_token(text, at)
    has_one_dot_at_most = token.stop - token.start <= 2
    return token.kind == NUMBER and has_one_dot_at_most and move_follows(text, token.stop)
