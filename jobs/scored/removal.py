"""Finding rows in one file of scored output, and reading the file again without them."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.jobs.scored.forgotten import PLAYER_COLUMNS, Forgotten
from plyscore.jobs.scored.record import GAMES
from plyscore.jobs.scored.schema import scored_tables, with_declared_types
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import (
    SHORT_READ_AHEAD,
    open_parquet,
    parquet_tables,
    small_tables,
)


class Tally(NamedTuple):
    """A number of rows of either dataset."""

    scored: int
    rejected: Counter[str]  # by reason

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        if "reason" in rows.column_names:
            return cls(0, Counter(rows["reason"].to_pylist()))
        return cls(len(rows), Counter())

    @classmethod
    def total(cls, tallies: "Iterable[Tally]") -> Self:
        scored = 0
        rejected = Counter[str]()
        for tally in tallies:
            scored += tally.scored
            rejected += tally.rejected
        return cls(scored, rejected)

    @property
    def rows(self) -> int:
        return self.scored + self.rejected.total()


class Removal(NamedTuple):
    """The rows that are to leave one file."""

    file: Location
    is_kept: Array  # for each row
    kept: Tally
    removed: Tally
    sources: list[str]  # of the rows that are kept

    @classmethod
    def of_sources(cls, sources: Sequence[str], file: Location) -> Self:
        rows = _sources_and_reasons(file)
        is_theirs = pc.is_in(rows["source"], pa.array(sources, pa.string()))
        return cls._of(file, rows, mask_of(is_theirs))

    @classmethod
    def of_people(cls, forgotten: Forgotten, dataset: str, file: Location) -> Self:
        if dataset == GAMES:
            masks = [forgotten.has_game(games) for games in scored_tables(file, PLAYER_COLUMNS)]
        else:
            masks = [forgotten.has_text(texts) for texts in rejected_texts(file)]
        is_theirs = np.concatenate([np.zeros(0, bool), *masks])
        return cls._of(file, _sources_and_reasons(file), is_theirs)

    @classmethod
    def _of(cls, file: Location, rows: pa.Table, is_removed: Array) -> Self:
        kept_rows = rows.filter(~is_removed)
        removed = Tally.of(rows.filter(is_removed))
        sources = kept_rows["source"].drop_null().unique().to_pylist()
        return cls(file, ~is_removed, Tally.of(kept_rows), removed, sources)

    def changes_the_file(self, forgotten: Forgotten) -> bool:
        return self.removed.rows > 0 or any(forgotten.are_named_in(self.sources))

    def kept_rows(self, forgotten: Forgotten) -> Iterator[pa.Table]:
        """Yield at least one table. They have the file's own columns, of any format version."""
        with open_parquet(self.file) as parquet:
            no_rows = parquet.schema_arrow.empty_table()
            for rows in itertools.chain([no_rows], small_tables(parquet, is_wanted=self.is_kept)):
                plain = _without_dictionaries(with_declared_types(rows, self.file))
                yield forgotten.with_masked_sources(plain)


def rejected_texts(file: Location) -> Iterator[pa.ChunkedArray]:
    for rows in parquet_tables(file, ["text"]):
        yield with_declared_types(rows, file)["text"]


def _sources_and_reasons(file: Location) -> pa.Table:
    with open_parquet(file, SHORT_READ_AHEAD) as parquet:
        columns = [name for name in ("source", "reason") if name in parquet.schema_arrow.names]
        return with_declared_types(parquet.read(columns, use_threads=False), file)


def _without_dictionaries(rows: pa.Table) -> pa.Table:
    """Another program may have added such a column, whose values would outlive their rows."""
    for place, field in enumerate(rows.schema):
        if pa.types.is_dictionary(field.type):
            rows = rows.set_column(place, field.name, rows[place].cast(field.type.value_type))
    return rows
