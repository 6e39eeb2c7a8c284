"""A stream of PGN becomes one entry for each game, in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, TOO_LARGE, DamagedFileError, Fault
from plyscore.games.pgn.boundaries import find_games, shorten_game
from plyscore.games.pgn.characters import as_text

_KEPT_OF_LARGE_GAME = 1 << 16


class Entry(NamedTuple):
    """One game as PGN in UTF-8. Every format is read by way of this."""

    text: bytes
    fault: Fault | None = None


def make_entry(text: bytes, fault: Fault | None = None) -> Entry:
    if len(text) > MAX_GAME_BYTES:
        return Entry(text[:_KEPT_OF_LARGE_GAME].decode(errors="ignore").encode(), TOO_LARGE)
    return Entry(text, fault)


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
            game = shorten_game(game, _KEPT_OF_LARGE_GAME)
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
