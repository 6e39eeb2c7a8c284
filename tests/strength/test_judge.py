"""The judge's search, and who is given to it."""

import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.parse import read_games
from plyscore.strength.careers import Careers
from plyscore.strength.engine.judge import JUDGE_NODES, search_move, search_side
from plyscore.strength.engine.process import Engine, find_stockfish
from plyscore.strength.fairplay import choosing
from plyscore.strength.fairplay.search import MOST_GAMES, positions_to_search
from plyscore.strength.fairplay.threshold import Threshold
from plyscore.strength.fairplay.verdicts import Verdicts
from tests.support import SAMPLE


@pytest.fixture(scope="module")
def engine():
    yield (engine := Engine(find_stockfish(), 1))
    engine.stop()


def test_a_search_owes_nothing_to_the_move_played_or_to_earlier_searches(engine):
    moves = read_games(SAMPLE.read_text())["moves"][3].as_py()[:40]
    searches = search_side(engine, moves, "black", 2_000)
    assert len(searches) >= 5 and all(each.ply >= 20 and each.ply % 2 for each in searches)
    for search in searches[::-1]:
        again = search_move(engine, moves[: search.ply], search.best_move, 2_000)
        assert again == search._replace(played_score=search.best_score)


@pytest.mark.parametrize(
    ("earlier", "played", "least_loss"),
    [
        ("e2e4 e7e5 g1f3 b8c6", "f1a6", 200),
        ("e2e4 e7e5 g1f3 b8c6 f1b5 a7a6 b5c6", "d7c6", None),  # a plain recapture
        ("e2e4 f7f6 d1h5", "g7g6", None),  # the only move
        ("e2e4 e7e5 d1h5 b8c6 h5f7 e8f7 a2a3 a7a6", "b2b3", None),  # a lost game
    ],
)
def test_only_a_real_choice_is_judged(engine, earlier, played, least_loss):
    search = search_move(engine, earlier.split(), played, 2_000)
    if least_loss is None:
        assert search is None
    else:
        assert search.best_score - search.played_score > least_loss


@pytest.mark.parametrize("games", [1, 54, 100, 101, 1000])
def test_a_long_history_is_sampled_from_end_to_end(games):
    side = {"player_id": "a", "pool": "lichess", "time_class": "blitz", "colour": "white"}
    sides = pa.Table.from_pylist([side | {"plies": 60, "judged_elo": 1500}] * games)
    taken = np.flatnonzero(positions_to_search(Careers(sides, ["pool"], is_in_order=True)))
    assert len(taken) == min(games, MOST_GAMES)
    assert taken[0] == 0 and np.diff(taken).max(initial=0) <= 20
    assert set(range(games)[-50:]) <= set(taken)


@pytest.mark.parametrize(
    ("player", "next_nodes"),
    [
        ({}, None),  # a weak player whom the scores clear
        ({"score": 1.6}, 25_000),
        ({"priority": 1.6}, 25_000),  # the networks suspect them
        ({"score": 3.5}, 25_000),
        ({"score": 5.5}, None),
        ({"score": 3.5, "judged_games": 500}, None),  # a sample could not clear them
        ({"judged_elo": 2000}, 25_000),
        ({"judged_elo": 2000, "depth": 25_000, "stage": "search"}, None),
        ({"judged_elo": 2600, "depth": 25_000, "stage": "search"}, 100_000),
        ({"score": 2.5, "depth": 100_000, "stage": "search"}, None),
        ({"depth": 400}, 5_000),
        ({"depth": 0, "counted_moves": 0, "score": 9.0, "stage": "no_engine"}, 5_000),
        ({"depth": 5_000, "counted_moves": 20, "stage": "search"}, None),
        ({"depth": 0, "not_judged": "no_rating"}, None),
    ],
)
def test_who_goes_on_and_how_deep(player, next_nodes):
    usual = {"score": 0.0, "priority": player.get("score", 0.0), "not_judged": None}
    usual |= {"judged_elo": 1500, "judged_games": 9, "counted_moves": 150, "positions": 250}
    usual |= {"stage": "scores", "depth": 2_400}
    verdicts = Verdicts(pa.Table.from_pylist([usual | player]), Threshold.for_sweep(100))
    due = [
        nodes
        for nodes in JUDGE_NODES
        if choosing.in_doubt(verdicts) & choosing.due_at(verdicts, nodes, JUDGE_NODES)
    ]
    assert due == ([next_nodes] if next_nodes else [])


def test_a_budget_takes_the_first_who_fit():
    rows = pa.table({"name": list("abcde")})
    chosen = choosing.affordable(rows, np.array([3, 20, 4, 5, 1]), 10)
    assert chosen["name"].to_pylist() == ["a", "c"]
