"""The fair-play measures of one side in one game. A higher value is more like assisted play."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import durations
from plyscore.games.provisional import expected_points, provisional_ratings, white_points
from plyscore.games.schema import COLOURS
from plyscore.strength.fairplay.evidence import USUAL_LOSSES, Expectations
from plyscore.strength.fairplay.move_inputs import ENGINES_MOVE, style_inputs
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.moves import Moves
from plyscore.strength.quality.moves import LARGEST_COUNTED_LOSS, LEAST_KNOWN_SHARE, scaled_error
from plyscore.strength.sides import SideSums

NETWORK, STYLE, RESULTS = "network", "engine_style", "results"
OF_DIFFICULTY, OF_LINES = ("hard_moves", "strength", "top1"), ("top2", "top3")
TIMING = "even_times", "blind_times"
# The usual correlation between two games of one player, for a sample too small to show it.
USUAL_PERSISTENCE = dict.fromkeys((*OF_DIFFICULTY, *OF_LINES), 0.03)
USUAL_PERSISTENCE |= {NETWORK: 0.15, STYLE: 0.04, RESULTS: 0.02}
USUAL_PERSISTENCE |= dict(zip(TIMING, (0.4, 0.2), strict=True))
MEASURES = tuple(USUAL_PERSISTENCE)
# What a side did. Each figure comes with an honest player's mean and sd in the same game.
CHOICES, LOSS, POINTS = ("top1", *OF_LINES), "loss", "points"
FIGURES = (*CHOICES, LOSS, POINTS)
MEASURE_COLUMNS = [f"{name}_{part}" for name in MEASURES for part in ("value", "count")]
MEASURE_COLUMNS += [column for name in FIGURES for column in (f"expected_{name}", f"{name}_sd")]
MEASURE_COLUMNS += [*CHOICES, LOSS, "duration", "unsettled"]
READ_COLUMNS = ["plies", "moves", "start_fen", "flags", "centipawn_scale", "clocks", "move_times"]
READ_COLUMNS += ["pool", "rating_scale", "start_eval", "start_mate", "evals", "mates", "eligible"]
READ_COLUMNS += ["best_moves", "line_moves", "engine_nodes", "time_control"]
READ_COLUMNS += [f"{colour}_own_rating" for colour in COLOURS]

LEAST_MOVES, _LEAST_TIMED = 6, 10
_WHITES_LEAD, _LEAD_SHARE = 20, 0.9  # ratings are noisy, so a favourite scores less than Elo says
# For each outcome, the share of moves that were among the engine's first one, two and three choices
# in the training games with several lines.
_AMONG_CHOICES = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0],
        [1, 0.49, 0.39, 0.27, 0.16, 0.08, 0.08],
        [1, 0.69, 0.60, 0.46, 0.32, 0.18, 0.16],
    ]
)

Measured = dict[str, tuple[Array, Array]]  # each side's value and its number of moves


def _at_least(least: int, values: Array, counts: Array) -> tuple[Array, Array]:
    return np.where(counts >= least, values, np.nan), counts


def _mean(sides: SideSums, values: Array, counted: Array) -> tuple[Array, Array]:
    return _at_least(LEAST_MOVES, sides.mean(values, counted), sides.size(counted))


def _of_scores(moves: Moves, expectations: Expectations) -> tuple[Measured, dict[str, Array]]:
    """Return the measures that need scores, and the FIGURES."""
    known = moves.sides.mean(~np.isnan(moves.loss), np.ones_like(moves.judged))
    sides = SideSums(moves.sides.of_ply[moves.judged], moves.sides.sides)
    covered = (known >= LEAST_KNOWN_SHARE)[sides.of_ply]
    named = covered & (moves.best[moves.judged] >= 0)

    def excess(values: Array, counted: Array) -> tuple[Array, Array]:
        """Return the sum of the moves' values minus its expectation, in sds."""
        expected = expectations.expected(values)
        variance = sides.total(expectations.expected(values**2) - expected**2, counted)
        total = sides.total(expectations.observed(values) - expected, counted)
        return _at_least(LEAST_MOVES, total / np.sqrt(variance), sides.size(counted))

    def figure(
        name: str, observed: Array, means: Array, squares: Array, counted: Array
    ) -> dict[str, Array]:
        """`means` and `squares` are those of the moves of each outcome."""
        if not counted.any():
            return dict.fromkeys(
                (name, f"expected_{name}", f"{name}_sd"), np.full(len(known), np.nan)
            )
        expected = expectations.expected(means)
        variance, count = _mean(sides, expectations.expected(squares) - expected**2, counted)
        return {
            name: _mean(sides, observed, counted)[0],
            f"expected_{name}": _mean(sides, expected, counted)[0],
            f"{name}_sd": np.sqrt(variance / count),
        }

    measures = {
        "hard_moves": excess(expectations.log_ratios(), covered),
        "strength": excess(-scaled_error(USUAL_LOSSES), covered),
        "top1": excess(_AMONG_CHOICES[0], named),
    }
    losses = moves.loss[moves.judged].clip(max=LARGEST_COUNTED_LOSS)
    losses *= expectations.outcomes != ENGINES_MOVE
    figures = figure(LOSS, losses, USUAL_LOSSES, USUAL_LOSSES**2, covered)
    among_best = moves.among_best[:, moves.judged]
    for name, among, shares in zip(CHOICES, among_best, _AMONG_CHOICES, strict=True):
        figures |= figure(name, among, shares, shares, counted := covered & ~np.isnan(among))
        if name in OF_LINES:
            measures[name] = figures[name], sides.size(counted)
    return measures, figures


