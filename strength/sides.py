"""A table of scored games becomes one with a row for each side of each game."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from games.columns import mask_of, numbered, ranks
from games.people import between_people, player_ids
from games.schema import COLOURS
from games.scores import centipawn_scale

_OF_THE_GAME = ["game_id", "source", "source_index", "played_at", "time_class", "pool"]
_WHITE_SCORES = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


def game_columns(of_each_side: Sequence[str]) -> list[str]:
    """The columns that `sides_of` reads."""
    twins = [f"{colour}_{name}" for colour in COLOURS for name in ("elo", *of_each_side)]
    return [*_OF_THE_GAME, *COLOURS, "result", "flags", "engine_nodes", *twins]


def sides_of(
    games: pa.Table, of_each_side: Sequence[str], of_the_game: Sequence[str] = ()
) -> pa.Table:
    """All White's rows, then all Black's. `player_id` is null where nobody is named."""
    shared = {name: games[name] for name in (*_OF_THE_GAME, *of_the_game)}
    shared |= {"centipawn_scale": centipawn_scale(games), "between_people": between_people(games)}
    results = pc.index_in(games["result"], pa.array(list(_WHITE_SCORES)))
    white_scores = pa.array(list(_WHITE_SCORES.values())).take(results)
    halves = []
    for colour, other in (COLOURS, COLOURS[::-1]):
        own = {
            "player_id": player_ids(games[colour]),
            "player": games[colour],
            "colour": pa.repeat(colour, len(games)),
            "opponent": games[other],
            "opponent_elo": games[f"{other}_elo"],
            "points": white_scores if colour == COLOURS[0] else pc.subtract(1.0, white_scores),
        }
        own |= {name: games[f"{colour}_{name}"] for name in ("elo", *of_each_side)}
        halves.append(pa.table(own | shared))
    return pa.concat_tables(halves)


def named(sides: pa.Table) -> pa.Table:
    return sides.filter(sides["player_id"].is_valid())


def without_repeats(sides: pa.Table) -> pa.Table:
    """Each side of each game once, in the order of the input. An analysed copy is preferred."""
    sides = sides.take(
        np.lexsort(
            [ranks(sides["colour"]), sides["source_index"], ranks(sides["source"]), sides["run"]]
        )
    )
    by_preference = np.argsort(mask_of(sides["eligible_plies"].is_null()), kind="stable")
    copies = numbered(sides["game_id"], sides["colour"])[by_preference]
    return sides.take(np.sort(by_preference[np.unique(copies, return_index=True)[1]]))
