"""Reading a little of the input, to tell how many games it holds."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.formats.tables import PARQUET_START
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.inputs.splits import ReadOptions, Split, SplitReader
from plyscore.jobs.storage.tables import row_count

_SECONDS = 4
_MOST_SPLITS = 12
_MOST_FILES = 32  # of one split
_LEAST_TABLES = 3  # with fewer, what is read ahead of the games would be much of the bytes
_LEAST_SAMPLE = 0.05  # a smaller --sample would leave too few games to go by
_EXAMPLES_FROM_A_TABLE = 1024
_MOST_EXAMPLES = 8192


class Totals(NamedTuple):
    """What some input holds."""

    games: float
    passing: float  # the games that pass the filters
    plies: float  # of those games
    seconds: float  # of reading, on one core

    def times(self, factor: float) -> "Totals":
        return Totals(*(value * factor for value in self))


class Survey(NamedTuple):
    totals: Totals
    games_read: int
    examples: pa.Table  # some of the games that pass


def _rows_in_parquet(split: Split) -> float | None:
    """A Parquet file is not read in order, but says how many rows it has."""
    file = split.files[0]
    if file.is_small:
        return None
    with file.location.open() as opened:
        if opened.read(len(PARQUET_START)) != PARQUET_START:
            return None
    return row_count(file.location) * split.size / file.size


def _survey(split: Split, filters: Filters, options: ReadOptions, seconds: float) -> Survey:
    """Estimate one split from its start."""
    file_step = math.ceil(len(split.files) / _MOST_FILES)
    some_files = split._replace(files=split.files[::file_step])
    share_wanted = 1.0  # of the games that pass the filters which are used here
    used_filters = filters
    if filters.sample and filters.sample < _LEAST_SAMPLE:
        share_wanted = filters.sample / _LEAST_SAMPLE
        used_filters = replace(filters, sample=_LEAST_SAMPLE)

    reader = SplitReader(some_files, options, used_filters)
    start = time.perf_counter()
    examples = [reader.columns.empty_table()]
    passing = 0
    plies = 0
    for tables_read, games in enumerate(reader, 1):
        examples.append(games.take(np.arange(min(len(games), _EXAMPLES_FROM_A_TABLE))))
        passing += len(games)
        plies += int(games["plies"].to_numpy().sum())
        is_past_range = split.byte_range and reader.bytes_read >= split.size
        is_out_of_time = time.perf_counter() > start + seconds
        if is_past_range or (is_out_of_time and tables_read >= _LEAST_TABLES):
            break

    if not reader.games_read and split.byte_range and split.byte_range.index:
        # The range had no place to start at, so an earlier one would read its games.
        first = split._replace(byte_range=replace(split.byte_range, index=0))
        of_first = _survey(first, filters, options, seconds)
        return of_first._replace(totals=of_first.totals.times(split.size / first.size))
    measured = Totals(
        games=reader.games_read,
        passing=passing * share_wanted,
        plies=plies * share_wanted,
        seconds=time.perf_counter() - start,
    )
    rows = _rows_in_parquet(split)
    if rows is None:
        scale = max(split.size, 1) / max(reader.bytes_read, 1)
    else:
        scale = rows / max(reader.games_read, 1)
    return Survey(measured.times(scale), reader.games_read, pa.concat_tables(examples))


def _with_parquet_files_whole(splits: Sequence[Split]) -> list[Split]:
    """A range of a Parquet file may hold no row group, so such a file stands as one split."""
    first_ranges = [split for split in splits if split.byte_range and not split.byte_range.index]
    whole = {
        split.files[0].source: split._replace(byte_range=None)
        for split in first_ranges
        if _rows_in_parquet(split) is not None
    }
    others = [split for split in splits if split.files[0].source not in whole]
    return [*whole.values(), *others]


def _weighted_sample(splits: Sequence[Split]) -> list[tuple[Split, float]]:
    """Take splits at even steps through the input's bytes. Each stands for its own steps."""
    if len(splits) <= _MOST_SPLITS:
        return [(split, 1.0) for split in splits]
    sizes = np.array([max(split.size, 1) for split in splits])
    step = sizes.sum() / _MOST_SPLITS
    middles_of_steps = step * (np.arange(_MOST_SPLITS) + 0.5)
    chosen, steps = np.unique(np.searchsorted(sizes.cumsum(), middles_of_steps), return_counts=True)
    weights = steps * step / sizes[chosen]
    return [(splits[place], weight) for place, weight in zip(chosen, weights, strict=True)]


def survey(splits: Sequence[Split], filters: Filters, options: ReadOptions) -> Survey:
    sample = _weighted_sample(_with_parquet_files_whole(splits))
    surveys = [_survey(split, filters, options, _SECONDS / len(sample)) for split, _ in sample]
    weights = np.array([weight for _, weight in sample])
    totals = weights @ np.array([each.totals for each in surveys])
    examples = pa.concat_tables(each.examples for each in surveys)
    example_step = max(math.ceil(len(examples) / _MOST_EXAMPLES), 1)
    return Survey(
        Totals(*totals.tolist()),
        sum(each.games_read for each in surveys),
        examples.take(np.arange(0, len(examples), example_step)),
    )
