"""The people whom an OUT has forgotten. It knows them again by salted hashes, and keeps no name.

A name or a FIDE id has one or more *keys*, which other ways of writing it share. Anybody who has
the hashes can test a guess, so they hide a name only from those who cannot guess it.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from plyscore.games.columns import distinct, mask_of, whole, with_columns
from plyscore.games.headers import ids_and_events
from plyscore.games.jit import Array
from plyscore.games.names import could_be_account, readings, simplified
from plyscore.games.people import FIDE_ID_COLUMNS, typed_fide_id
from plyscore.games.pgn.tags import read_tags
from plyscore.games.schema import COLOURS

PLAYER_COLUMNS = [*COLOURS, *FIDE_ID_COLUMNS]

_MASK = "forgotten"
_WHOLE_MASK = re.compile(rf"{_MASK}[0-9a-f]{{10}}")
_WORD = re.compile(r"%20|(?P<word>[^\W_]+)")
_COULD_BE_NAME = re.compile(r"([\w ,.'-]|%20)+")
_MOST_WORDS_IN_A_NAME = 5


class Reach(IntEnum):
    """Which of the games that have a key are removed."""

    UNLISTED = 0
    NO_GAME = 1  # a namesake is spelt the same, so only the FIDE id tells whose a game is
    GAMES_WITH_NO_ID = 2  # the person has a FIDE id, so a game with another id is not theirs
    EVERY_GAME = 3


def key_of_id(fide_id: int) -> str:
    return f"FIDE {fide_id}"


def keys_of_names(names: Sequence[str]) -> list[list[str]]:
    """Return each name's keys.

    An account's name ignores only its case. A person's name also ignores accents and punctuation,
    and if it has no comma its surname may be at either end.
    """
    keys = [[name.lower()] for name in names]
    texts = pa.array(names, pa.string())
    personal_rows = np.flatnonzero(~could_be_account(texts))
    personal_names = simplified(texts.take(personal_rows)).to_pylist()
    for row, name in zip(personal_rows, personal_names, strict=True):
        if name.strip(" ,"):
            keys[row] = [
                f"{surname} {''.join(given_names)}".strip()
                for surname, given_names in readings(name)
            ]
    return keys


def keys_of_typed(texts: Sequence[str]) -> list[list[str]]:
    """Return the keys of each text, which may be a name or a FIDE id."""
    keys = keys_of_names(texts)
    for text, its_keys in zip(texts, keys, strict=True):
        fide_id = typed_fide_id(text)
        if fide_id:
            its_keys.append(key_of_id(fide_id))
    return keys


def players_in_texts(texts: pa.Array) -> pa.Table:
    """Return the PLAYER_COLUMNS of rejected games, as far as their tags can be read."""
    tags, _ = read_tags(whole(texts).fill_null(""))
    names = {colour: tags[colour.title()] for colour in COLOURS}
    return pa.table(names | ids_and_events(tags)).select(PLAYER_COLUMNS)


def is_mask(text: str) -> bool:
    return bool(_WHOLE_MASK.fullmatch(text))


def _runs_of_words(text: str) -> Iterator[slice]:
    """Yield the place of each few words that could be a name: from the left, the longest first."""
    words = [match for match in _WORD.finditer(text) if match["word"]]
    for place, first in enumerate(words):
        for last in reversed(words[place : place + _MOST_WORDS_IN_A_NAME]):
            if _COULD_BE_NAME.fullmatch(text, first.start(), last.end()):
                yield slice(first.start(), last.end())


class _SaltedList(BaseModel, frozen=True):
    salt: str
    reaches: dict[str, Reach]  # by the hash of each key

    def hash_of(self, key: str) -> str:
        return hashlib.blake2b(f"{self.salt} {key}".encode(), digest_size=12).hexdigest()

    def merged_with(self, reaches: Mapping[str, Reach]) -> "_SaltedList":
        merged = dict(self.reaches)
        for hashed, reach in reaches.items():
            merged[hashed] = max(reach, merged.get(hashed, Reach.UNLISTED))
        # Sorting hides which hashes were added together.
        return _SaltedList(salt=self.salt, reaches=dict(sorted(merged.items())))


class Forgotten(BaseModel, frozen=True):
    """There is one list, unless several outputs that each had one were rescored together."""

    lists: tuple[_SaltedList, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.lists)

    def __or__(self, other: Self) -> "Forgotten":
        by_salt = {each.salt: each for each in self.lists}
        for each in other.lists:
            by_salt[each.salt] = by_salt.get(each.salt, each).merged_with(each.reaches)
        return Forgotten(lists=tuple(by_salt.values()))

    def with_keys(self, reaches: Mapping[str, Reach]) -> "Forgotten":
        salt = self.lists[0].salt if self else secrets.token_hex(16)
        empty = _SaltedList(salt=salt, reaches={})
        added = empty.merged_with({empty.hash_of(key): reach for key, reach in reaches.items()})
        return self | Forgotten(lists=(added,))

    def has_game(self, games: pa.Table) -> Array:
        """Return whether each game has a forgotten player. The table needs PLAYER_COLUMNS."""
        has_one = np.zeros(len(games), bool)
        for colour in COLOURS:
            names = whole(games[colour])
            fide_ids = whole(games[f"{colour}_fide_id"])
            reaches = np.maximum(self._reaches_of_names(names), self._reaches_of_ids(fide_ids))
            has_one |= reaches == Reach.EVERY_GAME
            has_one |= (reaches == Reach.GAMES_WITH_NO_ID) & mask_of(fide_ids.is_null())
        return has_one

    def has_text(self, texts: pa.Array) -> Array:
        """Return whether each rejected text is a forgotten player's.

        Where its tags do not plainly name two players, the name counts anywhere in the text.
        """
        texts = whole(texts).fill_null("")
        players = players_in_texts(texts)
        has_one = self.has_game(players)
        lacks_a_name = mask_of(pc.or_(players["white"].is_null(), players["black"].is_null()))
        has_two_games = pc.count_substring(texts, '[White "').to_numpy() > 1
        unclear_rows = np.flatnonzero((lacks_a_name | has_two_games) & ~has_one)
        has_one[unclear_rows] = self.are_named_in(texts.take(unclear_rows).to_pylist())
        return has_one

    def without_their_games(self, games: pa.Table) -> pa.Table:
        """Return the other rows of a table that is being scored, with no name in its `source`."""
        if not self or not len(games):
            return games
        is_theirs = self.has_game(games)
        rejected_rows = np.flatnonzero(mask_of(games["reason"].is_valid()))
        is_theirs[rejected_rows] |= self.has_text(games["text"].take(rejected_rows))
        return self.with_masked_sources(games.filter(~is_theirs) if is_theirs.any() else games)

    def are_listed(self, typed: Sequence[str]) -> list[bool]:
        """Tell whether each text as a whole is a forgotten name or id."""
        return [self._reach(keys) > Reach.UNLISTED for keys in keys_of_typed(typed)]

    def are_named_in(self, texts: Sequence[str]) -> list[bool]:
        return [masked != text for masked, text in zip(self.masked(texts), texts, strict=True)]

    def masked(self, texts: Sequence[str]) -> list[str]:
        """Return texts such as paths with a mask in place of each forgotten name or id.

        Texts that differ still do, and a text gets the same mask every time.
        """
        if not self:
            return list(texts)
        # No name has a slash, and paths share most of their parts.
        parts = {part for text in texts for part in text.split("/")}
        names = self._names_in(parts)
        masked_parts = {part: self._with_masks(part, names) if names else part for part in parts}
        return ["/".join(masked_parts[part] for part in text.split("/")) for text in texts]

    def masked_players(self, typed: Sequence[str]) -> list[str]:
        """Return the values of --player, with a mask in place of each forgotten one."""
        pairs = zip(typed, self.are_listed(typed), strict=True)
        return sorted(self._mask(text) if is_listed else text for text, is_listed in pairs)

    def with_masked_sources(self, rows: pa.Table) -> pa.Table:
        sources = rows["source"].drop_null().unique()
        masked = pa.array(self.masked(sources.to_pylist()), pa.string())
        if masked.equals(sources):
            return rows
        return with_columns(rows, {"source": masked.take(pc.index_in(rows["source"], sources))})

    def _reach(self, keys: Sequence[str]) -> Reach:
        reach = Reach.UNLISTED
        for salted in self.lists:
            for key in keys:
                reach = max(reach, salted.reaches.get(salted.hash_of(key), reach))
        return reach

    def _reaches_of_names(self, names: pa.Array) -> Array:
        spellings, places = distinct(names.fill_null(""))
        return np.array([self._reach(keys) for keys in keys_of_names(spellings)], int)[places]

    def _reaches_of_ids(self, fide_ids: pa.Array) -> Array:
        numbers, places = distinct(fide_ids.fill_null(0))
        return np.array([self._reach([key_of_id(number)]) for number in numbers], int)[places]

    def _names_in(self, texts: set[str]) -> set[str]:
        """Return the runs of words in these texts that are forgotten names or ids."""
        runs = list({text[run] for text in texts for run in _runs_of_words(text)})
        # A file's name may have other signs where a person's name has spaces.
        spaced = [re.sub(r"%20|[_-]", " ", run) for run in runs]
        verdicts = zip(runs, self.are_listed(runs), self.are_listed(spaced), strict=True)
        return {run for run, as_it_is, with_spaces in verdicts if as_it_is or with_spaces}

    def _with_masks(self, text: str, names: set[str]) -> str:
        pieces = []
        copied_up_to = 0
        for run in _runs_of_words(text):
            if run.start >= copied_up_to and text[run] in names:
                pieces += [text[copied_up_to : run.start], self._mask(text[run])]
                copied_up_to = run.stop
        return "".join([*pieces, text[copied_up_to:]])

    def _mask(self, name: str) -> str:
        return _MASK + self.lists[0].hash_of(f"mask {name}")[:10]
