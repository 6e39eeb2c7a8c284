"""The tables of a sweep: a row for each player and time class, and a row for each game."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import has_flag
from plyscore.games.columns import floats, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay import measures
from plyscore.strength.fairplay.baseline import Baseline, NormsUsed
from plyscore.strength.fairplay.measures import MEASURE_COLUMNS, MEASURES, Moves, with_measures
from plyscore.strength.fairplay.signals import SIGNALS, Comparison
from plyscore.strength.fairplay.threshold import Threshold, may_be_flagged, q_values
from plyscore.strength.sides import game_columns, named, sides_of

_OF_EACH_SIDE = ("eligible_plies", "ase", "accuracy", "strength", "own_rating")
READ_COLUMNS = [*game_columns(_OF_EACH_SIDE), *measures.READ_COLUMNS]
_OF_A_GAME = ["time_class", "game_id", "played_at", "colour", "elo", "opponent", "opponent_elo"]
_OF_A_GAME += ["points", "rating_scale", "strength", "own_rating", "ase", "accuracy"]
_OF_SEVERAL_LINES = ("z_top1", "z_top2", "z_top3")


class Screened(NamedTuple):
    """The rows from one stage of a sweep, and the norms that it used."""

    players: pa.Table
    games: pa.Table
    norms_used: NormsUsed


def swept_sides(
    games: pa.Table, moves: Moves | None = None, carried: Sequence[str] = ()
) -> pa.Table:
    """Return named players' sides in standard games with no bot, with the `carried` columns."""
    games = with_measures(games, moves)
    if (has_bot := has_flag(games, "bot")).any():
        games = games.filter(~has_bot)
    return named(sides_of(games, [*_OF_EACH_SIDE, *MEASURE_COLUMNS], carried))


def _rounded(values: Array) -> pa.Array:
    return numbers(np.round(values, 3), pa.float64())


def screen(sides: pa.Table, baseline: Baseline, carried: Sequence[str] = ()) -> Screened:
    """Compare each player with honest ones. The rows of their games keep the `carried` columns."""
    sides = (careers := Careers(sides)).sides
    z_scores, norms_used = baseline.z_scores(sides)
    comparison = Comparison(careers, z_scores, baseline)
    signals, names = comparison.signals(), sides["player"].take(careers.lasts)
    players = {
        "player": names,
        "time_class": sides["time_class"].take(careers.lasts),
        "games": careers.lengths,
        "judged_games": signals["judged_games"].astype(np.int64),
        "elo": numbers(careers.carried(floats(sides["elo"]))[careers.lasts], pa.int16()),
        "score": _rounded(signals["score"]),
    }
    players |= {f"z_{name}": _rounded(signals[name]) for name in ("level", *SIGNALS)}
    players["changed_at"] = sides["played_at"].take(
        pa.array(signals["change_row"], mask=np.isnan(signals["change"]))
    )
    games = {"player": names.take(careers.of_row)} | {name: sides[name] for name in _OF_A_GAME}
    games["z_level"] = _rounded(comparison.levels)
    for measure, column in zip(
        MEASURES, np.where(z_scores.comparable, z_scores.values, np.nan).T, strict=True
    ):
        games[f"z_{measure}"] = _rounded(column)
    games |= {name: sides[f"{name}_value"] for name in ("flawless", "top1", "top2", "top3")}
    games["judged_moves"] = sides["flawless_count"].cast(pa.int16())
    games |= {name: sides[name] for name in carried}
    return Screened(pa.table(players), pa.table(games), norms_used)


def ranked(players: pa.Table) -> tuple[pa.Table, Threshold]:
    """Return the players sorted, with `rank`, `flagged` and `q_value`, and the threshold.

    Players with too few games to be flagged come last.
    """
    scores = floats(players["score"])
    eligible = may_be_flagged(scores, floats(players["judged_games"]))
    threshold = Threshold.for_sweep(int(eligible.sum()))
    # Players with too few games get their q-values apart, or their number would hide the others.
    families = [q_values(np.where(rows, scores, np.nan)) for rows in (eligible, ~eligible)]
    added = {
        "flagged": eligible & (scores >= threshold.score),
        "q_value": numbers(np.fmax(*families), pa.float64()),
        "eligible": eligible,
    }
    order = [(name, "descending") for name in ("eligible", "score")]
    order += [(name, "ascending") for name in ("player", "time_class")]
    players = with_columns(players, added).sort_by(order).drop_columns("eligible")
    return with_columns(players, {"rank": np.arange(1, len(players) + 1)}), threshold


def with_second_stage(players: pa.Table, deep: pa.Table) -> pa.Table:
    """Return the players with the second stage's results, which `deep` has for the first ones.

    Their score becomes the mean of the two stages. For honest players, that mean varies no more
    than either score.
    """

    def second(name: str) -> Array:
        return np.pad(floats(deep[name]), (0, len(players) - len(deep)), constant_values=np.nan)

    def filled(values: Array, otherwise: Array) -> Array:
        return np.where(np.isnan(values), otherwise, values)

    first = floats(players["score"])
    again = np.where(np.isnan(second("z_top1")), np.nan, second("score"))  # if a reference suited
    columns = {"score": (filled(first, again) + filled(again, first)) / 2}
    columns |= {"screen_score": first, "deep_score": again}
    columns |= {name: filled(second(name), floats(players[name])) for name in _OF_SEVERAL_LINES}
    return with_columns(players, {name: _rounded(values) for name, values in columns.items()})
