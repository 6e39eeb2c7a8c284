"""Time controls in numbers and in words, and the evidence on their unit."""

import pytest

from plyscore.games.parse import read_games
from plyscore.games.time_control import read_time_control
from tests.games.test_clocks import timed_game
from tests.games.test_forms import only_game

# A stage is its moves, its seconds and its increment. 0 moves means the rest of the game.
FIDE = [(40, 5400, 30), (0, 1800, 30)]
RAPID = [(0, 900, 10)]
WORDS = {
    "15 minutes + 10 seconds increment per move, starting from move 1": RAPID,
    "15 min. + 10 s. per move": RAPID,
    "15 min/game + 10 sec/move": RAPID,
    "15m+10s": RAPID,
    "15'+10''": RAPID,
    "15′ + 10″": RAPID,
    "15 min + 10": RAPID,
    "15 | 10": RAPID,
    "G/15+10": RAPID,
    "G/15;inc10": RAPID,
    "Rapid: 15 minutes per player with a 10-second increment": RAPID,
    "15 minutes with an increment of 10 seconds per move from move one": RAPID,
    "15 Minuten + 10 Sekunden pro Zug": RAPID,
    "15 минут с добавлением 10 секунд на каждый ход, начиная с первого хода": RAPID,
    "90 min for 40 moves + 30 min for the rest + 30 sec per move from move 1": FIDE,
    "90'/40+30'+30\"": FIDE,
    "90min/40moves+30min/end+30sec increment per move starting from move 1": FIDE,
    "40 moves in 90 minutes, then 30 minutes, with 30 seconds per move": FIDE,
    "90 minutes for the first 40 moves followed by 30 minutes for the rest of the game with an "
    "increment of 30 seconds per move starting from move one": FIDE,
    "90 min + 30 min after move 40 + 30 sec/move": FIDE,
    "90 min + 30 sec for 40 moves, then 30 min + 30 sec": FIDE,
    "40/90, SD/30 +30": FIDE,
    "1h30/40 + 30mn + 30s/coup": FIDE,
    "90 Minuten für 40 Züge, 30 Minuten für den Rest, 30 Sekunden pro Zug ab dem 1. Zug": FIDE,
    "90 minutos para 40 jugadas + 30 minutos + 30 segundos por jugada desde la jugada 1": FIDE,
    "90 minutes pour 40 coups puis 30 minutes avec 30 secondes d'incrément par coup": FIDE,
    "90 мин на 40 ходов + 30 мин до конца партии + 30 сек на ход": FIDE,
    "2 hours for 40 moves, 1 hour for 20 moves, then 15 min + 30 sec per move from move 61": [
        (40, 7200, 0),
        (20, 3600, 0),
        (0, 900, 30),
    ],
    "G/60": [(0, 3600, 0)],
    "G/60 d5": [(0, 3600, 0)],
    "5 min + 3 sec delay": [(0, 300, 0)],
    "1,5 Std.": [(0, 5400, 0)],
    "1 hour 45 minutes": [(0, 6300, 0)],
    "30 sec + 1 sec": [(0, 30, 1)],
    "3 days per move": [(1, 259200, 0)],
}


@pytest.mark.parametrize("text", WORDS)
def test_controls_in_words(text):
    assert list(read_time_control(text)) == WORDS[text]


@pytest.mark.parametrize(
    "text",
    [
        "90 minutes each, then sudden death",
        "90 min + 30 min",
        "90 min/40 + 30",
        "90 min + 30 sec from move 41",
        "White 5 min, Black 4 min",
        "30 sec per move",
        "2 min 30 sec",
        "40/2, SD/1",
        "0.000000001+0",
        "0+0",
        "0.5 sec",
    ],
)
def test_controls_that_are_unknown(text):
    assert read_time_control(text) == ()


@pytest.mark.parametrize(
    ("control", "tags", "time_class"),
    [
        ("25+5", {}, None),
        ("15+5", {}, None),
        ("90", {}, None),
        ("120+30", {}, None),
        ("3+2", {}, None),
        ("45+0", {}, None),
        ("60", {"Site": "Eastmere"}, None),
        ("60+0", {"Site": "Eastmere"}, None),
        ("30+0", {"Site": "Eastmere"}, None),
        ("60+0", {"WhiteFideId": "99000101"}, None),
        ("60+0", {"Site": "https://lichess.org/broadcast/open/round-1/AbCd1234"}, None),
        ("3+2", {"Site": "chess24.com INT"}, None),
        ("60+0", {}, "bullet"),
        ("60+0", {"Site": "FICS, San Jose"}, "bullet"),
        ("90", {"Site": "https://example.org/1"}, "bullet"),
        ("30+0", {"Site": "Eastmere", "Event": "Rated bullet game"}, "bullet"),
        ("180+2", {"Site": "Eastmere"}, "blitz"),
        ("90 sec + 10 sec", {"Site": "Eastmere"}, "rapid"),
    ],
)
def test_minutes_or_seconds(control, tags, time_class):
    row = only_game(TimeControl=control, **tags)
    assert row["time_class"] == time_class
    assert ("ambiguous_time_control" in row["flags"]) == (time_class is None)


def test_an_online_pool_means_seconds():
    games = read_games('[TimeControl "25+5"]\n\n1. e4 *', pool="lichess")
    assert games["time_class"].to_pylist() == ["blitz"]


@pytest.mark.parametrize("pool", ["lichess", "chesscom"])
@pytest.mark.parametrize("control", ["3+2", "10+0", "G/1:30"])
def test_a_pool_does_not_settle_a_control_that_a_person_typed(control, pool):
    games = read_games(f'[TimeControl "{control}"]\n\n1. e4 *', pool=pool)
    assert games["time_class"].to_pylist() == [None]


def test_a_delay_hides_the_time_spent():
    game = timed_game("G/60 d5", [3600, 3600, 3590, 3600])
    assert (game["time_class"], game["move_times"]) == ("classical", None)


@pytest.mark.parametrize("head", ["", '[Event "Arena Cup"]\n[Site "Eastmere"]\n'])
def test_time_odds_are_not_berserk(head):
    game = timed_game("600+2", [600, 300, 590, 295], head)
    assert (game["flags"], game["move_times"][2:]) == ([], [12, 7])
