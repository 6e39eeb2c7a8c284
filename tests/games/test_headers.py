"""What the tags say about the players, the event and the kind of game."""

import pytest

from plyscore.games.parse import read_games


def game_with(movetext="1. e4 e5 2. Nf3 1-0", **tags):
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    (game,) = read_games(f"{header}\n{movetext}\n").to_pylist()
    return game


@pytest.mark.parametrize(
    ("written", "fide_id"),
    [
        ("90000011", 90000011),
        (" 090000011 ", 90000011),
        ("90000011.0", 90000011),
        ("0", None),
        ("-1", None),
        ("?", None),
        ("none", None),
        ("9.00E+07", None),
        ("9" * 30, None),
    ],
)
def test_a_fide_id_is_a_positive_whole_number(written, fide_id):
    game = game_with(WhiteFideId=written, BlackFIDEID=written)
    assert game["white_fide_id"] == game["black_fide_id"] == fide_id


@pytest.mark.parametrize("written", ["?", "-", "", "??", "?.?", "N/A", "Unknown"])
def test_an_event_or_round_that_says_nothing_is_null(written):
    game = game_with(Event=written, Round=written)
    assert game["event"] is game["round"] is None


def test_an_event_and_its_round_stay_text():
    game = game_with(Event="Harbour Open", Round="01.10")
    assert (game["event"], game["round"]) == ("Harbour Open", "01.10")
