"""Reading a little of the input, to tell how many games it holds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.formats.tables import PARQUET_START
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.inputs.splits import ReadOptions, Split, SplitReader
from plyscore.jobs.storage.tables import open_parquet

_SECONDS, _MOST_SPLITS, _MOST_FILES = 4, 12, 32
_LEAST_TABLES = 3  # with fewer, what is read ahead of the games would be much of the bytes
_LEAST_SAMPLE = 0.05  # a smaller --sample would leave too few games to go by
_KEPT_OF_A_TABLE, _MOST_KEPT = 1024, 8192


class Totals(NamedTuple):
    """What some input holds."""

    games: float
    passing: float  # the games that pass the filters
    plies: float  # of those games
    seconds: float  # of reading, on one core


class Survey(NamedTuple):
    totals: Totals
    games_read: int
    examples: pa.Table  # some of the games that pass


def _rows_in_parquet(split: Split) -> float | None:
    """A Parquet file is not read in order, but says how many rows it has."""
    if (file := split.files[0]).is_small:
        return None
    with file.location.open() as opened:
        if opened.read(len(PARQUET_START)) != PARQUET_START:
            return None
    with open_parquet(file.location) as parquet:
        return parquet.metadata.num_rows * split.size / file.size


def _survey(split: Split, filters: Filters, options: ReadOptions, seconds: float) -> Survey:
    """Estimate one split from its start."""
    part = split._replace(files=split.files[:: -(-len(split.files) // _MOST_FILES)])
    loose = replace(filters, sample=filters.sample and max(filters.sample, _LEAST_SAMPLE))
    reader, start = SplitReader(part, options, loose), time.perf_counter()
    examples, passing, plies = [reader.columns.empty_table()], 0, 0
    for count, games in enumerate(reader, 1):
        examples.append(games.take(np.arange(min(len(games), _KEPT_OF_A_TABLE))))
        passing, plies = passing + len(games), plies + games["plies"].to_numpy().sum()
        is_past_range = split.byte_range and reader.bytes_read >= split.size
        if is_past_range or (count >= _LEAST_TABLES and time.perf_counter() > start + seconds):
            break
    if not reader.games_read and split.byte_range and split.byte_range.index:
        # The range had no place to start at, so an earlier one would read its games.
        first = split._replace(byte_range=replace(split.byte_range, index=0))
        like = _survey(first, filters, options, seconds)
        return like._replace(totals=Totals(*np.array(like.totals) * split.size / first.size))
    read, thinning = reader.games_read, (filters.sample or 1) / (loose.sample or 1)
    measured = np.array([read, passing * thinning, plies * thinning, time.perf_counter() - start])
    rows = _rows_in_parquet(split)
    scale = max(split.size, 1) / max(reader.bytes_read, 1) if rows is None else rows / max(read, 1)
    return Survey(Totals(*measured * scale), read, pa.concat_tables(examples))


def _with_games(splits: Sequence[Split]) -> list[Split]:
    """A range of a Parquet file may hold no row group, so such a file stands as one split."""
    whole = {
        split.files[0].source: split._replace(byte_range=None)
        for split in splits
        if split.byte_range and not split.byte_range.index and _rows_in_parquet(split) is not None
    }
    return [*whole.values(), *(each for each in splits if each.files[0].source not in whole)]


def survey(splits: Sequence[Split], filters: Filters, options: ReadOptions) -> Survey:
    """Read splits at even steps through the input's bytes. Each stands for one such step."""
    splits = _with_games(splits)
    sizes = np.array([max(split.size, 1) for split in splits])
    chosen, weights = np.arange(len(splits)), np.ones(len(splits))
    if len(splits) > _MOST_SPLITS:
        step = sizes.sum() / _MOST_SPLITS
        places = np.searchsorted(sizes.cumsum(), step * (np.arange(_MOST_SPLITS) + 0.5))
        chosen, steps = np.unique(places, return_counts=True)
        weights = steps * step / sizes[chosen]
    parts = [_survey(splits[at], filters, options, _SECONDS / len(chosen)) for at in chosen]
    examples = pa.concat_tables(part.examples for part in parts)
    return Survey(
        Totals(*(weights @ [part.totals for part in parts]).tolist()),
        sum(part.games_read for part in parts),
        examples.take(np.arange(0, len(examples), max(-(-len(examples) // _MOST_KEPT), 1))),
    )
