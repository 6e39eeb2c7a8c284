"""Which games count in `players`, `sweep` and `calibrate`, and in what order."""

import chess
import numpy as np
import pandas as pd
import pytest

from plyscore.strength.history.results import after_period
from tests.leagues import league, pgn, scored_folder
from tests.support import in_process

STUDY = {"FEN": chess.STARTING_FEN.replace("PPPPPPPP", "1PPPPPPP"), "SetUp": 1}
CHESS960 = {
    "FEN": chess.STARTING_FEN.replace("rnbqkbnr", "rnbbkqnr").replace("RNBQKBNR", "RNBBKQNR"),
    "Variant": "Chess960",
}
CHESS960_FROM_THE_USUAL_START = {"FEN": chess.STARTING_FEN, "Variant": "Chess960"}


def output(folder, command, text, name, *options):
    in_process(command, scored_folder(folder / "in", text), "--out", folder / "out", *options)
    return pd.read_parquet(folder / "out" / name)


def history(folder, text):
    return output(folder, "players", text, "history").query("player == 'Ann'")


def game(number, **tags):
    usual = {"White": "Ann", "Black": f"Opponent {number}", "WhiteElo": 1200, "BlackElo": 1200}
    return pgn(number, **(usual | {"Date": "2025.03.01"} | tags))


def with_tags(text, tags):
    """Return the games of a text with these tags added to each."""
    lines = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return text.replace("[Site ", lines + "[Site ")


@pytest.mark.parametrize(
    ("command", "name", "options"),
    [
        ("players", "history", []),
        ("sweep", "players.parquet", ["--deep", 0]),
        ("calibrate", "samples", []),
    ],
)
@pytest.mark.slow
def test_games_from_other_positions_change_nothing(tmp_path, command, name, options):
    standard = league(60, 6)
    others = "".join(
        with_tags(league(60, 1, first_game=10_000 * n), tags)
        for n, tags in enumerate([STUDY, CHESS960, CHESS960_FROM_THE_USUAL_START], 1)
    )
    alone = output(tmp_path / "alone", command, standard, name, *options)
    mixed = output(tmp_path / "mixed", command, standard + others, name, *options)
    assert pd.read_parquet(tmp_path / "mixed/in/games").shape[0] == 30 * (6 + 3)
    assert len(alone) >= 60
    assert {"event", "round"}.isdisjoint(alone.columns)
    pd.testing.assert_frame_equal(mixed, alone)


@pytest.mark.parametrize("command", [["players"], ["sweep", "--deep", 0]])
def test_only_games_from_other_positions(tmp_path, command):
    text = game(1, **STUDY) + game(2, **CHESS960)
    assert output(tmp_path, command[0], text, "players.parquet", *command[1:]).empty


def rounds(*texts, **tags):
    return [{"Round": text, "Event": "Open"} | tags for text in texts]


def broadcast(*numbers, **tags):
    return [{"Event": f"Round {n}: Ann - Player {n}"} | tags for n in numbers]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (rounds("10", "9", "1"), [2, 1, 0]),
        (rounds("3.10", "3.2", "4", "3.1"), [3, 1, 0, 2]),
        (rounds("3", "?", "2", "", "-", "1"), [5, 1, 2, 3, 4, 0]),
        (rounds("2", "1", Date="????.??.??"), [1, 0]),
        (rounds("2", "1", UTCTime="12:00:00"), [1, 0]),
        (rounds("2", UTCTime="12:00:00") + rounds("1", UTCTime="13:00:00"), [0, 1]),
        (rounds("1", Date="2025.03.02") + rounds("2"), [1, 0]),
        (rounds("2", "1", Event="Morning") + rounds("2", "1", Event="Evening"), [1, 0, 3, 2]),
        (
            [*rounds("2"), *rounds("1", Event="Cup"), *rounds("1"), *rounds("2", Event="Cup")],
            [2, 0, 1, 3],
        ),
        (rounds("1", "2", "1", "2"), [0, 1, 2, 3]),
        (rounds("2", "2", "1", "1", Black="Bob"), [2, 3, 0, 1]),
        (broadcast(10, 9, 1), [2, 1, 0]),
        (
            broadcast(2, 1, BroadcastName="Rapid") + broadcast(4, 1, BroadcastName="Cup"),
            [1, 0, 3, 2],
        ),
    ],
)
def test_the_order_of_one_days_games(tmp_path, tags, expected):
    text = "".join(game(number, **each) for number, each in enumerate(tags))
    # The last digit of a game's id is its place in the file.
    assert [int(game_id[-1]) for game_id in history(tmp_path, text).game_id] == expected


def test_the_sweep_sees_a_rise_whatever_the_order_of_the_file(tmp_path):
    _, *games = league(2, 16, cheats=("Ann",)).split("[Site ")
    honest = games[0::2]
    helped = games[1::2]
    texts = [
        f'[Round "{number}"]\n[UTCDate "2025.03.01"]\n[Site {text}'
        for number, text in enumerate(honest + helped, 1)
    ]

    def anns_rise(folder, texts):
        players = output(folder, "sweep", "".join(texts), "players.parquet", "--deep", 0)
        return players.set_index("player").z_change["Ann"]

    forwards = anns_rise(tmp_path / "forwards", texts)
    backwards = anns_rise(tmp_path / "backwards", reversed(texts))
    assert forwards > 2
    assert backwards == forwards


def test_chesscoms_first_tag_already_holds_its_result(tmp_path):
    def on_chesscom(number, **tags):
        return game(number, Site=f"https://www.chess.com/game/live/{number}", **tags)

    text = (
        on_chesscom(1, Result="*") + on_chesscom(2, WhiteElo=1208) + on_chesscom(3, BlackElo=1208)
    )
    found = history(tmp_path / "tagged", text)[1:]
    assert found.game_elo.tolist() == [1208, 1228]
    _, rd, volatility = after_period(1208.0, 350.0, 0.06, *np.array([[1200.0], [60], [1]]))
    second = after_period(1208.0, rd, volatility, *np.array([[1208.0], [60], [1]]))
    assert found.glicko.tolist() == [1208, second[0]]
    untagged = history(tmp_path / "untagged", on_chesscom(1, WhiteElo="?", BlackElo=1500))
    assert untagged.game_elo.tolist() == [1520]
    assert history(tmp_path / "lichess", game(1)).game_elo.tolist() == [1220]
