"""Identify the players of a game, by their FIDE ids or else by their names."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import distinct, mask_of, whole
from plyscore.games.jit import Array
from plyscore.games.names import NameIndex, could_be_account, letters, readings, simplified

_PLACEHOLDER = (
    r"^([\s\p{P}]*|n\.?,? ?n\.?|n/a|anon(ymous)?|unknown|guest|white|black|player ?[12]?)$"
)
_TYPED_FIDE_ID = re.compile(r"\s*(?:fide[ :]*)?0*([1-9][0-9]{0,11})\s*", re.IGNORECASE)

FIDE_ID_COLUMNS = ("white_fide_id", "black_fide_id")


def folded(names: pa.Array) -> pa.Array:
    """Return names in the form used to compare them, which ignores case, spacing and commas."""
    normalized = pc.utf8_normalize(names, "NFKC")
    spaced = pc.replace_substring_regex(normalized, r"[\s,]{2,}|,", " ")
    return pc.utf8_lower(pc.utf8_trim_whitespace(spaced))


def is_among(names: pa.Array, wanted: Sequence[str]) -> Array:
    """Return whether each name is one of those wanted, once both are folded."""
    encoded = whole(names).dictionary_encode()
    wanted_names = folded(pa.array(wanted, pa.string()))
    found = pc.is_in(folded(encoded.dictionary), wanted_names)
    return mask_of(found.take(encoded.indices))


def typed_fide_id(text: str) -> int | None:
    """Return the FIDE id that a user means by text such as "1503014", or None."""
    match = _TYPED_FIDE_ID.fullmatch(text)
    return int(match[1]) if match else None


def player_ids(names: pa.Array, fide_ids: pa.Array | None = None) -> pa.Array:
    """Return the key of each person: "FIDE 1503014" if they have an id, or else the folded name.

    It is null for a placeholder such as NN. No folded name has capitals, so none is an id's key.
    """
    encoded = whole(names).dictionary_encode()
    spellings = folded(encoded.dictionary)
    is_placeholder = pc.match_substring_regex(spellings, _PLACEHOLDER)
    by_name = pc.if_else(is_placeholder, None, spellings).take(encoded.indices)
    if fide_ids is None or fide_ids.null_count == len(fide_ids):
        return by_name
    digits = whole(fide_ids).cast(pa.string())
    by_id = pc.binary_join_element_wise("FIDE", digits, " ")
    return pc.coalesce(by_id, by_name)


def player_ids_of(games: pa.Table, colour: str) -> pa.Array:
    """Return the key of the person who had this colour in each game."""
    return player_ids(games[colour], games[f"{colour}_fide_id"])


def has_game_of(games: pa.Table, wanted: Sequence[str]) -> Array:
    """Return whether either player of each game has one of the `wanted` keys."""
    keys = pa.array(wanted, pa.string())
    as_white = pc.is_in(player_ids_of(games, "white"), keys)
    as_black = pc.is_in(player_ids_of(games, "black"), keys)
    return mask_of(as_white) | mask_of(as_black)


class TypedPlayers:
    """The names and ids that a user typed, for choosing games one by one."""

    def __init__(self, typed: Sequence[str]) -> None:
        self._fide_ids = pa.array(map(typed_fide_id, typed), pa.int64()).drop_null()
        texts = pa.array(typed, pa.string())
        self._folded = folded(texts)
        personal_names = simplified(texts.filter(~could_be_account(texts))).to_pylist()
        self._index = NameIndex(personal_names)
        surnames = {reading.surname for name in personal_names for reading in readings(name)}
        # A simplified name has no punctuation, so nothing in this pattern needs escaping.
        self._any_surname = "|".join(surnames - {""})

    def may_mean(self, names: pa.Array, fide_ids: pa.Array) -> Array:
        """Return whether each player may be one of these.

        An id or an account's name must be the same. A person's name need only fit.
        """
        names = whole(names)
        is_meant = mask_of(pc.is_in(fide_ids, self._fide_ids))
        # Folding is slow, and does no more to an account's name than this.
        is_meant |= mask_of(pc.is_in(pc.ascii_lower(names), self._folded))
        personal_rows = np.flatnonzero(~could_be_account(names) & mask_of(names.is_valid()))
        if len(personal_rows):
            encoded = names.take(personal_rows).dictionary_encode()
            is_meant[personal_rows] |= self._fit(encoded.dictionary)[encoded.indices.to_numpy()]
        return is_meant

    def _fit(self, names: pa.Array) -> Array:
        """Return whether each person's name is one of those typed, or fits one."""
        fits = mask_of(pc.is_in(folded(names), self._folded))
        if not self._any_surname:
            return fits
        # Few names have one of the surnames in them, and only those need to be taken apart.
        has_surname = mask_of(pc.match_substring_regex(letters(names), self._any_surname))
        rows = np.flatnonzero(has_surname)
        candidates = simplified(names.take(rows)).to_pylist()
        fits_one = [bool(self._index.fitting(name)) for name in candidates]
        fits[rows] |= np.array(fits_one, bool)
        return fits


def name_keys(names: pa.Array) -> Array:
    """Return a hash under 2**32 for each name. It is the same in every run."""
    values, places = distinct(whole(names))
    return np.array([zlib.crc32(name.encode()) for name in values], np.int64)[places]


def between_people(games: pa.Table) -> Array:
    """Return whether each game was rated and had no bot, so that its ratings fit its moves."""
    return ~has_flag(games, "bot") & ~has_flag(games, "unrated")
