"""Our stages on the user's own Ray Dataset.

They run as tasks, since a pool of actors that held every CPU would starve the user's other steps.
"""

import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Unpack

import pyarrow as pa
import ray.data

from plyscore.games.columns import with_columns
from plyscore.games.parse import games_in_rows
from plyscore.games.rejections import without_needless_text
from plyscore.jobs.api.options import Choices, Options
from plyscore.jobs.commands.score.shards import ShardSizes
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.layout import Stage, Work, lay_out
from plyscore.jobs.execution.nodes import live_nodes
from plyscore.jobs.execution.pipeline import WHOLE_BLOCKS
from plyscore.jobs.scored.schema import REJECTED_COLUMNS, SCORED_COLUMNS
from plyscore.jobs.scoring.stages import QualityStage, RatingStage

_UNPLACED = ("source", "source_index")  # the user's own columns say where a game came from
_ADDED = [
    name for name in (*SCORED_COLUMNS.names, *REJECTED_COLUMNS.names) if name not in _UNPLACED
]
_USERS_COLUMNS = "_users_columns"
_latest_stages: dict[str, tuple[uuid.UUID, Stage]] = {}


def score_dataset(
    dataset: ray.data.Dataset, column: str = "pgn", **options: Unpack[Options]
) -> ray.data.Dataset:
    """A lazy dataset with a row for each game in `column`, which holds text or a file's bytes.

    The other columns are kept. A rejected game keeps its row, with a `reason`.
    """
    scoring, device, pool = Choices.of(**options)
    raters = lay_out(live_nodes(), device, Work(1, 1 << 60, scoring.nodes)).raters
    games = dataset.map_batches(partial(_parse, column, pool), **WHOLE_BLOCKS)
    games = games.repartition(target_num_rows_per_block=ShardSizes.of(scoring).piece)
    games = games.map_batches(_Kept("quality", partial(QualityStage, scoring)), **WHOLE_BLOCKS)
    rate = partial(RatingStage, scoring, raters.device)
    if raters.gpus:
        actors = ray.data.ActorPoolStrategy(min_size=1, max_size=raters.size)
        games = games.map_batches(
            _Kept,
            fn_constructor_args=["rating", rate],
            compute=actors,
            num_cpus=0,
            num_gpus=raters.gpus,
            batch_size=ShardSizes.of(scoring).most,
            batch_format="pyarrow",
        )
    else:
        games = games.map_batches(_Kept("rating", rate), **WHOLE_BLOCKS)
    return games.map_batches(_finish, **WHOLE_BLOCKS)


class _Kept:
    """A stage that a worker makes once, and keeps from task to task."""

    def __init__(self, role: str, make: Callable[[], Stage]) -> None:
        self._role, self._make, self._id = role, make, uuid.uuid4()

    def __call__(self, games: pa.Table) -> pa.Table:
        if self._role not in _latest_stages or _latest_stages[self._role][0] != self._id:
            compile_once()
            _latest_stages[self._role] = self._id, self._make()
        return _latest_stages[self._role][1](games)


def _parse(column: str, pool: str | None, rows: pa.Table) -> Iterator[pa.Table]:
    if column not in rows.column_names:
        raise CallError(f"the dataset has no column {column!r}: it has {rows.column_names}")
    others = rows.drop_columns(column)
    if taken := [name for name in others.column_names if name in _ADDED]:
        raise CallError(f"the dataset's columns {taken} have the names of ours: rename them")
    compile_once()
    for games in games_in_rows(rows, column, pool):
        kept = others.take(games["source_index"])
        # Packed into one column, so that no stage can take them for its own.
        yield with_columns(games, {_USERS_COLUMNS: kept.to_struct_array()} if kept.columns else {})


def _finish(games: pa.Table) -> pa.Table:
    ours = without_needless_text(games).select(_ADDED)
    if _USERS_COLUMNS not in games.column_names:
        return ours
    return with_columns(pa.Table.from_struct_array(games[_USERS_COLUMNS]), ours)
