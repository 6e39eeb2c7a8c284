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
_OF_THE_GAME = ["pool", "time_class", "game_id", "played_at", "colour", "plies"]
_OF_THE_PLAYERS = ["elo", "unsettled", "judged_elo", "opponent", "opponent_elo"]
_ESTIMATES = ["rating_scale", "strength", "own_rating", "ase", "accuracy"]
_FIGURES = [column for name in FIGURES for column in figure_columns(name)]
_KEPT = [*PERSON, *_OF_THE_GAME, *_OF_THE_PLAYERS, *_ESTIMATES, *_FIGURES]

_WITHOUT_ENGINE = "without_engine"  # the signal of the two networks together
_STYLE_WEIGHT = 2  # where the rating network has 1
_NETWORKS_CORRELATION = 0.25
_RESULTS_WEIGHT_IN_SUSPICION = 0.75
# Move times have no part in the score, so this larger shift cannot hide a cheat.
_LARGEST_SHIFT_OF_TIMES = 1.5
# An honest game's z-score rises by at most about this for each rating point, at so many moves.
_RISE_PER_POINT = 0.0016
_USUAL_MOVES = 20
_DEPTH_OF_EMBEDDED = 2_400  # nodes; such scores catch about as much as `standard`


def swept_sides(games: pa.Table, carried: Sequence[str] = ()) -> pa.Table:
    """Return named players' sides in standard games with no bot, with the `carried` columns."""
    has_bot = has_flag(games, "bot")
    if has_bot.any():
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
    either = style.where(np.isfinite(style.z), network)
    return both.where(np.isfinite(both.z), either)


def _signals(careers: Careers, baseline: Baseline) -> tuple[dict[str, Signal], set[int]]:
    signals, versions_used = baseline.compare(careers.sides)
    signals[_WITHOUT_ENGINE] = _without_engine(signals.pop(STYLE), signals.pop(NETWORK))
    return signals, versions_used


def _obstacles(careers: Careers, has_reference: Array) -> pa.Array:
    """Return why each career cannot be judged, or null where it can.

    Each obstacle rules out some games. A career's obstacle is the first that leaves it fewer than
    LEAST_MOVES_PLAYED.
    """
    sides = careers.sides
    is_rated = mask_of(sides["judged_elo"].is_valid())
    usable_games = {
        TOO_FEW_GAMES: np.ones(len(sides), bool),
        NO_RATING: is_rated,
        # A reference from `calibrate` may cover games of no known pool.
        NO_POOL: has_reference | mask_of(sides["pool"].is_valid()),
        NO_REFERENCE: has_reference,
    }
    moves = moves_after_opening(sides)
    usable_moves = [careers.total(moves * is_usable) for is_usable in usable_games.values()]
    fails = np.array(usable_moves) < LEAST_MOVES_PLAYED
    first_failure = pa.array(fails.argmax(axis=0), mask=~fails.any(axis=0))
    return pa.array(usable_games.keys()).take(first_failure)


def _last_in_commonest_class(careers: Careers) -> Array:
    """Return the row of each career's latest rated game, in the time class that it has most."""
    time_classes = careers.sides["time_class"]
    rating_lists = numbered(pa.array(careers.of_row), time_classes)
    games_in_class = np.bincount(rating_lists)[rating_lists]
    is_rated = mask_of(careers.sides["elo"].is_valid())
    # The last key counts most, and games that tie stay in the order of play.
    order = np.lexsort([is_rated, ranks(time_classes), games_in_class, careers.of_row])
    return order[careers.lasts]


