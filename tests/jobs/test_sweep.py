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
    plyscore,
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
        players.z_top1.isna().all()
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


@pytest.mark.parametrize(("players", "has_norm"), [(40, False), (200, True)])
def test_games_of_no_known_pool(tmp_path, capsys, players, has_norm):
    text = league(players, 16, seed=2, cheats=CHEATS).replace("https://lichess.org/", "Hall ")
    in_process("sweep", scored_folder(tmp_path / "in", text), "--out", tmp_path, "--deep", 0)
    found, said = pd.read_parquet(tmp_path / "players.parquet"), capsys.readouterr().out
    assert set(found.z_strength.notna()) == {has_norm}
    assert set(found.player[found.flagged]) <= set(CHEATS)
    if has_norm:
        assert "compared with the swept players" in said and set(found.player[:2]) == set(CHEATS)
    else:
        assert "could not judge the level of 40 players" in said and "--pool" in said
        assert list(found["rank"].notna()) == list(found.flagged) and "p2-" not in said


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
    expect(page.locator(".headline")).to_contain_text("ratings were not yet settled")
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
def test_triage_keeps_to_its_budget_says_the_cost_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.triage._LEAST_BUDGET", 1)
    rating = {"p0": 600}  # everyone plays alike, and only this one is rated far below that
    tags = [{"White": f"p{n % 60}", "WhiteElo": rating.get(f"p{n % 60}", 2100)} for n in range(360)]
    text = "".join(pgn(n, QUIET_GAME, BlackElo=2100, **each) for n, each in enumerate(tags))
    games = scored_folder(tmp_path / "in", text, engine="off")
    command = "sweep", games, "--out", tmp_path, "--analyse", 0.06
    in_process(*command)
    assert "up to 21 games with Stockfish" in capsys.readouterr().err
    found = pd.read_parquet(tmp_path / "players.parquet")
    analysed = found.player[found.screen_score.notna()]
    assert analysed[0] == "p0" and len(analysed) <= 3 and found.triage_score.notna().all()
    assert set(pd.read_parquet(tmp_path / "analysed_games.parquet").player) == set(analysed)
    record = json.loads((tmp_path / "sweep.json").read_text())
    assert 6 <= record["analysed_games"] <= 21 and record["threshold"]["players"] == 60

    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("_work/deep-*/*")}
    in_process(*command)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.glob("_work/deep-*/*")} == kept
    assert pd.read_parquet(tmp_path / "players.parquet").equals(found)
    monkeypatch.setenv("STOCKFISH_PATH", str(tmp_path / "none"))
    in_process("sweep", games, "--out", tmp_path, "--deep", 0)
    assert not (tmp_path / "analysed_games.parquet").exists()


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
    for name, rows in {"_LEAST_PIECE": 7, "_ROW_GROUP": 3}.items():
        monkeypatch.setattr(f"plyscore.jobs.commands.sweep.player_list.{name}", rows)
    in_process("sweep", swept / "in", "--out", bucket, "--deep", 0, "--calibration", reference)
    for name, read in {"players.parquet": pd.read_parquet, "players.csv": pd.read_csv}.items():
        with fsspec.open(f"{bucket}/{name}") as file:
            pd.testing.assert_frame_equal(read(file), read(swept / name))


@pytest.mark.slow
def test_the_deep_stage_on_ray_keeps_its_work(tmp_path):
    text = "".join(
        pgn(n, QUIET_GAME, White="Ann", WhiteElo=1500, TimeControl="300+0") for n in range(5)
    )
    command = (
        "sweep",
        scored_folder(tmp_path / "in", text, engine="quick", scale="fide"),
        "--out",
        tmp_path,
        "--deep",
        1,
    )
    assert "analysed again" in plyscore(*command, "--address", "local").stdout
    (ann,) = pd.read_parquet(tmp_path / "players.parquet").itertuples()
    assert ann.top1 <= ann.top2 <= ann.top3 and ann.expected_top1 < ann.expected_top3
    assert ann.z_top3 > 0 and ann.score == pytest.approx(
        (ann.screen_score + ann.deep_score) / 2, abs=0.001
    )

    assert set(pd.read_parquet(tmp_path / "deep_games.parquet").rating_scale) == {"fide"}

    lost, *kept = tmp_path.glob("_work/deep-*/*")
    lost.unlink()
    stamps = [file.stat().st_mtime_ns for file in kept]
    in_process(*command)
    assert lost.exists() and [file.stat().st_mtime_ns for file in kept] == stamps
    assert pd.read_parquet(tmp_path / "players.parquet").score[0] == ann.score
    with pytest.raises(CallError, match="no reference was made with"):
        in_process(*command, "--nodes", 777)


@pytest.mark.parametrize("text", ["", pgn(1, White="Ann"), rated_pgn(3)])
def test_a_sweep_with_little_to_go_by(tmp_path, text, page):
    in_process("sweep", scored_folder(tmp_path / "in", text, engine="off"), "--out", tmp_path)
    assert not pd.read_parquet(tmp_path / "players.parquet").flagged.any()
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".headline")).to_contain_text("could not judge")
