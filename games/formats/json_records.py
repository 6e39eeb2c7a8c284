"""Find the games in a stream of JSON, under any key and at any depth.

Each game is decoded whole. The lists and objects around the games are walked one token at a time,
so that memory stays bounded and a bad record costs only itself.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, DamagedFileError, Fault
from plyscore.games.formats.entries import Entry, make_entry
from plyscore.games.formats.json_games import record_pgn

_REMARK = r"(?:#|//|```)[^\r\n]*+"  # a line that someone added, or that came with a paste
JSON_START = re.compile(
    rb"(\xef\xbb\xbf)?(?:\s|%b)*" % _REMARK.encode() + rb'(\[\s*)*\{\s*"[^"\n]*"\s*:'
)
_GAP = re.compile(rf"(?:[\s,:\ufeff]++|{_REMARK})*+")
_OBJECT = re.compile(r'\{\s{0,99}"([^"\\]{0,99})"')
_KEY = re.compile(r'\s*[{,]\s*(?=")("[^"]*"\s*:\s*)')
_KEY_AFTER_OBJECT = re.compile(r'\}\s*,\s*"[^"]*"\s*:\s*$')
_GAME_FIELD = re.compile(r'"(?:pgn|moves)"\s*:\s*"|"players"\s*:\s*\{\s*"(?:white|black)"')
_GAME_KEY = re.compile(r'"(?:pgn|moves|players|rated)"')
_UNFINISHED_TOKEN = re.compile(r"[\w.+\\-]*\s*")
_CLOSERS = {"[": "]", "{": "}"}
# A value is decoded from the first of these lengths of text that holds all of it.
_WINDOWS = (1 << 14, 1 << 17, 1 << 20, MAX_GAME_BYTES)
_LOOKAHEAD = _WINDOWS[0]
_MOST_WAITING = 1 << 20

_NOT_A_GAME = Fault("bad_record", "this record is not a game")
_NOT_JSON = Fault("bad_record", "this record is not valid JSON")
_decode = json.JSONDecoder().raw_decode


def _is_game(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    players = value.get("players")
    has_sides = isinstance(players, dict) and "white" in players
    return isinstance(value.get("pgn"), str) or (has_sides and "id" in value)


def _is_incomplete_game(value: Any) -> bool:
    return isinstance(value, dict) and (
        "pgn" in value or {"players", "id"} <= value.keys() or {"rules", "url"} <= value.keys()
    )


def _holds_games(value: Any) -> bool:
    unseen = [value]
    while unseen:
        if _is_game(item := unseen.pop()) or (item is not value and _is_incomplete_game(item)):
            return True
        if isinstance(item, dict | list):
            unseen += item.values() if isinstance(item, dict) else item
    return False


def _game_entry(game: dict[str, Any], text: str) -> Entry:
    try:
        return make_entry(record_pgn(game).encode(errors="replace"))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        detail = f"a field of this record is missing or malformed: {error!r}"
        return make_entry(text.encode(), Fault("bad_record", detail))


class _Outline(NamedTuple):
    """What the readable start of an object shows."""

    has_game_field: bool
    stops_in_container: bool


def _outline(text: str) -> _Outline:
    """Read an object's own fields up to the first one that is broken or unfinished."""
    at = 0
    while key := _KEY.match(text, at):
        if _GAME_FIELD.match(text, key.start(1)):
            return _Outline(True, False)
        try:
            at = _decode(text, key.end())[1]
        except (ValueError, RecursionError):
            return _Outline(False, text.startswith(("[", "{"), key.end()))
    return _Outline(False, False)


def _ran_out(error: Exception) -> bool:
    """Return whether decoding failed only because the text ended."""
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated string")
        or bool(_UNFINISHED_TOKEN.fullmatch(error.doc, error.pos))
    )


