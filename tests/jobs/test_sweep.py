"""What `sweep` finds, and its stages."""

import json
import shutil
import subprocess

import fsspec
import pandas as pd
import pytest
from playwright.sync_api import expect

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.player_lists import chosen_players
from tests.leagues import CHEATS, HOSTILE, QUIET_GAME, in_many_groups, league, pgn, scored_folder
from tests.support import (
    in_process,
    oracle_games,
    rated_pgn,
    uci_moves,
)


def test_the_cheats_are_flagged_and_nobody_else(swept):
    players, games = (
        pd.read_parquet(swept / "players.parquet"),
        pd.read_parquet(swept / "player_games"),
    )
    assert set(players.player[players.flagged]) == set(players.player[:2]) == set(CHEATS)
    assert len(players) == 40 and set(players.games) == {16} and len(games) == 640
    assert (
        players.top1.isna().all()
        and players.z_even_times.isna().all()
        and players.q_value[1] < 0.05
    )
    assert json.loads((swept / "sweep.json").read_text())["threshold"]["by_chance"] < 0.4
    assert not (swept / "_work").exists()


def test_names_stay_text_in_the_csv_and_pgn(swept):
    assert f"'{HOSTILE}" in set(pd.read_csv(swept / "players.csv").player)
    games = oracle_games(text := (swept / "games.pgn").read_text())
    assert HOSTILE in {game.headers[colour] for game in games for colour in ("White", "Black")}
    assert all(not game.errors and game.next().eval() for game in games)
    if not (
        program := shutil.which("pgn-extract") or shutil.which("pgn-extract", path="/usr/games")
    ):
        pytest.skip("needs pgn-extract")
    again = subprocess.run([program, "-s"], input=text, capture_output=True, text=True, check=True)
    assert again.stderr == "" and list(map(uci_moves, oracle_games(again.stdout))) == list(
        map(uci_moves, games)
    )


def test_games_of_no_known_pool_need_a_reference_of_their_own(tmp_path, capsys):
    def of_no_pool(name, text):
        return scored_folder(tmp_path / name, text.replace("https://lichess.org/", "Hall "))

    command = "sweep", of_no_pool("in", league(40, 16, seed=2, cheats=CHEATS)), "--out", tmp_path
    in_process(*command, "--deep", 0)
    said = capsys.readouterr().out
    assert "could not judge 40 players" in said and "--pool" in said and "p2-" not in said
    assert set(pd.read_parquet(tmp_path / "players.parquet").status) == {"not_judged"}

    in_process("calibrate", of_no_pool("honest", league()), "--out", tmp_path / "reference")
    in_process(*command, "--calibration", tmp_path / "reference", "--deep", 0)
    found = pd.read_parquet(tmp_path / "players.parquet")
    assert set(found.player[found.flagged]) == set(CHEATS)


def test_named_players_are_judged_alone(tmp_path, reference, swept, capsys):
    (names := tmp_path / "names.csv").write_text('Username\n"P2-7"\nnobody\n', "utf-16")
    options = "--deep", 0, "--calibration", reference, "--players-from", names
    in_process("sweep", swept / "in", "--out", tmp_path, "--player", "../plain", *options)
    found = pd.read_parquet(tmp_path / "players.parquet")
    assert dict(zip(found.player, found.flagged, strict=True)) == {"../plain": True, "p2-7": False}
    for name in ("player_games", "move_evidence.parquet"):
        assert set(pd.read_parquet(tmp_path / name).player) == set(found.player)
    assert json.loads((tmp_path / "sweep.json").read_text())["threshold"]["players"] == 2
    assert "could not judge nobody" in capsys.readouterr().out
    assert len(list(tmp_path.glob("cases/*.html"))) == 2

    in_process(
        "sweep", swept / "in", "--out", tmp_path, "--player", "p2-7", "--among", 1000, *options[:4]
    )
    threshold = json.loads((tmp_path / "sweep.json").read_text())["threshold"]
    assert threshold["score"] == pytest.approx(3.85, abs=0.01)
    assert sorted(file.name[:5] for file in tmp_path.glob("cases/*")) == ["p2-7-", "plain"]


