"""A time class names a rating list, and each pool has its own lists."""

import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.columns import with_columns
from plyscore.games.parse import Headers, entries_in, read_games
from plyscore.games.pools import assumed_time_classes, classes_by_duration, durations
from plyscore.games.time_control import TIME_CLASSES
from plyscore.jobs.commands.score.filters import Filters
from plyscore.ratingnet.default.context import controls

LICHESS = {"Site": "https://lichess.org/AbCd1234"}
CHESSCOM = {"Site": "Chess.com", "Date": "2024.03.05"}
FIDE = {"WhiteFideId": "90000011"}

BY_CONTROL = [
    (LICHESS | {"TimeControl": "300+5"}, "rapid"),
    (LICHESS | {"TimeControl": "1500+0"}, "classical"),
    (CHESSCOM | {"TimeControl": "10"}, "bullet"),
    (CHESSCOM | {"TimeControl": "120+1"}, "bullet"),
    (CHESSCOM | {"TimeControl": "180"}, "blitz"),
    (CHESSCOM | {"TimeControl": "300+5"}, "blitz"),
    (CHESSCOM | {"TimeControl": "600"}, "rapid"),
    (CHESSCOM | {"TimeControl": "600", "Date": "2020.09.09"}, "blitz"),
    (CHESSCOM | {"TimeControl": "900+10", "Date": "2020.09.09"}, "rapid"),
    (CHESSCOM | {"TimeControl": "3600"}, "rapid"),
    (CHESSCOM | {"TimeControl": "1/86400"}, "correspondence"),
    (FIDE | {"TimeControl": "1 min"}, "blitz"),
    (FIDE | {"TimeControl": "300+5"}, "blitz"),
    (FIDE | {"TimeControl": "600+1"}, "rapid"),
    (FIDE | {"TimeControl": "2700+10"}, "rapid"),
    (FIDE | {"TimeControl": "1800+30"}, "classical"),
    (FIDE | {"TimeControl": "40/2700:900"}, "classical"),
    (FIDE | {"TimeControl": "900+10", "Event": "Harbour Rapid and Blitz"}, "rapid"),
]
BY_SERVER = [
    (LICHESS | {"TimeControl": "600+0", "Event": "Rated Classical game"}, "classical"),
    (LICHESS | {"Event": "Rated UltraBullet tournament https://lichess.org/x"}, "ultrabullet"),
    (LICHESS | {"TimeControl": "60+0", "Event": "Blitz Lovers Arena"}, "bullet"),
    (LICHESS | {"TimeControl": "60+0", "Event": "Rated Standard game"}, "bullet"),
    (CHESSCOM | {"TimeControl": "600", "TimeClass": "blitz"}, "blitz"),
    (CHESSCOM | {"time_class": "standard"}, "rapid"),
    (CHESSCOM | {"TimeControl": "600", "time_class": "fast"}, "rapid"),
    ({"Link": "https://www.chess.com/game/daily/12"}, "correspondence"),
    ({"TimeControl": "600+0", "Event": "FICS rated blitz game"}, "blitz"),
    ({"TimeControl": "900+0", "Event": "FICS rated standard game"}, "classical"),
]
EVENTS = {
    "classical": ["Harbour Open", "Grand Rapids Open", "Rapid City Open", "Brooklyn Open", "?"],
    "rapid": [
        "Harbour Rapidplay",
        "World Rapid & Blitz | Rapid Open",
        "Open de Ajedrez Rápido",
        "Torneio de Semi-Rápidas",
        "Semilampo di Natale",
        "Schnellschach-Cup",
        "Кубок по быстрым шахматам",
    ],
    "blitz": [
        "Harbour Rapid and Blitz",
        "Harbour Bullet Cup",
        "Titled Tue 4th Feb Early",
        "Torneo Relámpago",
        "Torneo de Rápidas",
        "NK Snelschaak",
        "Turniej Błyskawiczny",
        "Блиц-турнир",
    ],
}
BY_EVENT = [(FIDE | {"Event": event}, name) for name in EVENTS for event in EVENTS[name]]
BY_EVENT += [
    (FIDE | {"Event": "Round 3: A - B", "BroadcastName": "Harbour Blitz"}, "blitz"),
    (FIDE | {"Event": "Harbour Rapid", "TimeControl": "as in the rules"}, "rapid"),
    ({"Event": "Rapid and Blitz", "EventType": "k.o. (rapid)"}, "rapid"),
    ({"Event": "Harbour Blitz", "EventType": "swiss"}, "blitz"),
    ({"EventType": "team-swiss"}, "classical"),
    ({"EventType": "tourn (corr)"}, "correspondence"),
    ({"Event": "Harbour Bullet Cup"}, "bullet"),
    ({"Event": "Harbour Open", "EventType": "game"}, None),
]
CASES = [*BY_CONTROL, *BY_SERVER, *BY_EVENT]


