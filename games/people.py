"""Identify the players of a game by their names."""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import distinct, mask_of, whole
from plyscore.games.jit import Array

_PLACEHOLDER = (
    r"^([\s\p{P}]*|n\.?,? ?n\.?|n/a|anon(ymous)?|unknown|guest|white|black|player ?[12]?)$"
)


def folded(names: pa.Array) -> pa.Array:
    """Return names in the form used to compare them, which ignores case, spacing and commas."""
    spaced = pc.replace_substring_regex(pc.utf8_normalize(names, "NFKC"), r"[\s,]{2,}|,", " ")
    return pc.utf8_lower(pc.utf8_trim_whitespace(spaced))


def is_among(names: pa.Array, wanted: Sequence[str]) -> Array:
    """Return whether each name is one of those wanted, once both are folded."""
    encoded = whole(names).dictionary_encode()
    found = pc.is_in(folded(encoded.dictionary), folded(pa.array(wanted, pa.string())))
    return mask_of(found.take(encoded.indices))


def player_ids(names: pa.Array) -> pa.Array:
    """Return folded names, with null for placeholders such as NN."""
    encoded = whole(names).dictionary_encode()
    ids = folded(encoded.dictionary)
    return pc.if_else(pc.match_substring_regex(ids, _PLACEHOLDER), None, ids).take(encoded.indices)


def name_keys(names: pa.Array) -> Array:
    """Return a hash under 2**32 for each name. It is the same in every run."""
    values, places = distinct(whole(names))
    return np.array([zlib.crc32(name.encode()) for name in values], np.int64)[places]


def between_people(games: pa.Table) -> Array:
    """Return whether each game was rated and had no bot, so that its ratings fit its moves."""
    return ~has_flag(games, "bot") & ~has_flag(games, "unrated")
