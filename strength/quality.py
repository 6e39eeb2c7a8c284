"""Scores become each move's loss and each side's error, accuracy and strength."""

import numpy as np
import pyarrow as pa

from games.columns import lists, mask_of, numbers, whole, with_columns
from games.jit import Array
from games.replay import FORCED, Replay
from games.schema import COLOURS
from games.scores import centipawn_scale, scores_around
from strength.accuracy import CLAMP, move_accuracy, volatility_weights
from strength.calibration import Calibration, Evidence
from strength.schema import QUALITY_COLUMNS

DECIDED = 600  # centipawns
LARGEST_COUNTED_LOSS = 300
LEAST_ELIGIBLE = 12
LEAST_KNOWN_SHARE = 0.8  # people annotate only the striking moves, which are no fair sample


def _clamped_loss(before: Array, after: Array) -> Array:
    return np.maximum(np.clip(before, -CLAMP, CLAMP) - np.clip(after, -CLAMP, CLAMP), 0)


def cp_loss(before: Array, after: Array) -> Array:
    """Beside a mate, both scores are clamped."""
    with np.errstate(invalid="ignore"):
        plain = np.maximum(before - after, 0)
    return np.where(np.isinf(before) | np.isinf(after), _clamped_loss(before, after), plain)


def scaled_error(loss: Array) -> Array:
    return np.log1p(np.minimum(loss, LARGEST_COUNTED_LOSS) / 100)


class _Sides:
    """Sums over each side's plies, giving arrays of games by colours."""

    def __init__(self, replay: Replay) -> None:
        self._size = 2 * len(replay.plies)
        self._of_ply = np.repeat(np.arange(0, self._size, 2), replay.plies) + replay.movers()

    def total(self, values: Array, counted: Array) -> Array:
        return np.bincount(self._of_ply, np.where(counted, values, 0), self._size).reshape(-1, 2)

    def count(self, counted: Array) -> Array:
        return self.total(np.ones(len(counted)), counted).astype(float)

    def mean(self, values: Array, counted: Array) -> Array:
        return self.total(values, counted) / self.count(counted)

    def sample_sd(self, values: Array, counted: Array) -> Array:
        deviations = values - self.mean(values, counted).ravel()[self._of_ply]
        return np.sqrt(self.total(deviations**2, counted) / (self.count(counted) - 1))


def _accuracy(replay: Replay, sides: _Sides, before: Array, after: Array, known: Array) -> Array:
    accuracy, sign = move_accuracy(before, after), 1 - 2 * replay.movers()
    weights = volatility_weights(sign * before, sign * after, replay.offsets)
    weighted = sides.total(weights * accuracy, known) / sides.total(weights, known)
    return (weighted + 1 / sides.mean(1 / np.maximum(accuracy, 1), known)) / 2


@np.errstate(invalid="ignore", divide="ignore")
def _summaries(replay: Replay, before: Array, after: Array, eligible: Array) -> dict[str, Array]:
    sides, errors = _Sides(replay), scaled_error(cp_loss(before, after))
    known, count = ~np.isnan(errors), sides.count(eligible)
    summaries = {
        "eligible_plies": count,
        "ase": np.where(count >= LEAST_ELIGIBLE, sides.mean(errors, eligible), np.nan),
        "ase_sd": np.where(count >= LEAST_ELIGIBLE, sides.sample_sd(errors, eligible), np.nan),
        "acpl": sides.mean(_clamped_loss(before, after), known),
        "accuracy": _accuracy(replay, sides, before, after, known),
    }
    covered = sides.mean(known, np.ones_like(known)) >= LEAST_KNOWN_SHARE
    return {name: np.where(covered, values, np.nan) for name, values in summaries.items()}


def add_quality(games: pa.Table, calibration: Calibration) -> pa.Table:
    """Adds QUALITY_COLUMNS to a table that has EVALUATION_COLUMNS."""
    replay = Replay.of(games)
    before, after = scores_around(games, replay)
    loss = cp_loss(before, after)
    forced = np.delete(replay.freedom(), np.cumsum(replay.plies + 1) - 1) == FORCED
    eligible = (np.abs(before) <= DECIDED) & ~forced & ~np.isnan(loss)

    sides = _summaries(replay, before, after, eligible)
    evidence = Evidence(
        sides["ase"], sides["ase_sd"], sides["eligible_plies"], centipawn_scale(games)[:, None]
    )
    sides["strength"], sides["strength_se"] = calibration.estimate(
        evidence, whole(games["time_class"])
    )

    analysed = mask_of(games["evals"].is_valid())
    columns = {
        "cp_loss": lists(numbers(loss, pa.int32()), replay.offsets, analysed),
        "eligible": lists(pa.array(eligible, mask=np.isnan(loss)), replay.offsets, analysed),
    }
    for name, values in sides.items():
        for colour, column in zip(COLOURS, values.T, strict=True):
            kind = QUALITY_COLUMNS.field(f"{colour}_{name}").type
            columns[f"{colour}_{name}"] = numbers(column, kind)
    return with_columns(games, columns, QUALITY_COLUMNS)
