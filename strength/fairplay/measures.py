"""The fair-play measures of one side in one game. A higher value is more like assisted play."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.games.pools import durations
from plyscore.games.provisional import expected_points, provisional_ratings, white_points
from plyscore.games.schema import COLOURS
from plyscore.strength.calibration.references import HARD_MOVES, MEASURES, NETWORK, RESULTS, STYLE
from plyscore.strength.fairplay.evidence import USUAL_LOSSES, Expectations
from plyscore.strength.fairplay.move_inputs import ENGINES_MOVE, style_inputs
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.moves import Moves
from plyscore.strength.quality.moves import LARGEST_COUNTED_LOSS
from plyscore.strength.sides import SideSums

# The figures are what a side did. Each comes with an honest player's mean and sd in the same game.
CHOICES = ("top1", "top2", "top3")
LOSS = "loss"
POINTS = "points"
FIGURES = (*CHOICES, LOSS, POINTS)

MEASURE_COLUMNS = [
    *(f"{name}_{part}" for name in MEASURES for part in ("value", "count")),
    *(column for name in FIGURES for column in (f"expected_{name}", f"{name}_sd")),
    *CHOICES,
    LOSS,
    "duration",
    "unsettled",
]
_OF_THE_MOVES = ["plies", "moves", "start_fen", "flags", "clocks", "move_times", "time_control"]
_OF_THE_SCORES = ["centipawn_scale", "start_eval", "start_mate", "evals", "mates", "eligible"]
_OF_THE_ENGINE = ["best_moves", "line_moves", "engine_nodes"]
_OF_THE_RATINGS = ["pool", "rating_scale", *(f"{colour}_own_rating" for colour in COLOURS)]
READ_COLUMNS = [*_OF_THE_MOVES, *_OF_THE_SCORES, *_OF_THE_ENGINE, *_OF_THE_RATINGS]

LEAST_MOVES = 6  # for a mean over a game's moves
_LEAST_TIMED = 10  # moves, for the times and for the rating network
_LEAST_VARIANCE_OF_POINTS = 0.1  # so that one upset does not outweigh a whole event
_WHITES_ADVANTAGE = 20  # rating points
LEAD_SHARE = 0.9  # ratings are noisy, so a favourite scores less than Elo's formula says

Columns = dict[str, Array]  # each has White's value in every game, and then Black's


def figure_columns(name: str) -> tuple[str, str, str]:
    return name, f"expected_{name}", f"{name}_sd"


def lead_for(share_of_points: Array) -> Array:
    """Return the lead in rating at which Elo's formula expects this share of the points."""
    return 400 * np.log10(share_of_points / (1 - share_of_points))


def _measure(name: str, values: Array, counts: Array, least: int) -> Columns:
    return {f"{name}_value": np.where(counts >= least, values, np.nan), f"{name}_count": counts}


def _mean_of_moves(
    sides: SideSums, expectations: Expectations, values: Array, means: Array, squares: Array
) -> tuple[Array, Array, Array]:
    """Return each side's mean of some values, and an honest player's mean and sd of that mean.

    `means` and `squares` are the value's first two moments, given each outcome of the move.
    """
    is_known = ~np.isnan(values)
    expected = expectations.expected(means)
    variances = expectations.expected(squares) - expected**2
    sd = np.sqrt(sides.total(variances, is_known)) / sides.size(is_known)
    return sides.mean(values, is_known), sides.mean(expected, is_known), sd


@np.errstate(invalid="ignore", divide="ignore")
def of_scores(moves: Moves, expectations: Expectations) -> Columns:
    """Return the measure HARD_MOVES, and the figures of the moves.

    The measure is the mean of the moves' evidence minus an honest player's, in sds of that mean.
    """
    sides = SideSums(moves.sides.of_ply[moves.judged], moves.sides.sides)
    judged_moves = sides.size(np.ones(len(sides.of_ply), bool))
    ratios = expectations.log_ratios()
    evidence = expectations.observed(ratios)
    mean, expected, sd = _mean_of_moves(sides, expectations, evidence, ratios, ratios**2)
    columns = _measure(HARD_MOVES, (mean - expected) / sd, judged_moves, least=1)

    losses = moves.loss[moves.judged].clip(max=LARGEST_COUNTED_LOSS)
    losses[expectations.outcomes == ENGINES_MOVE] = 0
    figures = {LOSS: _mean_of_moves(sides, expectations, losses, USUAL_LOSSES, USUAL_LOSSES**2)}
    among_choices = moves.among_choices()
    for place, name in enumerate(CHOICES):
        # A value that is 0 or 1 equals its own square.
        shares = np.array(expectations.among_choices[place])
        figures[name] = _mean_of_moves(sides, expectations, among_choices[place], shares, shares)
    for name, figure in figures.items():
        columns.update(zip(figure_columns(name), figure, strict=True))
    return columns


