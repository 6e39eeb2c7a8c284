"""The stages of scoring. Each is a callable from table to table, and knows nothing of Ray."""

import pyarrow as pa

from games.columns import with_columns
from games.replay import Replay
from games.schema import GAME_COLUMNS, REJECTION_COLUMNS
from jobs.errors import JobError
from jobs.scoring import Scoring
from ratingnet.schema import RATING_COLUMNS
from strength.analysis import Analyser, use_embedded
from strength.budgets import OFF
from strength.engine import EngineError, engine_name, find_stockfish
from strength.quality import add_quality
from strength.schema import EVALUATION_COLUMNS, QUALITY_COLUMNS

SCORED_COLUMNS = pa.schema([*GAME_COLUMNS, *RATING_COLUMNS, *EVALUATION_COLUMNS, *QUALITY_COLUMNS])
REJECTED_COLUMNS = pa.schema(
    [GAME_COLUMNS.field("source"), GAME_COLUMNS.field("source_index"), *REJECTION_COLUMNS]
)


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
        from ratingnet.hardware import gpu_count  # torch is imported only where it runs
        from ratingnet.models import load_model
        from ratingnet.rater import Rater

        self.lacks_cuda = device == "cuda" and not gpu_count()
        self._rater = Rater(load_model(scoring.model), "cpu" if self.lacks_cuda else device)

    def __call__(self, games: pa.Table) -> pa.Table:
        return self._rater(games)


def scored_and_rejected(games: pa.Table) -> tuple[pa.Table, pa.Table]:
    scored, rejected = games.select(SCORED_COLUMNS.names), games.select(REJECTED_COLUMNS.names)
    reasons = games["reason"]
    if reasons.null_count < len(games):
        scored = scored.filter(reasons.is_null())
    return scored.cast(SCORED_COLUMNS), rejected.filter(reasons.is_valid()).cast(REJECTED_COLUMNS)
