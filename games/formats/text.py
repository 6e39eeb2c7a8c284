"""Turn a stream of bytes into blocks of UTF-8 text."""

import codecs
import re
from collections.abc import Iterable, Iterator

from plyscore.games.faults import DamagedFileError

DEFAULT_ENCODING = "cp1252"
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_BLOCK_BYTES = 1 << 20
_NON_ASCII_TO_LINE_END = re.compile(rb"[\x80-\xff][^\r\n]*")
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))


class TextDecoder:
    """Reads text as UTF-8 where it is valid UTF-8, and in `encoding` where it is not.

    Afterwards `used` names the encoding that was needed, or is None if all the text was UTF-8.
    An unknown encoding raises LookupError.
    """

    def __init__(self, encoding: str | None = None) -> None:
        encoding = encoding or DEFAULT_ENCODING
        # `lookup` would also accept a codec that does not give text, such as base64. This does not.
        b"?".decode(encoding, "replace")
        self.encoding = codecs.lookup(encoding).name
        self.used: str | None = None

    def wide_encoding(self, head: bytes) -> str | None:
        """Return the encoding of a stream in UTF-16 or UTF-32, or None for any other stream."""
        for encoding, marks in BYTE_ORDER_MARKS.items():
            if head.startswith(marks):
                return encoding
        # With no mark, the user must have named such an encoding, and the stream must look like it.
        is_named = self.encoding.startswith(("utf-16-", "utf-32-"))
        looks_wide = b"\0" in head[:8]
        return self.encoding if is_named and looks_wide else None

    def recode_stream(self, chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        """Convert a whole stream from `encoding` to UTF-8."""
        self.used = encoding
        return map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield blocks of UTF-8 that end between lines, or between words in a very long line."""
        held = bytearray()
        try:
            for chunk in chunks:
                held += chunk
                if len(held) >= _BLOCK_BYTES:
                    cut = _block_end(held)
                    yield self._to_utf8(bytes(memoryview(held)[:cut]))
                    held = held[cut:]
        except DamagedFileError:
            yield self._to_utf8(bytes(held))
            raise
        yield self._to_utf8(bytes(held))

    def _to_utf8(self, lines: bytes) -> bytes:
        """Convert line by line, since a file that was made with `cat` can mix encodings."""
        if lines.isascii():
            return lines
        # Each of the joined files may start with a byte order mark. Looking for its first byte is
        # much faster than looking for all three.
        may_have_marks = codecs.BOM_UTF8[0] in lines
        files = lines.split(codecs.BOM_UTF8) if may_have_marks else [lines]
        if not _is_utf8(lines):
            files = [_NON_ASCII_TO_LINE_END.sub(self._recode, text) for text in files]
        return b"".join(files)

    def _recode(self, match: re.Match[bytes]) -> bytes:
        text = match[0]
        if _is_utf8(text):
            return text
        self.used = self.encoding
        return text.decode(self.encoding, "replace").encode()


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _block_end(held: bytearray) -> int:
    """Return where to cut `held`: after its last line, or word, or comma, or ASCII character."""
    for separators in (b"\n\r", b" ", b","):
        last_separator = max(held.rfind(separator) for separator in separators)
        if last_separator >= 0:
            return last_separator + 1
    return len(held.rstrip(_NON_ASCII_BYTES)) or len(held)
