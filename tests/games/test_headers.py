"""What the tags say about the players, the event and the kind of game."""

from datetime import UTC, datetime

import pytest

from plyscore.games.parse import read_games
from tests.games.test_forms import only_game, utc

LINK = "https://lichess.org/AbCd1234"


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
    game = only_game(WhiteFideId=written, BlackFIDEID=written)
    assert game["white_fide_id"] == game["black_fide_id"] == fide_id


@pytest.mark.parametrize("no_id", ["0", "-1"])
def test_a_mark_for_no_fide_id_names_no_pool(no_id):
    assert only_game(Site="Chess.com", WhiteFideId=no_id)["pool"] == "chesscom"


@pytest.mark.parametrize("date", ["2024-03-01 18:30:00", "01.03.2024 18:30", "1 Mar 2024, 6:30 PM"])
def test_a_date_may_have_its_time(date):
    game = only_game(Date=date)
    assert game["played_at"] == datetime(2024, 3, 1, 18, 30, tzinfo=UTC)


@pytest.mark.parametrize("written", ["?", "-", "", "??", "?.?", "N/A", "Unknown"])
def test_an_event_or_round_that_says_nothing_is_null(written):
    game = only_game(Event=written, Round=written)
    assert game["event"] is None
    assert game["round"] is None


def test_an_event_and_its_round_stay_text():
    game = only_game(Event="Harbour Open", Round="01.10")
    assert (game["event"], game["round"]) == ("Harbour Open", "01.10")


@pytest.mark.parametrize(
    ("tags", "is_unrated"),
    [
        ({"Event": "Casual game"}, True),
        ({"Event": "Casual Blitz tournament https://lichess.org/tournament/AbCd1234"}, True),
        ({"Event": "ICS unrated blitz match"}, True),
        ({"Event": "Ansel's Sunday simul"}, True),
        ({"Event": "Simultanvorstellung"}, True),
        ({"Event": "Simultáneas de Elmsworth"}, True),
        ({"Event": "Elmsworth", "EventType": "simul"}, True),
        ({"Termination": "Unplayed"}, True),
        ({"Termination": "won by forfeit"}, True),
        ({"Rated": "FALSE"}, True),
        ({"Event": "Simul Lovers Arena", "WhiteRatingDiff": "+5"}, False),
        ({"Event": "Harbour Open U1400/Unrated"}, False),
        ({"Event": "Simulation Cup"}, False),
        ({"Termination": "Time forfeit"}, False),
        ({"Termination": "mossyrook won - game abandoned"}, False),
    ],
)
def test_casual_games_simuls_and_forfeits_are_unrated(tags, is_unrated):
    assert ("unrated" in only_game(**tags)["flags"]) == is_unrated


def test_a_game_in_which_only_one_side_moved_is_a_forfeit():
    assert "unrated" in only_game("1. e4 1-0")["flags"]
    assert "unrated" not in only_game("1. e4 e5 1-0")["flags"]


def test_chesscoms_phone_app_marks_a_bot_by_its_event():
    assert "bot" in only_game(Event="Computer Game", Site="Chess.com iPhone")["flags"]
    assert "bot" not in only_game(Event="Computer Game Makers Open")["flags"]


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({"Time": "06:37:05"}, (6, 37, 5)),
        ({"Time": "18:30"}, (18, 30)),
        ({"Time": "6:30 PM"}, (18, 30)),
        ({"Time": "6:30 p.m."}, (18, 30)),
        ({"Time": "12:10:00 am"}, (0, 10)),
        ({"StartTime": "09:00:00"}, (9,)),
        ({"Time": "??:??:??"}, ()),
        ({"Time": "06:37:05", "UTCTime": "13:37:05"}, (13, 37, 5)),
    ],
)
def test_a_local_time_orders_the_games_of_a_day(tags, time):
    game = only_game(Date="2015.07.12", **tags)
    assert game["played_at"] == datetime(2015, 7, 12, *time, tzinfo=UTC)


@pytest.mark.parametrize(
    "mark",
    [
        {"BroadcastName": "Harbour Open"},
        {"Site": "https://lichess.org/broadcast/harbour-open/round-1/AbCd1234/EfGh5678"},
    ],
)
@pytest.mark.parametrize(
    ("date", "moment"),
    [
        ("?", (2025, 1, 9, 13)),
        ("????.??.??", (2025, 1, 9, 13)),
        ("2025.??.??", (2025, 1, 9, 13)),
        ("2025.01.14", (2025, 1, 14)),
        ("1972.??.??", None),
    ],
)
def test_a_broadcasts_chapter_stands_in_for_a_missing_date(mark, date, moment):
    chapter = {"StudyName": "Round 1", "UTCDate": "2025.01.09", "UTCTime": "13:00:00"}
    game = only_game(Date=date, **chapter, **mark)
    assert game["played_at"] == utc(moment)


@pytest.mark.parametrize(
    ("tags", "pool", "time_class"),
    [
        ({"Event": "Harbour Open", "Date": "2000.06.17"}, None, None),
        ({"Event": "?", "Date": "2000.06.17"}, None, None),
        ({"Event": "Import", "UTCDate": "2024.01.02"}, None, None),
        ({"Event": "Harbour Rapid", "WhiteFideId": "90000011"}, "fide", "rapid"),
        ({"Event": "Rated Correspondence game", "Date": "2015.01.02"}, "lichess", "correspondence"),
        ({"Event": "Casual Chess960 game"}, "lichess", "correspondence"),
        ({"Event": "My games", "WhiteRatingDiff": "-4"}, "lichess", "correspondence"),
        ({"UTCDate": "2024.01.02"}, "lichess", "correspondence"),
    ],
)
def test_a_game_that_lichess_imported_is_not_of_its_pool(tags, pool, time_class):
    game = only_game(Site=LINK, TimeControl="-", **tags)
    assert (game["pool"], game["time_class"]) == (pool, time_class)
    assert game["game_id"] == "lichess:AbCd1234"


def test_an_imported_game_takes_any_given_pool_but_lichess():
    text = f'[Event "Harbour Open"]\n[Site "{LINK}"]\n[TimeControl "-"]\n\n1. e4 e5 *'
    assert read_games(text, pool="fide")["pool"].to_pylist() == ["fide"]
    assert read_games(text, pool="lichess")["pool"].to_pylist() == [None]
