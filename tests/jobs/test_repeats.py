"""A game counts once, and two games that share their moves count twice."""

import json

import pandas as pd
import pytest

from tests.leagues import CHEATS, QUIET_GAME, league, pgn, scored_folder
from tests.support import in_process

LONG_GAME = QUIET_GAME + " Nf8 Kh1 N8d7 Kg1" * 5
TAGS = {"White": "Müller, Anna", "Black": "Quill, Ansel", "Date": "2025.03.01", "Site": "Elmsworth"}
LINKED = {"Site": "https://lichess.org/abcdefgh", "UTCDate": "2025.03.01", "UTCTime": "23:30:00"}
ACCOUNTS = {"White": "ann_1", "Black": "bo_1"}

# Each case has the tags of two records with the same moves, and then how many games they are if
# those moves are few, and if they are many.
PAIRS = [
    ({}, {}, 1, 1),
    (LINKED, {}, 1, 1),
    (LINKED, {"Date": "2025.03.02"}, 1, 1),
    (LINKED, {"White": "Muller,A", "Black": "Ansel Quill", "Round": "3"}, 1, 1),
    ({"Round": "3.12"}, {"Round": "3", "Site": "?", "Result": "*"}, 1, 1),
    ({"WhiteFideId": 7}, {"WhiteFideId": 7, "White": "Smith, Anna"}, 1, 1),
    (LINKED, {"Black": "NN"}, 1, 1),
    (LINKED, {"White": "Mueller, Anna"}, 2, 1),
    ({}, {"Date": "2025.??.??"}, 2, 1),
    ({"Round": "3.1"}, {"Round": "3.3"}, 2, 1),
    (LINKED, {"UTCTime": "23:35:00"}, 2, 1),
    ({}, {"TimeControl": "180+0", "Site": "?"}, 2, 1),
    (LINKED, LINKED | {"Site": "https://lichess.org/ijklmnop"}, 2, 2),
    ({}, {"Date": "2025.03.02"}, 2, 2),
    (LINKED, {"Date": "2025.04.01"}, 2, 2),
    ({"Round": "3"}, {"Round": "5"}, 2, 2),
    ({}, {"Result": "0-1"}, 2, 2),
    ({"WhiteFideId": 7}, {"WhiteFideId": 8, "Site": "?"}, 2, 2),
    (LINKED | ACCOUNTS, {"White": "ANN_1", "Black": "bo_1", "Site": "lichess.org"}, 1, 1),
    (LINKED | ACCOUNTS, {"White": "ann_2", "Black": "bo_2", "Site": "lichess.org"}, 2, 2),
    (LINKED | ACCOUNTS, {"White": "ann_1", "Black": "cy_1", "Site": "lichess.org"}, 2, 1),
    ({}, {"White": "Marrow, Petra", "Black": "Vetch, Ilse"}, 2, 2),
]


def game(moves, tags):
    return pgn(0, moves, **TAGS | tags)


def history(folder, text, *options):
    in_process("players", scored_folder(folder / "in", text), "--out", folder / "out", *options)
    return pd.read_parquet(folder / "out/history")


def with_evals(moves):
    return " ".join(f"{move} {{[%eval 0.1]}}" for move in moves.split())


@pytest.mark.parametrize(("first", "second", "if_short", "if_long"), PAIRS)
def test_two_records(tmp_path, capsys, first, second, if_short, if_long):
    for moves, games in ((QUIET_GAME, if_short), (LONG_GAME, if_long)):
        found = history(tmp_path / str(len(moves)), game(moves, first) + game(moves, second))
        assert (found.colour == "white").sum() == games
        assert f"repeats of others: {2 - games}." in capsys.readouterr().out


def test_a_trap_that_was_played_twice_and_is_in_two_sources(tmp_path):
    links = [LINKED | {"Site": f"https://lichess.org/abcdefg{n}"} for n in (1, 2)]
    text = "".join(game(QUIET_GAME, tags) for tags in [{"Round": 1}, {"Round": 3}, *links])
    assert set(history(tmp_path, text).game_id) == {"lichess:abcdefg1", "lichess:abcdefg2"}


def test_a_game_that_was_saved_before_its_end(tmp_path, capsys):
    text = game("d4 d5", LINKED | {"Result": "*"}) + game(LONG_GAME, LINKED) * 2
    assert history(tmp_path, text).points.tolist() == [1, 0]
    assert "repeats of others: 2." in capsys.readouterr().out


def test_the_analysed_copy_is_kept_unless_the_other_is_excluded(tmp_path):
    text = game(LONG_GAME, LINKED) + game(with_evals(LONG_GAME), {})
    assert history(tmp_path / "all", text).strength.notna().tolist() == [True, True]
    listed = tmp_path / "list"
    listed.write_text(LINKED["Site"])
    assert history(tmp_path, text, "--exclude", listed).excluded.tolist() == [True, True]


def test_a_named_player_keeps_a_game_whose_copy_spells_them_otherwise(tmp_path):
    text = game(LONG_GAME, LINKED) + game(LONG_GAME, {"White": "Muller,A"})
    found = history(tmp_path, text, "--player", "Muller,A")
    assert found.player.tolist() == ["Muller,A", "Quill, Ansel"]


@pytest.mark.parametrize("other", [LINKED, {"White": "Muller,A"}])
def test_score_counts_the_repeats_in_out(tmp_path, capsys, monkeypatch, other):
    monkeypatch.setattr("plyscore.jobs.commands.repeats._GAMES_PER_PARTITION", 4)
    archive = tmp_path / "in"
    archive.mkdir()
    command = "score", archive, "--out", tmp_path / "out", "--engine", "off"
    (archive / "a.pgn").write_text(league(4, 4) + game(LONG_GAME, LINKED))
    in_process(*command)
    assert "repeats of" not in capsys.readouterr().out
    (archive / "b.pgn").write_text(league(4, 4) + game(LONG_GAME, other) * 2)
    in_process(*command)
    assert "repeats of other games in OUT: 10 " in capsys.readouterr().out
    monkeypatch.setattr("plyscore.jobs.commands.repeats.MOST_GAMES_COUNTED", 18)
    in_process(*command)
    assert "repeats were not counted" in capsys.readouterr().out


def test_a_second_source_changes_no_sweep(tmp_path, swept, reference, capsys):
    text = league(40, 16, seed=2, cheats=CHEATS)
    copies = scored_folder(tmp_path / "copies", text.replace("https://lichess.org/", "Hall "))
    options = "--deep", 0, "--calibration", reference
    in_process("sweep", copies, swept / "in", "--out", tmp_path / "out", *options)
    assert "repeats of others: 320." in capsys.readouterr().out
    once = pd.read_parquet(swept / "players.parquet")
    twice = pd.read_parquet(tmp_path / "out/players.parquet")
    pd.testing.assert_frame_equal(twice, once)
    assert json.loads((swept / "sweep.json").read_text())["repeated_games"] == 0
