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
from plyscore.strength.quality.moves import LARGEST_COUNTED_LOSS
from plyscore.strength.sides import SideSums

HARD_MOVES, NETWORK, STYLE, RESULTS = "hard_moves", "network", "engine_style", "results"
TIMING = "even_times", "blind_times"
# The usual correlation between two games of one player, for a sample too small to show it.
USUAL_PERSISTENCE = {HARD_MOVES: 0.03, NETWORK: 0.15, STYLE: 0.04, RESULTS: 0.02}
USUAL_PERSISTENCE |= dict(zip(TIMING, (0.4, 0.2), strict=True))
MEASURES = tuple(USUAL_PERSISTENCE)
# What a side did. Each figure comes with an honest player's mean and sd in the same game.
CHOICES, LOSS, POINTS = ("top1", "top2", "top3"), "loss", "points"
FIGURES = (*CHOICES, LOSS, POINTS)
MEASURE_COLUMNS = [f"{name}_{part}" for name in MEASURES for part in ("value", "count")]
MEASURE_COLUMNS += [column for name in FIGURES for column in (f"expected_{name}", f"{name}_sd")]
MEASURE_COLUMNS += [*CHOICES, LOSS, "duration", "unsettled"]
READ_COLUMNS = ["plies", "moves", "start_fen", "flags", "centipawn_scale", "clocks", "move_times"]
READ_COLUMNS += ["pool", "rating_scale", "start_eval", "start_mate", "evals", "mates", "eligible"]
READ_COLUMNS += ["best_moves", "line_moves", "engine_nodes", "time_control"]
READ_COLUMNS += [f"{colour}_own_rating" for colour in COLOURS]

LEAST_MOVES = 6  # for a mean over a game's moves
_LEAST_TIMED = 10
_WHITES_LEAD = 20  # rating points
LEAD_SHARE = 0.9  # ratings are noisy, so a favourite scores less than Elo's formula says

Columns = dict[str, Array]  # each has White's value in every game, and then Black's


def _measure(name: str, values: Array, counts: Array, least: int) -> Columns:
    return {f"{name}_value": np.where(counts >= least, values, np.nan), f"{name}_count": counts}


@np.errstate(invalid="ignore", divide="ignore")
def of_scores(moves: Moves, expectations: Expectations) -> Columns:
    """Return the measure HARD_MOVES, and the figures of the moves.

    The measure is the sum of the moves' evidence minus an honest player's, in sds of that sum.
    """
    sides = SideSums(moves.sides.of_ply[moves.judged], moves.sides.sides)
    every_move = np.ones(len(sides.of_ply), bool)

    def figure(name: str, observed: Array, means: Array, squares: Array) -> Columns:
        """`means` and `squares` are the figure's first two moments, given each outcome."""
        known = ~np.isnan(observed)
        expected = expectations.expected(means)
        variance = sides.total(expectations.expected(squares) - expected**2, known)
        return {
            name: sides.mean(observed, known),
            f"expected_{name}": sides.mean(expected, known),
            f"{name}_sd": np.sqrt(variance) / sides.size(known),
        }

    ratios = expectations.log_ratios()
    evidence, expected, sd = figure("", expectations.observed(ratios), ratios, ratios**2).values()
    columns = _measure(HARD_MOVES, (evidence - expected) / sd, sides.size(every_move), least=1)

    losses = moves.loss[moves.judged].clip(max=LARGEST_COUNTED_LOSS)
    losses[expectations.outcomes == ENGINES_MOVE] = 0
    columns |= figure(LOSS, losses, USUAL_LOSSES, USUAL_LOSSES**2)
    among_choices = moves.among_choices()
    for place, name in enumerate(CHOICES):
        shares = np.array(expectations.among_choices[place])
        columns |= figure(name, among_choices[place], shares, shares)
    return columns


def _of_networks(games: pa.Table, moves: Moves) -> Columns:
    sides = moves.sides
    own_ratings = np.concatenate([floats(games[f"{colour}_own_rating"]) for colour in COLOURS])
    # A norm for a pool's ratings says nothing about ratings on another scale.
    own_ratings[np.tile(mask_of(pc.not_equal(games["pool"], games["rating_scale"])), 2)] = np.nan
    counted = ~moves.in_opening
    odds = move_model().style(style_inputs(moves.facts, counted))
    style = np.zeros(len(counted))
    style[counted] = odds[:, 1] - odds[:, 0]
    of_ratings = _measure(NETWORK, own_ratings, sides.size(np.ones_like(counted)), _LEAST_TIMED)
    return of_ratings | _measure(
        STYLE, sides.mean(style, counted), sides.size(counted), LEAST_MOVES
    )


def _of_times(moves: Moves) -> Columns:
    sides = moves.sides
    log_times = np.log1p(np.maximum(moves.seconds, 0))
    known = ~np.isnan(moves.seconds)
    timed = known & ~moves.in_opening
    easy = known & (moves.in_opening | moves.takes_back)
    gap = sides.mean(log_times, timed & ~easy) - sides.mean(log_times, easy)
    counts = sides.size(timed)
    evenness = _measure("even_times", -sides.sample_sd(log_times, timed), counts, _LEAST_TIMED)
    return evenness | _measure("blind_times", -gap, counts, _LEAST_TIMED)


def _of_results(games: pa.Table) -> Columns:
    """Return the measure of the result, which needs both ratings to be settled."""
    lead = floats(games["white_elo"]) - floats(games["black_elo"])
    points = white_points(games["result"])
    tags = whole(games["tags"])
    unsettled = provisional_ratings(lambda name: pc.map_lookup(tags, name, "last"), lead, points)
    expected = expected_points(LEAD_SHARE * lead + _WHITES_LEAD)
    expected[unsettled.any(0) | np.isnan(points)] = np.nan
    sd = np.sqrt((expected * (1 - expected)).clip(0.1))
    excess = (points - expected) / sd
    return _measure(RESULTS, np.append(excess, -excess), np.ones(2 * len(games)), least=1) | {
        "expected_points": np.append(expected, 1 - expected),
        "points_sd": np.tile(sd, 2),
        "unsettled": unsettled.ravel(),
    }


@np.errstate(invalid="ignore", divide="ignore")
def with_measures(games: pa.Table) -> pa.Table:
    """Return the games with each side's MEASURE_COLUMNS."""
    moves = Moves.of(games)
    columns = of_scores(moves, Expectations.of(games, moves))
    columns |= _of_networks(games, moves) | _of_times(moves) | _of_results(games)
    columns["duration"] = np.tile(durations(games), 2)
    halves = {
        f"{colour}_{name}": pa.array(
            half if half.dtype == bool else np.float32(half), from_pandas=True
        )
        for name, values in columns.items()
        for colour, half in zip(COLOURS, np.split(values, 2), strict=True)
    }
    return with_columns(games, halves)
