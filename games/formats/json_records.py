"""Find the games in a stream of JSON, under any key and at any depth.

Each game is decoded whole. The lists and objects around the games are walked one token at a time,
so that memory stays bounded and a bad record costs only itself. An object that has games inside
it, such as {"games": [...]}, is called a *wrapper*.

Where text cannot be decoded, a first key is the main clue to what it is. The games of one list were
written by one program, so they all start with the same key.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, DamagedFileError, Fault
from plyscore.games.formats import json_fragments as fragments
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.json_games import has_keys_of_a_game, holds_games, is_game, record_pgn

# This is a line that someone added, or that came with a paste.
_REMARK = r"(?:#|//|```)[^\r\n]*+"
# A file is JSON if it starts with an object's first key. Before that there may be a byte order
# mark, remarks, and the openings of lists.
JSON_START = re.compile(
    rb"(\xef\xbb\xbf)?(?:\s|%b)*" % _REMARK.encode() + rb'(\[\s*)*\{\s*"[^"\n]*"\s*:'
)
# This is what may lie between two values. The key of an object's field is read as a value too.
_GAP = re.compile(rf"(?:[\s,:\ufeff]++|{_REMARK})++")
_ENDS_IN_KEY_AFTER_OBJECT = re.compile(r'\}\s*,\s*"[^"]*"\s*:\s*$')

# Looking ahead copies the text, so the walker looks no further than it must.
_GLANCE = 256
_LOOKAHEAD = 1 << 14
_LOOKBEHIND = 200
# A value is decoded from the first of these lengths of text that holds all of it.
_WINDOW_SIZES = (_LOOKAHEAD, 1 << 17, 1 << 20, MAX_GAME_BYTES)

_MOST_WAITING_BYTES = 1 << 20
_BYTES_OF_AN_EMPTY_ENTRY = 100

_NOT_A_GAME = Fault("bad_record", "this record is not a game")
_NOT_JSON = Fault("bad_record", "this record is not valid JSON")


def _game_entry(game: dict[str, Any], text: str) -> Entry:
    try:
        return make_entry(record_pgn(game).encode(errors="replace"))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        detail = f"a field of this record is missing or malformed: {error!r}"
        return make_entry(text.encode(), Fault("bad_record", detail))


class _Text:
    """A stream of text with lookahead. Damage looks like its end, and is kept in `damage`."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.damage: DamagedFileError | None = None
        self._blocks = iter(blocks)
        self._buffer = ""
        self._at = 0

    def peek(self, size: int) -> str:
        """Return the next `size` characters, or fewer at the end of the stream."""
        try:
            while len(self._buffer) - self._at < size:
                block = next(self._blocks, None)
                if block is None:
                    break
                self._buffer = self._buffer[self._at :] + block.decode()
                self._at = 0
        except DamagedFileError as error:
            self.damage = error
        return self._buffer[self._at : self._at + size]

    def skip(self, size: int) -> None:
        self._at += size


@dataclass
class _Container:
    """A list or a wrapper that the walker is inside. The file itself is one with no closer."""

    closer: str
    first_key_of_games: str | None = None  # This is None until a game has been decoded here.
    # The values before a list's first game wait here. They are bad records only if a game follows.
    waiting: list[Entry] = field(default_factory=list)
    waiting_bytes: int = 0