def _of_networks(games: pa.Table, moves: Moves) -> Measured:
    sides, counted = moves.sides, ~moves.in_opening
    own_ratings = np.concatenate([floats(games[f"{colour}_own_rating"]) for colour in COLOURS])
    # A norm for a pool's ratings says nothing about ratings on another scale.
    own_ratings[np.tile(mask_of(pc.not_equal(games["pool"], games["rating_scale"])), 2)] = np.nan
    odds, style = move_model().style(style_inputs(moves.facts, counted)), np.zeros(len(counted))
    style[counted] = odds[:, 1] - odds[:, 0]
    return {
        NETWORK: _at_least(_LEAST_TIMED, own_ratings, sides.size(np.ones_like(counted))),
        STYLE: _mean(sides, style, counted),
    }


def _of_times(moves: Moves) -> Measured:
    sides, known = moves.sides, ~np.isnan(moves.seconds)
    times, timed = np.log1p(np.maximum(moves.seconds, 0)), known & ~moves.in_opening
    easy, counts = known & (moves.in_opening | moves.takes_back), sides.size(timed)
    gap = sides.mean(times, timed & ~easy) - sides.mean(times, easy)
    return {
        "even_times": _at_least(_LEAST_TIMED, -sides.sample_sd(times, timed), counts),
        "blind_times": _at_least(_LEAST_TIMED, -gap, counts),
    }


def _of_ratings(games: pa.Table) -> tuple[Measured, dict[str, Array]]:
    """Return the measure of the result, which needs both ratings to be settled."""
    lead, points = (
        floats(games["white_elo"]) - floats(games["black_elo"]),
        white_points(games["result"]),
    )
    tags = whole(games["tags"])
    unsettled = provisional_ratings(lambda name: pc.map_lookup(tags, name, "last"), lead, points)
    expected = expected_points(_LEAD_SHARE * lead + _WHITES_LEAD)
    expected[unsettled.any(0) | np.isnan(points)] = np.nan
    sd = np.sqrt((expected * (1 - expected)).clip(0.1))
    excess = (points - expected) / sd
    figures = {"expected_points": np.append(expected, 1 - expected), "unsettled": unsettled.ravel()}
    figures["points_sd"] = np.tile(sd, 2)
    return {RESULTS: (np.append(excess, -excess), np.ones(2 * len(games)))}, figures


@np.errstate(invalid="ignore", divide="ignore")
def with_measures(games: pa.Table, moves: Moves | None = None) -> pa.Table:
    """Return the games with each side's MEASURE_COLUMNS."""
    moves = moves or Moves.of(games)
    measures, columns = _of_scores(moves, Expectations.of(games, moves))
    of_results, of_ratings = _of_ratings(games)
    measures |= _of_networks(games, moves) | _of_times(moves) | of_results
    columns |= of_ratings | {"duration": np.tile(durations(games), 2)}
    for name, (values, counts) in measures.items():
        columns |= {f"{name}_value": values, f"{name}_count": counts}
    halves = {
        f"{colour}_{name}": pa.array(
            half if half.dtype == bool else np.float32(half), from_pandas=True
        )
        for name, values in columns.items()
        for colour, half in zip(COLOURS, np.split(values, 2), strict=True)
    }
    return with_columns(games, halves)
