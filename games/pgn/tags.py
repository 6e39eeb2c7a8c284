"""Read the tag pairs of a batch of games."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import distinct, mask_of, offsets_of, string_bytes, whole
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.boundaries import next_tag
from plyscore.games.pgn.characters import BACKSLASH, QUOTE, byte_at
from plyscore.games.pgn.tokens import tag_name, tag_value

_UNKNOWN = pa.array(["", "?"])
_NULL = pa.scalar(None, pa.string())


@kernel
def _append(text: Array, data: Array, offsets: Array, count: int) -> None:
    """Append a string to the buffers of an Arrow column, removing its escapes."""
    at, end = 0, offsets[count]
    while at < len(text):
        at += text[at] == BACKSLASH and byte_at(text, at + 1) in (QUOTE, BACKSLASH)
        data[end] = text[at]
        at, end = at + 1, end + 1
    offsets[count + 1] = end


@kernel
def _copy_tags(
    texts: Array, bounds: Array, data: Array, offsets: Array, counts: Array, movetexts: Array
) -> None:
    """Write names to row 0 of `data` and `offsets`, and values to row 1."""
    total = 0
    for game in range(len(counts)):
        text = texts[bounds[game] : bounds[game + 1]]
        at = next_tag(text, 0)
        while at >= 0:
            name_start, name_stop = tag_name(text, at)
            start, stop, movetexts[game] = tag_value(text, name_stop)
            _append(text[name_start:name_stop], data[0], offsets[0], total)
            _append(text[start:stop], data[1], offsets[1], total)
            total, counts[game] = total + 1, counts[game] + 1
            at = next_tag(text, movetexts[game])


class Tags:
    """The tags of a batch of games. If a game repeats a tag, the last value counts."""

    def __init__(self, names: pa.Array, values: pa.Array, counts: Array) -> None:
        """`names` and `values` run through all the games, and `counts` has each game's share."""
        self._names = names
        self._values = values
        self._size = len(counts)
        self._games = np.repeat(np.arange(len(counts)), counts)
        lower_names, self._kinds = distinct(pc.ascii_lower(names))
        self._kind_of = {name: kind for kind, name in enumerate(lower_names)}
        self._columns: dict[str, pa.Array] = {}
        self._distinct: dict[str, tuple[pa.Array, Array]] = {}

    @classmethod
    def from_map(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        """Return the tags that `as_map` stored."""
        pair = pa.struct([column.type.key_field, column.type.item_field])
        pairs = whole(column).cast(pa.list_(pair))
        names, values = pairs.flatten().flatten()
        return cls(names, values, pairs.value_lengths().fill_null(0).to_numpy())

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> pa.Array:
        """Return each game's value of a tag, ignoring the case of its name.

        A value that is missing, empty or "?" is null.
        """
        if name.lower() not in self._kind_of:
            return pa.nulls(self._size, pa.string())
        if name not in self._columns:
            self._columns[name] = self._column(self._kind_of[name.lower()])
        return self._columns[name]

    def has(self, name: str) -> Array:
        """Return whether each game has a value for a tag."""
        return mask_of(self[name].is_valid())

    def matches(self, pattern: str, *names: str) -> Array:
        """Return, for each game, whether any of these tags matches a pattern, ignoring case."""
        found = np.zeros(self._size, bool)
        for name in names:
            if name.lower() in self._kind_of:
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

    def _column(self, kind: int) -> pa.Array:
        found = np.flatnonzero(self._kinds == kind)
        places = np.full(self._size, -1)
        places[self._games[found]] = found
        values = pc.utf8_trim_whitespace(self._values.take(pa.array(places, mask=places < 0)))
        return pc.if_else(pc.is_in(values, _UNKNOWN), _NULL, values)

    def as_map(self) -> pa.Array:
        """Return all the tags as a map column.

        Each name appears once in a game, because DuckDB and Spark refuse a map that repeats a key.
        """
        keys = self._games * len(self._kind_of) + self._kinds
        kept = np.sort(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])
        offsets = offsets_of(np.bincount(self._games[kept], minlength=self._size))
        return pa.MapArray.from_arrays(
            pa.array(offsets, pa.int32()), self._names.take(kept), self._values.take(kept)
        )


def read_tags(texts: pa.Array) -> tuple[Tags, Array]:
    """Return the tags of some games, and where the movetext starts in each game's text."""
    source, bounds = string_bytes(texts)
    data = np.empty((2, len(source)), np.uint8)
    offsets = np.zeros((2, len(source) // 3 + 2), np.int32)
    counts, movetext_starts = np.zeros((2, len(texts)), np.int64)
    _copy_tags(source, bounds, data, offsets, counts, movetext_starts)
    names, values = (
        pa.StringArray.from_buffers(counts.sum(), pa.py_buffer(ends), pa.py_buffer(strings))
        for ends, strings in zip(offsets, data, strict=True)
    )
    return Tags(names, values, counts), movetext_starts
