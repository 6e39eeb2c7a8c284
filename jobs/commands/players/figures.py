"""A player's figures, under the same names in the terminal and on their page."""

from typing import Any

import numpy as np
import pyarrow as pa

from plyscore.games.columns import numbered
from plyscore.strength.history.table import HISTORY_KEYS

SITE_RATING = "Site's rating"
HEADINGS = [SITE_RATING, "Rating", "Strength", "Game Elo", "Glicko"]


def _with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:.0f}" if error is None else f"{value:.0f} ± {error:.0f}"


def figures_of(row: dict[str, Any]) -> dict[str, object]:
    """Return what a row of a history has under each of the HEADINGS, or None where it has none."""
    return {
        SITE_RATING: row["site_rating"],
        "Rating": _with_error(row["rating"], row["rating_se"]),
        "Strength": _with_error(row["strength"], row["strength_se"]),
        "Game Elo": row["game_elo"],
        "Glicko": _with_error(row["glicko"], row["glicko_rd"]),
    }


def histories_in(rows: pa.Table) -> list[pa.Table]:
    """Divide one player's rows by time class and scale, with the longest history first."""
    history_of_row = numbered(*rows.select(HISTORY_KEYS).columns)
    histories = [rows.filter(history_of_row == each) for each in np.unique(history_of_row)]
    return sorted(histories, key=len, reverse=True)
