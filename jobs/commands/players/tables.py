"""What `players` shows in the terminal."""

import logging
from collections.abc import Sequence

import pyarrow as pa

from plyscore.jobs.commands.census import repeats_sentence
from plyscore.jobs.commands.players.job import PLAYERS_FILE, Summary
from plyscore.jobs.commands.players.page import HEADINGS, histories_in, values_of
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


def _show_history(name: str, history: pa.Table) -> None:
    """A program gets every game, and a person the latest of each time class."""
    headings = ["Class", "Game", "Date", "Opponent", "Result", *HEADINGS]
    if not emit("table", title=name, headings=headings, rows=_rows(history)):
        latest = [row for each in histories_in(history) for row in _rows(each)[-_LATEST_GAMES:]]
        show_table(
            name if len(latest) == len(history) else f"{name}: the latest games", headings, latest
        )


def _show_busiest(summary: Summary) -> None:
    busiest = summary.busiest[0]
    headings = ["Player", "Class", "Games", *HEADINGS]
    rows = [
        [row["player"], row["time_class"], row["games"], *values_of(row)]
        for row in busiest.to_pylist()
    ]
    if busiest["fide_id"].null_count < len(busiest):
        headings.append("FIDE id")
        for row, fide_id in zip(rows, busiest["fide_id"].to_pylist(), strict=True):
            row.append(fide_id)
    show_table("Most games" if len(rows) < summary.rows else None, headings, rows)


def show_players(summary: Summary, excluded: Sequence[str], out: Location) -> None:
    if summary.person:
        _show_history(str(summary.person), pa.concat_tables(summary.asked))
    elif summary.rows:
        _show_busiest(summary)
    if unmatched := [game for game in excluded if game not in summary.excluded]:
        some = ", ".join(unmatched[:_MOST_NAMED])
        logger.warning(
            "%d of the games in --exclude are in no player's history: %s", len(unmatched), some
        )
    page = summary.page and str(out / summary.page)
    counts = {
        "rows": summary.rows,
        "excluded_games": len(summary.excluded),
        "repeated_games": summary.repeats,
    }
    if emit("summary", out=str(out), page=page, **counts):
        return
    say(repeats_sentence(summary.repeats))
    say(f"Wrote {summary.rows:,} rows, by player, time class and scale: {out / PLAYERS_FILE}")
    if page:
        say(f"Page: {page}")
