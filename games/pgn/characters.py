"""Read the characters of UTF-8 text, folding typographic forms to their ASCII equivalents."""

import math

import numpy as np

from plyscore.games.jit import Array, inline_kernel, kernel

SPACE, QUOTE, BACKSLASH, DOT, DASH, ZERO = b' "\\.-0'
HALF = 1  # stands for "½"
FOREIGN = 2  # stands for any character that has no meaning in notation

_FOLDS = {
    " ": "".join(map(chr, [*range(33), 0x85, 0xA0, *range(0x2000, 0x2010), 0x2028, 0x2029]))
    + "\u202f\u2060\u3000\ufeff",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    '"': "\u201c\u201d\u201e\u00ab\u00bb",
    ".": "\u2026",
    "x": "\u00d7",
    "+": "\u2020\u2021",
    "!": "\u203c\u2047\u2048\u2049\u00b1\u2213\u2a71\u2a72\u221e\u25a1\u2192\u2191\u21c6\u2a00",
    chr(HALF): "\u00bd",
    **dict(zip("KQRBNP", ["♔♚", "♕♛", "♖♜", "♗♝", "♘♞", "♙♟"], strict=True)),
}
_FOLDED = np.full(0x10000, FOREIGN, np.uint8)
_FOLDED[:128] = np.arange(128)
for _plain, _forms in _FOLDS.items():
    _FOLDED[[ord(form) for form in _forms]] = ord(_plain)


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
    lead = int(text[at])
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC0 or at + width > len(text):
        return FOREIGN, at + 1
    code = lead & (0x7F >> width)
    for index in range(at + 1, at + width):
        code = code << 6 | text[index] & 0x3F
    return (int(_FOLDED[code]) if code < 0x10000 else FOREIGN), at + width


@inline_kernel
def character(text: Array, at: int) -> tuple[int, int]:
    """Return the folded character at `at`, or 0 at the end, and where the next one starts."""
    if at >= len(text):
        return 0, at
    if text[at] < 128:
        return max(int(text[at]), SPACE), at + 1
    return _wide_character(text, at)


@inline_kernel
def byte_at(text: Array, at: int) -> int:
    """Return the byte at `at`, or 0 if that is outside the text."""
    return int(text[at]) if 0 <= at < len(text) else 0


@inline_kernel
def is_digit(code: int) -> bool:
    return ZERO <= code <= ZERO + 9


@inline_kernel
def is_letter(code: int) -> bool:
    return 97 <= code | 32 <= 122


@inline_kernel
def is_upper(code: int) -> bool:
    return 65 <= code <= 90


@inline_kernel
def is_line_break(code: int) -> bool:
    return code in (10, 13)


@inline_kernel
def starts_with(text: Array, at: int, word: Array) -> bool:
    """Return whether `word` starts at `at`, ignoring case."""
    for index in range(len(word)):  # noqa: SIM110 (kernels have no generators)
        if byte_at(text, at + index) | 32 != word[index] | 32:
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
    feeds = returns = 0
    for at in range(start, stop):
        feeds += text[at] == 10
        returns += text[at] == 13
    return feeds if feeds else returns


@inline_kernel
def read_integer(text: Array, at: int) -> tuple[int, int]:
    """Return the number that the digits at `at` spell, at most 10**15, and where they end."""
    value = 0
    while is_digit(byte_at(text, at)):
        value = min(10 * value + text[at] - ZERO, 10**15)
        at += 1
    return value, at


@inline_kernel
def read_decimal(text: Array, at: int) -> tuple[float, int]:
    """Return the unsigned number at `at` and its end. The number is NaN if there is none."""
    if not (
        is_digit(byte_at(text, at))
        or (byte_at(text, at) == DOT and is_digit(byte_at(text, at + 1)))
    ):
        return math.nan, at
    whole, at = read_integer(text, at)
    value, scale = float(whole), 1.0
    if byte_at(text, at) == DOT:
        at += 1
        while is_digit(byte_at(text, at)):
            if scale < 1e6:
                value, scale = 10 * value + (text[at] & 15), 10 * scale
            at += 1
    return value / scale, at
