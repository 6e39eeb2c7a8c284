"""Divide a stream of PGN into one entry for each game, in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, TOO_LARGE, DamagedFileError, Fault
from plyscore.games.pgn.boundaries import find_games, shorten_game
from plyscore.games.pgn.characters import as_text

_BYTES_KEPT_OF_LARGE_GAME = 1 << 16
_FEWEST_BYTES_OF_A_GAME = len("e4*")


class Entry(NamedTuple):
    """One game as PGN in UTF-8. Every format is converted to this before it is parsed."""

    text: bytes
    fault: Fault | None = None


def make_entry(text: bytes, fault: Fault | None = None) -> Entry:
    """Return an entry for this text. A game over the size limit is shortened and rejected."""
    if len(text) > MAX_GAME_BYTES:
        # The cut may fall inside a character, which is then dropped.
        start = text[:_BYTES_KEPT_OF_LARGE_GAME].decode(errors="ignore")
        return Entry(start.encode(), TOO_LARGE)
    return Entry(text, fault)


class _Splitter:
    """Finds the games in blocks of text, and holds back the last one until it is complete."""

    def __init__(self) -> None:
        self._held = b""  # The text after the last complete game.
        self._game_start = 0  # Where the unfinished game starts in that text.
        self._is_already_rejected = False  # Whether that game has been yielded as too large.

    def feed(self, block: bytes, final: bool = False) -> Iterator[Entry]:
        """Add a block, and yield the games that it completes. `final` means that no more follow."""
        text = self._held + block
        most_games = len(text) // _FEWEST_BYTES_OF_A_GAME + 1
        buffer = np.empty((most_games, 2), np.int64)
        count, unfinished_start = find_games(as_text(text), final, buffer)
        used = 0
        for start, stop in buffer[:count].tolist():
            if self._is_already_rejected:
                self._is_already_rejected = False
            else:
                yield make_entry(text[start:stop].rstrip())
            used = stop
        self._held = text[used:]
        self._game_start = unfinished_start - used
        if len(self._held) > MAX_GAME_BYTES:
            yield from self._free_memory()

    def reject_unfinished(self, fault: Fault) -> Iterator[Entry]:
        """Yield the game that is held back, if there is one, as rejected for `fault`."""
        game = self._held[self._game_start :].rstrip()
        if game and not self._is_already_rejected:
            yield make_entry(game, fault)

    def _free_memory(self) -> Iterator[Entry]:
        """Drop the text before the unfinished game, and most of that game if it is too large."""
        game = self._held[self._game_start :]
        if len(game) > MAX_GAME_BYTES:
            yield from self.reject_unfinished(TOO_LARGE)
            self._is_already_rejected = True
            game = shorten_game(game, _BYTES_KEPT_OF_LARGE_GAME)
        self._held = game
        self._game_start = 0


def pgn_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield an entry for each game. If the stream is damaged, the last one is cut off."""
    splitter = _Splitter()
    try:
        for block in blocks:
            yield from splitter.feed(block)
    except DamagedFileError:
        yield from splitter.feed(b"\n")  # This completes a game whose result came just in time.
        yield from splitter.reject_unfinished(CUT_OFF)
        raise
    yield from splitter.feed(b"", final=True)
