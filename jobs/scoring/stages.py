"""The one list of stages that scores games. Every command and function runs some or all of it."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.columns import in_slices, with_columns
from plyscore.games.pools import own_scales
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.in_process import InProcessExecutor
from plyscore.jobs.execution.pipeline import (
    Compute,
    Needs,
    Pipeline,
    Placement,
    Shard,
    Stage,
    TableFunction,
    table_of,
    unlabelled,
)
from plyscore.jobs.scoring.choices import Scoring
from plyscore.ratingnet.catalogue import PUZZLES, ModelFile
from plyscore.strength.engine.analysis import Analyser, use_embedded
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.quality.moves import add_quality
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

# In this process, an engine takes about one game at `standard` at a time, so a few fill every CPU.
_NODES_AT_ONCE = 2_000


def workers_stockfish(given: str | None, wanted: str) -> str:
    """Return the path of this worker's Stockfish, which must have the `wanted` name."""
    try:
        name = engine_name(path := find_stockfish(given))
    except EngineError as error:
        raise JobError(f"on a worker: {error}") from error
    if name != wanted:
        raise JobError(f"a worker has {name}, not {wanted}. Install one version everywhere")
    return path


class _MoveQuality:
    """Adds each game's scale, the engine's scores, and the move quality that follows."""

    def __init__(self, scoring: Scoring, _placement: Placement) -> None:
        self._scoring, self._scales = scoring, scoring.scales()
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
            games = use_embedded(games, replay := Replay.of(games))
        return add_quality(games, self._scoring.calibration.estimate, replay)

    def _analysed(self, games: pa.Table) -> pa.Table:
        assert self._analyser
        try:
            return self._analyser(games)
        except EngineError as error:
            raise JobError(f"{error}, even in the start position. Check its build") from error


def _start_estimator(model: ModelFile, device: str) -> Compute:
    from plyscore.ratingnet.models import load_model  # torch is imported only where it runs
    from plyscore.ratingnet.rater import estimator

    return estimator(load_model(model), device)


def start_network(model: ModelFile, placement: Placement) -> TableFunction:
    """Start the stage that rates games, or puzzles if the model is for them."""
    from plyscore.ratingnet.models import load_model
    from plyscore.ratingnet.puzzles.rater import PuzzleRater
    from plyscore.ratingnet.rater import Rater

    kind = PuzzleRater if (loaded := load_model(model)).kind == PUZZLES else Rater
    return kind(loaded, placement(partial(_start_estimator, model)))


def scoring_stages(scoring: Scoring) -> list[Stage]:
    """Return the stages in order: the engine's scores and move quality, then the ratings."""
    engine_needs = Needs.STOCKFISH if scoring.budget else Needs.LITTLE
    return [
        Stage("engine", engine_needs, partial(_MoveQuality, scoring)),
        Stage("network", Needs.DEVICE, partial(start_network, scoring.model.file)),
    ]


def score_in_process(
    tables: Iterable[pa.Table], scoring: Scoring, device: str = "cpu", engines: int | None = None
) -> Iterator[pa.Table]:
    """Score tables of games in this process, and keep their order."""

    def shards_of(games: pa.Table) -> Iterator[Shard[None]]:
        if not scoring.nodes:
            return unlabelled([games])
        return unlabelled(in_slices(games, math.ceil(_NODES_AT_ONCE / scoring.nodes)))

    pipeline = Pipeline(shards_of, scoring_stages(scoring), table_of)
    return InProcessExecutor(engines).run(pipeline, tables, device=device)
