"""The files that people open after a sweep. They are made from data alone, and read nothing."""

import codecs
import itertools
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.games.people import is_among
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.sweep.cases import LEAST_CASES, MOST_CASES, Case
from plyscore.jobs.commands.sweep.findings import REPORT_FILE, WORDS, Findings, reasons_for
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.game import annotated_pgn, game_view
from plyscore.jobs.views.pages import render_with_charts
from plyscore.strength.fairplay.evidence import move_evidence

_PLAYERS, _CSV, _PGN = "players.parquet", "players.csv", "games.pgn"
_ANALYSED_GAMES, _DEEP_GAMES = "analysed_games.parquet", "deep_games.parquet"
_MOVES = "move_evidence.parquet"
FILES = _PLAYERS, _CSV, _PGN, _ANALYSED_GAMES, _DEEP_GAMES, _MOVES, REPORT_FILE
_FIRST_COLUMNS = ["rank", "player", "time_class", "games", "score", "flagged", "q_value"]
_MOST_LISTED, _MOST_PLOTTED = 1_000, 500


def _csv_bytes(players: pa.Table) -> bytes:
    """Write the list as CSV, with a quote before any name that a spreadsheet would run."""
    safe = pc.replace_substring_regex(players["player"], r"^([=+\-@\t\r＝＋－＠])", r"'\1")
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(players.set_column(_FIRST_COLUMNS.index("player"), "player", safe), sink)
    return codecs.BOM_UTF8 + sink.getvalue().to_pybytes()


def _dated(rows: pa.Table, column: str) -> list[dict[str, Any]]:
    return [row | {column: row[column] and f"{row[column]:%Y-%m-%d}"} for row in rows.to_pylist()]


def _case_view(place: int, player: dict[str, Any], case: Case) -> dict[str, Any]:
    plotted = case.judged.select(["game_id", "played_at", "z_level"])
    return {
        "place": place,
        "reasons": reasons_for(player),
        "games": _dated(plotted[max(len(plotted) - _MOST_PLOTTED, 0) :], "played_at"),
        "unusual": _dated(case.unusual.drop_columns(["player", *PLACE_COLUMNS]), "played_at"),
    }


def reported_players(findings: Findings) -> pa.Table:
    """Return the first players, who get a case. Named players get one even with no rank."""
    players = findings.players
    flagged = pc.sum(players["flagged"], min_count=0).as_py()
    top = players[: MOST_CASES if findings.named else min(max(flagged, LEAST_CASES), MOST_CASES)]
    return top if findings.named else top.filter(top["rank"].is_valid())


def _page(
    findings: Findings, players: pa.Table, views: list[dict[str, Any]], games: dict[str, Any]
) -> bytes:
    listed = players if findings.named else players.filter(players["rank"].is_valid())
    data = {
        "players": _dated(listed[:_MOST_LISTED], "changed_at"),
        "signals": [
            [name, *words]
            for name, words in WORDS.items()
            if listed[f"z_{name}"].null_count < len(listed)
        ],
        "cases": views,
        "games": {game_id: game_view(game) for game_id, game in games.items()},
    }
    text = {
        "headline": findings.headline(),
        "notes": findings.notes(),
        "engine": str(findings.engine),
    }
    return render_with_charts("report.html", data, player_count=len(listed), **text)


def report_files(
    findings: Findings, cases: Sequence[Case], scored_games: pa.Table
) -> dict[str, bytes | memoryview]:
    """Return each file's content by its name.

    `scored_games` has the cases' most unusual games. Of a game's rows, the last is the deepest.
    """
    top = reported_players(findings)
    views = list(map(_case_view, itertools.count(1), top.to_pylist(), cases))
    rows = {game_id: row for row, game_id in enumerate(scored_games["game_id"].to_pylist())}
    deepest = scored_games.take(pa.array(rows.values(), pa.int64()))
    games = dict(zip(rows, deepest.to_pylist(), strict=True))
    shown = {game["game_id"]: games[game["game_id"]] for view in views for game in view["unusual"]}
    evidence = move_evidence(deepest)
    others = [name for name in findings.players.column_names if name not in _FIRST_COLUMNS]
    players = findings.players.select(_FIRST_COLUMNS + others).drop_columns("suspicion")
    files: dict[str, bytes | memoryview] = {
        _PLAYERS: parquet_bytes(players),
        _CSV: _csv_bytes(players),
        _PGN: "".join(map(annotated_pgn, (shown | games).values())).encode(),
        _MOVES: parquet_bytes(
            evidence.filter(is_among(evidence["player"], top["player"].to_pylist()))
        ),
        REPORT_FILE: _page(findings, players, views, shown),
    }
    for name, stage in {_ANALYSED_GAMES: findings.triage, _DEEP_GAMES: findings.deep}.items():
        if stage:
            files[name] = parquet_bytes(stage.screened.games.drop_columns(list(PLACE_COLUMNS)))
    return files
