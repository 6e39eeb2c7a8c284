"""Tell what a piece of JSON is, although it is broken or unfinished and so cannot be decoded."""

import json
import re
from typing import NamedTuple

# This returns the value at the start of a text, or at an index in it, and where the value ends.
decode_first_value = json.JSONDecoder().raw_decode

_START_OF_OBJECT = re.compile(r'\{\s{0,99}"(?P<first_key>[^"\\]{0,99})"')
_NEXT_KEY = re.compile(r'\s*[{,]\s*(?P<key>"[^"]*"\s*:\s*)')
# Only a game has one of these keys with such a value. A tournament's "players" is a list.
_GAME_FIELD = re.compile(r'"(?:pgn|moves)"\s*:\s*"|"players"\s*:\s*\{\s*"(?:white|black)"')
_GAME_KEY = re.compile(r'"(?:pgn|moves|players|rated)"')
_UNFINISHED_TOKEN = re.compile(r"[\w.+\\-]*\s*")


def first_key(text: str) -> str | None:
    """Return the first key of the object that `text` starts with, if it starts with one."""
    match = _START_OF_OBJECT.match(text)
    return match["first_key"] if match else None


def has_game_field(text: str) -> bool:
    """Return whether the moves or the players of a game are anywhere in `text`."""
    return bool(_GAME_FIELD.search(text))


def has_game_key(text: str) -> bool:
    """Return whether `text` has a key that games have, even if its value is broken."""
    return bool(_GAME_KEY.search(text))


def ran_out_of_text(error: Exception) -> bool:
    """Return whether decoding failed only because the text ended."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    if error.msg.startswith("Unterminated string"):
        return True
    return bool(_UNFINISHED_TOKEN.fullmatch(error.doc, error.pos))


class Outline(NamedTuple):
    """What the readable start of an object shows."""

    is_game: bool = False  # One of the object's own fields is a game's.
    breaks_in_container: bool = False  # Its first unreadable field is a list or an object.


def outline(text: str) -> Outline:
    """Read an object's own fields up to the first one that is broken or unfinished."""
    at = 0
    while key := _NEXT_KEY.match(text, at):
        if _GAME_FIELD.match(text, key.start("key")):
            return Outline(is_game=True)
        value_start = key.end()
        try:
            _, at = decode_first_value(text, value_start)
        except (ValueError, RecursionError):
            return Outline(breaks_in_container=text.startswith(("[", "{"), value_start))
    return Outline()
