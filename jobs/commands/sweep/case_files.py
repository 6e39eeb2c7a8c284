"""The page that sets out the evidence on one person, for a committee. It names nobody else."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NamedTuple

import pyarrow as pa

from plyscore.jobs.commands.sweep.case_moves import about_the_hard_moves, diagrams, highest_games
from plyscore.jobs.commands.sweep.cases import Case
from plyscore.jobs.commands.sweep.comparisons import performances
from plyscore.jobs.commands.sweep.event_record import event_record
from plyscore.jobs.commands.sweep.library import GameLibrary, OpenedCase, is_match
from plyscore.jobs.commands.sweep.notes import about_the_threshold, case_notes, method_figures
from plyscore.jobs.commands.sweep.player_views import GameViews, player_view
from plyscore.jobs.commands.sweep.selection import EVENT_NAME
from plyscore.jobs.commands.sweep.words import kind_of_games, span_of
from plyscore.jobs.views.pages import render_with_charts
from plyscore.jobs.views.phrases import counted, in_a_row
from plyscore.strength.roster import Person

_MOST_EVENTS_NAMED = 3  # under the title


class Career(NamedTuple):
    """All that a case file has of one person in one pool. No event's name has an opponent's."""

    case: Case  # every swept game
    opened: OpenedCase  # those that are listed
    other_games: pa.Table  # the scored games that the sweep left out


def _what_was_swept(pool: str | None, games: pa.Table) -> str:
    """Return words such as "9 FIDE classical games in Reykjavik Open"."""
    kind = kind_of_games(pool, *games["time_class"].unique().to_pylist())
    words = counted(len(games), kind.removesuffix("s"))
    events = games[EVENT_NAME].drop_null().unique().to_pylist()
    if len(events) > _MOST_EVENTS_NAMED:
        latest = events[-_MOST_EVENTS_NAMED + 1 :]
        events = [*latest, counted(len(events) - len(latest), "other event")]
    if events and games[EVENT_NAME].null_count:
        events.append("elsewhere")
    return f"{words} in {in_a_row(events)}" if events else words


def _hard_move_columns(opened: OpenedCase) -> dict[str, list[int]]:
    return {
        "hard": [len(game.hard_positions) for game in opened.games],
        "hard_found": [sum(map(is_match, game.hard_positions)) for game in opened.games],
    }


def _section(
    library: GameLibrary, career: Career, game_views: GameViews
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return one pool's part of the page: the data for its scripts, and that for its template."""
    findings = library.findings
    opened = career.opened
    player = opened.player
    games = career.case.games
    places = game_views.add(opened.games)

    view = player_view(findings, player, career.case, opened.case, places, hides_opponents=True)
    performance_rows = performances(opened, career.case)
    view["comparisons"] += performance_rows
    view["sides"] |= _hard_move_columns(opened)
    hard_moves_text = None
    if len(opened.evidence):
        hard_moves_text = about_the_hard_moves(opened, library.most_moves_to_check)
    text = {
        "swept": _what_was_swept(player["pool"], games),
        "days": span_of(games["played_at"].drop_null().to_pylist()),
        "has_uncompared_results": games["z_results"].null_count > games["points"].null_count,
        "events": event_record(player, games, career.other_games),
        "highest_games": highest_games(opened, places),
        "about_the_hard_moves": hard_moves_text,
        "has_performance": bool(performance_rows),
        "diagrams": list(diagrams(opened, places)),
        "notes": case_notes(findings, player, games["time_class"].unique().to_pylist()),
    }
    return view, text


def case_page(library: GameLibrary, careers: Sequence[Career]) -> bytes:
    """Return the page for a person's rows of `players`, one for each pool."""
    findings = library.findings
    game_views = GameViews(hides_opponents=True)
    views = []
    sections = []
    for career in careers:
        view, text = _section(library, career, game_views)
        views.append(view)
        sections.append(view | text)
    notes = [note for section in sections for note in section["notes"]]
    return render_with_charts(
        "case.html",
        {"players": views, "games": game_views.views},
        name=str(Person.of(careers[0].opened.player)),
        sections=sections,
        is_of_one_game=findings.is_of_one_game,
        today=datetime.now(UTC).date(),
        release=version("plyscore"),
        notes=[*notes, *about_the_threshold(findings)],
        method=method_figures(),
    )
