"""A stream of PGN becomes one entry for each game, in bounded memory."""

import contextlib
import logging
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from games.boundaries import find_games
from games.characters import as_text
from games.faults import CUT_OFF, MAX_GAME_BYTES, TOO_LARGE, DamagedFileError, Fault

_BLOCK_BYTES = 1 << 20
_KEPT_OF_LARGE_GAME = 1 << 16
_NON_ASCII_TO_LINE_END = re.compile(rb"[\x80-\xff][^\r\n]*")
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of a lone byte-order mark


class Entry(NamedTuple):
    """One game as PGN in UTF-8. Every format is read by way of this."""

    text: bytes
    fault: Fault | None = None


def make_entry(text: bytes, fault: Fault | None = None) -> Entry:
    if len(text) > MAX_GAME_BYTES:
        return Entry(text[:_KEPT_OF_LARGE_GAME].decode(errors="ignore").encode(), TOO_LARGE)
    return Entry(text, fault)


def _recode(match: re.Match[bytes]) -> bytes:
    from bs4.dammit import UnicodeDammit  # slow to import, and most archives are ASCII

    decoded = UnicodeDammit(match[0], ["utf-8", "windows-1252", "latin-1"])
    return str(decoded.unicode_markup).encode()


def _to_utf8(lines: bytes | bytearray) -> bytes:
    """Line by line, since a file made with `cat` can hold several encodings."""
    with contextlib.suppress(UnicodeDecodeError):  # most blocks need nothing
        if lines.isascii() or "\ufeff" not in lines.decode():
            return bytes(lines)
    each = bytes(lines).splitlines(keepends=True)
    recode = partial(_NON_ASCII_TO_LINE_END.sub, _recode)
    return b"".join([line if line.isascii() else recode(line) for line in each])


def text_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks of UTF-8 that end between lines, or between words where a line is very long."""
    held = bytearray()
    try:
        for chunk in chunks:
            held += chunk
            if len(held) >= _BLOCK_BYTES:
                cut = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1 or held.rfind(b" ") + 1
                yield _to_utf8(held[: cut or None])
                del held[: cut or None]
    except DamagedFileError:
        yield _to_utf8(held)
        raise
    yield _to_utf8(held)


class _Splitter:
    """Holds back the last game of each block until it is known to be whole."""

    def __init__(self) -> None:
        self._held = b""
        self._game_start = 0
        self._in_large_game = False

    def feed(self, block: bytes, final: bool = False) -> Iterator[Entry]:
        text = self._held + block
        spans = np.empty((len(text) // 4 + 1, 2), np.int64)
        count, unfinished = find_games(as_text(text), final, spans)
        for start, stop in spans[int(self._in_large_game) : count].tolist():
            yield make_entry(text[start:stop].rstrip())
        used = int(spans[count - 1, 1]) if count else 0
        self._held, self._game_start = text[used:], unfinished - used
        self._in_large_game &= count == 0
        if len(self._held) > MAX_GAME_BYTES:
            yield from self._shed()

    def unfinished(self, fault: Fault) -> Iterator[Entry]:
        game = self._held[self._game_start :].rstrip()
        if game and not self._in_large_game:
            yield make_entry(game, fault)

    def _shed(self) -> Iterator[Entry]:
        """Drop prose, or all but the end of a game past the limit."""
        game = self._held[self._game_start :]
        if len(game) > MAX_GAME_BYTES:
            yield from self.unfinished(TOO_LARGE)
            cut = game.rfind(b" ", 0, -_KEPT_OF_LARGE_GAME)
            cut = max(cut, len(game) - 2 * _KEPT_OF_LARGE_GAME)
            in_comment = game.rfind(b"{", 0, cut) > game.rfind(b"}", 0, cut)
            # A stand-in for the dropped part, which leaves the scanner in the same state.
            game = (
                b'[A ""] ' * game.startswith(b"[") + b"1. e4 e5 " + b"{" * in_comment + game[cut:]
            )
            self._in_large_game = True
        self._held, self._game_start = game, 0


def pgn_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    splitter = _Splitter()
    try:
        for block in blocks:
            yield from splitter.feed(block)
    except DamagedFileError:
        yield from splitter.feed(b"\n")
        yield from splitter.unfinished(CUT_OFF)
        raise
    yield from splitter.feed(b"", final=True)
