"""Divide PGN into tokens, both for finding games and for reading them."""

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    BACKSLASH,
    DASH,
    DOT,
    HALF,
    QUOTE,
    SPACE,
    ZERO,
    byte_at,
    character,
    character_set,
    is_digit,
    is_letter,
    is_line_break,
    is_upper,
    line_end,
    read_integer,
    skip_space,
    skip_space_in_line,
)

END, TAG, COMMENT, OPEN, CLOSE, NUMBER, RESULT, GLYPH, WORD = range(9)
# A result is White's score in half points. PENALTY is any whose scores do not add up to one.
NO_RESULT, BLACK_WON, DRAWN, WHITE_WON, PENALTY = range(-1, 4)
RESULTS = {WHITE_WON: "1-0", BLACK_WON: "0-1", DRAWN: "1/2-1/2"}

LEFT_BRACE, RIGHT_BRACE, LEFT_BRACKET, RIGHT_BRACKET, LEFT_PAREN, RIGHT_PAREN = b"{}[]()"
COLON, SEMICOLON, COMMA, SLASH, PERCENT, DOLLAR, STAR, ONE, TWO, FIVE = b":;,/%$*125"

IS_GLYPH = character_set(b"!?+-=/#~.,:")
_ENDS_WORD = character_set(b"\0 {}()[;,$*")
_IN_TAG_NAME = character_set(b"_-+#=:")


@inline_kernel
def tag_name(text: Array, at: int) -> tuple[int, int]:
    """Return the span of the name after the bracket at `at`. It is empty if there is no name."""
    start = stop = skip_space_in_line(text, at + 1)
    code = byte_at(text, stop)
    while is_letter(code) or (stop > start and (is_digit(code) or _IN_TAG_NAME[code])):
        stop += 1
        code = byte_at(text, stop)
    return start, stop


@kernel
def opens_tag(text: Array, at: int) -> bool:
    """Return whether a bracket, a name and a quote start at `at`."""
    if text[at] != LEFT_BRACKET or byte_at(text, at + 1) == PERCENT:
        return False
    start, stop = tag_name(text, at)
    return stop > start and character(text, skip_space_in_line(text, stop))[0] == QUOTE


@kernel
def opens_unquoted_tag(text: Array, at: int) -> bool:
    """Return whether a line such as [White Tal] starts at `at`.

    Among moves such a line could be a remark, so it counts as a tag only in a header.
    """
    if text[at] != LEFT_BRACKET:
        return False
    start, stop = tag_name(text, at)
    if not is_upper(byte_at(text, start)) or byte_at(text, stop) != SPACE:
        return False
    while stop < len(text) and not is_line_break(text[stop]) and text[stop] != LEFT_BRACKET:
        if text[stop] == RIGHT_BRACKET:
            after = skip_space_in_line(text, stop + 1)
            return after == len(text) or is_line_break(text[after])
        stop += 1
    return False


@kernel
def tag_value(text: Array, at: int) -> tuple[int, int, int]:
    """Return the span of the value after a tag's name, and where the tag ends.

    A quote closes the value only before a bracket, because many programs do not escape quotes.
    """
    start = skip_space_in_line(text, at)
    code, after = character(text, start)
    at = start = after if code == QUOTE else start
    while at < len(text) and not is_line_break(text[at]):
        code, after = character(text, at)
        if code == BACKSLASH and byte_at(text, after) in (QUOTE, BACKSLASH):
            after += 1
        elif code == QUOTE:
            bracket = skip_space_in_line(text, after)
            if byte_at(text, bracket) == RIGHT_BRACKET:
                return start, at, bracket + 1
        at = after
    stop = at
    while stop > start and (text[stop - 1] <= SPACE or text[stop - 1] in (QUOTE, RIGHT_BRACKET)):
        stop -= 1
    return start, stop, at


@inline_kernel
def _score(text: Array, at: int) -> tuple[int, int]:
    """Return one player's score at `at` in half points, or NO_RESULT, and where it ends."""
    code, after = character(text, at)
    second, third = byte_at(text, after), byte_at(text, after + 1)
    if code == HALF:
        return DRAWN, after
    if code == ONE:
        return (DRAWN, after + 2) if second == SLASH and third == TWO else (WHITE_WON, after)
    if code == ZERO:
        return (
            (DRAWN, after + 2) if second in (DOT, COMMA) and third == FIVE else (BLACK_WON, after)
        )
    return NO_RESULT, at


