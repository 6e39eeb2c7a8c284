"""What `players` shows in the terminal."""

import logging
from collections.abc import Sequence

import pyarrow as pa

from plyscore.jobs.commands.players.job import PAGE_FILE, PLAYERS_FILE, Summary
from plyscore.jobs.commands.players.page import HEADINGS, histories_in, values_of
from plyscore.jobs.errors import CallError
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import emit, say, show_table

logger = logging.getLogger(__name__)

_RESULTS = {1.0: "won", 0.5: "drew", 0.0: "lost"}
_MOST_NAMED, _LATEST_GAMES = 5, 10


def _rows(history: pa.Table) -> list[list[object]]:
    return [
        [
            row["time_class"],
            "excluded" if row["excluded"] else row["games"],
            row["played_at"] and row["played_at"].date(),
            row["opponent"],
            _RESULTS.get(row["points"]),
            *values_of(row),
        ]
        for row in history.to_pylist()
    ]


def _show_history(history: pa.Table) -> None:
    """A program gets every game, and a person the latest of each time class."""
    name = history["player"][-1].as_py()
    headings = ["Class", "Game", "Date", "Opponent", "Result", *HEADINGS]
    if not emit("table", title=name, headings=headings, rows=_rows(history)):
        latest = [row for each in histories_in(history) for row in _rows(each)[-_LATEST_GAMES:]]
        show_table(
            name if len(latest) == len(history) else f"{name}: the latest games", headings, latest
        )


def show_players(
    summary: Summary, player: str | None, excluded: Sequence[str], out: Location
) -> None:
    if len(history := pa.concat_tables(summary.asked)):
        _show_history(history)
    elif summary.rows and not player:
        rows = summary.busiest[0].to_pylist()
        show_table(
            "Most games" if len(rows) < summary.rows else None,
            ["Player", "Class", "Games", *HEADINGS],
            ([row["player"], row["time_class"], row["games"], *values_of(row)] for row in rows),
        )
    if unmatched := [game for game in excluded if game not in summary.excluded]:
        some = ", ".join(unmatched[:_MOST_NAMED])
        logger.warning(
            "%d of the games in --exclude are in no player's history: %s", len(unmatched), some
        )
    if not emit("summary", out=str(out), rows=summary.rows, excluded_games=len(summary.excluded)):
        say(f"Wrote {summary.rows:,} rows, by player, time class and scale: {out / PLAYERS_FILE}")
        if len(history):
            say(f"Page: {out / PAGE_FILE}")
    if player and not len(history):
        raise CallError(f"no game is by {player}. Check the name in {out / PLAYERS_FILE}")
