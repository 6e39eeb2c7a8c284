"""Saying how much help a sweep would have caught, from the verdicts' `detectable_help`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats
from plyscore.jobs.commands.sweep.words import Player, half_up, percent
from plyscore.jobs.views.phrases import counted

_RATING_BANDS = {0: "Under 1400", 1400: "1400 to 1799", 1800: "1800 to 2299", 2300: "2300 or more"}
_GAME_BANDS = {0: "Up to 4 games", 5: "5 to 9 games", 10: "10 to 19 games", 20: "20 or more games"}


def _rough_percent(share: float) -> str:
    """The share comes from a simulation, so it is given to the nearest five in a hundred."""
    return percent(max(half_up(20 * share), 1) / 20)


def _what_is_caught(share: float, who: str) -> str:
    if share > 1:
        return f"{who} could well be missed even if an engine made all their moves."
    return (
        f"{who} would be flagged four times in five if an engine made about "
        f"{_rough_percent(share)} of their judged moves. Less help than that is often missed."
    )


def help_caught_for(player: Player) -> str | None:
    """Return what the sweep would have caught in a player like this one."""
    if player["detectable_help"] is None:
        return None
    games = counted(player["judged_games"], "judged game")
    return _what_is_caught(player["detectable_help"], f"With {games}, a player of this rating")


def _tested(players: pa.Table) -> pa.Table:
    players = players.select(["detectable_help", "judged_games", "judged_elo"])
    return players.filter(players["detectable_help"].is_valid())


def typical_help_caught(players: pa.Table) -> str | None:
    """Return the same for the player in the middle, of those who could have been flagged."""
    tested = _tested(players)
    if not len(tested):
        return None
    order = pc.sort_indices(tested, [(name, "ascending") for name in tested.column_names])
    (middle,) = tested.take([order[len(order) // 2].as_py()]).to_pylist()
    games = counted(middle["judged_games"], "judged game")
    who = f"A typical player here, rated {middle['judged_elo']} and with {games},"
    return _what_is_caught(middle["detectable_help"], who)


class HelpGrid(NamedTuple):
    """The median help that would be caught, by rating and by number of games."""

    headings: list[str]
    rows: list[list[str]]  # each starts with its band of ratings


def help_grid(players: pa.Table) -> HelpGrid:
    tested = _tested(players)
    shares = floats(tested["detectable_help"])
    rating_bands = np.digitize(floats(tested["judged_elo"]), list(_RATING_BANDS)) - 1
    game_bands = np.digitize(floats(tested["judged_games"]), list(_GAME_BANDS)) - 1

    def cell(rating_band: int, game_band: int) -> str:
        in_cell = shares[(rating_bands == rating_band) & (game_bands == game_band)]
        if not len(in_cell):
            return ""
        median = float(np.median(in_cell))
        return "over 100%" if median > 1 else _rough_percent(median)

    rating_names = list(_RATING_BANDS.values())
    game_names = list(_GAME_BANDS.values())
    columns = np.unique(game_bands)
    rows = [
        [rating_names[band], *(cell(band, column) for column in columns)]
        for band in np.unique(rating_bands)
    ]
    return HelpGrid([game_names[column] for column in columns], rows)
