"""What `sweep` finds without a search, and the lists that it writes."""

import json
import shutil
import subprocess

import fsspec
import pandas as pd
import pytest

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.player_lists import chosen_players
from tests.leagues import CHEATS, HOSTILE, in_many_groups, league, scored_folder
from tests.support import in_process, oracle_games, rated_pgn, uci_moves

PGN_EXTRACT = shutil.which("pgn-extract") or shutil.which("pgn-extract", path="/usr/games")


def flagged_in(out):
    players = pd.read_parquet(out / "players.parquet")
    return set(players.player[players.flagged])


def record_in(out):
    return json.loads((out / "sweep.json").read_text())


def test_the_cheats_are_flagged_and_nobody_else(swept):
    players = pd.read_parquet(swept / "players.parquet")
    assert flagged_in(swept) == set(players.player[:2]) == set(CHEATS)
    assert len(players) == 40 and set(players.games) == {16}
    assert len(pd.read_parquet(swept / "player_games")) == 640
    assert players.top1.isna().all() and players.z_even_times.isna().all()
    assert players.q_value[1] < 0.05
    assert record_in(swept)["threshold"]["by_chance"] < 0.4
    assert not (swept / "_work").exists()


def test_the_csv_has_a_dozen_columns_of_the_verdicts(swept):
    listed = pd.read_csv(swept / "players.csv")
    players = pd.read_parquet(swept / "players.parquet")
    assert len(listed.columns) == 12 and set(listed.columns) < set(players.columns)
    assert list(listed.status[:3] == "flagged") == [True, True, False]
    assert list(listed.score) == list(players.score)
    assert f"'{HOSTILE}" in set(listed.player)


def test_names_stay_text_in_the_pgn(swept):
    text = (swept / "games.pgn").read_text()
    games = oracle_games(text)
    assert HOSTILE in {game.headers[colour] for game in games for colour in ("White", "Black")}
    assert all(not game.errors and game.next().eval() for game in games)
    if not PGN_EXTRACT:
        pytest.skip("needs pgn-extract")
    again = subprocess.run([PGN_EXTRACT, "-s"], input=text, capture_output=True, text=True)
    assert again.returncode == 0 and again.stderr == ""
    assert list(map(uci_moves, oracle_games(again.stdout))) == list(map(uci_moves, games))


def test_games_of_no_known_pool_need_a_reference_of_their_own(tmp_path, capsys):
    def of_no_pool(name, text):
        return scored_folder(tmp_path / name, text.replace("https://lichess.org/", "Hall "))

    command = "sweep", of_no_pool("in", league(40, 16, seed=2, cheats=CHEATS)), "--out", tmp_path
    in_process(*command, "--deep", 0)
    said = capsys.readouterr().out
    assert "could not judge 40 players" in said and "--pool" in said and "p2-" not in said
    assert set(pd.read_parquet(tmp_path / "players.parquet").status) == {"not_judged"}
    assert pd.read_csv(tmp_path / "players.csv").score.isna().all()

    in_process("calibrate", of_no_pool("honest", league()), "--out", tmp_path / "reference")
    in_process(*command, "--calibration", tmp_path / "reference", "--deep", 0)
    assert flagged_in(tmp_path) == set(CHEATS)


def test_named_players_are_judged_alone(tmp_path, reference, swept, capsys):
    names = tmp_path / "names.csv"
    names.write_text('Username\n"P2-7"\nnobody\n', "utf-16")
    command = "sweep", swept / "in", "--out", tmp_path, "--deep", 0, "--calibration", reference
    in_process(*command, "--player", "../plain", "--players-from", names)
    assert flagged_in(tmp_path) == {"../plain"}
    for name in ("players.parquet", "player_games", "move_evidence.parquet"):
        assert set(pd.read_parquet(tmp_path / name).player) == {"../plain", "p2-7"}
    record = record_in(tmp_path)
    assert record["threshold"]["players"] == 2

    # The terminal has the headline, the list and the paths, and none of the notes.
    said = capsys.readouterr().out
    assert "No swept game is by nobody" in said
    assert said.index("1 flagged") < said.index("../plain") < said.index("report.html")
    assert [str(file) in said for file in tmp_path.glob("cases/*")] == [True, True]
    assert record["notes"] and not any(note in said for note in record["notes"])

    in_process(*command, "--player", "p2-7", "--among", 1000)
    assert record_in(tmp_path)["threshold"]["score"] == pytest.approx(3.85, abs=0.01)
    assert sorted(file.name[:5] for file in tmp_path.glob("cases/*")) == ["p2-7-", "plain"]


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
        ("Name,Username\nJohn Smith,jsmith99", "has the columns Name and Username"),
        ("\n# nobody", "names nobody"),
    ],
)
def test_a_list_of_players_as_people_save_it(tmp_path, text, names):
    file = tmp_path / "names"
    file.write_text(text, "utf-8-sig")
    if isinstance(names, str):
        with pytest.raises(CallError, match=names):
            chosen_players([], str(file))
    else:
        assert chosen_players([], str(file)) == names


def test_score_takes_a_list_of_players(tmp_path):
    names = tmp_path / "names"
    names.write_text("W1\nb3\n")
    file = tmp_path / "games.pgn"
    file.write_text(rated_pgn(5))
    in_process("score", file, "--out", tmp_path / "out", "--engine", "off", "--players-from", names)
    assert sorted(pd.read_parquet(tmp_path / "out" / "games").white) == ["w1", "w3"]


@pytest.mark.slow
def test_several_groups_give_the_same_report(tmp_path, monkeypatch, reference):
    games = scored_folder(tmp_path / "in", league(200, 16, seed=2, cheats=CHEATS), files=5)
    one = tmp_path / "one"
    many = tmp_path / "many"
    in_process("sweep", games, "--out", one, "--deep", 0, "--calibration", reference)
    in_many_groups(monkeypatch)
    in_process("sweep", games, "--out", many, "--deep", 0, "--calibration", reference)
    assert len(list(many.glob("player_games/*"))) > 4
    assert flagged_in(many) == set(CHEATS)
    for name in ("players.csv", "games.pgn", "report.html"):
        first, second = ((out / name).read_text().replace(str(out), "") for out in (one, many))
        is_same = first == second  # pytest would take minutes to show a difference
        assert is_same, name


def test_a_list_that_is_written_in_pieces_to_s3(swept, reference, bucket, monkeypatch):
    in_many_groups(monkeypatch)
    monkeypatch.setattr("plyscore.jobs.commands.sweep.findings._ROWS_AT_ONCE", 7)
    in_process("sweep", swept / "in", "--out", bucket, "--deep", 0, "--calibration", reference)
    for name, read in {"players.parquet": pd.read_parquet, "players.csv": pd.read_csv}.items():
        with fsspec.open(f"{bucket}/{name}") as file:
            players = read(file)
        assert list(players.status).count("flagged") == len(CHEATS)
        pd.testing.assert_frame_equal(players, read(swept / name))
