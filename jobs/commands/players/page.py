"""The page of one player's form over time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOL_NAMES
from plyscore.games.columns import numbered
from plyscore.jobs.views.pages import render_with_charts
from plyscore.strength.history.rolling import WINDOW
from plyscore.strength.history.table import APART
from plyscore.strength.roster import Person

HEADINGS = ["Scale", "Rating", "Strength", "Game Elo", "Glicko"]
_DRAWN = ["games", "elo", "rating", "rating_se", "strength", "opponent"]
_MOST_POINTS = 1_000


def _with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:.0f}" if error is None else f"{value:.0f} ± {error:.0f}"


def values_of(row: dict[str, Any]) -> list[object]:
    """Return what a row of a history has under each of the HEADINGS."""
    return [
        row["rating_scale"],
        _with_error(row["rating"], row["rating_se"]),
        _with_error(row["strength"], row["strength_se"]),
        row["game_elo"],
        _with_error(row["glicko"], row["glicko_rd"]),
    ]


def histories_in(history: pa.Table) -> Iterator[pa.Table]:
    """Yield a player's rows for each time class and scale, the longest history first."""
    kinds = numbered(*history.select(APART).columns)
    return (
        history.filter(kinds == kind) for kind in np.argsort(-np.bincount(kinds), kind="stable")
    )


def _section(history: pa.Table) -> dict[str, Any]:
    (last,) = history[len(history) - 1 :].to_pylist()
    drawn = history.filter(~pc.field("excluded"))
    drawn = drawn.take(
        np.linspace(0, len(drawn) - 1, min(len(drawn), _MOST_POINTS)).round().astype(int)
    )
    days = [day and f"{day:%Y-%m-%d}" for day in drawn["played_at"].to_pylist()]
    figures = dict(zip(HEADINGS[1:], values_of(last)[1:], strict=True))
    return {
        "timeClass": last["time_class"] or "no known time class",
        "scale": POOL_NAMES[last["rating_scale"]],
        "games": last["games"],
        "figures": [
            pair for pair in ({"Elo": last["elo"]} | figures).items() if pair[1] is not None
        ],
        "rows": drawn.select(_DRAWN).to_pydict() | {"date": days},
    }


def player_page(person: Person, history: pa.Table) -> bytes:
    sections = list(map(_section, histories_in(history)))
    return render_with_charts("form.html", sections, name=str(person), window=WINDOW)