@inline_kernel
def read_result(text: Array, at: int) -> tuple[int, int]:
    """Return the result at `at` in any spelling, or NO_RESULT, and where it ends.

    "0-0" is NO_RESULT here, because only the whole game shows whether it is castling.
    """
    white, after_white = _score(text, at)
    if white == NO_RESULT:
        return NO_RESULT, at
    code, after = character(text, skip_space_in_line(text, after_white))
    if code in (DASH, COLON):
        black, after = _score(text, skip_space_in_line(text, after))
        if black != NO_RESULT and white + black == WHITE_WON:
            return white, after
        may_castle = white == black == BLACK_WON and code == DASH
        is_cut_draw = white == DRAWN and black == WHITE_WON
        is_whole = black != NO_RESULT and not is_digit(byte_at(text, after))
        if is_whole and not (may_castle or is_cut_draw):
            return PENALTY, after
    return (DRAWN, after_white) if white == DRAWN else (NO_RESULT, at)


@inline_kernel
def ends_value(text: Array, at: int) -> bool:
    """Return whether the value of a command such as %clk can end at `at`."""
    return character(text, at)[0] in (SPACE, RIGHT_BRACKET, COMMA)


@inline_kernel
def _number_end(text: Array, at: int) -> int:
    at = read_integer(text, at)[1]
    if byte_at(text, at) == RIGHT_PAREN:
        return at + 1
    code, after = character(text, at)
    while code == DOT:
        at = after
        code, after = character(text, at)
    return at


@inline_kernel
def _word_end(text: Array, at: int) -> int:
    code, after = character(text, at)
    while not _ENDS_WORD[code]:
        at = after
        code, after = character(text, at)
    bracketed_promotion = (
        code == LEFT_PAREN
        and is_letter(byte_at(text, at + 1))
        and byte_at(text, at + 2) == RIGHT_PAREN
    )
    return at + 3 if bracketed_promotion else at


@inline_kernel
def _punctuation(text: Array, at: int, code: int, after: int) -> tuple[int, int]:
    if code == LEFT_BRACE:
        return COMMENT, after
    if code == LEFT_PAREN:
        return OPEN, after
    if code == RIGHT_PAREN:
        return CLOSE, after
    if code == STAR:
        return RESULT, after
    if code == DOLLAR:
        return GLYPH, read_integer(text, after)[1]
    if code == SEMICOLON or (code == PERCENT and (at == 0 or is_line_break(text[at - 1]))):
        return GLYPH, line_end(text, at)
    if code in (DOT, COMMA) or (code == BACKSLASH and byte_at(text, after) == DOLLAR):
        return GLYPH, after
    if opens_tag(text, at):
        return TAG, after
    return WORD, _word_end(text, after)


@inline_kernel
def next_token(text: Array, at: int) -> tuple[int, int, int]:
    """Return the kind and the span of the next token.

    The span of a TAG or a COMMENT covers only its opening bracket. A GLYPH is anything that can be
    skipped: a NAG, a stray dot, or a comment that runs to the end of the line.
    """
    at = skip_space(text, at)
    code, after = character(text, at)
    if code == 0:
        return END, at, at
    if is_letter(code):
        return WORD, at, _word_end(text, after)
    if is_digit(code) or code == HALF:
        result, stop = read_result(text, at)
        if result != NO_RESULT:
            return RESULT, at, stop
        if code != ZERO:
            return NUMBER, at, _number_end(text, at)
    kind, stop = _punctuation(text, at, code, after)
    return kind, at, stop


@kernel
def looks_like_move(text: Array, start: int, stop: int) -> bool:
    """Return whether a word could be a move in some notation, even one that is not supported."""
    if stop - start <= 12:
        for at in range(start + 1, stop):
            is_rank = ONE <= text[at] <= ONE + 7 and not is_digit(byte_at(text, at + 1))
            if is_rank and is_letter(text[at - 1]):
                return True
    return False


@kernel
def move_follows(text: Array, at: int) -> bool:
    """Return whether the next token looks like a move."""
    kind, start, stop = next_token(text, at)
    return kind == WORD and looks_like_move(text, start, stop)
