"""Scoring the games in a user's own Ray Dataset."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import ray.data

from plyscore.games.columns import with_columns
from plyscore.games.parse import games_in_rows
from plyscore.games.rejections import without_needless_text
from plyscore.jobs.api.arguments import Device, Engine, Path, Pool, public
from plyscore.jobs.api.options import CheckedOptions
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.gpus import settled_device
from plyscore.jobs.execution.ray_executor import WHOLE_BLOCKS, live_machines, with_stages
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.scoring.stages import scoring_stages

_LEFT_OUT = ("source", "source_index")  # the user's own columns say where a game came from
_ADDED = [
    name for name in (*SCORED_COLUMNS.names, *REJECTED_COLUMNS.names) if name not in _LEFT_OUT
]
_USERS_COLUMNS = "_users_columns"


@public
def score_dataset(
    dataset: ray.data.Dataset,
    column: str = "pgn",
    *,
    engine: Engine = "standard",
    nodes: int | None = None,
    stockfish: Path | None = None,
    model: Path = "default",
    maia: Path | None = None,
    calibration: Path = "default",
    device: Device = "auto",
    pool: Pool | None = None,
    scale: Pool | None = None,
    encoding: str | None = None,
) -> ray.data.Dataset:
    """Return a lazy dataset with a row for each game in `column`, which holds text or bytes.

    The other columns are kept. A rejected game keeps its row, with a `reason`. The parameters
    after `column` are those of `score_games`.
    """
    options = CheckedOptions.of(
        engine, nodes, stockfish, model, maia, calibration, device, pool, scale, encoding
    )
    machines = live_machines()
    offer = machines.offer(settled_device(machines, device))
    sizes = ShardSizes.of(options.scoring)
    games = dataset.map_batches(partial(_parse, column, options.reading), **WHOLE_BLOCKS)
    games = games.repartition(target_num_rows_per_block=sizes.unsaved)
    games = with_stages(games, scoring_stages(options.scoring), offer, gpu_rows=sizes.most)
    return games.map_batches(_finish, **WHOLE_BLOCKS)


def _parse(column: str, reading: ReadOptions, rows: pa.Table) -> Iterator[pa.Table]:
    if column not in rows.column_names:
        raise CallError(f"the dataset has no column {column!r}. It has {rows.column_names}")
    others = rows.drop_columns(column)
    taken = [name for name in others.column_names if name in _ADDED]
    if taken:
        raise CallError(f"the dataset's columns {taken} have the names of ours, so rename them")
    compile_once()
    for games in games_in_rows(rows, column, *reading):
        if others.column_names:
            # They are packed into one column, so that no stage can take them for its own.
            packed = others.take(games["source_index"]).to_struct_array()
            games = with_columns(games, {_USERS_COLUMNS: packed})
        yield games


def _finish(games: pa.Table) -> pa.Table:
    ours = without_needless_text(games).select(_ADDED)
    if _USERS_COLUMNS not in games.column_names:
        return ours
    return with_columns(pa.Table.from_struct_array(games[_USERS_COLUMNS]), ours)
