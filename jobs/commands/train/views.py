"""Having Maia read training games on Ray, and keeping its views so that none is made twice."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from plyscore.games.columns import mask_of, with_columns
from plyscore.jobs.execution.layout import BYTES_PER_GAME, Workload
from plyscore.jobs.execution.pipeline import (
    Needs,
    Pipeline,
    Shard,
    Stage,
    TableFunction,
    table_of,
    unlabelled,
)
from plyscore.jobs.execution.ray_executor import RayExecutor
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.tables import parquet_bytes, parquet_table
from plyscore.jobs.views.terminal import progress
from plyscore.ratingnet.catalogue import LARGE
from plyscore.ratingnet.costs import COSTS
from plyscore.ratingnet.maia.files import MaiaFiles
from plyscore.ratingnet.maia.network import Maia
from plyscore.ratingnet.maia.stored import VIEW_COLUMN, VIEW_VERSION, view_keys
from plyscore.ratingnet.maia.view import view_column

_KEY = "key"
_VIEWS = pa.schema({_KEY: pa.binary(), VIEW_COLUMN: pa.list_(pa.float16())})
_READ_BY_MAIA = ["plies", "moves", "start_fen", "flags", "best_moves"]
_GAMES_IN_A_FILE = 250


def with_views(games: pa.Table, views: pa.Table) -> pa.Table:
    """Add the VIEW_COLUMN, which is null for a game that Maia has not read."""
    places = pc.index_in(view_keys(games), views[_KEY])
    return with_columns(games, {VIEW_COLUMN: views[VIEW_COLUMN].take(places)})


def _start_maia(files: MaiaFiles, device: str) -> TableFunction:
    maia = Maia(files, torch.device(device))
    return lambda games: pa.table([view_keys(games), view_column(games, maia)], schema=_VIEWS)


def _as_one_shard(games: pa.Table) -> Iterator[Shard[None]]:
    return unlabelled([games])


def _new_views(games: pa.Table, files: MaiaFiles, device: str) -> Iterator[pa.Table]:
    """Yield the games' views, a file's worth at a time."""
    rows = np.arange(len(games))
    # A slice would take its whole table along to the worker, so the rows are copied.
    parts = [games.take(rows[at : at + _GAMES_IN_A_FILE]) for at in rows[::_GAMES_IN_A_FILE]]
    stage = Stage("maia", Needs.DEVICE, partial(_start_maia, files), COSTS[LARGE])
    pipeline = Pipeline(_as_one_shard, [stage], table_of)
    workload = Workload(len(parts), len(games) * BYTES_PER_GAME)
    games_done = 0
    with progress("games read by Maia") as show:
        for views in RayExecutor(threads=None).run(pipeline, parts, workload, device):
            yield views
            games_done += len(views)
            show(games_done, len(games))


def _kept_views(folder: Location) -> pa.Table:
    files = [file for file in folder.files() if file.name.endswith(".parquet")]
    tables = [parquet_table(data).cast(_VIEWS) for data in read_all(files)]
    return pa.concat_tables([_VIEWS.empty_table(), *tables])


def views_of(games: pa.Table, files: MaiaFiles, cache: Location, device: str) -> pa.Table:
    """Return the games' views by their keys. Those that the cache lacks are made and saved."""
    folder = cache / f"views-{VIEW_VERSION}"
    keys = view_keys(games)
    kept = _kept_views(folder)
    tables = [kept.filter(pc.is_in(kept[_KEY], keys))]
    unread = games.select(_READ_BY_MAIA).filter(~mask_of(pc.is_in(keys, kept[_KEY])))
    if len(unread):
        for views in _new_views(unread, files, device):
            name = digest([key.hex() for key in views[_KEY].to_pylist()])
            (folder / f"{name}.parquet").write(parquet_bytes(views))
            tables.append(views)
    return pa.concat_tables(tables).combine_chunks()
