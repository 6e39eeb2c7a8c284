"""Three pools, each on its own scale, through every command."""

import json

import pandas as pd
import pytest

from plyscore import CalibrationWarning, CallError, JobError, open_scored, score_games
from plyscore.strength.fairplay.reference import observed
from plyscore.strength.fairplay.screen import swept_sides
from tests.leagues import league, pgn, scored, scored_folder
from tests.support import RELEASED, SAMPLE, in_process, oracle_games

# The other pools have no scale that was fitted to embedded scores.
pytestmark = pytest.mark.filterwarnings("ignore:Strength is on a scale")
OLD_MODEL = RELEASED / "model/model.safetensors"
MOVES = oracle_games(SAMPLE.read_text())[0].mainline_moves()
FIDE_ID = {"Site": "Reykjavik", "WhiteFideId": "12345"}


def on_chesscom(text):
    return text.replace("lichess.org/", "www.chess.com/game/live/")


def unlinked(text):
    return text.replace("https://lichess.org/", "Hall ")


def one(text, **options):
    (game,) = score_games(text, **{"engine": "off"} | options).to_pylist()
    return game


@pytest.mark.parametrize(
    ("tags", "given", "pool", "scale"),
    [
        ({}, "fide", "lichess", "lichess"),
        ({"WhiteFideId": "12345"}, None, "lichess", "lichess"),
        ({"Site": "Chess.com"}, None, "chesscom", "chesscom"),
        (FIDE_ID, "lichess", "fide", "fide"),
        (FIDE_ID | {"Site": "chess.com INT"}, None, "fide", "fide"),
        (FIDE_ID | {"WhiteFideId": "0"}, None, None, "lichess"),
        ({"Site": "Reykjavik"}, "fide", "fide", "fide"),
    ],
)
def test_a_game_is_on_its_own_pools_scale(tags, given, pool, scale):
    game = one(pgn(1, **tags), pool=given)
    assert (game["pool"], game["rating_scale"]) == (pool, scale)


def test_a_pool_that_is_given_on_rescoring_gives_the_same_rows(tmp_path):
    controls = ["300+5", "600+0", "1500+10", "90+30", "3+2", "?"]
    texts = [pgn(1, Site="Hall", TimeControl=each, Round=at) for at, each in enumerate(controls)]
    (file := tmp_path / "games.pgn").write_text("".join(texts))
    in_process("score", file, "--out", tmp_path / "direct", "--engine", "off", "--pool", "fide")
    in_process("score", file, "--out", tmp_path / "no pool", "--engine", "off")
    in_process("score", tmp_path / "no pool", "--out", tmp_path / "rescored", "--pool", "fide")
    direct, rescored = (pd.read_parquet(tmp_path / out / "games") for out in ("direct", "rescored"))
    pd.testing.assert_frame_equal(rescored, direct)


def test_the_scale_decides_the_numbers_wherever_the_game_was_played():
    text = league(2, 1)
    own = one(on_chesscom(text), engine="embedded")
    chosen, lichess = (one(text, engine="embedded", scale=s) for s in ("chesscom", None))
    assert (chosen["pool"], chosen["rating_scale"]) == ("lichess", "chesscom")
    for name in ("white_rating", "black_own_rating", "white_strength", "prior_rating"):
        assert own[name] == chosen[name] < lichess[name] - 150


@pytest.mark.parametrize("control", ["300+5", "600", "1/86400", "?"])
def test_a_chesscom_player_is_presumed_an_amateur_in_any_usual_or_rare_control(control):
    assert 1000 < one(pgn(1, Site="Chess.com", TimeControl=control))["prior_rating"] < 1400


def test_over_the_board_the_class_counts_but_not_the_clocks_or_how_it_is_written():
    def rating(movetext=MOVES, **tags):
        return one(pgn(1, movetext, **FIDE_ID | tags))["white_rating"]

    timed = str(MOVES).replace(" 2. ", " {[%clk 1:30:00]} 2. ", 1)
    assert rating(TimeControl="?") == rating(timed, TimeControl="40/7200:3600")
    assert rating(TimeControl="?", Event="World Blitz") == rating(TimeControl="300+0")
    assert rating(TimeControl="?") != rating(TimeControl="300+0")


@pytest.mark.parametrize("model", ["paper", OLD_MODEL])
def test_a_model_with_one_scale_says_so(model):
    with pytest.warns(CalibrationWarning, match="no scale for the pool chesscom"):
        assert one(on_chesscom(pgn(1)), model=model)["rating_scale"] == "lichess"
    with pytest.raises(CallError, match="has no scale fide"):
        one(pgn(1), model=model, scale="fide")


