"""Convert between Arrow columns and the flat arrays that kernels use."""

from collections.abc import Callable, Iterable, Iterator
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
    _, offset_buffer, data_buffer = strings.buffers()
    # A slice of a column shares the buffers of the whole, and starts at row `strings.offset`.
    all_offsets = np.frombuffer(offset_buffer, np.int32)
    offsets = all_offsets[strings.offset : strings.offset + len(strings) + 1]
    data = as_text(memoryview(data_buffer or b""))
    return data, offsets.astype(np.int64)


def numbers(values: Array, kind: pa.DataType) -> pa.Array:
    """Return floats as a column of type `kind`, with null in place of NaN."""
    validity_bitmap = np.packbits(~np.isnan(values), bitorder="little")
    with np.errstate(invalid="ignore"):  # The bitmap hides whatever integer a NaN becomes.
        data = values.astype(kind.to_pandas_dtype())
    buffers = [pa.py_buffer(validity_bitmap), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(data), buffers)


def lists(values: pa.Array, offsets: Array, known: Array | None = None) -> pa.Array:
    """Divide `values` into a list for each game. The list is null where `known` is false."""
    column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
    if known is None or known.all():
        return column
    rows_or_null = pa.array(np.arange(len(known)), mask=~known)
    return column.take(rows_or_null)


def any_known(values: Array, offsets: Array) -> Array:
    """Return, for each game, whether any of its plies has a value that is not NaN."""
    # For a game with no plies, `reduceat` returns the value that follows it. So a value must follow
    # the last game too, and the answers for such games are then set to False.
    is_known = np.append(~np.isnan(values), False)
    has_known_value = np.logical_or.reduceat(is_known, offsets[:-1])
    has_plies = np.diff(offsets) > 0
    return has_known_value & has_plies


def per_ply(column: pa.Array | pa.ChunkedArray, plies: Array) -> Array:
    """Flatten a list column to one float for each ply. Null values and null lists give NaN."""
    values = np.full(plies.sum(), np.nan)
    known = np.repeat(mask_of(column.is_valid()), plies)
    values[known] = floats(pc.list_flatten(column))
    return values


def floats(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return a column as floats, with NaN in place of null."""
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))


def milliseconds(moments: pa.Array | pa.ChunkedArray) -> Array:
    """Return a column of timestamps as milliseconds since 1970, with NaN in place of null."""
    return floats(moments.cast(pa.int64()))


def mask_of(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return a boolean column as an array, with False in place of null."""
    return np.asarray(column.fill_null(False).to_numpy(zero_copy_only=False))


def distinct(column: pa.Array) -> tuple[list[Any], Array]:
    """Return a column's distinct values, including null, and each row's index among them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def map_distinct(column: pa.Array, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Return `read` applied to each text, calling it only once for each distinct one.

    Null and the empty text are not read, and stay as they are.
    """
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    texts, places = distinct(column)
    values = [read(text) if text else text for text in texts]
    return pa.array(values, kind).take(places)


def empty_as_null(texts: pa.Array) -> pa.Array:
    """Return a string column with null in place of each empty text."""
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _columns_by_name(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def with_columns(
    table: pa.Table, columns: pa.Table | dict[str, pa.Array], schema: pa.Schema | None = None
) -> pa.Table:
    """Return the table with these columns added or replaced.

    Any column of `schema` that is not given is filled with nulls.
    """
    given = _columns_by_name(columns) if isinstance(columns, pa.Table) else columns
    nulls = {field.name: pa.nulls(len(table), field.type) for field in schema or []}
    return pa.table(_columns_by_name(table) | nulls | given)


def in_slices(table: pa.Table, size: int) -> Iterator[pa.Table]:
    """Yield the rows as tables of at most `size` rows.

    Each is a copy, because pickling a slice would pickle the whole table.
    """
    for start in range(0, len(table), size):
        yield table.take(np.arange(start, min(start + size, len(table))))


def regrouped(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Yield the same rows in tables of `size` rows, and then the rest. Nothing is copied."""
    held: pa.Table | None = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if held:
        yield held


def numbered(*columns: pa.Array) -> Array:
    """Return a group number for each row. Rows with the same values share a number.

    Groups are numbered from 0 in order of first appearance.
    """
    # Each row gets one integer, in which each column's value is a digit.
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        encoded = whole(column).dictionary_encode(null_encoding="encode")
        keys = keys * len(encoded.dictionary) + encoded.indices.to_numpy()
    groups = pa.array(keys).dictionary_encode().indices
    return groups.to_numpy().astype(np.int64)


def first_rows(groups: Array) -> Array:
    """Return the first row of each group, in the order of the groups' numbers."""
    _, rows = np.unique(groups, return_index=True)
    return rows


def count_in_group(groups: Array, counted: Array | None = None) -> Array:
    """Return, for each row, how many rows of its group are `counted`. By default all are."""
    return np.bincount(groups, weights=counted)[groups]


def first_in_each_group(order: Array, groups: Array, most: int) -> Array:
    """Return the first `most` rows of each group. `order` must sort the rows by their group."""
    sorted_groups = groups[order]
    group_starts = np.searchsorted(sorted_groups, sorted_groups)
    places_in_group = np.arange(len(order)) - group_starts
    return order[places_in_group < most]


def ranks(column: pa.Array) -> Array:
    """Return integers that sort in the same order as the column, with nulls last."""
    encoded = whole(column).dictionary_encode(null_encoding="encode")
    ranks_of_values = pc.rank(encoded.dictionary)
    return ranks_of_values.take(encoded.indices).to_numpy().astype(np.int64)
