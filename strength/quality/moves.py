"""Computing each move's loss, and each side's ASE, ACPL, accuracy and strength, from scores."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import CHECKMATE, FORCED, Replay
from plyscore.games.columns import lists, mask_of, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import assumed_time_classes
from plyscore.games.schema import COLOURS
from plyscore.games.scores import scores_around
from plyscore.strength.quality.accuracy import CLAMP, move_accuracy, volatility_weights
from plyscore.strength.quality.centipawns import centipawn_scale
from plyscore.strength.schema import QUALITY_COLUMNS
from plyscore.strength.sides import SideSums

DECIDED = 600  # centipawns
LARGEST_COUNTED_LOSS = 300
LEAST_ELIGIBLE = 12
_OPENING_PLIES = 16  # the opening's figures weight each ply by exp(-ply / this)
LEAST_KNOWN_SHARE = 0.8  # people annotate only the striking moves, which are not a fair sample

Estimator = Callable[[pa.Table], tuple[Array, Array]]  # gives each side's strength and its error


def _clamped_loss(before: Array, after: Array) -> Array:
    return np.maximum(np.clip(before, -CLAMP, CLAMP) - np.clip(after, -CLAMP, CLAMP), 0)


def cp_loss(before: Array, after: Array) -> Array:
    """Return the centipawns that each move lost. If either score is a mate, both are clamped."""
    with np.errstate(invalid="ignore"):
        plain = np.maximum(before - after, 0)
    return np.where(np.isinf(before) | np.isinf(after), _clamped_loss(before, after), plain)


def scaled_error(loss: Array) -> Array:
    """Return pawnbook's scaled error for each loss. ASE is the mean of these."""
    return np.log1p(np.minimum(loss, LARGEST_COUNTED_LOSS) / 100)


def _gives_mate(replay: Replay) -> Array:
    """Return whether each ply is a checkmate."""
    return np.delete(replay.position_states, replay.last_positions - replay.plies) == CHECKMATE


def _accuracy(replay: Replay, sides: SideSums, before: Array, after: Array, known: Array) -> Array:
    accuracy, sign = move_accuracy(before, after), 1 - 2 * replay.movers()
    weights = volatility_weights(sign * before, sign * after, replay.offsets)
    weighted = sides.weighted_mean(accuracy, weights, known)
    return (weighted + 1 / sides.mean(1 / np.maximum(accuracy, 1), known)) / 2


def _game_shape(
    replay: Replay, sides: SideSums, before: Array, after: Array, eligible: Array
) -> dict[str, Array]:
    """Return the figures for the opening and for decided positions, which add to what ASE says.

    The scores must be in today's centipawns.
    """
    early, known = np.exp(-replay.ply_numbers() / _OPENING_PLIES), ~np.isnan(before)
    return {
        "opening_ase": sides.weighted_mean(scaled_error(cp_loss(before, after)), early, eligible),
        "opening_imbalance": sides.weighted_mean(np.minimum(np.abs(before), DECIDED), early, known),
        "decided_share": sides.mean(np.abs(before) > DECIDED, known),
    }


@np.errstate(invalid="ignore", divide="ignore")
def _summaries(
    replay: Replay, before: Array, after: Array, loss: Array, eligible: Array, scale: Array
) -> dict[str, Array]:
    sides, errors = SideSums.of(replay), scaled_error(loss)
    known, count = ~np.isnan(errors), sides.size(eligible)
    of_ase = {"ase": sides.mean(errors, eligible), "ase_sd": sides.sample_sd(errors, eligible)}
    of_ase |= _game_shape(replay, sides, before / scale, after / scale, eligible)
    summaries = {name: np.where(count >= LEAST_ELIGIBLE, v, np.nan) for name, v in of_ase.items()}
    summaries |= {
        "eligible_plies": count,
        # Lichess has no score after a mate, so its ACPL leaves that move out.
        "acpl": sides.mean(_clamped_loss(before, after), known & ~_gives_mate(replay)),
        "accuracy": _accuracy(replay, sides, before, after, known),
    }
    covered = sides.mean(known, np.ones_like(known)) >= LEAST_KNOWN_SHARE
    return {name: np.where(covered, values, np.nan) for name, values in summaries.items()}


def add_quality(games: pa.Table, estimate: Estimator, replay: Replay | None = None) -> pa.Table:
    """Return the games with QUALITY_COLUMNS added. They must have EVALUATION_COLUMNS."""
    replay = replay or Replay.of(games)
    before, after = scores_around(games, replay)
    centipawn = centipawn_scale(games, replay, before, after)
    loss = cp_loss(before, after)
    forced = np.delete(replay.position_states, replay.last_positions) == FORCED
    eligible = (np.abs(before) <= DECIDED) & ~forced & ~np.isnan(loss)

    sides = _summaries(replay, before, after, loss, eligible, np.repeat(centipawn, replay.plies))
    of_the_game = {"assumed_class": assumed_time_classes(games), "centipawn_scale": centipawn}
    of_the_game |= {name: games[name] for name in ("pool", "rating_scale")}
    twice = np.tile(np.arange(len(games)), 2)
    sides["strength"], sides["strength_se"] = estimate(
        with_columns(pa.table(of_the_game).take(twice), sides)
    )

    analysed = mask_of(games["evals"].is_valid())
    columns = {
        "centipawn_scale": numbers(centipawn, pa.float64()),
        "cp_loss": lists(numbers(loss, pa.int32()), replay.offsets, analysed),
        "eligible": lists(pa.array(eligible, mask=np.isnan(loss)), replay.offsets, analysed),
    }
    for name, values in sides.items():
        for colour, column in zip(COLOURS, np.split(values, 2), strict=True):
            kind = QUALITY_COLUMNS.field(f"{colour}_{name}").type
            columns[f"{colour}_{name}"] = numbers(column, kind)
    return with_columns(games, columns, QUALITY_COLUMNS)