def test_score_and_show_state_the_scale_and_keep_to_it(tmp_path, capsys):
    (source := tmp_path / "games.pgn").write_text(unlinked(league(2, 1)))
    score = "score", source, "--out", tmp_path / "out", "--engine", "off"
    in_process(*score, "--scale", "fide")
    assert "fide" in capsys.readouterr().out and open_scored(score[3]).run["scale"] == "fide"
    with pytest.raises(CallError, match=r"another --scale.* --scale chesscom`"):
        in_process(*score, "--scale", "chesscom")
    in_process("show", source, "--engine", "off", "--pool", "chesscom")
    assert "chesscom" in capsys.readouterr().out
    with pytest.raises(CallError, match="scored already"):
        in_process("show", score[3], "--scale", "lichess")


def test_players_keeps_the_scales_apart(tmp_path):
    def players(name, text, **options):
        in_process("players", scored_folder(tmp_path / name, text, **options), "--out", tmp_path)
        return pd.read_parquet(tmp_path / "players.parquet")

    here, later = league(4, 3), on_chesscom(league(4, 3).replace("2025", "2026"))
    both, alone = players("both", here + later), players("alone", later)
    assert both.groupby("rating_scale").games.sum().to_dict() == {"chesscom": 12, "lichess": 12}
    assert both[both.rating_scale == "chesscom"].reset_index(drop=True).equals(alone)
    joined = players("joined", here + later, scale="chesscom")
    assert set(joined.games) == {6} and joined.glicko.equals(alone.glicko)


def test_one_game_gives_a_player_that_games_estimates(tmp_path):
    text = on_chesscom(league(2, 1))
    in_process("players", scored_folder(tmp_path / "in", text), "--out", tmp_path)
    game, players = one(text, engine="embedded"), pd.read_parquet(tmp_path / "players.parquet")
    white = players.set_index("player").loc[game["white"]]
    assert (white.rating, white.strength) == (game["white_rating"], game["white_strength"])


def test_evaluate_reports_each_scale_apart(tmp_path, capsys):
    (source := tmp_path / "games.pgn").write_text(unlinked(league(6, 1)) + league(2, 1))
    in_process("evaluate", source, "--pool", "fide", "--out", tmp_path)
    figures = json.loads((tmp_path / "evaluation.json").read_text())
    counts = {
        each["rating_scale"]: each["by_time_class"]["all"]["count"]
        for each in (figures, *figures["other_scales"])
    }
    assert counts == {"fide": 3, "lichess": 1}
    in_process("evaluate", source, "--pool", "fide", "--out", tmp_path, "--model", OLD_MODEL)
    assert "Leaving out 3 games of the pool fide" in capsys.readouterr().err


def test_a_file_with_several_pools_gives_each_its_own_strength(tmp_path):
    text = league(60, 3)
    in_process("calibrate", scored_folder(tmp_path / "a", text), "--out", tmp_path)
    other = scored_folder(tmp_path / "b", on_chesscom(text))
    in_process("calibrate", other, "--out", tmp_path, "--prior", "chesscom=1400,400")
    here, there = (
        one(each, engine="embedded", calibration=tmp_path)["white_strength"]
        for each in (league(2, 1), on_chesscom(league(2, 1)))
    )
    assert 20 < here - there < 200
    for prior in ("fide=2150,300", "chesscom=1000", "chesscom=1000,0"):
        with pytest.raises(CallError, match="--prior"):
            in_process("calibrate", other, "--out", tmp_path, "--prior", prior)


def test_calibrate_refuses_one_accounts_games(tmp_path):
    games = league(60, 3).replace('[White "', '[White "owner"]\n[Was "')
    with pytest.raises(JobError, match="one player is in most of the games"):
        in_process("calibrate", scored_folder(tmp_path / "in", games), "--out", tmp_path / "out")


def test_the_sweep_does_not_compare_ratings_on_another_scale():
    own, other = (swept_sides(scored(league(20, 3), scale=scale)) for scale in (None, "fide"))
    assert own["network_value"].null_count == 0
    assert other["network_value"].null_count == len(other)
    assert other["hard_moves_value"].equals(own["hard_moves_value"])


def test_the_sweep_compares_each_pool_with_its_own_reference(tmp_path):
    text = league(4, 8) + on_chesscom(league(4, 8, first_game=100))
    in_process("sweep", scored_folder(tmp_path / "in", text), "--out", tmp_path, "--deep", 0)
    players = pd.read_parquet(tmp_path / "players.parquet")
    assert players.groupby("pool").z_level.count().to_dict() == {"chesscom": 4, "lichess": 4}
    # The same rating stands for more skill on chess.com.
    expected = players.groupby("pool").expected_loss.mean()
    assert expected["chesscom"] < expected["lichess"]


def test_play_is_compared_with_games_of_the_same_length_whatever_their_list():
    text = on_chesscom(pgn(1, White="Ann", WhiteElo=1500, TimeControl="300+5"))
    sides = swept_sides(scored(text))
    assert sides["time_class"].to_pylist() == ["blitz"]
    assert observed(sides)["even_times"].classes.names == ["rapid"]
