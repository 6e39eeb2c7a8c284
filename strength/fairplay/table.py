"""The tables of a sweep: a row for each player and time class, and a row for each game."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, mask_of, numbered, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay import measures
from plyscore.strength.fairplay.baseline import Baseline, NormsUsed, ZScores
from plyscore.strength.fairplay.field import Field, fit_field
from plyscore.strength.fairplay.figures import career_figures, game_figures
from plyscore.strength.fairplay.measures import (
    MEASURE_COLUMNS,
    MEASURES,
    with_measures,
)
from plyscore.strength.fairplay.moves import Moves
from plyscore.strength.fairplay.settled import unsettled_tags
from plyscore.strength.fairplay.signals import LEVEL_MEASURES, SIGNALS, Comparison
from plyscore.strength.fairplay.threshold import LEAST_GAMES
from plyscore.strength.sides import PERSON, game_columns, named, sides_of

_OF_EACH_SIDE = ("eligible_plies", "ase", "accuracy", "strength", "own_rating")
READ_COLUMNS = [*game_columns(_OF_EACH_SIDE), *measures.READ_COLUMNS]
COHORT = ["pool", "time_class"]  # a player has a career in each
_OF_A_GAME = [*COHORT, "game_id", "played_at", "colour", "elo", "unsettled", "opponent"]
_OF_A_GAME += ["opponent_elo", "rating_scale", "strength", "own_rating", "ase", "accuracy"]
# Why a player's level could not be judged.
TOO_FEW_GAMES, UNSETTLED, NO_RATING = "too_few_games", "unsettled_rating", "no_rating"
NO_POOL, NO_REFERENCE = "no_pool", "no_reference"

Cohort = tuple[str | None, str | None]
Fields = dict[Cohort, Field]


class Screened(NamedTuple):
    """The rows from one stage of a sweep, and the norms that it used."""

    players: pa.Table
    games: pa.Table
    norms_used: NormsUsed

    @classmethod
    def joined(cls, parts: Sequence["Screened"]) -> Self:
        players, games, norms_used = zip(*parts, strict=True)
        return cls(pa.concat_tables(players), pa.concat_tables(games), sum(norms_used, NormsUsed()))


def swept_sides(
    games: pa.Table, moves: Moves | None = None, carried: Sequence[str] = ()
) -> pa.Table:
    """Return named players' sides in standard games with no bot, with the `carried` columns."""
    games = with_measures(games, moves)
    if (has_bot := has_flag(games, "bot")).any():
        games = games.filter(~has_bot)
    sides = named(sides_of(games, [*_OF_EACH_SIDE, *MEASURE_COLUMNS], carried))
    return with_columns(sides, {"time_class": sides["assumed_class"]})


def with_unsettled(sides: pa.Table) -> pa.Table:
    """Return the sides, with `unsettled` also set where the course of a player's tags shows it."""
    careers = Careers(sides, COHORT)
    unsettled = mask_of(careers.sides["unsettled"]) | unsettled_tags(careers)
    return with_columns(careers.sides, {"unsettled": pa.array(unsettled)})


def _cohorts(sides: pa.Table) -> Iterator[tuple[Cohort, Careers]]:
    """Yield the careers of each pool and time class. With no sides, there is one with none."""
    places = numbered(*sides.select(COHORT).columns)
    for place, first in enumerate(np.unique(places, return_index=True)[1]):
        pool, time_class = (sides[name][first].as_py() for name in COHORT)
        yield (pool, time_class), Careers(sides.filter(places == place), ())
    if not len(sides):
        yield (None, None), Careers(sides, ())


def fit_fields(sides: pa.Table, baseline: Baseline) -> Fields:
    """Return the field of each pool and time class, from a fair sample of its sides."""
    return {
        (pool, time_class): fit_field(
            careers, baseline.z_scores(careers.sides, pool)[0], baseline.covariances(pool)
        )
        for (pool, time_class), careers in _cohorts(sides)
    }