def _levels_by_gain(
    careers: Careers, signals: dict[str, Signal], has_scores: Array
) -> tuple[list[Signal], Array]:
    """Return each side's level at each of the GAINS, and its allowance for an unsettled rating.

    A career with no engine scores takes its level from the networks.
    """
    of_scores = signals[HARD_MOVES]
    rise_per_point = _RISE_PER_POINT * np.sqrt(of_scores.moves / _USUAL_MOVES)
    # The moves were measured against the tags, before anything showed them to be unsettled.
    points_above_tag = floats(careers.sides["judged_elo"]) - floats(careers.sides["elo"])
    allowance = rise_per_point * np.nan_to_num(points_above_tag)
    levels = []
    for gain in GAINS:
        level = of_scores.shifted(-allowance).lowered_before_the_cap(rise_per_point * gain)
        levels.append(level.where(has_scores[careers.of_row], signals[_WITHOUT_ENGINE]))
    return levels, allowance


def _columns_of_games(sides: pa.Table, signals: dict[str, Signal]) -> dict[str, Array | pa.Array]:
    """Return the screen's own columns for each side.

    `promise` says how likely a search of the game is to show help. It is NaN where neither the
    scores nor the networks could be compared with a reference.
    """
    results = np.where(mask_of(sides["unsettled"]), np.nan, signals[RESULTS].z)
    level = np.fmax(signals[HARD_MOVES].z, signals[_WITHOUT_ENGINE].z)
    return {
        "z_results": rounded(results),
        "promise": (level + np.nan_to_num(results)).astype(np.float32),
        "results_persistence": signals[RESULTS].persistence.astype(np.float32),
        **{f"z_{name}": rounded(signals[name].z) for name in TIMING},
    }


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
        fields = {}
        for name, signal in signals.items():
            largest_shift = _LARGEST_SHIFT_OF_TIMES if name in TIMING else LARGEST_SHIFT
            fields[name] = fit_fields(careers, signal, largest_shift)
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

        has_scores = careers.total(np.isfinite(signals[HARD_MOVES].z)) > 0
        levels, allowance = _levels_by_gain(careers, signals, has_scores)
        kept = with_columns(sides.select([*_KEPT, *carried]), _columns_of_games(sides, signals))
        expected_shifts = shifts[HARD_MOVES] + allowance
        players, games = stage_rows(careers.with_sides(kept), levels, expected_shifts, self._depth)

        usual_rows = _last_in_commonest_class(careers)
        suspicion = _suspicion(careers, signals[_WITHOUT_ENGINE], floats(players["z_results"]))
        columns = {
            **{name: sides[name].take(usual_rows) for name in (*PERSON, "time_class", "elo")},
            **self._of_the_stage(careers, has_scores),
            **{f"z_{name}": rounded(career_z(careers, signals[name])) for name in TIMING},
            "games": careers.lengths,
            "unsettled_games": careers.total(mask_of(sides["unsettled"])).astype(np.int64),
            "not_judged": _obstacles(careers, np.isfinite(floats(games["promise"]))),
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
        """Return what judged each career. Its `depth` is 0 unless most games have scores."""
        engine = self.baseline.engine
        scored_games = careers.total(mask_of(careers.sides["eligible_plies"].is_valid()))
        is_mostly_scored = has_scores & (scored_games > careers.lengths / 2)
        return {
            "stage": pa.array([NO_ENGINE, SCORES]).take(has_scores.astype(int)),
            "nodes": numbers(np.where(has_scores, engine.nodes or np.nan, np.nan), pa.int32()),
            "depth": np.where(is_mostly_scored, self._depth, 0).astype(np.int32),
        }


def _suspicion(careers: Careers, of_networks: Signal, results: Array) -> Array:
    """Return a z-score that needs no engine, and says only whom to search first.

    It is the highest of the networks' level alone, that level with the results, and the better of
    those two with a contrast among the games. Unlike a score, it is not corrected for that choice.
    """
    level = career_z(careers, of_networks)
    supported = with_results(level, results, _RESULTS_WEIGHT_IN_SUSPICION)
    best = np.fmax(level, supported)  # `fmax` passes over a test that has no data.
    among_games = contrasts(careers, of_networks)
    contrast = np.fmax(among_games.two_levels, among_games.change)
    return np.fmax(best, (best + contrast) / np.sqrt(2))
