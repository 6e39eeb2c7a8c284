"""Choosing the scored games that pass the filters, each of them once.

The filters read only their own few columns. The others are then fetched from the row groups that
have a chosen game, and from no others.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.columns import regrouped, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.commands.grouping import PLACE_COLUMNS, grouped, read_group
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored, ScoredFile
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_tables
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import row_count
from plyscore.jobs.storage.threads import in_threads
from plyscore.strength.repeats import KEY, READ_COLUMNS, favours_none, repeats_among, traces_of

_FOR_REPEATS = [*READ_COLUMNS, "moves"]
_GAMES_IN_A_TABLE = 4096
_FILE_COLUMN, _ROW_COLUMN = PLACE_COLUMNS


class ChosenGames(NamedTuple):
    """Some of the games of one file."""

    file: Location
    number: int  # the file's place among those of all the runs
    bits: Array  # one for each of the file's rows

    @classmethod
    def passing(cls, filters: Filters, scored: ScoredFile) -> Self:
        file = scored.file.location
        passes = np.ones(row_count(file), bool)
        if filters and len(passes):
            passes = filters.passes(pa.concat_tables(scored_tables(file, filters.read_columns)))
        return cls(file, scored.number, np.packbits(passes))

    @property
    def size(self) -> int:
        return int(np.bitwise_count(self.bits).sum())

    def _is_chosen(self) -> Array:
        return np.unpackbits(self.bits).view(bool)

    def without(self, rows: Array) -> Self:
        is_chosen = self._is_chosen()
        is_chosen[rows] = False
        return self._replace(bits=np.packbits(is_chosen))

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield the games with these columns and PLACE_COLUMNS, a few thousand at a time."""
        if not self.size:
            return
        is_chosen = self._is_chosen()
        unread_rows = np.flatnonzero(is_chosen)
        for games in scored_tables(self.file, columns, is_chosen):
            yield _with_places(games, columns, self.number, unread_rows[: len(games)])
            unread_rows = unread_rows[len(games) :]


def _with_places(games: pa.Table, columns: Sequence[str], file: int, rows: Array) -> pa.Table:
    places = {
        _FILE_COLUMN: np.full(len(games), file, np.int32),
        _ROW_COLUMN: rows.astype(np.int32),
    }
    return with_columns(games.select(list(dict.fromkeys(columns))), places)


def _no_games(columns: Sequence[str]) -> pa.Table:
    return _with_places(SCORED_COLUMNS.empty_table(), columns, 0, np.zeros(0))


def choose_games(
    scored: Scored, filters: Filters, executor: Executor | None = None
) -> list[ChosenGames]:
    """Return the games that pass, for each file in order. With no executor, threads read them."""
    map_files: Callable[..., Iterator[ChosenGames]] = executor.map if executor else in_threads
    chosen = map_files(partial(ChosenGames.passing, filters), scored.files)
    return sorted(chosen, key=lambda games: games.number)


def _traces_of(games: pa.Table) -> pa.Table:
    is_favoured = favours_none(games)
    return traces_of(games.select([*_FOR_REPEATS, *PLACE_COLUMNS]), is_favoured, PLACE_COLUMNS)


def _place_numbers(rows: pa.Table) -> Array:
    return rows[_FILE_COLUMN].to_numpy().astype(np.int64) << 32 | rows[_ROW_COLUMN].to_numpy()


def read_without_repeats(chosen: Sequence[ChosenGames], columns: Sequence[str]) -> list[pa.Table]:
    """Read the games into memory, with one copy of each. The files are read only once."""
    columns = [*columns, *_FOR_REPEATS]

    def read_file(games: ChosenGames) -> list[pa.Table]:
        tables = regrouped(games.tables(columns), _GAMES_IN_A_TABLE)
        return [table.combine_chunks() for table in tables]

    tables = [table for of_a_file in in_threads(read_file, chosen) for table in of_a_file]
    if not tables:
        return []
    traces = pa.concat_tables(in_threads(_traces_of, tables))
    repeats = np.unique(_place_numbers(repeats_among(traces, PLACE_COLUMNS)))
    for index, games in enumerate(tables):
        is_repeat = np.isin(_place_numbers(games), repeats)
        if is_repeat.any():
            tables[index] = games.filter(~is_repeat)
    return tables


def _keyed_traces(
    chosen: Sequence[ChosenGames], files: Sequence[ScoredFile]
) -> tuple[pa.Table, Array]:
    tables = (games for file in files for games in chosen[file.number].tables(_FOR_REPEATS))
    traces = pa.concat_tables([_traces_of(_no_games(_FOR_REPEATS)), *map(_traces_of, tables)])
    return traces, traces[KEY].to_numpy()


def _repeats_in_group(file: Location) -> pa.Table:
    return repeats_among(read_group(file), PLACE_COLUMNS)


def without_repeats(
    scored: Scored, chosen: Sequence[ChosenGames], folder: Location, executor: Executor
) -> list[ChosenGames]:
    """Keep one copy of each game, where there are too many to hold. Work is kept in `folder`."""
    groups = grouped(scored, partial(_keyed_traces, chosen), folder, executor)
    kept = list(chosen)
    for repeats in executor.map(_repeats_in_group, groups):
        files = repeats[_FILE_COLUMN].to_numpy()
        rows = repeats[_ROW_COLUMN].to_numpy()
        for number in np.unique(files):
            kept[number] = kept[number].without(rows[files == number])
    return kept
