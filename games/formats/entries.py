"""Divide a stream of PGN into one entry for each game, in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, TOO_LARGE, DamagedFileError, Fault
from plyscore.games.pgn.boundaries import find_games, shorten_game
from plyscore.games.pgn.characters import as_text

_KEPT_OF_LARGE_GAME = 1 << 16


class Entry(NamedTuple):
    """One game as PGN in UTF-8. Every format is converted to this before it is parsed."""

    text: bytes
    fault: Fault | None = None


def make_entry(text: bytes, fault: Fault | None = None) -> Entry:
    """Return an entry for this text. A game over the size limit is shortened and rejected."""
    if len(text) > MAX_GAME_BYTES:
        return Entry(text[:_KEPT_OF_LARGE_GAME].decode(errors="ignore").encode(), TOO_LARGE)
    return Entry(text, fault)


class _Splitter:
    """Finds the games in blocks of text, and holds back the last one until it is complete."""

    def __init__(self) -> None:
        self._held = b""
        self._game_start = 0
        self._in_large_game = False

    def feed(self, block: bytes, final: bool = False) -> Iterator[Entry]:
        """Add a block, and yield the games that it completes. `final` means that no more follow."""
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
        """Yield the game that is held back, if there is one, as rejected for `fault`."""
        game = self._held[self._game_start :].rstrip()
        if game and not self._in_large_game:
            yield make_entry(game, fault)

    def _shed(self) -> Iterator[Entry]:
        """Free memory by dropping text between games, or most of a game that is too large."""
        game = self._held[self._game_start :]
        if len(game) > MAX_GAME_BYTES:
            yield from self.unfinished(TOO_LARGE)
            game = shorten_game(game, _KEPT_OF_LARGE_GAME)
            self._in_large_game = True
        self._held, self._game_start = game, 0


def pgn_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield an entry for each game. If the stream is damaged, the last one is cut off."""
    splitter = _Splitter()
    try:
        for block in blocks:
            yield from splitter.feed(block)
    except DamagedFileError:
        yield from splitter.feed(b"\n")
        yield from splitter.unfinished(CUT_OFF)
        raise
    yield from splitter.feed(b"", final=True)