def pgn(tags, clock=None):
    head = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    comment = f"{{[%clk {clock}]}}" if clock else ""
    return f"{head}\n1. e4 {comment} e5 *\n\n"


def on_own_scales(text):
    games = read_games(text)
    return with_columns(games, {"rating_scale": games["pool"]})


@pytest.mark.parametrize(("tags", "time_class"), CASES)
def test_time_classes(tags, time_class):
    assert read_games(pgn(tags))["time_class"].to_pylist() == [time_class]


@pytest.mark.parametrize(
    ("clock", "time_class"), [("0:03:01", "blitz"), ("0:25:08", "rapid"), ("1:30:50", "classical")]
)
def test_the_first_clock_stands_in_for_the_control_of_a_fide_game(clock, time_class):
    assert read_games(pgn(FIDE, clock))["time_class"].to_pylist() == [time_class]


def test_an_ambiguous_control_at_a_board_is_guessed_to_be_in_minutes():
    written = ["3+2", "25+5", "90+30"]
    games = on_own_scales("".join(pgn(FIDE | {"TimeControl": control}) for control in written))
    assert games["time_class"].null_count == 3
    assert assumed_time_classes(games).to_pylist() == ["blitz", "rapid", "classical"]


@pytest.mark.parametrize("wanted", TIME_CLASSES)
def test_the_filter_keeps_the_games_that_are_judged_in_a_class(wanted):
    texts = [pgn(tags) for tags, _ in CASES]
    # The classes of these three come from a guess or from their clocks.
    texts.append(pgn(FIDE | {"TimeControl": "25+5"}))
    texts.append(pgn(FIDE, clock="0:03:00"))
    texts.append(pgn({"TimeControl": "90+30"}, clock="1:30:30"))
    text = "".join(texts)
    games = on_own_scales(text)
    expected = np.array(assumed_time_classes(games).to_pylist()) == wanted
    filters = Filters(time_classes=(wanted,))
    may_pass = filters.may_pass(Headers(list(entries_in(text)), None))
    assert expected.any()
    assert np.array_equal(filters.passes(games), expected)
    assert may_pass[expected].all()
    assert not may_pass.all()


def test_the_models_read_a_control_in_its_own_unit_whatever_its_class():
    texts = [
        pgn(CHESSCOM | {"TimeControl": "300+5"}),
        pgn(CHESSCOM | {"TimeControl": "15"}),
        pgn(LICHESS | {"TimeControl": "120+12", "Event": "Rated Classical game"}),
        pgn({"TimeControl": "90+30"}, "1:30:30"),
    ]
    games = on_own_scales("".join(texts))
    games = with_columns(games, {"rating_scale": pa.repeat("lichess", len(games))})
    assert controls(games)["base_increment"].tolist() == [[300, 5], [15, 0], [120, 12], [5400, 30]]
    assert durations(games).tolist() == [500, 15, 600, 6600]


@pytest.mark.parametrize(
    ("tags", "by_duration"),
    [
        (CHESSCOM | {"TimeControl": "300+5"}, "rapid"),
        (CHESSCOM | {"TimeControl": "1800"}, "classical"),
        (CHESSCOM | {"TimeControl": "180"}, "blitz"),
        (CHESSCOM | {"TimeControl": "1/86400"}, "correspondence"),
        (CHESSCOM, None),
        (FIDE | {"TimeControl": "1500+10"}, "rapid"),
        (FIDE | {"Event": "Harbour Blitz"}, "blitz"),
    ],
)
def test_norms_of_play_go_by_the_time_that_a_game_allows(tags, by_duration):
    games = on_own_scales(pgn(tags))
    classes = classes_by_duration(assumed_time_classes(games), durations(games))
    assert classes.to_pylist() == [by_duration]
