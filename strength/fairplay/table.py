"""The rows that any stage of a sweep makes: one for each person and pool, and one for each game."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import (
    floats,
    lists,
    mask_of,
    numbered,
    numbers,
    offsets_of,
    with_columns,
)
from plyscore.games.jit import Array
from plyscore.games.provisional import expected_points
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay.figures import Figure
from plyscore.strength.fairplay.judge_model import judge_model
from plyscore.strength.fairplay.measures import CHOICES, LEAD_SHARE, LOSS, POINTS, lead_for
from plyscore.strength.fairplay.signals import (
    LARGEST_Z,
    Contrasts,
    Signal,
    career_z,
    contrasts,
    score,
)

CAREER = ["player_id", "pool"]
# These are the stages.
NO_ENGINE = "no_engine"
SCORES = "scores"
SEARCH = "search"
# Each score is also worked out as if the player's rating were higher by so much.
GAINS = (0, 100, 200, 400, 600, 800, 1000, 1300, 1600, 2100)


class Rows(NamedTuple):
    players: pa.Table
    games: pa.Table


def rounded(values: Array) -> pa.Array:
    return numbers(np.round(values, 3), pa.float64())


def places_in(players: pa.Table, rows: pa.Table) -> pa.Array:
    """Return the place in `players` of each row's person and pool, or null where it has none."""
    both = pa.concat_tables(table.select(CAREER) for table in (players, rows))
    careers = pa.array(numbered(*both.columns))
    return pc.index_in(careers[len(players) :], careers[: len(players)])


def results_signal(sides: pa.Table, gain: float = 0) -> Signal:
    """Return the signal of the results, as if the player's rating were higher by `gain`."""
    expected = floats(sides["expected_points"]).clip(0.001, 0.999)
    extra_points = expected_points(lead_for(expected) + LEAD_SHARE * gain) - expected
    z = floats(sides["z_results"]) - extra_points / floats(sides["points_sd"])
    return Signal.of(z, moves=1, persistence=floats(sides["results_persistence"]), uncertainty=0)


def _scores(
    careers: Careers, levels: Sequence[Signal], among_games: Contrasts
) -> dict[str, pa.Array]:
    """Return each career's score, and a list of its scores at each of the GAINS."""
    scores = []
    for gain, level in zip(GAINS, levels, strict=True):
        results = results_signal(careers.sides, gain)
        scores.append(score(career_z(careers, level), career_z(careers, results), among_games))
    by_career = np.column_stack(scores).astype(np.float32)
    offsets = offsets_of(np.full(len(by_career), len(GAINS)))
    return {
        "score": rounded(scores[0]),
        "score_by_gain": lists(pa.array(by_career.ravel()), offsets),
    }


def _figures(
    careers: Careers, level: Signal, results: Signal, shifts: Array
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the columns of the figures for each career, and those for each game."""
    points = Figure.of(careers.sides, POINTS).of_careers(careers, results, is_mean=False)
    of_careers = points.columns(POINTS)
    of_games: dict[str, Array] = {}
    for name in (*CHOICES, LOSS):
        figure = Figure.of(careers.sides, name, shifts)
        of_careers |= figure.of_careers(careers, level, is_mean=True).columns(name)
        of_games |= figure.columns(name)
    return of_careers, of_games


@np.errstate(invalid="ignore", divide="ignore")
def stage_rows(careers: Careers, levels: Sequence[Signal], shifts: Array, depth: int) -> Rows:
    """Return what one stage says of these careers.

    `levels` has the level of each side at each of the GAINS. An honest player is expected to be
    better than the sides' own figures say, by `shifts` of their sds. `depth` is the judge's nodes.
    """
    sides = careers.sides
    level = levels[0]
    results = results_signal(sides)
    among_games = contrasts(careers, level)
    change_rows = pa.array(among_games.change_rows, mask=np.isnan(among_games.change))

    is_judged = np.isfinite(level.z)
    has_scores = is_judged & mask_of(sides[LOSS].is_valid())
    judged_moves = np.where(has_scores, level.moves, 0)
    ratings = np.where(is_judged, floats(sides["judged_elo"]), np.nan)
    mean_rating = careers.total(ratings) / careers.total(is_judged)
    # The field's spread is that of careers, so one game keeps its own z-score.
    has_one_game = careers.total(is_judged) == 1
    z_level = np.where(has_one_game, careers.total(level.z), career_z(careers, level))
    z_with_help = judge_model().help_effect.of_games(judged_moves, ratings, depth)
    z_at_the_cap = np.where(is_judged, LARGEST_Z, np.nan)
    figures_of_careers, figures_of_games = _figures(careers, level, results, shifts)

    players = {
        **{name: sides[name].take(careers.lasts) for name in CAREER},
        **_scores(careers, levels, among_games),
        "judged_games": careers.total(is_judged).astype(np.int64),
        "judged_moves": careers.total(judged_moves).astype(np.int64),
        "counted_moves": careers.total(level.counted_moves * has_scores).astype(np.int32),
        "judged_elo": numbers(mean_rating.round(), pa.int16()),
        "z_level": rounded(z_level),
        "level_with_help": rounded(career_z(careers, level._replace(z=z_with_help))),
        "highest_level": rounded(career_z(careers, level._replace(z=z_at_the_cap))),
        "z_results": rounded(career_z(careers, results)),
        "z_two_levels": rounded(among_games.two_levels),
        "z_change": rounded(among_games.change),
        "changed_at": sides["played_at"].take(change_rows),
        **{column: rounded(values) for column, values in figures_of_careers.items()},
    }
    games = {
        "z_level": rounded(level.z),
        "judged_moves": judged_moves.astype(np.int16),
        **{column: rounded(values) for column, values in figures_of_games.items()},
    }
    return Rows(pa.table(players), with_columns(sides, games))
