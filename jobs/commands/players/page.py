"""The page of one player: their form over time, and where they lose most."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import FIDE, POOL_NAMES
from plyscore.games.columns import floats, mask_of, with_columns
from plyscore.games.pools import todays_ratings
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.players.figures import SITE_RATING, figures_of, histories_in
from plyscore.jobs.commands.players.losses import FetchGames, losses_view
from plyscore.jobs.views.pages import render_with_charts
from plyscore.jobs.views.phrases import counted
from plyscore.strength.history.rolling import WINDOW
from plyscore.strength.history.site_ratings import tag_includes_result
from plyscore.strength.history.table import changes_nothing
from plyscore.strength.roster import Person

_OF_EACH_SIDE = ("pool", "unrated", "rating_change", "is_analysed", *PLACE_COLUMNS)
_DRAWN = [
    "games",
    "opponent",
    "site_rating",
    "rating",
    "rating_se",
    "game_rating",
    "strength",
    "strength_se",
]
_MOST_POINTS = 1_000


class _Figure(NamedTuple):
    name: str
    value: object
    meaning: str


def with_page_columns(history: pa.Table, sides: pa.Table) -> pa.Table:
    """Return rows of a history, with what the page also needs of the same sides."""
    columns = {name: sides[name] for name in _OF_EACH_SIDE}
    return with_columns(history, columns | {"game_rating": sides["rating"]})


def _latest_pool(history: pa.Table) -> str | None:
    pools = history["pool"].drop_null()
    return pools[-1].as_py() if len(pools) else None


def _site_rating_name(history: pa.Table) -> str:
    pool = _latest_pool(history)
    return f"{POOL_NAMES[pool]} rating" if pool else "Recorded rating"


def _site_rating_meaning(history: pa.Table) -> str:
    """Say whether the site's rating is from before or after the game that it was read from."""
    row = np.flatnonzero(mask_of(history["elo"].is_valid()))[-1]
    (side,) = history.slice(row, 1).to_pylist()
    game = "the last game" if row == len(history) - 1 else "the last game that gives one"
    if side["pool"] == FIDE:
        return f"The rating that FIDE had published at the time of {game}."
    if tag_includes_result(history)[row] or side["rating_change"] is not None or side["unrated"]:
        return f"The player's real rating, after {game}."
    return f"The player's real rating, before {game}. Its record does not give the change."


def _rating_meaning(history: pa.Table, has_error: bool) -> str:
    is_counted = ~changes_nothing(history) & mask_of(history["game_rating"].is_valid())
    games = min(int(is_counted.sum()), WINDOW)
    last_games = "one game" if games == 1 else f"the last {games} games"
    meaning = f"The rating that the moves of {last_games} suggest."
    if has_error:
        meaning += (
            " The real rating is within the ± for about two players in three. Part of the error "
            "comes from a player's style, and more games do not remove it. Masters tend to come "
            "out too low."
        )
    return meaning


def _figures(history: pa.Table) -> Iterator[_Figure]:
    """Yield each figure that the player has after the last game."""
    (last,) = history[-1:].to_pylist()
    meanings = {
        "Rating": _rating_meaning(history, has_error=last["rating_se"] is not None),
        "Strength": "The size of the player's errors in the latest games, expressed as a rating. "
        "It is a rougher guide, and can be far too low for a strong player in fast games.",
        "Game Elo": "The player's first recorded rating, moved by the results of these games "
        "according to Elo's rule.",
        "Glicko": "The same by Glicko-2, which also gives an error.",
    }
    for name, value in figures_of(last).items():
        if value is None:
            continue
        if name == SITE_RATING:
            yield _Figure(_site_rating_name(history), value, _site_rating_meaning(history))
        else:
            yield _Figure(name, value, meanings[name])


def _cautions(history: pa.Table) -> Iterator[str]:
    """Say which games change no figure, and why the site's rating may be on another scale."""
    unrated = int(mask_of(history["unrated"]).sum())
    if unrated:
        yield (
            "An unrated game, such as a casual game or a simul, changes no rating. This history "
            f"has {counted(unrated, 'such game')}."
        )
    excluded = int(mask_of(history["excluded"]).sum())
    if excluded:
        yield f"--exclude left out {counted(excluded, 'game')}."
    pool = _latest_pool(history)
    if pool and pool != history["rating_scale"][0].as_py():
        yield f"The {POOL_NAMES[pool]} rating is on another scale than the estimates."
    if (todays_ratings(history, "elo") > floats(history["elo"])).any():
        yield (
            "FIDE raised every rating under 2000 in March 2024. The estimates are on today's "
            "scale, so an older rating can be far below them."
        )


def _chart_rows(history: pa.Table) -> dict[str, list[Any]]:
    """Return the chart's columns. A long history is thinned evenly, and keeps its last game."""
    drawn = history.filter(~pc.field("excluded"))
    points = min(len(drawn), _MOST_POINTS)
    drawn = drawn.take(np.linspace(0, len(drawn) - 1, points).round().astype(int))
    dates = [moment and f"{moment:%Y-%m-%d}" for moment in drawn["played_at"].to_pylist()]
    return drawn.select(_DRAWN).to_pydict() | {"date": dates}


def _heading(history: pa.Table) -> str:
    (last,) = history[-1:].to_pylist()
    time_class = (last["time_class"] or "no known time class").capitalize()
    games = counted(last["games"], "game")
    return f"{time_class}: {games}, on the {POOL_NAMES[last['rating_scale']]} scale"


def player_page(person: Person, rows: pa.Table, fetch_games: FetchGames) -> bytes:
    """`rows` are those of the person's histories, from `with_page_columns`."""
    sections = []
    charts = []
    for history in histories_in(rows):
        section = {
            "heading": _heading(history),
            "figures": list(_figures(history)),
            "cautions": list(_cautions(history)),
            "losses": losses_view(history, fetch_games),
        }
        sections.append(section)
        charts.append({"siteRating": _site_rating_name(history), "rows": _chart_rows(history)})
    return render_with_charts("form.html", charts, name=str(person), sections=sections)
