"""The first stage of a sweep, which judges everyone from what the scored output already has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, mask_of, numbered, numbers, ranks, with_columns
from plyscore.games.jit import Array
from plyscore.strength.calibration.references import HARD_MOVES, NETWORK, RESULTS, STYLE, TIMING
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay import measures
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.field import LARGEST_SHIFT, Fields, fit_fields, in_field
from plyscore.strength.fairplay.measures import (
    FIGURES,
    MEASURE_COLUMNS,
    figure_columns,
    with_measures,
)
from plyscore.strength.fairplay.search import moves_after_opening, positions_to_search
from plyscore.strength.fairplay.settled import with_judged_ratings
from plyscore.strength.fairplay.signals import Signal, career_z, contrasts, with_results
from plyscore.strength.fairplay.table import GAINS, NO_ENGINE, SCORES, Rows, rounded, stage_rows
from plyscore.strength.fairplay.verdicts import (
    LEAST_MOVES_PLAYED,
    NO_POOL,
    NO_RATING,
    NO_REFERENCE,
    TOO_FEW_GAMES,
)
from plyscore.strength.sides import PERSON, game_columns, named, sides_of

_OF_EACH_SIDE = ("eligible_plies", "ase", "accuracy", "strength", "own_rating")
READ_COLUMNS = [*game_columns(_OF_EACH_SIDE), *measures.READ_COLUMNS]
_OF_A_GAME = [*PERSON, "pool", "time_class", "game_id", "played_at", "colour", "plies", "elo"]
_OF_A_GAME += ["unsettled", "judged_elo", "opponent", "opponent_elo", "rating_scale", "strength"]
_OF_A_GAME += ["own_rating", "ase", "accuracy"]
_OF_A_GAME += [column for name in FIGURES for column in figure_columns(name)]

_WITHOUT_ENGINE = "without_engine"  # the signal of the two networks together
_STYLE_WEIGHT = 2  # where the rating network has 1
_NETWORKS_CORRELATION = 0.25
_RESULTS_WEIGHT_IN_SUSPICION = 0.75
_LARGEST_SHIFT_OF_TIMES = 1.5  # they only describe, so a list of suspects excuses nobody
# An honest game's z-score rises by at most about this for each rating point, at so many moves.
_RISE_PER_POINT, _USUAL_MOVES = 0.0016, 20
_DEPTH_OF_EMBEDDED = 2_400  # nodes; such scores catch about as much as `standard`


def swept_sides(games: pa.Table, carried: Sequence[str] = ()) -> pa.Table:
    """Return named players' sides in standard games with no bot, with the `carried` columns."""
    if (has_bot := has_flag(games, "bot")).any():
        games = games.filter(~has_bot)
    sides = sides_of(with_measures(games), [*_OF_EACH_SIDE, *MEASURE_COLUMNS], ["plies", *carried])
    return named(with_columns(sides, {"time_class": sides["assumed_class"]}))


def _without_engine(style: Signal, network: Signal) -> Signal:
    """Return the weighted sum of the two networks' signals, or the one that is known."""
    variance = _STYLE_WEIGHT**2 + 1 + 2 * _STYLE_WEIGHT * _NETWORKS_CORRELATION
    both = style._replace(
        z=(_STYLE_WEIGHT * style.z + network.z) / np.sqrt(variance),
        persistence=(_STYLE_WEIGHT * style.persistence + network.persistence) / (_STYLE_WEIGHT + 1),
    )
    return both.where(np.isfinite(both.z), style.where(np.isfinite(style.z), network))


def _signals(careers: Careers, baseline: Baseline) -> tuple[dict[str, Signal], set[int]]:
    signals, versions_used = baseline.compare(careers.sides)
    signals[_WITHOUT_ENGINE] = _without_engine(signals.pop(STYLE), signals.pop(NETWORK))
    return signals, versions_used


def _obstacles(careers: Careers, has_reference: Array) -> pa.Array:
    """Return why each career cannot be judged, or null where it can."""
    sides = careers.sides
    is_rated = mask_of(sides["judged_elo"].is_valid())
    usable_games = {
        TOO_FEW_GAMES: np.ones(len(sides), bool),
        NO_RATING: is_rated,
        NO_POOL: has_reference | mask_of(sides["pool"].is_valid()),
        NO_REFERENCE: has_reference,
    }
    moves = moves_after_opening(sides)
    fails = np.array(
        [careers.total(moves * rows) < LEAST_MOVES_PLAYED for rows in usable_games.values()]
    )
    return pa.array(usable_games.keys()).take(pa.array(fails.argmax(0), mask=~fails.any(0)))


def _last_in_commonest_class(careers: Careers) -> Array:
    """Return the row of each career's latest rated game, in the time class that it has most."""
    lists = numbered(pa.array(careers.of_row), careers.sides["time_class"])
    is_rated = mask_of(careers.sides["elo"].is_valid())
    keys = is_rated, ranks(careers.sides["time_class"]), np.bincount(lists)[lists], careers.of_row
    return np.lexsort(keys)[careers.lasts]


