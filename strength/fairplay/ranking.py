"""Ranking and flagging the players of a sweep, from the results of its stages."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, mask_of, numbered, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.strength.fairplay.figures import PLAYER_FIGURES
from plyscore.strength.fairplay.measures import OF_LINES
from plyscore.strength.fairplay.table import COHORT, TOO_FEW_GAMES, rounded
from plyscore.strength.fairplay.threshold import Threshold, may_be_flagged, q_values

RANKED_BY = ["player_id", *COHORT, "judged_games", "not_judged", "score", "screen_score", "z_level"]
VERDICT = ["flagged", "q_value", "rank"]
_OF_ALL_GAMES = {"player", "games", "unsettled_games", "elo", "triage_score"}


def people(players: pa.Table) -> int:
    """Return the number of people in some rows. A person has a row for each time class."""
    return len(players["player_id"].unique())


def places_in(players: pa.Table, rows: pa.Table, apart: Sequence[str] = COHORT) -> pa.Array:
    """Return the place in `players` of each row's career, or null where it has none."""
    both = pa.concat_tables(table.select(["player_id", *apart]) for table in (players, rows))
    careers = pa.array(numbered(*both.columns))
    return pc.index_in(careers[len(players) :], careers[: len(players)])


def ranked(players: pa.Table, among: int = 0) -> tuple[pa.Table, Threshold]:
    """Return the players sorted, with their VERDICT, and the threshold.

    Players whom triage passed over, and then those with too few games, come after the others. One
    whose level is unknown for any other reason has no rank, unless flagged. If they were picked
    from a list of `among` people, the threshold is that of the whole list.
    """
    scores, is_screened = floats(players["score"]), mask_of(players["screen_score"].is_valid())
    eligible = may_be_flagged(scores, floats(players["judged_games"]))
    judged = people(players.select(["player_id"]).filter(eligible))
    widening = max(among / judged, 1) if judged else 1
    threshold = Threshold.for_sweep(round(judged * widening), round(eligible.sum() * widening))
    flagged = eligible & is_screened & (scores >= threshold.score)
    has_level = mask_of(players["z_level"].is_valid())
    has_level &= ~mask_of(pc.not_equal(players["not_judged"], TOO_FEW_GAMES))
    # Players with too few games get their q-values apart, or their number would hide the others.
    tested = np.where(is_screened, scores, np.finfo(float).min)
    families = [
        q_values(np.where(rows, tested, np.nan)) for rows in (eligible, ~eligible & has_level)
    ]
    q_value = np.where(is_screened, np.minimum(np.fmax(*families) * widening, 1), np.nan)
    tiers = (flagged | has_level) * (1 + eligible * (1 + is_screened))
    added = {
        "flagged": flagged,
        "q_value": numbers(q_value, pa.float64()),
        "tier": tiers,
        "merit": np.where(tiers, scores, 0),
    }
    order = [(name, "descending") for name in ("tier", "merit")]
    order += [(name, "ascending") for name in ("player_id", *COHORT)]
    places = pc.sort_indices(players := with_columns(players, added), order)
    players = players.drop_columns(["tier", "merit"]).take(places)
    ranks = np.arange(1, len(players) + 1)
    return with_columns(
        players, {"rank": pa.array(ranks, mask=ranks > np.count_nonzero(tiers))}
    ), threshold


def with_analysis(players: pa.Table, analysed: pa.Table) -> pa.Table:
    """Return triaged players, with Stockfish's verdict in place of the network's where it has one.

    The score of an analysed player owes nothing to triage, so selection cannot inflate it.
    """
    unscreened = pa.nulls(len(players), pa.float64())
    players = with_columns(players, {"triage_score": players["score"], "screen_score": unscreened})
    rows = places_in(analysed, players)
    columns = {
        name: pc.if_else(rows.is_valid(), analysed[name].take(rows), players[name])
        for name in analysed.column_names
        if name not in _OF_ALL_GAMES
    }
    return with_columns(players, columns)


def with_deep_analysis(players: pa.Table, deep: pa.Table) -> pa.Table:
    """Return the players with the deep stage's results, for those who have a row in `deep`.

    Their score becomes the mean of the two stages. For honest players, that mean varies no more
    than either score.
    """
    deep = deep.take(places_in(deep, players))

    def filled(values: Array, otherwise: Array) -> Array:
        return np.where(np.isnan(values), otherwise, values)

    first = floats(players["score"])
    again = np.where(mask_of(deep["z_top1"].is_valid()), floats(deep["score"]), np.nan)
    columns = {"score": (filled(first, again) + filled(again, first)) / 2, "deep_score": again}
    for name in (f"z_{measure}" for measure in ("top1", *OF_LINES)):
        columns[name] = filled(floats(deep[name]), floats(players[name]))
    figures = {
        name: pc.if_else(deep["top1"].is_valid(), deep[name], players[name])
        for name in PLAYER_FIGURES
    }
    return with_columns(players, figures | {name: rounded(v) for name, v in columns.items()})
