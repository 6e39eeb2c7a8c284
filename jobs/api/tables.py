"""Scoring in this process, with the stages that the cluster runs."""

import warnings

import pyarrow as pa

from games.names import POOLS
from games.parse import read_games
from jobs.errors import CallError
from jobs.execution.layout import device_here
from jobs.scoring import Scoring
from jobs.stages import QualityStage, RatingStage, scored_and_rejected


class RejectedGameWarning(UserWarning):
    """A game was left out of the result."""


class CalibrationWarning(UserWarning):
    """The strength scale was fitted with another Stockfish or budget."""


def score_games(
    text: str | bytes,
    *,
    engine: str = "standard",
    nodes: int | None = None,
    model: str = "default",
    calibration: str = "default",
    device: str = "auto",
    stockfish: str | None = None,
    pool: str | None = None,
) -> pa.Table:
    """The rows that `plyscore score` would write to `games/`, with the same options.

    `text` is PGN, or the bytes of a file in any supported format. Each game that is rejected
    gives a RejectedGameWarning.
    """
    if pool not in (None, *POOLS):
        raise CallError(f"pool {pool!r} is not one of {', '.join(POOLS)}")
    scoring = Scoring.of(engine, nodes, model, calibration, stockfish)
    if caution := scoring.calibration.caution(scoring.setting):
        warnings.warn(caution, CalibrationWarning, stacklevel=2)
    games = read_games(text, pool)
    if text.strip() and not len(games):
        raise CallError("the text holds no chess game: give the games themselves, not a path")
    device = device_here(device)
    scored, rejected = scored_and_rejected(
        RatingStage(scoring, device)(QualityStage(scoring)(games))
    )
    for game in rejected.to_pylist():
        message = (
            f"game {game['source_index'] + 1} is left out ({game['reason']}): {game['detail']}"
        )
        warnings.warn(message, RejectedGameWarning, stacklevel=2)
    return scored