class Screen(NamedTuple):
    """All that the first stage needs to judge any group of people."""

    baseline: Baseline
    fields: dict[str, Fields]  # for each signal but the results, which are even in any field

    @classmethod
    def fitted(cls, baseline: Baseline, sample: pa.Table) -> Self:
        """`sample` is a fair one, of sides with settled ratings."""
        careers = Careers(sample, ["pool"])
        signals, _ = _signals(careers, baseline)
        del signals[RESULTS]
        fields = {
            name: fit_fields(
                careers, signal, _LARGEST_SHIFT_OF_TIMES if name in TIMING else LARGEST_SHIFT
            )
            for name, signal in signals.items()
        }
        return cls(baseline, fields)

    def rows(
        self,
        sides: pa.Table,
        carried: Sequence[str] = (),
        is_chosen: Callable[[pa.Table], Array] | None = None,
    ) -> tuple[Rows, set[int]]:
        """Judge all the sides of some people. Return the places of the versions used too.

        With `is_chosen`, the other sides only show which ratings were settled.
        """
        sides = with_judged_ratings(sides)
        if is_chosen:
            sides = sides.filter(is_chosen(sides))
        careers = Careers(sides, ["pool"])
        sides = careers.sides
        signals, versions_used = _signals(careers, self.baseline)
        shifts = {}
        for name, fields in self.fields.items():
            signals[name], shifts[name] = in_field(signals[name], sides, fields)
        of_scores, of_networks = signals[HARD_MOVES], signals[_WITHOUT_ENGINE]

        # The moves were measured against the tags, before anything showed them to be unsettled.
        rise = _RISE_PER_POINT * np.sqrt(of_scores.moves / _USUAL_MOVES)
        allowance = rise * np.nan_to_num(floats(sides["judged_elo"]) - floats(sides["elo"]))
        scored_games = careers.total(np.isfinite(of_scores.z))
        has_scores = scored_games > 0
        levels = [
            of_scores.shifted(-allowance - rise * gain).where(
                has_scores[careers.of_row], of_networks
            )
            for gain in GAINS
        ]
        results = np.where(mask_of(sides["unsettled"]), np.nan, signals[RESULTS].z)
        promise = np.fmax(of_scores.z, of_networks.z) + np.nan_to_num(results)
        of_games = {"z_results": rounded(results), "promise": promise.astype(np.float32)}
        of_games["results_persistence"] = signals[RESULTS].persistence.astype(np.float32)
        of_games |= {f"z_{name}": rounded(signals[name].z) for name in TIMING}
        kept = with_columns(sides.select([*_OF_A_GAME, *carried]), of_games)
        players, games = stage_rows(
            careers.with_sides(kept), levels, shifts[HARD_MOVES] + allowance, self._depth
        )

        usual_rows = _last_in_commonest_class(careers)
        columns = {name: sides[name].take(usual_rows) for name in (*PERSON, "time_class", "elo")}
        columns |= self._of_the_stage(careers, has_scores)
        columns |= {f"z_{name}": rounded(career_z(careers, signals[name])) for name in TIMING}
        suspicion = _suspicion(careers, of_networks, floats(players["z_results"]))
        columns |= {
            "games": careers.lengths,
            "unsettled_games": careers.total(mask_of(sides["unsettled"])).astype(np.int64),
            "not_judged": _obstacles(careers, np.isfinite(promise)),
            "screen_score": players["score"],
            "priority": np.fmax(floats(players["score"]), suspicion),
            "positions": careers.total(positions_to_search(careers)).astype(np.int32),
        }
        return Rows(with_columns(players, columns), games), versions_used

    @property
    def _depth(self) -> int:
        """The nodes that the games' own scores are worth, for one line."""
        engine = self.baseline.engine
        return engine.nodes // (engine.lines or 1) if engine.nodes else _DEPTH_OF_EMBEDDED

    def _of_the_stage(self, careers: Careers, has_scores: Array) -> dict[str, Array | pa.Array]:
        """`depth` says how strong the judge was. It is 0 where most games have no scores."""
        engine = self.baseline.engine
        scored_games = careers.total(mask_of(careers.sides["eligible_plies"].is_valid()))
        is_mostly_scored = has_scores & (scored_games > careers.lengths / 2)
        return {
            "stage": pa.array([NO_ENGINE, SCORES]).take(has_scores.astype(int)),
            "nodes": numbers(np.where(has_scores, engine.nodes or np.nan, np.nan), pa.int32()),
            "depth": np.where(is_mostly_scored, self._depth, 0).astype(np.int32),
        }


def _suspicion(careers: Careers, of_networks: Signal, results: Array) -> Array:
    """Return a z-score that needs no engine, and says only whom to search first."""
    level = career_z(careers, of_networks)
    supported = with_results(level, results, _RESULTS_WEIGHT_IN_SUSPICION)
    best = np.fmax(level, supported)
    among_games = contrasts(careers, of_networks)
    return np.fmax(best, (best + np.fmax(among_games.two_levels, among_games.change)) / np.sqrt(2))
