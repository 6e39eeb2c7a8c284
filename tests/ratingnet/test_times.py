"""Time controls, clocks and move times that no training game has."""

import numpy as np
import pyarrow.compute as pc
import pytest

from plyscore import score_games
from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats
from plyscore.games.parse import read_games
from plyscore.ratingnet.default.context import controls
from plyscore.ratingnet.default.seconds import SPENT, whole_seconds
from tests.leagues import pgn
from tests.support import SAMPLE, oracle_games, random_game

CONTROLS = ["?", "1+0", "0.01+0", "0+0.01", "15+0", "0+1", "0+2000", "300+0", "80000+0", "40/1"]
SECONDS = [None, 0, 1, 60, 3_600, 30_000, 345_000]
FOUR_DAYS = 4 * 86_400


def timed(game, control, clock, spent):
    """The game as PGN, where `clock` and `spent` give each ply's seconds or None."""
    game.headers.update(TimeControl=control, Site="https://lichess.org/00000001")
    for node in game.mainline():
        node.comment = ""
        node.set_clock(clock())
        node.set_emt(spent())
    return f"{game}\n\n"


def seconds_of(text):
    games = read_games(text)
    return whole_seconds(games, Replay.of(games), controls(games)["base_increment"])


@pytest.mark.parametrize("model", ["default", "paper"])
def test_absurd_times_give_no_absurd_rating(model):
    rng = np.random.default_rng(0)
    games = [*oracle_games(SAMPLE.read_text())[:2], random_game(1, 80)]

    def random_seconds():
        """A function that gives one game's seconds: none, always the same, or varying."""
        most = rng.choice(SECONDS)
        varies = rng.random() < 0.5
        if most and varies:
            return lambda: most * rng.random()
        return lambda: most

    texts = [
        timed(game, rng.choice(CONTROLS), clock=random_seconds(), spent=random_seconds())
        for game in games * 100
    ]
    scored = score_games("".join(texts), engine="off", model=model)
    assert len(scored) == 300
    for colour in ("white", "black"):
        columns = [
            pc.list_flatten(scored[f"{colour}_trajectory"]),
            scored[f"{colour}_rating"].drop_null(),
            scored[f"{colour}_own_rating"].drop_null(),
        ]
        ratings = np.concatenate([floats(column) for column in columns])
        assert ratings.min() >= 400 and ratings.max() <= 3400  # the range of Lichess's ratings


@pytest.mark.parametrize("model", ["default", "paper"])
def test_times_beyond_the_trained_range_count_as_its_end(model):
    def trajectory(control, clock, spent):
        text = timed(random_game(1, 30), control, lambda: clock, lambda: spent)
        return score_games(text, engine="off", model=model)["white_trajectory"]

    beyond_the_range = trajectory("40000+900", FOUR_DAYS, FOUR_DAYS)
    assert beyond_the_range == trajectory("10800+180", 23_400, 3_600)
    assert beyond_the_range != trajectory("10800+180", 600, 3_600)


def test_move_times_that_the_control_cannot_pay_for_are_unknown():
    moves = "Nf3 {[%emt 0:01:40]} Nf6 {[%emt 0:00:05]} Ng1 {[%emt 0:01:40]} Ng8 {[%emt 0:00:05]} "
    game = pgn(1, moves * 2, TimeControl="60+0")
    # White's third move takes the total past four times the control. The next game starts afresh.
    expected = [100, 5, 100, 5, np.nan, 5, np.nan, 5]
    np.testing.assert_array_equal(seconds_of(game * 2)[:, SPENT], expected * 2)


def test_the_rounding_of_one_games_clocks_does_not_reach_the_next():
    first = pgn(1, "e4 {[%clk 0:09:59.4]} e5 {[%clk 0:09:58.4]}")
    second = pgn(2, "d4 {[%clk 0:09:57] [%emt 0:00:02.6]} d5 {[%clk 0:09:57] [%emt 0:00:02.6]}")
    assert seconds_of(first + second)[2:].tolist() == [[597, 3], [597, 3]]