def rounded(values: Array) -> pa.Array:
    return numbers(np.round(values, 3), pa.float64())


def _obstacles(careers: Careers, z_scores: ZScores) -> pa.Array:
    """Return why each career's level could not be judged, or null where it could."""
    sides, used = careers.sides, [MEASURES.index(name) for name in LEVEL_MEASURES]
    measured = np.any([mask_of(sides[f"{name}_value"].is_valid()) for name in LEVEL_MEASURES], 0)
    settled = measured & ~mask_of(sides["unsettled"])
    rated = settled & mask_of(sides["elo"].is_valid())
    usable = {
        TOO_FEW_GAMES: measured,
        UNSETTLED: settled,
        NO_RATING: rated,
        NO_POOL if sides["pool"].null_count else NO_REFERENCE: z_scores.comparable[:, used].any(1),
    }
    fails = np.array([careers.total(rows) < LEAST_GAMES for rows in usable.values()])
    return pa.array(usable.keys()).take(pa.array(fails.argmax(0), mask=~fails.any(0)))


def _screen_cohort(
    careers: Careers, pool: str | None, baseline: Baseline, field: Field, carried: Sequence[str]
) -> Screened:
    sides, ratings = careers.sides, floats(careers.sides["elo"])
    z_scores, norms_used = baseline.z_scores(sides, pool)
    of_games = game_figures(sides, field.shifts(z_scores, ratings))
    z_scores, covariances = field.applied(z_scores, ratings), baseline.covariances(pool)
    comparison = Comparison(careers, z_scores, covariances, field.spread)
    signals = comparison.signals()
    players = {name: sides[name].take(careers.lasts) for name in (*PERSON, *COHORT)}
    players |= {
        "games": careers.lengths,
        "judged_games": signals["judged_games"].astype(np.int64),
        "unsettled_games": careers.total(mask_of(sides["unsettled"])).astype(np.int64),
        "not_judged": _obstacles(careers, z_scores),
        "elo": numbers(careers.carried(ratings)[careers.lasts], pa.int16()),
    }
    players |= dict.fromkeys(("score", "screen_score"), rounded(signals["score"]))
    players |= dict.fromkeys(("triage_score", "deep_score"), rounded(signals["score"] * np.nan))
    players |= {f"z_{name}": rounded(signals[name]) for name in ("level", *SIGNALS)}
    changes = pa.array(signals["change_row"], mask=np.isnan(signals["change"]))
    figures = career_figures(careers, of_games, covariances, z_scores.uncertainties)
    players["changed_at"] = sides["played_at"].take(changes)
    players["judged_moves"] = figures.pop("judged_moves").astype(np.int64)
    players |= {name: rounded(values) for name, values in figures.items()}
    players["suspicion"] = rounded(signals["suspicion"])

    games = {name: sides[name] for name in (*PERSON, *_OF_A_GAME)}
    games["z_level"] = rounded(comparison.levels)
    comparable = np.where(z_scores.comparable, z_scores.values, np.nan).T
    games |= {f"z_{name}": rounded(z) for name, z in zip(MEASURES, comparable, strict=True)}
    for name, (observed, expected, _) in of_games.items():
        games |= {name: rounded(observed), f"expected_{name}": rounded(expected)}
    games["judged_moves"] = sides["hard_moves_count"].cast(pa.int16())
    games |= {name: sides[name] for name in carried}
    return Screened(pa.table(players), pa.table(games), norms_used)


def screen(
    sides: pa.Table, baseline: Baseline, fields: Fields, carried: Sequence[str] = ()
) -> Screened:
    """Compare each player with honest ones. The rows of their games keep the `carried` columns."""
    return Screened.joined(
        [
            _screen_cohort(careers, cohort[0], baseline, fields.get(cohort, Field()), carried)
            for cohort, careers in _cohorts(sides)
        ]
    )
