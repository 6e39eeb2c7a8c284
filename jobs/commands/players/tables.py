"""What `players` shows in the terminal."""

import logging
from collections.abc import Sequence

import pyarrow as pa

from plyscore.games.columns import mask_of
from plyscore.jobs.commands.census import repeats_sentence
from plyscore.jobs.commands.players.figures import HEADINGS, figures_of, histories_in
from plyscore.jobs.commands.players.job import Summary
from plyscore.jobs.storage.file_names import PLAYERS_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import emit, say, show_table

logger = logging.getLogger(__name__)

_RESULTS = {1.0: "won", 0.5: "drew", 0.0: "lost"}
_MOST_NAMED = 5
_LATEST_GAMES = 10


def _game_rows(history: pa.Table) -> list[list[object]]:
    return [
        [
            row["time_class"],
            "excluded" if row["excluded"] else row["games"],
            row["played_at"] and row["played_at"].date(),
            row["opponent"],
            _RESULTS.get(row["points"]),
            row["rating_scale"],
            *figures_of(row).values(),
        ]
        for row in history.to_pylist()
    ]


def _show_history(name: str, rows: pa.Table) -> None:
    """A program gets every game, and a person the latest of each time class."""
    headings = ["Class", "Game", "Date", "Opponent", "Result", "Scale", *HEADINGS]
    if emit("table", title=name, headings=headings, rows=_game_rows(rows)):
        return
    latest = pa.concat_tables(history[-_LATEST_GAMES:] for history in histories_in(rows))
    title = name if len(latest) == len(rows) else f"{name}: the latest games"
    show_table(title, headings, _game_rows(latest))
    unrated = mask_of(rows["unrated"]).sum()
    if unrated:
        say(f"Games that were unrated, and so change no rating: {unrated:,}.")


def _show_busiest(busiest: pa.Table, all_rows: int) -> None:
    headings = ["Player", "Class", "Games", "Scale", *HEADINGS]
    has_fide_ids = busiest["fide_id"].null_count < len(busiest)
    if has_fide_ids:
        headings.append("FIDE id")
    rows = []
    for row in busiest.to_pylist():
        cells = [row["player"], row["time_class"], row["games"], row["rating_scale"]]
        cells += figures_of(row).values()
        if has_fide_ids:
            cells.append(row["fide_id"])
        rows.append(cells)
    show_table("Most games" if len(rows) < all_rows else None, headings, rows)


def show_players(summary: Summary, excluded: Sequence[str], out: Location) -> None:
    if summary.person:
        _show_history(str(summary.person), pa.concat_tables(summary.asked))
    elif summary.busiest:
        _show_busiest(summary.busiest, summary.rows)
    unmatched = [game for game in excluded if game not in summary.excluded]
    if unmatched:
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
