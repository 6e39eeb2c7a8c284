"""Read the characters of UTF-8 text, folding typographic forms to their ASCII equivalents.

A folded character always fits in one byte, which is called its code.
"""

import numpy as np

from plyscore.games.jit import Array, inline_kernel, kernel

BACKSLASH = ord("\\")
COLON = ord(":")
COMMA = ord(",")
DASH = ord("-")
DOLLAR = ord("$")
DOT = ord(".")
HASH = ord("#")
LEFT_BRACE = ord("{")
LEFT_BRACKET = ord("[")
LEFT_PAREN = ord("(")
PERCENT = ord("%")
PLUS = ord("+")
QUOTE = ord('"')
RIGHT_BRACE = ord("}")
RIGHT_BRACKET = ord("]")
RIGHT_PAREN = ord(")")
SEMICOLON = ord(";")
SLASH = ord("/")
SPACE = ord(" ")
STAR = ord("*")
ZERO = ord("0")
ONE = ord("1")
TWO = ord("2")
FIVE = ord("5")
LOWER_A = ord("a")
_LOWER_Z = ord("z")
_UPPER_A = ord("A")
_UPPER_Z = ord("Z")
_LINE_FEED = ord("\n")
_CARRIAGE_RETURN = ord("\r")

# Control characters are folded to spaces, which leaves their codes free for these three.
END_OF_TEXT = 0
HALF = 1  # This stands for "½".
_FOREIGN = 2  # This stands for any character that has no meaning in notation.

_ASCII_CHARACTERS = 0x80
_CASE_BIT = 0x20  # An ASCII letter differs from its capital by this bit alone.
_FOLDABLE_CHARACTERS = 0x10000

_CONTROLS = "".join(map(chr, range(SPACE)))
_TYPOGRAPHIC_SPACES = "".join(map(chr, range(0x2000, 0x2010)))
_FORMS_OF = {
    " ": _CONTROLS + _TYPOGRAPHIC_SPACES + "\x85\xa0\u2028\u2029\u202f\u2060\u3000\ufeff",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",  # hyphens, dashes and the minus sign
    '"': "“”„«»",
    ".": "…",
    "x": "×",
    "+": "†‡",
    "!": "‼⁇⁈⁉±∓⩱⩲∞□→↑⇆⨀",  # the symbols with which annotators judge moves and positions
    chr(HALF): "½",
    "K": "♔♚",
    "Q": "♕♛",
    "R": "♖♜",
    "B": "♗♝",
    "N": "♘♞",
    "P": "♙♟",
}


def _folding_table() -> Array:
    """Return the code that each Unicode character is folded to."""
    table = np.full(_FOLDABLE_CHARACTERS, _FOREIGN, np.uint8)
    table[:_ASCII_CHARACTERS] = np.arange(_ASCII_CHARACTERS)
    for plain, forms in _FORMS_OF.items():
        table[[ord(form) for form in forms]] = ord(plain)
    return table


_FOLDED = _folding_table()


def character_set(characters: bytes) -> Array:
    """Return a table that is true at the index of each of these bytes."""
    return np.isin(np.arange(256), list(characters))


def as_text(data: bytes | memoryview) -> Array:
    """Return bytes as the array that kernels take.

    It is always read-only, so that each kernel is compiled for only one type.
    """
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)


@kernel
def _wide_character(text: Array, at: int) -> tuple[int, int]:
    """Decode a character of several bytes. Return its code, and where the next one starts.

    In UTF-8 the first byte starts with as many ones as the character has bytes, and then a zero.
    Its other bits, and the low six bits of each later byte, spell the character.
    """
    first_byte = int(text[at])
    if first_byte < 0b1100_0000:  # This byte is from the middle of a character.
        return _FOREIGN, at + 1
    if first_byte < 0b1110_0000:
        width = 2
    elif first_byte < 0b1111_0000:
        width = 3
    else:
        width = 4
    stop = at + width
    if stop > len(text):
        return _FOREIGN, at + 1
    code_point = first_byte & (0b0111_1111 >> width)
    for index in range(at + 1, stop):
        code_point = (code_point << 6) | (text[index] & 0b0011_1111)
    if code_point >= _FOLDABLE_CHARACTERS:
        return _FOREIGN, stop
    return int(_FOLDED[code_point]), stop


@inline_kernel
def character(text: Array, at: int) -> tuple[int, int]:
    """Return the code of the character at `at`, or END_OF_TEXT, and where the next one starts."""
    if at >= len(text):
        return END_OF_TEXT, at
    if text[at] < _ASCII_CHARACTERS:
        code = max(int(text[at]), SPACE)  # The bytes below a space are the control characters.
        return code, at + 1
    return _wide_character(text, at)


@inline_kernel
def byte_at(text: Array, at: int) -> int:
    """Return the byte at `at` without folding it, or END_OF_TEXT if that is outside the text."""
    return int(text[at]) if 0 <= at < len(text) else END_OF_TEXT


@inline_kernel
def to_lower(code: int) -> int:
    """Return a letter in lower case. Digits and dots stay the same, but other codes may change."""
    return code | _CASE_BIT


@inline_kernel
def is_digit(code: int) -> bool:
    return ZERO <= code <= ZERO + 9


@inline_kernel
def is_letter(code: int) -> bool:
    return LOWER_A <= to_lower(code) <= _LOWER_Z


@inline_kernel
def is_upper(code: int) -> bool:
    return _UPPER_A <= code <= _UPPER_Z


@inline_kernel
def is_rank(code: int) -> bool:
    """Return whether a code is a digit from 1 to 8."""
    return ONE <= code < ONE + 8


@inline_kernel
def is_line_break(code: int) -> bool:
    return code in (_LINE_FEED, _CARRIAGE_RETURN)


@inline_kernel
def starts_with(text: Array, at: int, word: Array) -> bool:
    """Return whether `word`, which is in lower case, starts at `at` in either case."""
    for index in range(len(word)):  # noqa: SIM110 (kernels have no generators)
        if to_lower(byte_at(text, at + index)) != word[index]:
            return False
    return True


@inline_kernel
def skip_space(text: Array, at: int) -> int:
    """Return the offset of the first character from `at` that is not white space."""
    code, after = character(text, at)
    while code == SPACE:
        at = after
        code, after = character(text, at)
    return at


@inline_kernel
def skip_space_in_line(text: Array, at: int) -> int:
    """Skip white space as `skip_space` does, but stop at a line break."""
    code, after = character(text, at)
    while code == SPACE and not is_line_break(text[at]):
        at = after
        code, after = character(text, at)
    return at


@kernel
def line_end(text: Array, at: int) -> int:
    """Return the offset of the next line break, or the end of the text."""
    while at < len(text) and not is_line_break(text[at]):
        at += 1
    return at


@kernel
def line_breaks(text: Array, start: int, stop: int) -> int:
    """Return the number of line endings in a span, whether they are LF, CR LF or CR."""
    feeds = 0
    returns = 0
    for at in range(start, stop):
        if text[at] == _LINE_FEED:
            feeds += 1
        elif text[at] == _CARRIAGE_RETURN:
            returns += 1
    return feeds if feeds else returns


@inline_kernel
def has_empty_line(text: Array, start: int, stop: int) -> bool:
    """Return whether the space between two tokens holds an empty line."""
    return line_breaks(text, start, stop) > 1
