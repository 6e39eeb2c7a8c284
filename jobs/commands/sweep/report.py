"""The files that people open after a sweep."""

import codecs
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.jobs.commands.sweep.findings import WORDS, Findings, reasons_for
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.storage.results import PLAYERS_FILE
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.game import annotated_pgn, game_view
from plyscore.jobs.views.pages import render_with_charts

FILES = _REPORT, _LIST, _PGN, _DEEP_GAMES = (
    "report.html",
    "players.csv",
    "games.pgn",
    "deep_games.parquet",
)
_FIRST_COLUMNS = ["rank", "player", "time_class", "games", "score", "flagged", "q_value"]
_LEAST_CASES, _MOST_CASES, _MOST_LISTED = 20, 100, 1_000
_UNUSUAL_GAMES, _MOST_PLOTTED = 5, 500


def _csv_bytes(players: pa.Table) -> bytes:
    """A spreadsheet would run a name that starts as a formula does."""
    safe = pc.replace_substring_regex(players["player"], r"^([=+\-@\t\r＝＋－＠])", r"'\1")
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(players.set_column(_FIRST_COLUMNS.index("player"), "player", safe), sink)
    return codecs.BOM_UTF8 + sink.getvalue().to_pybytes()


def _dated(rows: pa.Table, column: str) -> list[dict[str, Any]]:
    return [row | {column: row[column] and f"{row[column]:%Y-%m-%d}"} for row in rows.to_pylist()]


def _case(player: dict[str, Any], games: pa.Table) -> dict[str, Any]:
    judged = games.filter(games["z_level"].is_valid()).drop_columns("player")
    plotted = judged.select(["game_id", "played_at", "z_level"])[
        max(len(judged) - _MOST_PLOTTED, 0) :
    ]
    return {
        "rank": player["rank"],
        "reasons": reasons_for(player),
        "games": _dated(plotted, "played_at"),
        "unusual": _dated(
            judged.sort_by([("z_level", "descending")])[:_UNUSUAL_GAMES], "played_at"
        ),
    }


def write_report(findings: Findings, screening: Screening) -> None:
    top = findings.players[: min(max(findings.flagged, _LEAST_CASES), _MOST_CASES)]
    top = top.filter(top["score"].is_valid())
    cases = list(map(_case, top.to_pylist(), screening.games_of(top)))
    ids = list(dict.fromkeys(game["game_id"] for case in cases for game in case["unusual"]))
    games = {game["game_id"]: game for game in screening.scored_games(ids).to_pylist()}
    if findings.deep:
        games |= {game["game_id"]: game for game in findings.deep.games.to_pylist()}

    others = [
        name for name in findings.players.column_names if name not in [*_FIRST_COLUMNS, "group"]
    ]
    players, results = findings.players.select(_FIRST_COLUMNS + others), screening.results
    data = {
        "players": _dated(players[:_MOST_LISTED], "changed_at"),
        "signals": [
            [name, *words]
            for name, words in WORDS.items()
            if players[f"z_{name}"].null_count < len(players)
        ],
        "cases": cases,
        "games": {game_id: game_view(games[game_id]) for game_id in ids},
    }
    results.write(PLAYERS_FILE, parquet_bytes(players))
    results.write(_LIST, _csv_bytes(players))
    results.write(
        _PGN, "".join(annotated_pgn(games[key]) for key in dict.fromkeys([*ids, *games])).encode()
    )
    if findings.deep:
        results.write(_DEEP_GAMES, parquet_bytes(findings.deep.screened.games))
    results.write(_REPORT, render_with_charts("report.html", data, findings=findings))
