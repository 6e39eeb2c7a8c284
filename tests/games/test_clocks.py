import pytest

from plyscore.games.parse import read_games

MOVES = ["Nf3", "Nf6", "Ng1", "Ng8"] * 3
LICHESS = '[Site "https://lichess.org/abcdefgh"]\n[Event "Rated blitz tournament"]\n'


def timed_game(control, seconds, head="", command="clk"):
    notes = [
        ""
        if value is None
        else f"{{[%{command} {value // 3600:.0f}:{value // 60 % 60:02.0f}:{value % 60:04.1f}]}}"
        for value in seconds
    ]
    movetext = " ".join(f"{move} {note}" for move, note in zip(MOVES, notes, strict=False))
    return read_games(f'{head}[TimeControl "{control}"]\n\n{movetext} *').to_pylist()[0]


@pytest.mark.parametrize(
    ("control", "clocks", "spent"),
    [
        ("180+2", [180, 180, 177, 182, 178.5, 170], [5, 0, 0.5, 14]),
        ("2/600:300+10", [590, 580, 880, 850, 885, 840], [10, 30, 5, 20]),
        ("60+0", [60, 60, None, 58, 55, 57], [None, 2, None, 1]),
        ("60+0", [60, 60, 58, 73, 55, 70], [2, None, 3, 3]),  # the opponent gave time
    ],
)
def test_time_spent(control, clocks, spent):
    assert timed_game(control, clocks)["move_times"][2:] == pytest.approx(spent)


def test_berserk_loses_the_increment():
    game = timed_game("180+2", [90, 180, 88, 179, 87, 181], LICHESS)
    assert game["move_times"][2:] == [2, 3, 1, 0]
    assert "berserk" in game["flags"]


def test_elapsed_times_alone():
    assert timed_game("600", [1, 2, 3, 4], command="emt")["move_times"] == [1, 2, 3, 4]


def test_daily_games_have_no_time_spent():
    game = timed_game("1/86400", [300, 20, 100, 5])
    assert (game["time_class"], game["move_times"]) == ("correspondence", None)


@pytest.mark.parametrize(
    ("control", "time_class"),
    [
        ("29", "ultrabullet"),
        ("30+0", "bullet"),
        ("120+2", "blitz"),
        ("480", "rapid"),
        ("900+15", "classical"),
        ("5 min", "blitz"),
    ],
)
def test_time_classes(control, time_class):
    assert timed_game(control, [None] * 4)["time_class"] == time_class
