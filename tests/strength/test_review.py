import numpy as np
import pytest

from plyscore.strength.engine.process import find_stockfish
from plyscore.strength.engine.review import Played, Reviewer, chances_lost
from tests.support import random_game, uci_moves

pytestmark = pytest.mark.usefixtures("hasty_review")


def reviewed(game, cores=2):
    with Reviewer(find_stockfish(), cores) as reviewer:
        return reviewer.review(game)


def test_a_review_is_the_same_on_any_number_of_cores():
    game = Played(uci_moves(random_game(1, 40)), None, False)
    assert reviewed(game, 1) == reviewed(game, 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_engines_own_move_loses_nothing(seed):
    game = Played(uci_moves(random_game(seed, 60)), None, False)
    review = reviewed(game)
    is_best = [line.move == move for line, move in zip(review.lines, game.moves, strict=False)]
    drops = chances_lost(review.lines)[review.confirmed]
    assert drops.max() > 15 and drops.min() > -1e-9
    assert drops[np.compress(review.confirmed, is_best)] == pytest.approx(0)


@pytest.mark.parametrize(("move", "drop"), [("h2h8", 0), ("h2c7", 47.5)])
def test_mate_loses_nothing_and_stalemate_loses_the_win(move, drop):
    review = reviewed(Played([move], "k7/8/1K6/8/8/8/7Q/8 w - - 0 1", False))
    assert chances_lost(review.lines) == pytest.approx([drop], abs=0.1)
