"""Time controls, clocks and move times that no training game has."""

import numpy as np
import pyarrow.compute as pc
import pytest

from plyscore import score_games
from plyscore.games.board.replay import Replay
from plyscore.games.columns import floats
from plyscore.games.parse import read_games
from plyscore.ratingnet.default.context import controls
from plyscore.ratingnet.default.seconds import whole_seconds
from tests.leagues import pgn
from tests.support import SAMPLE, oracle_games, random_game

CONTROLS = ["?", "1+0", "0.01+0", "0+0.01", "15+0", "0+1", "0+2000", "300+0", "80000+0", "40/1"]
SECONDS = [None, 0, 1, 60, 3_600, 30_000, 345_000]
DAYS = 4 * 86_400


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

    def drawn():
        most, varies = rng.choice(SECONDS), rng.random() < 0.5
        return lambda: most and most * (rng.random() if varies else 1)

    text = "".join(timed(games[n % 3], rng.choice(CONTROLS), drawn(), drawn()) for n in range(300))
    scored = score_games(text, engine="off", model=model)
    assert len(scored) == 300
    for colour in ("white", "black"):
        ratings = [pc.list_flatten(scored[f"{colour}_trajectory"])]
        ratings += [scored[f"{colour}_{name}"].drop_null() for name in ("rating", "own_rating")]
        ratings = np.concatenate(list(map(floats, ratings)))
        assert ratings.min() >= 400 and ratings.max() <= 3400  # the range of Lichess's ratings


@pytest.mark.parametrize("model", ["default", "paper"])
def test_times_beyond_the_trained_range_count_as_its_end(model):
    def trajectory(control, clock, spent):
        text = timed(random_game(1, 30), control, lambda: clock, lambda: spent)
        return score_games(text, engine="off", model=model)["white_trajectory"]

    assert trajectory("40000+900", DAYS, DAYS) == trajectory("10800+180", 23_400, 3_600)
    assert trajectory("40000+900", DAYS, DAYS) != trajectory("10800+180", 600, 3_600)


def test_move_times_that_the_control_cannot_pay_for_are_unknown():
    slow = pgn(
        1,
        "Nf3 {[%emt 0:01:40]} Nf6 {[%emt 0:00:05]} Ng1 {[%emt 0:01:40]} Ng8 {[%emt 0:00:05]} " * 2,
        TimeControl="60+0",
    )
    spent = np.nan_to_num(seconds_of(slow * 2)[:, 1], nan=-1)
    assert spent.tolist() == [100, 5, 100, 5, -1, 5, -1, 5] * 2


def test_the_rounding_of_one_games_clocks_does_not_reach_the_next():
    first = pgn(1, "e4 {[%clk 0:09:59.4]} e5 {[%clk 0:09:58.4]}")
    second = pgn(2, "d4 {[%clk 0:09:57] [%emt 0:00:02.6]} d5 {[%clk 0:09:57] [%emt 0:00:02.6]}")
    assert seconds_of(first + second)[2:].tolist() == [[597, 3], [597, 3]]
