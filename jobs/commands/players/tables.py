"""What `players` shows in the terminal."""

import logging
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from plyscore.jobs.commands.players.job import PLAYERS_FILE, Summary
from plyscore.jobs.errors import CallError
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import emit, say, show_table

logger = logging.getLogger(__name__)

_HEADINGS = ["Scale", "Rating", "Strength", "Game Elo", "Glicko"]
_RESULTS = {1.0: "won", 0.5: "drew", 0.0: "lost"}
_MOST_NAMED = 5


def _with_error(value: float | None, error: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:.0f}" if error is None else f"{value:.0f} ± {error:.0f}"


def _values(row: dict[str, Any]) -> list[object]:
    return [
        row["rating_scale"],
        _with_error(row["rating"], row["rating_se"]),
        _with_error(row["strength"], row["strength_se"]),
        row["game_elo"],
        _with_error(row["glicko"], row["glicko_rd"]),
    ]


def _show_history(history: pa.Table) -> None:
    rows = [
        [
            row["time_class"],
            "excluded" if row["excluded"] else row["games"],
            row["played_at"] and row["played_at"].date(),
            row["opponent"],
            _RESULTS.get(row["points"]),
            *_values(row),
        ]
        for row in history.to_pylist()
    ]
    headings = ["Class", "Game", "Date", "Opponent", "Result", *_HEADINGS]
    show_table(history["player"][-1].as_py(), headings, rows)


def show_players(
    summary: Summary, player: str | None, excluded: Sequence[str], out: Location
) -> None:
    if len(history := pa.concat_tables(summary.asked)):
        _show_history(history)
    elif summary.rows and not player:
        rows = summary.busiest[0].to_pylist()
        show_table(
            "Most games" if len(rows) < summary.rows else None,
            ["Player", "Class", "Games", *_HEADINGS],
            ([row["player"], row["time_class"], row["games"], *_values(row)] for row in rows),
        )
    if unmatched := [game for game in excluded if game not in summary.excluded]:
        some = ", ".join(unmatched[:_MOST_NAMED])
        logger.warning(
            "%d of the games in --exclude are in no player's history: %s", len(unmatched), some
        )
    if not emit("summary", out=str(out), rows=summary.rows, excluded_games=len(summary.excluded)):
        say(f"Wrote {summary.rows:,} rows, by player, time class and scale: {out / PLAYERS_FILE}")
    if player and not len(history):
        raise CallError(f"no game is by {player}. Check the name in {out / PLAYERS_FILE}")
