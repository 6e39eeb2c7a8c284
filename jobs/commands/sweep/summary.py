"""The summary of a sweep, for sweep.json and for the terminal."""

from typing import Any

from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.headline import headline
from plyscore.jobs.commands.sweep.notes import report_notes
from plyscore.jobs.commands.sweep.report import CASES, REPORT_FILE, case_name
from plyscore.jobs.commands.sweep.verdict_words import game_share, score_text, status_words
from plyscore.jobs.storage.file_names import CSV_FILE
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.phrases import counted
from plyscore.jobs.views.terminal import emit, say, show_table
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR
from plyscore.strength.fairplay.verdicts import FLAGGED
from plyscore.strength.roster import Person

_LEAST_SHOWN = 10  # players in the terminal's list
_MOST_SHOWN = 50  # if so many are flagged
_MOST_CASE_PATHS = 5


def _searches(findings: Findings) -> dict[str, Any]:
    stages = findings.stages
    if not stages:
        return {"deep_engine": None, "analysed_games": 0, "core_hours": 0}
    return {
        "deep_engine": stages.searcher.engine(stages.depths[-1]).model_dump(),
        "analysed_games": stages.searched_games,
        "core_hours": round(stages.spent / NODES_A_CORE_HOUR, 4),
    }


def _reported_game(findings: Findings) -> dict[str, Any] | None:
    if not findings.is_of_one_game:
        return None
    players = [
        {
            "player": player["player"],
            "fide_id": player["fide_id"],
            "share_of_honest_games": game_share(player),
        }
        for player in findings.listed.to_pylist()
    ]
    return {"game_id": findings.scope.selection.game_id, "players": players}


def record_of(findings: Findings) -> dict[str, Any]:
    scope = findings.scope
    days = scope.selection.days
    references = [
        {"calibration": each.version, "pool": each.pool, "engine": each.engine.model_dump()}
        for each in findings.references
    ]
    return {
        "engine": findings.engine.model_dump(),
        "since": days.since,
        "until": days.until,
        "events": scope.selection.events,
        "game": _reported_game(findings),
        "previous": str(scope.previous.folder) if scope.previous else None,
        "games": scope.tally.games,
        "repeated_games": findings.screening.repeats,
        **_searches(findings),
        "references": references,
        "threshold": findings.threshold._asdict(),
        "flagged": findings.statuses[FLAGGED],
        "new_flags": findings.new_flags,
        "statuses": findings.statuses,
        "not_judged": findings.obstacles,
        "headline": " ".join(headline(findings)),
        "notes": report_notes(findings),
    }


def _show_list(findings: Findings) -> None:
    count = min(max(findings.statuses[FLAGGED], _LEAST_SHOWN), _MOST_SHOWN)
    rows = [
        [
            player["rank"],
            str(Person.of(player)),
            player["time_class"],
            player["games"],
            player["elo"],
            score_text(player["score"], findings.threshold),
            status_words(findings, player),
        ]
        for player in findings.listed[:count].to_pylist()
        if player["rank"]
    ]
    if rows:
        show_table(None, ["Rank", "Player", "Class", "Games", "Rating", "Score", "Status"], rows)


def _show_paths(findings: Findings, out: Location) -> None:
    say(f"Report: {out / REPORT_FILE}")
    say(f"List: {out / CSV_FILE}")
    people = map(Person.of, findings.with_a_case.to_pylist())
    cases = list(dict.fromkeys(case_name(findings, person) for person in people))
    if len(cases) > _MOST_CASE_PATHS:
        say(f"Case files for {counted(len(cases), 'player')}: {out / CASES}")
        return
    for name in cases:
        say(f"Case file: {out / name}")


def show_findings(findings: Findings, out: Location) -> None:
    """Print the headline, the top of the list and the paths. The notes are in the report."""
    if emit("summary", out=str(out), **record_of(findings)):
        return
    for line in headline(findings):
        say(line)
    _show_list(findings)
    _show_paths(findings, out)
