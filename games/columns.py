"""Moving between Arrow columns and the flat arrays that kernels use."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.jit import Array
from plyscore.games.pgn.characters import as_text


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def string_bytes(strings: pa.Array) -> tuple[Array, Array]:
    """The bytes behind a string column, and the offset of each string."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return as_text(memoryview(data or b"")), bounds.astype(np.int64)


def numbers(values: Array, kind: pa.DataType) -> pa.Array:
    """A column from floats, null where they are NaN."""
    validity = np.packbits(~np.isnan(values), bitorder="little")
    with np.errstate(invalid="ignore"):
        data = values.astype(kind.to_pandas_dtype())
    return pa.Array.from_buffers(kind, len(data), [pa.py_buffer(validity), pa.py_buffer(data)])


def lists(values: pa.Array, offsets: Array, known: Array | None = None) -> pa.Array:
    """A list for each game, or null for the games not `known`."""
    column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
    if known is None or known.all():
        return column
    return column.take(pa.array(np.arange(len(known)), mask=~known))


def any_known(values: Array, offsets: Array) -> Array:
    """For each game, whether any of its plies has a value."""
    known = np.logical_or.reduceat(np.append(~np.isnan(values), False), offsets[:-1])
    return known & (np.diff(offsets) > 0)


def per_ply(column: pa.Array | pa.ChunkedArray, plies: Array) -> Array:
    """A list column as flat floats, with NaN for a null ply and for each ply of a null list."""
    values = np.full(plies.sum(), np.nan)
    known = np.repeat(mask_of(column.is_valid()), plies)
    values[known] = floats(pc.list_flatten(column))
    return values


def floats(column: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))


def mask_of(column: pa.Array | pa.ChunkedArray) -> Array:
    """Where a boolean column is true."""
    return np.asarray(column.fill_null(False).to_numpy(zero_copy_only=False))


def distinct(column: pa.Array) -> tuple[list[Any], Array]:
    """A column's distinct values, null among them, and the place of each row's in that list."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def map_distinct(column: pa.Array, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Apply `read` to a column, once for each distinct value that is not null."""
    values, places = distinct(column)
    return pa.array([value and read(value) for value in values], kind).take(places)


def with_columns(
    table: pa.Table, columns: pa.Table | dict[str, pa.Array], schema: pa.Schema | None = None
) -> pa.Table:
    """Add or replace columns. Those of `schema` that are not given are null."""
    given = (
        dict(zip(columns.column_names, columns.columns, strict=True))
        if isinstance(columns, pa.Table)
        else columns
    )
    absent = {field.name: pa.nulls(len(table), field.type) for field in schema or []}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | absent | given)


def in_pieces(table: pa.Table, size: int) -> Iterator[pa.Table]:
    """Each is a copy, since a pickled slice would take its whole table along."""
    for start in range(0, len(table), size):
        yield table.take(np.arange(start, min(start + size, len(table))))


def numbered(*columns: pa.Array) -> Array:
    """For each row, a number from 0 that stands for its values, in the order that they come."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        places = whole(column).dictionary_encode(null_encoding="encode").indices.to_numpy()
        numbers = numbers * (places.max(initial=0) + 1) + places
    return pa.array(numbers).dictionary_encode().indices.to_numpy().astype(np.int64)


def ranks(column: pa.Array) -> Array:
    """Numbers that sort as the column does, nulls last."""
    encoded = whole(column).dictionary_encode(null_encoding="encode")
    return pc.rank(encoded.dictionary).take(encoded.indices).to_numpy().astype(np.int64)