class _Text:
    """A stream of text with lookahead. Damage looks like its end, and is kept in `damage`."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.damage: DamagedFileError | None = None
        self._blocks = iter(blocks)
        self._text, self._at = "", 0

    def peek(self, size: int) -> str:
        """Return the next `size` characters, or fewer at the end of the stream."""
        try:
            while len(self._text) - self._at < size:
                block = next(self._blocks, None)
                if block is None:
                    break
                self._text, self._at = self._text[self._at :] + block.decode(), 0
        except DamagedFileError as error:
            self.damage = error
        return self._text[self._at : self._at + size]

    def skip(self, size: int) -> None:
        self._at += size


@dataclass
class _Container:
    """A list or object that is open. The file itself is one with no closer."""

    closer: str
    first_key: str | None = None  # the first key of its latest game, or None before any
    waiting: list[Entry] = field(default_factory=list)
    waiting_bytes: int = 0


class _Walker:
    """Yields an entry for each game or bad record in a stream."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._text = _Text(blocks)
        self._open = [_Container("")]
        self._has_games = False
        self._is_cut_off = False
        self._skipped_bad_text = False
        self._last_closer = ""

    def entries(self) -> Iterator[Entry]:
        while ahead := self._text.peek(256):
            if (gap := _GAP.match(ahead)) and gap.end():
                gap = _GAP.match(self._text.peek(_LOOKAHEAD)) or gap
                self._text.skip(gap.end())
            elif ahead[0] in "]}":
                self._close(ahead[0])
            elif ahead[0] == "[":
                self._enter("[")
            else:
                self._last_closer = ""
                yield from self._value()
        if self._text.damage:
            raise self._text.damage
        if self._has_games and (self._is_cut_off or self._is_left_open()):
            raise DamagedFileError("the JSON is cut off")

    def _is_left_open(self) -> bool:
        # Bad text may have hidden some closers, and then only the outermost one can be checked.
        return len(self._open) > 1 and not (
            self._skipped_bad_text and self._last_closer == self._open[1].closer
        )

    def _enter(self, opener: str) -> None:
        self._open.append(_Container(_CLOSERS[opener]))
        self._text.skip(1)

    def _close(self, closer: str) -> None:
        if closer == self._open[-1].closer:
            self._open.pop()
        self._last_closer = closer
        self._text.skip(1)

    def _value(self) -> Iterator[Entry]:
        """Read the next value, or step into it if it is only a wrapper around games."""
        for size in _WINDOWS:
            window = self._text.peek(size)
            try:
                value, stop = _decode(window)
            except (ValueError, RecursionError) as error:
                ran_out = _ran_out(error)
            else:
                yield from self._decoded(value, window[:stop])
                return
            can_grow = ran_out and len(window) == size < MAX_GAME_BYTES
            if self._is_wrapper(window, ran_out) and (not can_grow or _GAME_FIELD.search(window)):
                self._enter("{")
                return
            if not can_grow:
                break
        yield from self._bad_record(window, ran_out)

    def _is_wrapper(self, window: str, ran_out: bool) -> bool:
        """Return whether an object that cannot be decoded is no game itself, but may hold some."""
        start = _OBJECT.match(window)
        if window[0] != "{" or (start and start[1] == self._open[-1].first_key):
            return False
        outline = _outline(window)
        return outline.stops_in_container or (
            ran_out and not outline.has_game_field and bool(_GAME_FIELD.search(window))
        )

    def _decoded(self, value: Any, text: str) -> Iterator[Entry]:
        if not _is_game(value) and _holds_games(value):
            self._enter("{")
            return
        self._text.skip(len(text))
        if _is_game(value) or _is_incomplete_game(value):
            self._open[-1].first_key = next(iter(value))
            yield from self._game(_game_entry(value, text))
        else:
            yield from self._stray(text, _NOT_A_GAME)

    def _game(self, entry: Entry) -> Iterator[Entry]:
        self._has_games = True
        yield from self._open[-1].waiting
        self._open[-1].waiting.clear()
        yield entry

    def _stray(self, text: str, fault: Fault) -> Iterator[Entry]:
        """Reject a value that is no game, if it stands in a list of games or among their lines."""
        container = self._open[-1]
        if container.closer == "}":
            return
        entry = make_entry(text.encode(), fault)
        if container.first_key is not None:
            yield entry
        elif container.closer == "]" and container.waiting_bytes < _MOST_WAITING:
            container.waiting.append(entry)  # it counts only if a game follows in this list
            container.waiting_bytes += len(entry.text) + 100

    def _bad_record(self, window: str, ran_out: bool) -> Iterator[Entry]:
        start = _OBJECT.match(window)
        kept, size, resembles_game, last = list[str](), 0, False, ""
        for text in self._up_to_next_record(start[1] if start else self._open[-1].first_key):
            kept += [text] if size <= MAX_GAME_BYTES else []
            size += len(text)
            resembles_game = resembles_game or bool(_GAME_KEY.search(text))
            last = text.rstrip()[-1:] or last
        text = "".join(kept).rstrip().removesuffix(",")
        # If the window held all the rest and the record never ended, the file ends inside it.
        is_cut_off = ran_out and size == len(window) and not self._text.peek(1)
        self._is_cut_off |= is_cut_off
        self._skipped_bad_text, self._last_closer = True, last
        fault = CUT_OFF if is_cut_off else _NOT_JSON
        if resembles_game or (start and start[1] == self._open[-1].first_key):
            yield from self._game(make_entry(text.encode(), fault))
        else:
            yield from self._stray(text, fault)

    def _up_to_next_record(self, first_key: str | None) -> Iterator[str]:
        """Consume and yield text until an object starts that looks like the next record."""
        before = ""
        while ahead := self._text.peek(_LOOKAHEAD):
            if before and (start := _OBJECT.match(ahead)):
                # After a colon it is a field of the bad record, unless the games have keys too.
                has_key = self._open[-1].closer == "}" and _KEY_AFTER_OBJECT.search(before[-200:])
                is_sibling = start[1] == first_key and (has_key or before.rstrip()[-1:] != ":")
                if is_sibling or before[-1] in "\r\n" or _outline(ahead).has_game_field:
                    return
            following = ahead.find("{", 1)
            before = ahead[:following] if following > 0 else ahead
            self._text.skip(len(before))
            yield before


def json_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield an entry for each game or bad record. Raise DamagedFileError if the JSON is cut off."""
    return _Walker(blocks).entries()
