"""The files that people open after a sweep. They are made from data alone, and read nothing."""

import codecs
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.sweep.cases import LEAST_CASES, MOST_CASES, Case, PlayerKey, keys_of
from plyscore.jobs.commands.sweep.findings import REPORT_FILE, WORDS, Findings, reasons_for
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.game import annotated_pgn, game_view
from plyscore.jobs.views.pages import render_with_charts

_PLAYERS, _CSV, _PGN, _DEEP_GAMES = (
    "players.parquet",
    "players.csv",
    "games.pgn",
    "deep_games.parquet",
)
FILES = _PLAYERS, _CSV, _PGN, _DEEP_GAMES, REPORT_FILE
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


def _case_view(player: dict[str, Any], case: Case) -> dict[str, Any]:
    plotted = case.judged.select(["game_id", "played_at", "z_level"])
    return {
        "rank": player["rank"],
        "reasons": reasons_for(player),
        "games": _dated(plotted[max(len(plotted) - _MOST_PLOTTED, 0) :], "played_at"),
        "unusual": _dated(case.unusual.drop_columns(["player", *PLACE_COLUMNS]), "played_at"),
    }


def report_files(
    findings: Findings, cases: dict[PlayerKey, Case], scored_games: pa.Table
) -> dict[str, bytes | memoryview]:
    """Return each file's content by its name. `scored_games` has the cases' most unusual games."""
    top = findings.players[: min(max(findings.flagged, LEAST_CASES), MOST_CASES)]
    top = top.filter(top["score"].is_valid())
    views = list(map(_case_view, top.to_pylist(), map(cases.__getitem__, keys_of(top))))
    ids = list(dict.fromkeys(game["game_id"] for view in views for game in view["unusual"]))
    shown = scored_games.filter(pc.is_in(scored_games["game_id"], pa.array(ids, pa.string())))
    games = {game["game_id"]: game for game in shown.to_pylist()}
    if findings.deep:
        games |= {game["game_id"]: game for game in findings.deep.games.to_pylist()}

    others = [name for name in findings.players.column_names if name not in _FIRST_COLUMNS]
    players = findings.players.select(_FIRST_COLUMNS + others)
    data = {
        "players": _dated(players[:_MOST_LISTED], "changed_at"),
        "signals": [
            [name, *words]
            for name, words in WORDS.items()
            if players[f"z_{name}"].null_count < len(players)
        ],
        "cases": views,
        "games": {game_id: game_view(games[game_id]) for game_id in ids},
    }
    text = {
        "headline": findings.headline(),
        "notes": findings.notes(),
        "engine": str(findings.engine),
    }
    files: dict[str, bytes | memoryview] = {
        _PLAYERS: parquet_bytes(players),
        _CSV: _csv_bytes(players),
        _PGN: "".join(annotated_pgn(games[key]) for key in dict.fromkeys([*ids, *games])).encode(),
        REPORT_FILE: render_with_charts("report.html", data, player_count=len(players), **text),
    }
    if findings.deep:
        files[_DEEP_GAMES] = parquet_bytes(findings.deep.screened.games)
    return files
