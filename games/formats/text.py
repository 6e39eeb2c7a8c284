"""Turn a stream of bytes into blocks of UTF-8 text."""

import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator

from plyscore.games.faults import DamagedFileError

DEFAULT_ENCODING = "cp1252"
_BLOCK_BYTES = 1 << 20
_NON_ASCII_TO_LINE_END = re.compile(rb"[\x80-\xff][^\r\n]*")


class TextDecoder:
    """Reads text as UTF-8 where it is valid UTF-8, and in `encoding` where it is not.

    Afterwards `used` names the encoding that was needed, or is None if all the text was UTF-8.
    An unknown encoding raises LookupError.
    """

    def __init__(self, encoding: str | None = None) -> None:
        b"?".decode(encoding or DEFAULT_ENCODING, "replace")  # refuses codecs such as base64
        self.encoding = codecs.lookup(encoding or DEFAULT_ENCODING).name
        self.used: str | None = None

    def wide_encoding(self, head: bytes) -> str | None:
        """Return the encoding of a stream in UTF-16 or UTF-32, or None for any other stream."""
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-32" if head.startswith(codecs.BOM_UTF32_LE) else "utf-16"
        is_wide = self.encoding.startswith(("utf-16-", "utf-32-"))
        return self.encoding if is_wide and b"\0" in head[:8] else None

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
        # Looking for one byte is much faster than looking for three.
        joined_files = lines.split(codecs.BOM_UTF8) if codecs.BOM_UTF8[0] in lines else [lines]
        with contextlib.suppress(UnicodeDecodeError):
            lines.decode()
            return b"".join(joined_files)
        return b"".join(_NON_ASCII_TO_LINE_END.sub(self._recode, text) for text in joined_files)

    def _recode(self, match: re.Match[bytes]) -> bytes:
        try:
            match[0].decode()
        except UnicodeDecodeError:
            self.used = self.encoding
            return match[0].decode(self.encoding, "replace").encode()
        return match[0]


def _block_end(held: bytearray) -> int:
    """Find the last place where `held` can be cut without splitting a character."""
    for separators in (b"\n\r", b" ", b","):
        if cut := max(map(held.rfind, separators)) + 1:
            return cut
    return len(held.rstrip(bytes(range(0x80, 0x100)))) or len(held)