def test_a_case_says_that_a_rating_was_not_settled(tmp_path, page):
    tags = {"White": "Ann", "WhiteElo": "1500?", "TimeControl": "300+0"}
    games = scored_folder(tmp_path / "in", "".join(pgn(n, QUIET_GAME, **tags) for n in range(6)))
    in_process("sweep", games, "--out", tmp_path, "--player", "ann", "--deep", 0)
    page.goto(next(tmp_path.glob("cases/*")).as_uri())
    expect(page.locator(".headline")).to_contain_text("too few moves")
    expect(page.locator(".case")).to_contain_text("not settled in 6 of the 6 games")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ann\r\n\r\n  Bo \r\nAnn", ("Ann", "Bo")),
        (
            '# reported\nName\n"Carlsen, Magnus",,\nDing, Liren;\n',
            ("Carlsen, Magnus", "Ding, Liren"),
        ),
        ("https://lichess.org/@/Ann-1/all\nchess.com/member/bo\n@Cy", ("Ann-1", "Cy", "bo")),
        ("Ann\t1500", "line 1 has several columns"),
        ("Ann\nBo,1500", "line 2 has several columns"),
        (
            'sep=;\nReported\nElo;Player\n1500;"Ding, Liren"\n;\n1600;Bo',
            ("Bo", "Ding, Liren", "Reported"),
        ),
        ("Ann\nBo\n\nPlayers\nCy", ("Ann", "Bo", "Cy")),
        ("Player\nAnn\n\nName\nBo\naccount", ("Ann", "Bo", "account")),
        ("Ann\nBo,\nName,Elo\nCy,1500", ("Ann", "Bo", "Cy")),
        ("\n# nobody", "names nobody"),
    ],
)
def test_a_list_of_players_as_people_save_it(tmp_path, text, names):
    (file := tmp_path / "names").write_text(text, "utf-8-sig")
    if isinstance(names, str):
        with pytest.raises(CallError, match=names):
            chosen_players([], str(file))
    else:
        assert chosen_players([], str(file)) == names


def test_score_takes_a_list_of_players(tmp_path):
    (names := tmp_path / "names").write_text("W1\nb3\n")
    (file := tmp_path / "games.pgn").write_text(rated_pgn(5))
    in_process("score", file, "--out", tmp_path / "out", "--engine", "off", "--players-from", names)
    assert sorted(pd.read_parquet(tmp_path / "out" / "games").white) == ["w1", "w3"]


@pytest.mark.slow
def test_several_groups_give_the_same_report(tmp_path, monkeypatch, reference):
    games = scored_folder(tmp_path / "in", league(200, 10, seed=2, cheats=CHEATS), files=5)
    one, many = tmp_path / "one", tmp_path / "many"
    in_process("sweep", games, "--out", one, "--deep", 0, "--calibration", reference)
    in_many_groups(monkeypatch)
    in_process("sweep", games, "--out", many, "--deep", 0, "--calibration", reference)
    assert len(list(many.glob("player_games/*"))) > 4
    for name in ("players.csv", "games.pgn", "report.html"):
        first, second = ((out / name).read_text().replace(str(out), "") for out in (one, many))
        is_same = first == second  # pytest would take minutes to show a difference
        assert is_same, name
    assert len(oracle_games((many / "games.pgn").read_text())) > 50


def test_a_list_that_is_written_in_pieces_to_s3(swept, reference, bucket, monkeypatch):
    in_many_groups(monkeypatch)
    monkeypatch.setattr("plyscore.jobs.commands.sweep.findings._ROWS_AT_ONCE", 7)
    in_process("sweep", swept / "in", "--out", bucket, "--deep", 0, "--calibration", reference)
    for name, read in {"players.parquet": pd.read_parquet, "players.csv": pd.read_csv}.items():
        with fsspec.open(f"{bucket}/{name}") as file:
            pd.testing.assert_frame_equal(read(file), read(swept / name))


def test_players_whom_the_report_has_no_room_for_are_still_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.screening.MOST_LISTED", 3)
    games = scored_folder(tmp_path / "in", league(4, 8, first_game=100) + rated_pgn(5))
    in_process("sweep", games, "--out", tmp_path, "--deep", 0)
    players = pd.read_parquet(tmp_path / "players.parquet")
    assert list(players.status == "not_judged") == [False] * 4 + [True] * 10
    record = json.loads((tmp_path / "sweep.json").read_text())
    assert record["not_judged"] == {"too_few_games": 10} and sum(record["statuses"].values()) == 14


@pytest.mark.parametrize("text", ["", pgn(1, White="Ann"), rated_pgn(3)])
def test_a_sweep_with_little_to_go_by(tmp_path, text, page):
    in_process("sweep", scored_folder(tmp_path / "in", text, engine="off"), "--out", tmp_path)
    assert not pd.read_parquet(tmp_path / "players.parquet").flagged.any()
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".headline")).to_contain_text("could not judge")
