"""The stages of `sweep` that search, on games that Stockfish played."""

import itertools
import json
from functools import cache

import chess
import pandas as pd
import pytest

from plyscore.strength.engine.process import Engine, find_stockfish
from tests.cluster.commands import on_cluster
from tests.leagues import pgn, scored_folder
from tests.support import SAMPLE, in_process, oracle_games, uci_moves

pytestmark = pytest.mark.slow
OPENINGS = "e2e4 e7e5", "d2d4 d7d5", "c2c4 e7e5", "g1f3 d7d5", "e2e4 c7c5"
SHALLOW = "--nodes", 1250


@cache
def engines_game(opening):
    engine = Engine(find_stockfish(), 1)
    board = chess.Board()
    moves = opening.split()
    while len(moves) < 60:
        moves.append(engine.search(f"startpos moves {' '.join(moves)}", 6_000)[0].move)
    engine.stop()
    return board.variation_san(map(chess.Move.from_uci, moves))


def event(rating=1100):
    """Stockfish plays for Cy. Ann and Bo are masters, and play the longer sample games."""
    texts = [
        pgn(number, engines_game(opening), White="Cy", WhiteElo=rating)
        for number, opening in enumerate(OPENINGS)
    ]
    long_games = [game for game in oracle_games(SAMPLE.read_text()) if len(uci_moves(game)) > 60]
    # Each has both sides of every game, so that neither has only the winners' moves.
    pairings = itertools.product([("Ann", "Bo"), ("Bo", "Ann")], long_games)
    for number, ((white, black), game) in enumerate(pairings, 10):
        tags = {"White": white, "Black": black, "WhiteElo": 3100, "BlackElo": 3100}
        texts.append(pgn(number, str(game.mainline_moves()), **tags))
    return "".join(texts)


def players_in(out):
    return pd.read_parquet(out / "players.parquet").set_index("player")


def searches_in(out):
    return {
        file: file.stat().st_mtime_ns for file in out.glob("_work/deep-*/*") if file.name != "sides"
    }


def test_only_a_search_flags_and_it_is_never_repeated(tmp_path, capsys, monkeypatch, nodes):
    # Moves are confirmed at a fraction of the usual depth, which test_case_files.py has.
    monkeypatch.setattr("plyscore.strength.engine.review.DEEP_ENOUGH", 5000)
    command = "sweep", scored_folder(tmp_path / "in", event(), engine="off"), "--out", tmp_path
    in_process(*command, "--deep", 0)
    assert set(players_in(tmp_path).status) == {"screened"} and not searches_in(tmp_path)
    assert "0 flagged, 0 not flagged, 3 only screened and 0 not judged" in capsys.readouterr().out

    in_process(*command, "--nodes", 5000)
    said = capsys.readouterr()
    assert "at 5,000 nodes. That takes about" in said.err and "--budget" not in said.out
    found = players_in(tmp_path)
    assert dict(found.status) == {"Cy": "flagged", "Ann": "screened", "Bo": "screened"}
    assert set(found.stage) == {"search"} and set(found.nodes) == {5000}
    cy = found.loc["Cy"]
    assert cy.top1 <= cy.top2 <= cy.top3 and cy.expected_top1 < min(cy.top1, cy.expected_top3)
    assert len(pd.read_parquet(tmp_path / "deep_games.parquet")) == found.games.sum()
    moves = pd.read_parquet(tmp_path / "move_evidence.parquet").query("player == 'Cy'")
    assert len(moves) == cy.judged_moves and moves.ply.min() > 20
    assert (moves.move == moves.best_move).mean() == pytest.approx(cy.top1, abs=0.001)

    lost = max(searches_in(tmp_path), key=lambda file: file.stat().st_size)
    lost.unlink()
    kept = searches_in(tmp_path)
    on_cluster(nodes, *command, "--nodes", 5000)
    assert lost.exists() and kept.items() < searches_in(tmp_path).items()
    assert players_in(tmp_path).equals(found)


def test_rating_needed_is_the_lowest_that_is_not_flagged(tmp_path, monkeypatch):
    def cy(rating):
        games = scored_folder(tmp_path / str(rating), event(rating), engine="off")
        in_process("sweep", games, "--out", tmp_path / "out", "--player", "Cy", "--nodes", 5000)
        return players_in(tmp_path / "out").loc["Cy"]

    monkeypatch.setattr("plyscore.jobs.commands.sweep.library._MOST_TO_CONFIRM", 0)
    needed = int(cy(1100).rating_needed)
    assert 1200 < needed < 3200
    assert cy(needed - 100).flagged and not cy(needed + 50).flagged


def test_a_small_budget_goes_to_the_most_suspect(tmp_path, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.library._MOST_TO_CONFIRM", 0)
    games = scored_folder(tmp_path / "in", event(), engine="off")
    in_process("sweep", games, "--out", tmp_path, "--budget", 0.0009, *SHALLOW)
    assert dict(players_in(tmp_path).stage) == {
        "Cy": "search",
        "Ann": "no_engine",
        "Bo": "no_engine",
    }
    record = json.loads((tmp_path / "sweep.json").read_text())
    assert 0 < record["core_hours"] <= 0.0009 and "A larger --budget" in record["headline"]


def test_deep_gives_the_top_players_the_deepest_search(tmp_path, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.library._MOST_TO_CONFIRM", 0)
    monkeypatch.setattr("plyscore.strength.fairplay.choosing.JUDGE_NODES", (500,))
    games = scored_folder(tmp_path / "in", event(), engine="quick")
    in_process("sweep", games, "--out", tmp_path, "--deep", 1, "--budget", 0, *SHALLOW)
    assert dict(players_in(tmp_path).nodes) == {"Cy": 1250, "Ann": 400, "Bo": 400}


def test_a_weekly_sweep_pays_only_for_the_new_games(tmp_path, monkeypatch):
    def week(number, games, *options):
        texts = [
            pgn(day, engines_game(opening), White="Cy", WhiteElo=1100, Date=f"2025.01.0{day}")
            for day, opening in enumerate(OPENINGS[:games], 1)
        ]
        scored = scored_folder(tmp_path / f"in-{number}", "".join(texts), engine="off")
        out = tmp_path / f"week-{number}"
        in_process("sweep", scored, "--out", out, "--player", "Cy", *SHALLOW, *options)
        return out

    def core_hours(out):
        return json.loads((out / "sweep.json").read_text())["core_hours"]

    monkeypatch.setattr("plyscore.jobs.commands.sweep.library._MOST_TO_CONFIRM", 1)
    # A game has 20 positions, which cost 0.00008 core-hours.
    enough_for_two_games = "--budget", 0.0002
    first = week(1, 3)
    unaided = week(2, 5, *enough_for_two_games)
    assert players_in(unaided).stage["Cy"] == "no_engine"
    second = week(3, 5, *enough_for_two_games, "--previous", first)
    assert players_in(second).judged_games["Cy"] == 5 and players_in(second).flagged["Cy"]

    # The third week has other filters and no Stockfish, but hands everything on to the fourth.
    third = week(4, 5, "--previous", second, "--since", "2025-01-05", "--deep", 0)
    monkeypatch.setattr("plyscore.strength.engine.judge.search_side", None)
    monkeypatch.setattr("plyscore.strength.engine.review.Reviewer._search", None)
    fourth = week(5, 5, *enough_for_two_games, "--previous", third)
    assert core_hours(fourth) == 0 < core_hours(second)
    assert players_in(fourth).score["Cy"] == players_in(second).score["Cy"]
