"""Fetching the whole scored rows of some games, by their places in the scored output."""

import numpy as np
import pyarrow as pa

from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scored.schema import SCORED_COLUMNS, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_rows


def _read_rows(task: tuple[int, Location, list[int]]) -> tuple[int, pa.Table]:
    number, file, rows = task
    return number, upgraded(parquet_rows(file, rows)).cast(SCORED_COLUMNS)


def fetch_games(sides: pa.Table, scored: Scored, executor: Executor) -> pa.Table:
    """Return the scored row of each side's game."""
    places = np.column_stack([sides[name].to_numpy() for name in PLACE_COLUMNS])
    distinct_places, of_each_side = np.unique(places, axis=0, return_inverse=True)
    file_numbers, rows = distinct_places.T
    files = scored.files
    tasks = [
        (number, files[number].file.location, rows[file_numbers == number].tolist())
        for number in np.unique(file_numbers).tolist()
    ]
    by_file = dict(executor.map(_read_rows, tasks))
    tables = [SCORED_COLUMNS.empty_table(), *(by_file[number] for number in sorted(by_file))]
    return pa.concat_tables(tables).take(of_each_side)