def _of_rating_network(games: pa.Table, moves: Moves) -> Columns:
    own_ratings = np.concatenate([floats(games[f"{colour}_own_rating"]) for colour in COLOURS])
    # A norm for a pool's ratings says nothing about ratings on another scale.
    is_on_other_scale = mask_of(pc.not_equal(games["pool"], games["rating_scale"]))
    own_ratings[np.tile(is_on_other_scale, 2)] = np.nan
    moves_played = moves.sides.size(np.ones_like(moves.judged))
    return _measure(NETWORK, own_ratings, moves_played, _LEAST_TIMED)


def _of_style(moves: Moves) -> Columns:
    """Return the mean log odds that a move is an engine's and not a person's."""
    counted = ~moves.in_opening
    for_a_person, for_an_engine = move_model().style(style_inputs(moves.facts, counted)).T
    log_odds = np.zeros(len(counted))
    log_odds[counted] = for_an_engine - for_a_person
    sides = moves.sides
    return _measure(STYLE, sides.mean(log_odds, counted), sides.size(counted), LEAST_MOVES)


def _of_times(moves: Moves) -> Columns:
    """Return how little the times vary, and how little longer other moves take than easy ones."""
    sides = moves.sides
    log_times = np.log1p(np.maximum(moves.seconds, 0))
    is_known = ~np.isnan(moves.seconds)
    counted = is_known & ~moves.in_opening
    is_easy = is_known & (moves.in_opening | moves.takes_back)
    counts = sides.size(counted)
    spread = sides.sample_sd(log_times, counted)
    gap = sides.mean(log_times, counted & ~is_easy) - sides.mean(log_times, is_easy)
    evenness = _measure("even_times", -spread, counts, _LEAST_TIMED)
    blindness = _measure("blind_times", -gap, counts, _LEAST_TIMED)
    return evenness | blindness


def _whites_lead(games: pa.Table) -> Array:
    return floats(games["white_elo"]) - floats(games["black_elo"])


def unsettled_by_tags(games: pa.Table) -> Array:
    """Return whether each game's own tags show a rating to be unsettled, as colours by games."""
    tags = whole(games["tags"])
    points = white_points(games["result"])
    return provisional_ratings(
        lambda name: pc.map_lookup(tags, name, "last"), _whites_lead(games), points
    )


def _of_results(games: pa.Table) -> Columns:
    """Return the measure of the result, which needs a rated game and two settled ratings."""
    points = white_points(games["result"])
    unsettled = unsettled_by_tags(games)
    expected = expected_points(LEAD_SHARE * _whites_lead(games) + _WHITES_ADVANTAGE)
    is_unrated = has_flag(games, "unrated")  # A forfeit, for one, says nothing about the play.
    expected[unsettled.any(axis=0) | is_unrated | np.isnan(points)] = np.nan
    sd = np.sqrt(np.maximum(expected * (1 - expected), _LEAST_VARIANCE_OF_POINTS))
    whites_z = (points - expected) / sd
    z = np.append(whites_z, -whites_z)
    return {
        **_measure(RESULTS, z, np.ones(len(z)), least=1),
        "expected_points": np.append(expected, 1 - expected),
        "points_sd": np.tile(sd, 2),
        "unsettled": unsettled.ravel(),
    }


@np.errstate(invalid="ignore", divide="ignore")
def with_measures(games: pa.Table) -> pa.Table:
    """Return the games with each side's MEASURE_COLUMNS."""
    moves = Moves.of(games)
    columns = {
        **of_scores(moves, Expectations.of(games, moves)),
        **_of_rating_network(games, moves),
        **_of_style(moves),
        **_of_times(moves),
        **_of_results(games),
        "duration": np.tile(durations(games), 2),
    }
    of_each_colour = {}
    for name, values in columns.items():
        compact = values if values.dtype == bool else values.astype(np.float32)
        for colour, half in zip(COLOURS, np.split(compact, 2), strict=True):
            of_each_colour[f"{colour}_{name}"] = pa.array(half, from_pandas=True)
    return with_columns(games, of_each_colour)
