"""Convert between Arrow columns and the flat arrays that kernels use."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.jit import Array
from plyscore.games.pgn.characters import as_text


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one contiguous array."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def offsets_of(lengths: Array) -> Array:
    """Return where each list of these lengths starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def string_bytes(strings: pa.Array) -> tuple[Array, Array]:
    """Return the bytes of a string column, and the offsets that divide them into strings."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return as_text(memoryview(data or b"")), bounds.astype(np.int64)


def numbers(values: Array, kind: pa.DataType) -> pa.Array:
    """Return floats as a column of type `kind`, with null in place of NaN."""
    validity = np.packbits(~np.isnan(values), bitorder="little")
    with np.errstate(invalid="ignore"):
        data = values.astype(kind.to_pandas_dtype())
    return pa.Array.from_buffers(kind, len(data), [pa.py_buffer(validity), pa.py_buffer(data)])


def lists(values: pa.Array, offsets: Array, known: Array | None = None) -> pa.Array:
    """Divide `values` into a list for each game. The list is null where `known` is false."""
    column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
    if known is None or known.all():
        return column
    return column.take(pa.array(np.arange(len(known)), mask=~known))


def any_known(values: Array, offsets: Array) -> Array:
    """Return, for each game, whether any of its plies has a value that is not NaN."""
    known = np.logical_or.reduceat(np.append(~np.isnan(values), False), offsets[:-1])
    return known & (np.diff(offsets) > 0)


def per_ply(column: pa.Array | pa.ChunkedArray, plies: Array) -> Array:
    """Flatten a list column to one float for each ply. Null values and null lists give NaN."""
    values = np.full(plies.sum(), np.nan)
    known = np.repeat(mask_of(column.is_valid()), plies)
    values[known] = floats(pc.list_flatten(column))
    return values


def floats(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return a column as floats, with NaN in place of null."""
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))


def mask_of(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return a boolean column as an array, with False in place of null."""
    return np.asarray(column.fill_null(False).to_numpy(zero_copy_only=False))


def distinct(column: pa.Array) -> tuple[list[Any], Array]:
    """Return a column's distinct values, including null, and each row's index among them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def map_distinct(column: pa.Array, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Return `read` applied to each value, calling it once for each distinct one but null."""
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    values, places = distinct(column)
    return pa.array([value and read(value) for value in values], kind).take(places)


def with_columns(
    table: pa.Table, columns: pa.Table | dict[str, pa.Array], schema: pa.Schema | None = None
) -> pa.Table:
    """Return the table with these columns added or replaced.

    Any column of `schema` that is not given is filled with nulls.
    """
    given = (
        dict(zip(columns.column_names, columns.columns, strict=True))
        if isinstance(columns, pa.Table)
        else columns
    )
    absent = {field.name: pa.nulls(len(table), field.type) for field in schema or []}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | absent | given)


def in_slices(table: pa.Table, size: int) -> Iterator[pa.Table]:
    """Yield the rows as tables of at most `size` rows.

    Each is a copy, because pickling a slice would pickle the whole table.
    """
    for start in range(0, len(table), size):
        yield table.take(np.arange(start, min(start + size, len(table))))


def numbered(*columns: pa.Array) -> Array:
    """Return a group number for each row. Rows with the same values share a number.

    Groups are numbered from 0 in order of first appearance.
    """
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        places = whole(column).dictionary_encode(null_encoding="encode").indices.to_numpy()
        numbers = numbers * (places.max(initial=0) + 1) + places
    return pa.array(numbers).dictionary_encode().indices.to_numpy().astype(np.int64)


def first_in_each_group(order: Array, groups: Array, most: int) -> Array:
    """Return the first `most` rows of each group. `order` must sort the rows by their group."""
    sorted_groups = groups[order]
    places = np.arange(len(order)) - np.searchsorted(sorted_groups, sorted_groups)
    return order[places < most]


def ranks(column: pa.Array) -> Array:
    """Return integers that sort in the same order as the column, with nulls last."""
    encoded = whole(column).dictionary_encode(null_encoding="encode")
    return pc.rank(encoded.dictionary).take(encoded.indices).to_numpy().astype(np.int64)
