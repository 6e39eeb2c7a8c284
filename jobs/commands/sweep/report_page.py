"""The page that lists everyone who was swept."""

from collections.abc import Mapping, Sequence
from typing import Any

from plyscore.games import POOL_NAMES
from plyscore.games.names import PLAIN_LETTERS
from plyscore.jobs.commands.sweep import lists
from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.detection import help_grid
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.headline import headline
from plyscore.jobs.commands.sweep.library import OpenedCase
from plyscore.jobs.commands.sweep.notes import method_figures, report_notes
from plyscore.jobs.commands.sweep.player_views import GameViews, player_view
from plyscore.jobs.commands.sweep.verdict_words import score_text, status_words
from plyscore.jobs.commands.sweep.words import OBSTACLES, SIGNALS, STATUSES, Player, half_up
from plyscore.jobs.views.pages import render_with_charts
from plyscore.strength.fairplay.verdicts import NOT_JUDGED

_GAMES_OF_A_PLAYER = 100
_IN_THE_LIST = ["rank", "player", "fide_id", "pool", "time_class", "games", "elo", "flagged"]


def _list_row(findings: Findings, player: Player) -> dict[str, Any]:
    """A player who was not judged has no score and no signals here."""
    row = {name: player[name] for name in _IN_THE_LIST}
    row["status"] = status_words(findings, player)
    if player["status"] == NOT_JUDGED:
        return row
    row["score"] = float(score_text(player["score"], findings.threshold))
    for signal in SIGNALS:
        z = player[f"z_{signal}"]
        if z is not None:
            row[signal] = half_up(z, 1)
    return row


def _search_data(findings: Findings, index: str) -> dict[str, Any]:
    """Return what report_search.js needs to find the players who are not listed."""
    obstacles = {
        name: f"{STATUSES[NOT_JUDGED]}: {words.in_short}" for name, words in OBSTACLES.items()
    }
    return {
        "index": index,
        "isComplete": findings.everyone <= lists.MOST_SEARCHABLE,
        "statuses": STATUSES | obstacles,
        "plainLetters": PLAIN_LETTERS,
    }


def report_page(
    findings: Findings,
    cases: Sequence[Case],
    opened: Sequence[OpenedCase],
    case_names: Mapping[str, str],
    command: str,
    search_index: str,
) -> bytes:
    """`cases` has the games of each listed player, and `opened` those of the first few."""
    game_views = GameViews(hides_opponents=False)
    rows = []
    for at, (player, case) in enumerate(zip(findings.listed.to_pylist(), cases, strict=True)):
        places = game_views.add(opened[at].games) if at < len(opened) else {}
        shown = case.shown(_GAMES_OF_A_PLAYER)
        view = player_view(findings, player, case, shown, places, hides_opponents=False)
        view["case"] = case_names.get(player["player_id"])
        rows.append(view | _list_row(findings, player))

    signals = [
        {"name": name, "heading": words.heading, "meaning": words.when_high}
        for name, words in SIGNALS.items()
        if any(name in row for row in rows)
    ]
    data = {
        "players": rows,
        "signals": signals,
        "pools": POOL_NAMES,
        "games": game_views.views,
        "command": command,
        "search": _search_data(findings, search_index),
    }
    return render_with_charts(
        "report.html",
        data,
        headline=headline(findings),
        everyone=findings.everyone,
        most_searchable=lists.MOST_SEARCHABLE,
        is_of_one_game=findings.is_of_one_game,
        help_grid=help_grid(findings.players),
        notes=report_notes(findings),
        method=method_figures(),
    )