class _Walker:
    """Yields an entry for each game or bad record in a stream."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._text = _Text(blocks)
        self._containers = [_Container(closer="")]  # The innermost is the last.
        self._has_games = False
        self._ends_inside_record = False
        self._skipped_bad_text = False
        self._last_character = ""  # This is known only after a closer or bad text.

    @property
    def _container(self) -> _Container:
        return self._containers[-1]

    def entries(self) -> Iterator[Entry]:
        while ahead := self._text.peek(_GLANCE):
            if _GAP.match(ahead):
                self._skip_gap()
            elif ahead[0] in "]}":
                self._leave(closer=ahead[0])
            elif ahead[0] == "[":
                self._enter(closer="]")
            else:
                self._last_character = ""
                yield from self._read_value()
        if self._text.damage:
            raise self._text.damage
        if self._has_games and (self._ends_inside_record or self._ends_inside_container()):
            raise DamagedFileError("the JSON is cut off")

    def _ends_inside_container(self) -> bool:
        _, *still_open = self._containers
        if not still_open:
            return False
        if self._skipped_bad_text:
            # Bad text may have hidden some closers, so only the outermost one can be checked.
            return self._last_character != still_open[0].closer
        return True

    def _skip_gap(self) -> None:
        gap = _GAP.match(self._text.peek(_LOOKAHEAD))
        if gap:
            self._text.skip(gap.end())

    def _enter(self, closer: str) -> None:
        self._containers.append(_Container(closer))
        self._text.skip(1)

    def _leave(self, closer: str) -> None:
        if closer == self._container.closer:
            self._containers.pop()
        self._last_character = closer
        self._text.skip(1)

    def _read_value(self) -> Iterator[Entry]:
        """Read the next value, or step into it if it is a wrapper.

        Ever longer windows of text are tried, until the value fits or proves to be broken. A
        wrapper may be as large as the file, so it is entered as soon as a game shows inside it.
        """
        for size in _WINDOW_SIZES:
            window = self._text.peek(size)
            try:
                value, length = fragments.decode_first_value(window)
            except (ValueError, RecursionError) as error:
                ran_out = fragments.ran_out_of_text(error)
            else:
                yield from self._read_decoded(value, window[:length])
                return
            may_fit_in_longer_window = ran_out and len(window) == size and size < MAX_GAME_BYTES
            can_be_judged = not may_fit_in_longer_window or fragments.has_game_field(window)
            if can_be_judged and self._is_wrapper(window, ran_out):
                self._enter(closer="}")
                return
            if not may_fit_in_longer_window:
                break
        yield from self._read_bad_record(window, ran_out)

    def _starts_as_the_games_do(self, text: str) -> bool:
        key = fragments.first_key(text)
        return key is not None and key == self._container.first_key_of_games

    def _is_wrapper(self, window: str, ran_out: bool) -> bool:
        """Return whether a value that cannot be decoded is no game itself, but may hold some."""
        if not window.startswith("{") or self._starts_as_the_games_do(window):
            return False
        outline = fragments.outline(window)
        if outline.is_game:
            return False
        return outline.breaks_in_container or (ran_out and fragments.has_game_field(window))

    def _read_decoded(self, value: Any, text: str) -> Iterator[Entry]:
        if not is_game(value) and holds_games(value):
            self._enter(closer="}")
            return
        self._text.skip(len(text))
        if has_keys_of_a_game(value):
            self._container.first_key_of_games = next(iter(value))
            yield from self._report_game(_game_entry(value, text))
        else:
            yield from self._report_other_value(text, _NOT_A_GAME)

    def _report_game(self, entry: Entry) -> Iterator[Entry]:
        self._has_games = True
        yield from self._container.waiting
        self._container.waiting.clear()
        yield entry

    def _report_other_value(self, text: str, fault: Fault) -> Iterator[Entry]:
        """Reject a value that is no game, if it stands in a list of games or among their lines."""
        container = self._container
        if container.closer == "}":
            return  # It is one of a wrapper's keys or other fields.
        entry = make_entry(text.encode(), fault)
        if container.first_key_of_games is not None:
            yield entry
        elif container.closer == "]" and container.waiting_bytes < _MOST_WAITING_BYTES:
            container.waiting.append(entry)
            container.waiting_bytes += len(entry.text) + _BYTES_OF_AN_EMPTY_ENTRY

    def _read_bad_record(self, window: str, ran_out: bool) -> Iterator[Entry]:
        """Reject the value that starts `window` and cannot be decoded, up to the next record."""
        first_key = fragments.first_key(window)
        if first_key is None:
            first_key = self._container.first_key_of_games
        is_meant_as_game = self._starts_as_the_games_do(window)
        kept_pieces = []
        length = 0
        for piece in self._pieces_before_next_record(first_key):
            if length <= MAX_GAME_BYTES:
                kept_pieces.append(piece)
            length += len(piece)
            if fragments.has_game_key(piece):
                is_meant_as_game = True
            if piece.strip():
                self._last_character = piece.rstrip()[-1]
        self._skipped_bad_text = True

        fault = _NOT_JSON
        # If the window held all the rest and the record never ended, the file ends inside it.
        if ran_out and length == len(window) and not self._text.peek(1):
            self._ends_inside_record = True
            fault = CUT_OFF
        text = "".join(kept_pieces).rstrip().removesuffix(",")
        if is_meant_as_game:
            yield from self._report_game(make_entry(text.encode(), fault))
        else:
            yield from self._report_other_value(text, fault)

    def _pieces_before_next_record(self, first_key: str | None) -> Iterator[str]:
        """Consume and yield the text of a bad record, in pieces that each end before a brace."""
        piece = ""
        while ahead := self._text.peek(_LOOKAHEAD):
            if piece and self._starts_next_record(piece, ahead, first_key):
                return
            next_brace = ahead.find("{", 1)
            piece = ahead if next_brace == -1 else ahead[:next_brace]
            self._text.skip(len(piece))
            yield piece

    def _starts_next_record(self, before: str, ahead: str, first_key: str | None) -> bool:
        """Return whether `ahead` starts a new record, and not an object inside the bad one.

        It does if it starts a line, or is plainly a game, or has the bad record's `first_key` and
        is not the value of one of its fields.
        """
        key = fragments.first_key(ahead)
        if key is None:
            return False
        if before.endswith(("\r", "\n")) or fragments.outline(ahead).is_game:
            return True
        if key != first_key:
            return False
        if not before.rstrip().endswith(":"):
            return True
        # In a wrapper such as {"1": {...}, "2": {...}}, each game follows a key and a colon too.
        is_in_wrapper = self._container.closer == "}"
        return is_in_wrapper and bool(_ENDS_IN_KEY_AFTER_OBJECT.search(before[-_LOOKBEHIND:]))


def json_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield an entry for each game or bad record. Raise DamagedFileError if the JSON is cut off."""
    return _Walker(blocks).entries()
