"""Clocks, and the time spent on each move."""

import pytest

from plyscore.games.parse import read_games

MOVES = ["Nf3", "Nf6", "Ng1", "Ng8"] * 3
LICHESS = '[Site "https://lichess.org/abcdefgh"]\n[Event "Rated blitz tournament"]\n'


def commented_game(head, comments):
    """Return the row of a game that has these tags, and one ply for each comment."""
    plies = zip(MOVES, comments, strict=False)
    movetext = " ".join(f"{move} {{{comment}}}" for move, comment in plies)
    (row,) = read_games(f"{head}\n\n{movetext} *").to_pylist()
    return row


def time_comment(command, time):
    if time is None:
        return ""
    minutes, seconds = divmod(time, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"[%{command} {hours}:{minutes:02}:{seconds:04.1f}]"


def timed_game(control, seconds, head="", command="clk"):
    """Return the row of a game whose plies have these clocks, or these times for `command`."""
    comments = [time_comment(command, time) for time in seconds]
    return commented_game(f'{head}[TimeControl "{control}"]', comments)


@pytest.mark.parametrize(
    ("control", "clocks", "spent"),
    [
        ("180+2", [180, 180, 177, 182, 178.5, 170], [5, 0, 0.5, 14]),
        ("2/600:300+10", [590, 580, 880, 850, 885, 840], [10, 30, 5, 20]),
        # White's clock rose at the control, but by too little to hold the new stage's time.
        ("2/600:1800", [590, 580, 710, 2370, 700, 2350], [None, 10, 10, 20]),
        ("60+0", [60, 60, None, 58, 55, 57], [None, 2, None, 1]),
        ("60+0", [60, 60, 58, 73, 55, 70], [2, None, 3, 3]),  # The opponent gave time.
    ],
)
def test_time_spent_from_the_third_ply_on(control, clocks, spent):
    assert timed_game(control, clocks)["move_times"][2:] == pytest.approx(spent)


def test_berserk_loses_the_increment():
    game = timed_game("180+2", [90, 180, 88, 179, 87, 181], LICHESS)
    assert game["move_times"][2:] == [2, 3, 1, 0]
    assert "berserk" in game["flags"]


@pytest.mark.parametrize(
    ("comment", "seconds"),
    [
        ("[%clk 0:05:00] [%clkc 29950]", 299.5),
        ("[%clk 0:05:00] [%clkc x]", 300),
        ("[%clk 1:30] [%clkc 9000]", 90),
    ],
)
def test_only_a_sound_clock_in_hundredths_replaces_a_coarser_one(comment, seconds):
    assert commented_game('[WhiteFideId "1503014"]', [comment] * 4)["clocks"] == [seconds] * 4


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


@pytest.mark.parametrize(
    ("head", "written", "clocks"),
    [
        ('[TimeControl "40/7200:3600"]', "2:00 1:59 0:58 0:09", [7200, 7140, 3480, 540]),
        ('[TimeControl "900+10"]', "0:15 0:15 0:14 0:12", [900, 900, 840, 720]),
        ('[TimeControl "90+30"]', "1:30 1:30 1:29 1:28", [5400, 5400, 5340, 5280]),
        ('[Site "Elmsworth"]', "1:30 1:30 1:29 1:28", [5400, 5400, 5340, 5280]),
        ('[TimeControl "5400"]', "1:30 0:21 19:45 0:45", [5400, 1260, None, None]),
        ('[TimeControl "5400"]', "1:30:00 1:29:00 59:10 1:30", [5400, 5340, 3550, 90]),
        ('[TimeControl "5400"]', "90:00 89:10 1:30 0:45", [5400, 5350, 90, 45]),
        ('[TimeControl "90"]\n[Site "Chess.com"]', "1:30 1:30 1:29 1:28", [90, 90, 89, 88]),
        ('[TimeControl "2+1"]', "2:00 2:00 1:58 1:55", [120, 120, 118, 115]),
        ('[Site "Elmsworth"]', "3:00 3:00 2:58 2:55", [180, 180, 178, 175]),
    ],
)
def test_a_clock_of_two_parts_is_hours_or_minutes(head, written, clocks):
    comments = [f"[%clk {clock}]" for clock in written.split()]
    assert commented_game(head, comments)["clocks"] == clocks


def test_a_clock_without_seconds_gives_no_move_times():
    comments = [f"[%clk {clock}]" for clock in ("1:30", "1:30", "1:29", "1:28")]
    game = commented_game('[TimeControl "90+30"]', comments)
    assert (game["time_class"], game["move_times"]) == ("classical", None)


def test_timestamps_are_tenths_of_a_second_and_nothing_else():
    written = ["12", "\n7", "1709985600", "12:01:43", "2026-09-12T12:01:43Z"]
    game = commented_game('[TimeControl "180"]', [f"[%timestamp {each}]" for each in written])
    assert game["move_times"] == [1.2, 0.7, None, None, None]


@pytest.mark.parametrize(
    ("head", "clock", "first_time"),
    [
        ('[TimeControl "5400+30"]', "[%clk 1:30:50]", None),
        ('[TimeControl "5400+30"]', "[%clk 1:10:30]", 1200),  # The player came late.
        ('[TimeControl "900+10"]', "", None),
        ('[TimeControl "5400+30"]', "", 1200),
        ("", "[%clk 0:15:20]", None),
    ],
)
def test_a_first_move_took_no_longer_than_its_clock_ran(head, clock, first_time):
    game = commented_game(head, [f"{clock} [%emt 0:20:00]", "[%emt 0:00:09]"])
    assert game["move_times"] == [first_time, 9]


def test_an_elapsed_time_longer_than_the_clock_gives_way_to_the_clocks():
    comments = ["[%clk 0:05:00]", "[%clk 0:05:00]", "[%clk 0:04:50] [%emt 23:59:58]"]
    assert commented_game('[TimeControl "300"]', comments)["move_times"] == [None, None, 10]
