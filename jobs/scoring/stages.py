"""The one list of stages that scores games. Every command and function runs some or all of it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.columns import in_slices, with_columns
from plyscore.games.pools import own_scales
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.in_process import InProcessExecutor, wants_gpu_here
from plyscore.jobs.execution.pipeline import (
    Needs,
    Pipeline,
    Shard,
    Stage,
    TableFunction,
    table_of,
    unlabelled,
    work_of,
)
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.ratingnet.catalogue import PUZZLES
from plyscore.ratingnet.costs import COSTS, Cost
from plyscore.strength.engine.analysis import Analyser, use_embedded
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.quality.moves import add_quality
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

# In this process, an engine takes about one game at `standard` at a time, so a few fill every CPU.
_NODES_AT_ONCE = 2_000
# A usual game takes one core this long for each node of the budget.
_ENGINE_SECONDS_PER_NODE = 0.00026
# In this process, an input of unknown size is read this far to see whether a GPU would repay.
_MOST_GAMES_COUNTED = 10_000


def workers_stockfish(given: str | None, wanted: str) -> str:
    """Return the path of this worker's Stockfish, which must have the `wanted` name."""
    try:
        path = find_stockfish(given)
        name = engine_name(path)
    except EngineError as error:
        raise JobError(f"on a worker: {error}") from error
    if name != wanted:
        raise JobError(f"a worker has {name}, not {wanted}. Install one version everywhere")
    return path


class _MoveQuality:
    """Adds each game's scale, the engine's scores, and the move quality that follows."""

    def __init__(self, scoring: Scoring, _device: str) -> None:
        self._scoring = scoring
        self._scales = scoring.scales()
        self._analyser = None
        if scoring.budget:
            path = workers_stockfish(scoring.stockfish, scoring.setting.name)
            self._analyser = Analyser(path, scoring.budget)

    def __call__(self, games: pa.Table) -> pa.Table:
        games = with_columns(games, {"rating_scale": own_scales(games["pool"], self._scales)})
        has_scores = self._scoring.keeps_scores and "evals" in games.column_names
        if self._scoring.engine == OFF or not len(games):
            columns = pa.schema([*EVALUATION_COLUMNS, *QUALITY_COLUMNS])
            return with_columns(games, games if has_scores else {}, columns)
        replay = None
        if self._analyser:
            games = self._analysed(games)
        elif not has_scores:
            replay = Replay.of(games)
            games = use_embedded(games, replay)
        return add_quality(games, self._scoring.calibration.estimate, replay)

    def _analysed(self, games: pa.Table) -> pa.Table:
        assert self._analyser
        try:
            return self._analyser(games)
        except EngineError as error:
            raise JobError(f"{error}, even in the start position. Check its build") from error


def start_network(chosen: ChosenModel, device: str = "cpu") -> TableFunction:
    """Start the stage that rates games, or puzzles if the model is for them."""
    import torch  # It is slow to import, so it is imported only where it runs.

    from plyscore.ratingnet.maia.network import Maia
    from plyscore.ratingnet.models import load_model
    from plyscore.ratingnet.puzzles.rater import PuzzleRater
    from plyscore.ratingnet.rater import Rater, estimator

    model = load_model(chosen.file)
    # The estimator moves its network to the device. The rater prepares inputs with a CPU's copy.
    estimate = estimator(load_model(chosen.file), device)
    if model.kind == PUZZLES:
        return PuzzleRater(model, estimate)
    maia = Maia(chosen.maia, torch.device(device)) if chosen.maia else None
    return Rater(model, estimate, maia)


def network_stage(model: ChosenModel) -> Stage:
    return Stage("network", Needs.DEVICE, partial(start_network, model), COSTS[model.kind])


def scoring_stages(scoring: Scoring) -> list[Stage]:
    """Return the stages in order: the engine's scores and move quality, then the ratings."""
    engine_stage = Stage(
        "engine",
        Needs.STOCKFISH if scoring.budget else Needs.LITTLE,
        partial(_MoveQuality, scoring),
        Cost(seconds=scoring.nodes * _ENGINE_SECONDS_PER_NODE),
    )
    return [engine_stage, network_stage(scoring.model)]


def _count_first_games(tables: Iterable[pa.Table]) -> tuple[int, Iterator[pa.Table]]:
    """Count games up to _MOST_GAMES_COUNTED. Return the count, and all the tables still to use."""
    rest = iter(tables)
    counted = []
    games = 0
    for table in rest:
        counted.append(table)
        games += len(table)
        if games >= _MOST_GAMES_COUNTED:
            break
    return games, itertools.chain(counted, rest)


def score_in_process(
    tables: Iterable[pa.Table], scoring: Scoring, device: str = "cpu", engines: int | None = None
) -> Iterator[pa.Table]:
    """Score tables of games in this process, and keep their order."""

    def shards_of(games: pa.Table) -> Iterator[Shard[None]]:
        if not scoring.nodes:
            return unlabelled([games])
        return unlabelled(in_slices(games, math.ceil(_NODES_AT_ONCE / scoring.nodes)))

    stages = scoring_stages(scoring)
    games = 0
    if device == "auto" and wants_gpu_here(work_of(stages, _MOST_GAMES_COUNTED), device):
        games, tables = _count_first_games(tables)
    if not wants_gpu_here(work_of(stages, games), device):
        device = "cpu"
    pipeline = Pipeline(shards_of, stages, table_of)
    return InProcessExecutor(engines).run(pipeline, tables, device=device)
