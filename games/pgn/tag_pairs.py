"""Find the parts of one tag pair, such as [White "Tal"]."""

from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.characters import (
    BACKSLASH,
    LEFT_BRACKET,
    PERCENT,
    QUOTE,
    RIGHT_BRACKET,
    SPACE,
    byte_at,
    character,
    character_set,
    is_digit,
    is_letter,
    is_line_break,
    is_upper,
    skip_space_in_line,
)

_IS_SYMBOL_OF_NAME = character_set(b"_-+#=:")


@inline_kernel
def tag_name(text: Array, at: int) -> tuple[int, int]:
    """Return the span of the name after the bracket at `at`. It is empty if there is no name."""
    start = skip_space_in_line(text, at + 1)
    stop = start
    code = byte_at(text, stop)
    if not is_letter(code):
        return start, stop
    while is_letter(code) or is_digit(code) or _IS_SYMBOL_OF_NAME[code]:
        stop += 1
        code = byte_at(text, stop)
    return start, stop


@kernel
def opens_tag(text: Array, at: int) -> bool:
    """Return whether a bracket, a name and a quote start at `at`."""
    # The second test spares the many commands, such as [%clk 0:01:30], a search for a name.
    if text[at] != LEFT_BRACKET or byte_at(text, at + 1) == PERCENT:
        return False
    start, stop = tag_name(text, at)
    if start == stop:
        return False
    after_name, _ = character(text, skip_space_in_line(text, stop))
    return after_name == QUOTE


@kernel
def opens_unquoted_tag(text: Array, at: int) -> bool:
    """Return whether a line such as [White Tal] starts at `at`.

    Among moves such a line could be a remark, so it counts as a tag only in a header.
    """
    if text[at] != LEFT_BRACKET:
        return False
    name_start, name_stop = tag_name(text, at)
    if not is_upper(byte_at(text, name_start)) or byte_at(text, name_stop) != SPACE:
        return False
    # The next bracket must close the tag, and be the last thing on its line.
    for index in range(name_stop, len(text)):
        if is_line_break(text[index]) or text[index] == LEFT_BRACKET:
            return False
        if text[index] == RIGHT_BRACKET:
            after = skip_space_in_line(text, index + 1)
            return after == len(text) or is_line_break(text[after])
    return False


@inline_kernel
def is_escape(text: Array, at: int) -> bool:
    """Return whether the byte at `at` is a backslash that escapes the next one."""
    return text[at] == BACKSLASH and byte_at(text, at + 1) in (QUOTE, BACKSLASH)


@kernel
def tag_value(text: Array, name_stop: int) -> tuple[int, int, int]:
    """Return the span of the value after a tag's name, and where the tag ends.

    A quote closes the value only before a bracket, because many programs do not escape quotes.
    """
    start = skip_space_in_line(text, name_stop)
    code, after = character(text, start)
    if code == QUOTE:
        start = after
    at = start
    while at < len(text) and not is_line_break(text[at]):
        code, after = character(text, at)
        if is_escape(text, at):
            after += 1
        elif code == QUOTE:
            bracket = skip_space_in_line(text, after)
            if byte_at(text, bracket) == RIGHT_BRACKET:
                return start, at, bracket + 1
        at = after

    # The tag is not closed properly, so its value is the rest of the line, trimmed.
    stop = at
    while stop > start and (text[stop - 1] <= SPACE or text[stop - 1] in (QUOTE, RIGHT_BRACKET)):
        stop -= 1
    return start, stop, at


@kernel
def tag_end(text: Array, at: int) -> int:
    """Return where the tag that opens at `at` ends."""
    _, name_stop = tag_name(text, at)
    _, _, end = tag_value(text, name_stop)
    return end
