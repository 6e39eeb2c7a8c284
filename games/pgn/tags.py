"""Read the tag pairs of a batch of games."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import distinct, mask_of, offsets_of, string_bytes, whole
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.tag_pairs import is_escape, tag_name, tag_value
from plyscore.games.pgn.tag_section import NO_TAG, next_tag

_UNKNOWN = pa.array(["", "?"])
_NULL = pa.scalar(None, pa.string())
_SHORTEST_TAG = len('[A"')


class Tags:
    """The tags of a batch of games. If a game repeats a tag, the last value counts."""

    def __init__(self, names: pa.Array, values: pa.Array, counts: Array) -> None:
        """`names` and `values` run through all the games, and `counts` has each game's share."""
        self._names = names
        self._values = values
        self._size = len(counts)
        self._game_of_tag = np.repeat(np.arange(len(counts)), counts)
        # Each name, in lower case, gets a number as its id.
        lower_names, self._id_of_tag = distinct(pc.ascii_lower(names))
        self._id_of_name = {name: name_id for name_id, name in enumerate(lower_names)}
        # These two keep what has been worked out for each name.
        self._columns: dict[str, pa.Array] = {}
        self._distinct: dict[str, tuple[pa.Array, Array]] = {}

    @classmethod
    def from_map(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        """Return the tags that `as_map` stored."""
        pair_type = pa.struct([column.type.key_field, column.type.item_field])
        pairs_by_game = whole(column).cast(pa.list_(pair_type))
        pairs = pairs_by_game.flatten()
        names, values = pairs.flatten()
        counts = pairs_by_game.value_lengths().fill_null(0).to_numpy()
        return cls(names, values, counts)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> pa.Array:
        """Return each game's value of a tag, ignoring the case of its name.

        A value that is missing, empty or "?" is null.
        """
        if name.lower() not in self._id_of_name:
            return pa.nulls(self._size, pa.string())
        if name not in self._columns:
            self._columns[name] = self._column(self._id_of_name[name.lower()])
        return self._columns[name]

    def has(self, name: str) -> Array:
        """Return whether each game has a value for a tag."""
        return mask_of(self[name].is_valid())

    def matches(self, pattern: str, *names: str) -> Array:
        """Return, for each game, whether any of these tags matches a pattern, ignoring case."""
        found = np.zeros(self._size, bool)
        for name in names:
            if name.lower() in self._id_of_name:
                values, places = self._distinct_values(name)
                matching = pc.match_substring_regex(values, pattern, ignore_case=True)
                found |= mask_of(matching)[places]
        return found

    def _distinct_values(self, name: str) -> tuple[pa.Array, Array]:
        """Return a tag's distinct values, of which most tags have few, and each game's place."""
        if name not in self._distinct:
            encoded = self[name].dictionary_encode(null_encoding="encode")
            self._distinct[name] = encoded.dictionary, encoded.indices.to_numpy()
        return self._distinct[name]

    def _column(self, name_id: int) -> pa.Array:
        found = np.flatnonzero(self._id_of_tag == name_id)
        tag_of_game = np.full(self._size, NO_TAG)
        # Where a game comes twice in this assignment, its later tag is the one that stays.
        tag_of_game[self._game_of_tag[found]] = found
        values = self._values.take(pa.array(tag_of_game, mask=tag_of_game == NO_TAG))
        trimmed = pc.utf8_trim_whitespace(values)
        return pc.if_else(pc.is_in(trimmed, _UNKNOWN), _NULL, trimmed)

    def as_map(self) -> pa.Array:
        """Return all the tags as a map column.

        Each name appears once in a game, because DuckDB and Spark refuse a map that repeats a key.
        """
        game_and_name = self._game_of_tag * len(self._id_of_name) + self._id_of_tag
        kept = _last_occurrences(game_and_name)
        counts = np.bincount(self._game_of_tag[kept], minlength=self._size)
        offsets = pa.array(offsets_of(counts), pa.int32())
        return pa.MapArray.from_arrays(offsets, self._names.take(kept), self._values.take(kept))


def _last_occurrences(keys: Array) -> Array:
    """Return the index at which each distinct key last occurs, in rising order."""
    _, first_from_end = np.unique(keys[::-1], return_index=True)
    return np.sort(len(keys) - 1 - first_from_end)


class _Strings(NamedTuple):
    """The buffers of an Arrow column of strings, which a kernel fills."""

    data: Array
    offsets: Array


def _room_for_tags(text_bytes: int) -> _Strings:
    """Return buffers that can hold the names, or the values, of all the tags in so much text."""
    most_tags = text_bytes // _SHORTEST_TAG + 1
    return _Strings(np.empty(text_bytes, np.uint8), np.zeros(most_tags + 1, np.int32))


def _as_column(strings: _Strings, count: int) -> pa.Array:
    offsets = pa.py_buffer(strings.offsets)
    return pa.StringArray.from_buffers(count, offsets, pa.py_buffer(strings.data))


@kernel
def _append(strings: _Strings, count: int, text: Array) -> None:
    """Add a string after the first `count`, without the backslashes that escape its characters."""
    end = strings.offsets[count]
    at = 0
    while at < len(text):
        if is_escape(text, at):
            at += 1
        strings.data[end] = text[at]
        at += 1
        end += 1
    strings.offsets[count + 1] = end


@kernel
def _copy_tags(
    source: Array,
    bounds: Array,
    names: _Strings,
    values: _Strings,
    counts: Array,
    movetext_starts: Array,
) -> None:
    """Copy the tags of the games in `source`, and write each game's count and where they end."""
    final = True  # Each game's text is whole.
    total = 0
    for game in range(len(counts)):
        text = source[bounds[game] : bounds[game + 1]]
        end = 0
        while True:
            tag = next_tag(text, end, final)
            if tag == NO_TAG:
                break
            name_start, name_stop = tag_name(text, tag)
            value_start, value_stop, end = tag_value(text, name_stop)
            _append(names, total, text[name_start:name_stop])
            _append(values, total, text[value_start:value_stop])
            total += 1
            counts[game] += 1
        movetext_starts[game] = end


def read_tags(texts: pa.Array) -> tuple[Tags, Array]:
    """Return the tags of some games, and where the movetext starts in each game's text."""
    source, bounds = string_bytes(texts)
    names = _room_for_tags(len(source))
    values = _room_for_tags(len(source))
    counts = np.zeros(len(texts), np.int64)
    movetext_starts = np.zeros(len(texts), np.int64)
    _copy_tags(source, bounds, names, values, counts, movetext_starts)
    total = counts.sum()
    tags = Tags(_as_column(names, total), _as_column(values, total), counts)
    return tags, movetext_starts
