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
from plyscore.strength.engine.winning_chances import CLAMP
from plyscore.strength.quality.accuracy import side_accuracies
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
    first_positions = replay.last_positions - replay.plies
    return np.delete(replay.position_states, first_positions) == CHECKMATE


def _is_forced(replay: Replay) -> Array:
    """Return whether each ply was the only legal move."""
    return np.delete(replay.position_states, replay.last_positions) == FORCED


@np.errstate(invalid="ignore")
def _has_enough_scores(sides: SideSums, is_scored: Array) -> Array:
    every_ply = np.ones_like(is_scored)
    return sides.mean(is_scored, every_ply) >= LEAST_KNOWN_SHARE


def accuracies_in_game(movers: Array, before: Array, after: Array) -> Array:
    """Return White's and Black's accuracy in one game, or NaN for a side with too few scores."""
    sides = SideSums(of_ply=movers, sides=len(COLOURS))
    offsets = np.array([0, len(movers)])
    accuracies = side_accuracies(sides, movers, offsets, before, after)
    is_scored = ~np.isnan(cp_loss(before, after))
    return np.where(_has_enough_scores(sides, is_scored), accuracies, np.nan)


def _game_shape(
    replay: Replay, sides: SideSums, before: Array, after: Array, eligible: Array
) -> dict[str, Array]:
    """Return the figures for the opening and for decided positions, which add to what ASE says.

    The scores must be in today's centipawns.
    """
    opening_weights = np.exp(-replay.ply_numbers() / _OPENING_PLIES)
    is_scored = ~np.isnan(before)
    errors = scaled_error(cp_loss(before, after))
    imbalances = np.minimum(np.abs(before), DECIDED)
    return {
        "opening_ase": sides.weighted_mean(errors, opening_weights, eligible),
        "opening_imbalance": sides.weighted_mean(imbalances, opening_weights, is_scored),
        "decided_share": sides.mean(np.abs(before) > DECIDED, is_scored),
    }


def _only_where(is_kept: Array, figures: dict[str, Array]) -> dict[str, Array]:
    return {name: np.where(is_kept, values, np.nan) for name, values in figures.items()}


@np.errstate(invalid="ignore", divide="ignore")
def _side_figures(
    replay: Replay, before: Array, after: Array, loss: Array, eligible: Array, scale: Array
) -> dict[str, Array]:
    """Return the figures of each side. `scale` is the `centipawn_scale` at each ply."""
    sides = SideSums.of(replay)
    errors = scaled_error(loss)
    is_scored = ~np.isnan(errors)
    eligible_plies = sides.size(eligible)

    needing_eligible_plies = {
        "ase": sides.mean(errors, eligible),
        "ase_sd": sides.sample_sd(errors, eligible),
        **_game_shape(replay, sides, before / scale, after / scale, eligible),
    }
    figures = {
        **_only_where(eligible_plies >= LEAST_ELIGIBLE, needing_eligible_plies),
        "eligible_plies": eligible_plies,
        # Lichess has no score after a mate, so its ACPL leaves that move out.
        "acpl": sides.mean(_clamped_loss(before, after), is_scored & ~_gives_mate(replay)),
        "accuracy": side_accuracies(sides, replay.movers(), replay.offsets, before, after),
    }
    return _only_where(_has_enough_scores(sides, is_scored), figures)


def _sides_table(games: pa.Table, centipawn: Array, figures: dict[str, Array]) -> pa.Table:
    """Return a row for each side, with all that a strength is estimated from."""
    of_each_game = pa.table(
        {
            "assumed_class": assumed_time_classes(games),
            "centipawn_scale": centipawn,
            "pool": games["pool"],
            "rating_scale": games["rating_scale"],
        }
    )
    game_of_side = np.tile(np.arange(len(games)), len(COLOURS))
    return with_columns(of_each_game.take(game_of_side), figures)


def add_quality(games: pa.Table, estimate: Estimator, replay: Replay | None = None) -> pa.Table:
    """Return the games with QUALITY_COLUMNS added. They must have EVALUATION_COLUMNS."""
    replay = replay or Replay.of(games)
    before, after = scores_around(games, replay)
    centipawn = centipawn_scale(games, replay, before, after)
    loss = cp_loss(before, after)
    eligible = (np.abs(before) <= DECIDED) & ~_is_forced(replay) & ~np.isnan(loss)

    scale_of_ply = np.repeat(centipawn, replay.plies)
    figures = _side_figures(replay, before, after, loss, eligible, scale_of_ply)
    figures["strength"], figures["strength_se"] = estimate(_sides_table(games, centipawn, figures))

    analysed = mask_of(games["evals"].is_valid())
    columns = {
        "centipawn_scale": numbers(centipawn, pa.float64()),
        "cp_loss": lists(numbers(loss, pa.int32()), replay.offsets, analysed),
        "eligible": lists(pa.array(eligible, mask=np.isnan(loss)), replay.offsets, analysed),
    }
    for name, values in figures.items():
        for colour, half in zip(COLOURS, np.split(values, len(COLOURS)), strict=True):
            field = QUALITY_COLUMNS.field(f"{colour}_{name}")
            columns[field.name] = numbers(half, field.type)
    return with_columns(games, columns, QUALITY_COLUMNS)
