"""Compare people's names as different sources write them.

Two names *fit* if one person could be meant by both: they have the same surname, and their given
names agree as far as both go. So "Kvernoy,A" and "Aksel Kvernøy" fit "Kvernoy, Aksel Bo", and
"Kvernoy, Anna" fits only the first of those.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array

# Unicode does not take these apart into a letter and an accent.
_PLAIN_LETTERS = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "ı": "i",
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
}
_ACCENTS = r"[\x{0300}-\x{036f}]"
_BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N},]+"
_ACCOUNT_NAME = r"^[A-Za-z0-9_-]+$"
_MOST_WORDS = 8  # any more are left unread, so that a long tag cannot take long


def simplified(names: pa.Array) -> pa.Array:
    """Return names in lower case, with no accents, and with no punctuation but commas."""
    names = pc.utf8_lower(pc.utf8_normalize(names, "NFKD"))
    names = pc.replace_substring_regex(names, _ACCENTS, "")
    for letter, plain in _PLAIN_LETTERS.items():
        names = pc.replace_substring(names, letter, plain)
    return pc.replace_substring_regex(names, _BETWEEN_WORDS, " ")


def letters(names: pa.Array) -> pa.Array:
    """Return what is left of each name without its case, accents, punctuation and spacing."""
    return pc.replace_substring_regex(simplified(names), "[ ,]", "")


def could_be_account(names: pa.Array) -> Array:
    """Return whether each name has only the characters that Lichess and chess.com allow."""
    return mask_of(pc.match_substring_regex(names, _ACCOUNT_NAME))


class Reading(NamedTuple):
    """One way to take a name apart."""

    surname: str
    given_names: tuple[str, ...]


@lru_cache(maxsize=1 << 16)
def readings(name: str) -> tuple[Reading, ...]:
    """Return the readings of a simplified name. With no comma, the surname is at either end."""
    surname, comma, given = name.partition(",")
    words = surname.split()[:_MOST_WORDS]
    if comma or len(words) < 2:
        return (Reading("".join(words), tuple(given.replace(",", " ").split())),)
    found = []
    for cut in range(1, len(words)):
        first, last = words[:cut], words[cut:]
        found.append(Reading("".join(first), tuple(last)))
        found.append(Reading("".join(last), tuple(first)))
    return tuple(found)


def _same_word(first: str, second: str) -> bool:
    shorter, longer = sorted([first, second], key=len)
    is_initial = shorter.isalpha() and shorter == longer[0]
    return is_initial or shorter == longer


def _agree(first: Reading, second: Reading) -> bool:
    if first.surname != second.surname:
        return False
    if "".join(first.given_names) == "".join(second.given_names):
        return True
    pairs = list(zip(first.given_names, second.given_names, strict=False))
    is_whole_surname = len(first.surname) > 1
    return is_whole_surname and bool(pairs) and all(_same_word(*pair) for pair in pairs)


def fit(first: str, second: str) -> bool:
    """Return whether two simplified names fit."""
    return any(_agree(one, other) for one in readings(first) for other in readings(second))


def index_keys(name: str) -> Iterator[str]:
    """Yield keys for a simplified name. Names that fit have a key in common."""
    for surname, given_names in readings(name):
        initial = given_names[0][0] if given_names else ""
        yield f"{surname},{initial}"


class NameIndex:
    """Finds the simplified names that fit another, without comparing it with them all."""

    def __init__(self, names: Sequence[str]) -> None:
        self._by_key = defaultdict[str, list[str]](list)
        for name in dict.fromkeys(names):
            for key in index_keys(name):
                self._by_key[key].append(name)

    def fitting(self, name: str) -> set[str]:
        candidates = {each for key in index_keys(name) for each in self._by_key.get(key, ())}
        return {each for each in candidates if fit(name, each)}
