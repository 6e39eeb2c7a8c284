"""The stages of scoring. Each is a callable from table to table, and knows nothing of Ray."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.columns import in_pieces, with_columns
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.in_process import stream_here
from plyscore.jobs.execution.layout import Stages
from plyscore.jobs.scoring.choices import Scoring
from plyscore.strength.engine.analysis import Analyser, use_embedded
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish
from plyscore.strength.quality.moves import add_quality
from plyscore.strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

_NODES_AT_ONCE = 2_000  # for each position: a game at `standard`, so that a few keep every CPU busy


def _worker_stockfish(scoring: Scoring) -> str:
    try:
        name = engine_name(path := find_stockfish(scoring.stockfish))
    except EngineError as error:
        raise JobError(f"on a worker: {error}") from None
    if name != scoring.setting.name:
        raise JobError(f"a worker has {name}, not {scoring.setting.name}: install one version")
    return path


class QualityStage:
    """Adds the engine's scores and the move quality that follows from them."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._analyser = scoring.budget and Analyser(_worker_stockfish(scoring), scoring.budget)

    def __call__(self, games: pa.Table) -> pa.Table:
        if self._scoring.engine == OFF or not len(games):
            return with_columns(games, {}, pa.schema([*EVALUATION_COLUMNS, *QUALITY_COLUMNS]))
        scale = self._scoring.calibration.scale
        if self._scoring.has_scores:
            return add_quality(games, scale)
        if not self._analyser:
            return add_quality(use_embedded(games, replay := Replay.of(games)), scale, replay)
        try:
            return add_quality(self._analyser(games), scale)
        except EngineError as error:
            raise JobError(f"{error}, even in the start position: check its build") from None


class RatingStage:
    """Adds the network's ratings."""

    def __init__(self, scoring: Scoring, device: str) -> None:
        from plyscore.ratingnet.hardware import gpu_count  # torch is imported only where it runs
        from plyscore.ratingnet.models import load_model
        from plyscore.ratingnet.rater import Rater

        self.lacks_cuda = device == "cuda" and not gpu_count()
        self._rater = Rater(load_model(scoring.model), "cpu" if self.lacks_cuda else device)

    def __call__(self, games: pa.Table) -> pa.Table:
        return self._rater(games)


def score_here(
    tables: Iterable[pa.Table], scoring: Scoring, device: str, engines: int | None = None
) -> Iterator[pa.Table]:
    """Both stages, in this process."""
    rate = partial(RatingStage, scoring)
    if not scoring.budget:
        return stream_here(
            map(QualityStage(scoring), tables), Stages(lambda t: [t], None, rate), device
        )
    cut = partial(in_pieces, size=math.ceil(_NODES_AT_ONCE / scoring.budget.nodes))
    return stream_here(tables, Stages(cut, partial(QualityStage, scoring), rate), device, engines)
