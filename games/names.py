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
PLAIN_LETTERS = {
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
_BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N},]+"  # This is all but letters, marks, digits and commas.
_ACCOUNT_NAME = r"^[A-Za-z0-9_-]+$"
_MOST_WORDS = 8  # Any more are left unread, so that a long tag cannot take long.


def simplified(names: pa.Array) -> pa.Array:
    """Return names in lower case, with no accents, and with no punctuation but commas."""
    names = pc.utf8_lower(pc.utf8_normalize(names, "NFKD"))
    names = pc.replace_substring_regex(names, _ACCENTS, "")
    for letter, plain in PLAIN_LETTERS.items():
        names = pc.replace_substring(names, letter, plain)
    return pc.replace_substring_regex(names, _BETWEEN_WORDS, " ")


def letters(names: pa.Array) -> pa.Array:
    """Return what is left of each name without its case, accents, punctuation and spacing."""
    return pc.replace_substring_regex(simplified(names), "[ ,]", "")


def could_be_account(names: pa.Array) -> Array:
    """Return whether each name has only the characters that Lichess and chess.com allow."""
    return mask_of(pc.match_substring_regex(names, _ACCOUNT_NAME))


class Reading(NamedTuple):
    """One way to take a name apart. The words of its surname are run together."""

    surname: str
    given_names: tuple[str, ...]


@lru_cache(maxsize=1 << 16)
def readings(name: str) -> tuple[Reading, ...]:
    """Return the readings of a simplified name. With no comma, the surname is at either end."""
    before_comma, comma, after_comma = name.partition(",")
    words = before_comma.split()[:_MOST_WORDS]
    if comma or len(words) < 2:
        given_names = after_comma.replace(",", " ").split()
        return (Reading("".join(words), tuple(given_names)),)
    found = []
    for cut in range(1, len(words)):
        first_words = words[:cut]
        last_words = words[cut:]
        found.append(Reading("".join(first_words), tuple(last_words)))
        found.append(Reading("".join(last_words), tuple(first_words)))
    return tuple(found)


def _same_or_initial(first: str, second: str) -> bool:
    shorter, longer = sorted([first, second], key=len)
    is_initial = shorter.isalpha() and shorter == longer[0]
    return is_initial or shorter == longer


def _agree(first: Reading, second: Reading) -> bool:
    if first.surname != second.surname:
        return False
    if "".join(first.given_names) == "".join(second.given_names):
        return True
    # Given names may be cut short, but not beside a surname that is only an initial itself.
    if len(first.surname) <= 1 or not first.given_names or not second.given_names:
        return False
    pairs = zip(first.given_names, second.given_names, strict=False)
    return all(_same_or_initial(one, other) for one, other in pairs)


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
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            for key in index_keys(name):
                self._by_key[key].append(name)

    def fitting(self, name: str) -> set[str]:
        """Return the names of the index that fit this one."""
        candidates: set[str] = set()
        for key in index_keys(name):
            candidates.update(self._by_key.get(key, []))
        return {candidate for candidate in candidates if fit(name, candidate)}
