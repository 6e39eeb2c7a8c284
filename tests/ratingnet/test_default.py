import re

import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from plyscore import score_games
from plyscore.games import POOLS
from plyscore.games.board.rules import BLACK, WHITE
from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.ratingnet.beliefs import in_points, joint_posterior, own_ratings
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.default.network import FastCausalNetwork
from plyscore.ratingnet.rater import Rater, estimator
from plyscore.ratingnet.schema import network_columns
from plyscore.ratingnet.sequences import after_each_ply
from plyscore.strength.quality.centipawns import with_embedded_scores
from tests.ratingnet.common import DEVICES, MIXED_PGN, shipped
from tests.support import assert_same_scores, on_lichess, oracle_games, rated_pgn

TRAJECTORIES = [
    "white_trajectory",
    "black_trajectory",
    "white_own_trajectory",
    "black_own_trajectory",
]


def trajectories(text, engine="off"):
    """Every ply of the games, with a column for each of TRAJECTORIES."""
    games = score_games(text, engine=engine)
    return np.stack([floats(pc.list_flatten(games[name])) for name in TRAJECTORIES], axis=1)


def with_evals(text):
    """Give each move that has a clock a score, which is made up from the clock's digits."""
    return re.sub(r"\[%clk 0:0(\d):(\d+)\]", r"\g<0> [%eval \1.\2]", text)


@torch.no_grad()
def by_the_module(network, batch):
    """Some columns of one game, from the plain torch module."""
    evidence = network(batch)
    prior = network.prior[batch["scale"], batch["control"]]
    plies = int(batch["plies"][0])
    blacks_moves = np.arange(1, plies + 1) // 2
    so_far = joint_posterior(evidence.so_far, prior).mean
    own = own_ratings(evidence.own, prior)
    whole = joint_posterior(evidence.whole[:, None], prior).mean
    return {
        "black_trajectory": in_points(so_far[0, :plies, BLACK]).tolist(),
        "black_own_trajectory": in_points(own[0, blacks_moves, BLACK]).tolist(),
        "white_rating": in_points(whole[0, 0, WHITE]).item(),
    }


@pytest.mark.parametrize("device", DEVICES)
def test_the_fast_path_is_close_to_the_module_on_each_game_alone(device):
    games = with_embedded_scores(read_games(with_evals(MIXED_PGN)))
    games = with_columns(games, {"rating_scale": np.resize(POOLS, len(games))})
    model = shipped("default")
    rated = Rater(model, estimator(model, device))(games)

    inputs = model.network.inputs(network_columns(games))
    for row, game in enumerate(rated.to_pylist()):
        expected = by_the_module(model.network, inputs.batch(np.array([row])))
        tolerance = 6 if game["rating_scale"] == "chesscom" else 4
        for name, values in expected.items():
            assert game[name] == pytest.approx(values, abs=tolerance)


def cut_short(text, plies):
    """The first plies of a game, with another ending."""
    (game,) = oracle_games(text)
    last_move = list(game.mainline())[plies - 1]
    last_move.variations.clear()
    game.headers.update(Result="1/2-1/2", Termination="Time forfeit")
    return f"{game}\n\n"


@pytest.mark.parametrize("engine", ["embedded", "quick"])
def test_the_trajectories_do_not_see_the_future(engine):
    text = with_evals(rated_pgn(1))
    lengths = [1, 2, 8, 11, 12, 13]
    beginnings = "".join(cut_short(text, plies) for plies in lengths)
    whole, *parts = score_games(text + beginnings, engine=engine).to_pylist()
    for part, plies in zip(parts, lengths, strict=True):
        for name in TRAJECTORIES:
            assert part[name] == pytest.approx(whole[name][:plies], abs=2)


def test_a_sides_own_line_ignores_the_opponents_turn_and_clock():
    (game,) = oracle_games(rated_pgn(1))
    (before,) = score_games(str(game), engine="off").to_pylist()
    for blacks_move in list(game.mainline())[1::2]:
        blacks_move.set_clock(300)
    (after,) = score_games(str(game), engine="off").to_pylist()

    white = after["white_own_trajectory"]
    black = after["black_own_trajectory"]
    assert white == before["white_own_trajectory"]
    assert abs(black[-1] - before["black_own_trajectory"][-1]) > 20
    for ply in range(1, after["plies"]):
        of_the_side_that_waits = white if ply % 2 == BLACK else black
        assert of_the_side_that_waits[ply] == of_the_side_that_waits[ply - 1]
    assert after["black_own_rating"] == black[-1]


def test_the_date_changes_no_estimate():
    def played_in(month):
        text = with_evals(rated_pgn(3, 80)).replace("2024.01", month)
        return score_games(text, engine="embedded").drop_columns(["played_at", "tags"])

    recent = played_in("2024.01")
    assert recent["white_strength"].null_count < 3
    assert played_in("2022.06").equals(recent)
    assert played_in("????.??").equals(recent)


def test_it_sees_no_ratings_titles_or_names():
    titled = re.sub(r'\[(White|Black)Elo "\d+"\]', r'[\1Elo "2900"]\n[\1Title "GM"]', MIXED_PGN)
    renamed = titled.replace('"w1', '"Carlsen')
    assert (trajectories(renamed) == trajectories(MIXED_PGN)).all()


def test_scores_are_used_only_when_the_run_has_them():
    without_scores = trajectories(MIXED_PGN)
    assert (trajectories(with_evals(MIXED_PGN), "off") == without_scores).all()
    assert (trajectories(with_evals(MIXED_PGN), "embedded") != without_scores).any()


def test_it_starts_near_the_mean_and_narrows():
    def width(game):
        return game["white_rating_high"] - game["white_rating_low"]

    games = score_games(MIXED_PGN, engine="off").to_pylist()
    real_game = games[3]
    one_ply = games[-1]
    assert 1450 < one_ply["white_trajectory"][0] < 1750
    assert width(real_game) < 0.8 * width(one_ply)


def test_games_from_other_positions_get_no_ratings():
    from_a_position = '[FEN "4k3/8/8/8/8/8/8/R3K3 w Q - 0 1"]\n\n1. O-O-O *\n\n'
    usual = '[White "a"]\n\n1. e4 *'
    games = score_games(from_a_position + usual, engine="off")
    for column in ("white_rating", "black_trajectory", "white_rating_low", "black_own_rating"):
        assert games[column].is_valid().to_pylist() == [False, True]


@pytest.mark.parametrize("name", ["default", "large"])
def test_the_weights_are_small(name):
    assert len(ModelFile.shipped(name).data) < 5_000_000


def test_a_gpu_out_of_memory_gets_smaller_batches(monkeypatch):
    expected = score_games(rated_pgn(21), engine="off")
    real_call = FastCausalNetwork.__call__
    sizes = []

    def with_little_memory(self, inputs):
        sizes.append(len(inputs.plies))
        if len(inputs.plies) > 6:
            raise torch.OutOfMemoryError
        return real_call(self, inputs)

    monkeypatch.setattr(FastCausalNetwork, "__call__", with_little_memory)
    assert_same_scores(score_games(rated_pgn(21), engine="off"), expected)
    assert sizes == [21, 10, 5, 5, 5, 5, 1]


def test_training_sees_the_evidence_that_inference_gives():
    network = shipped("default").network
    games = network_columns(on_lichess(with_embedded_scores(read_games(with_evals(rated_pgn(6))))))
    batch = network.inputs(games).batch(np.arange(6))
    plies = batch["plies"][:, None]
    stages = torch.cat([torch.tensor([[1, 2, 7]]).expand(6, -1), plies], dim=1)
    with torch.no_grad():
        every_ply = network(batch)
        sampled = network.at_stages(batch, stages)
    rows = torch.arange(6)[:, None]
    assert torch.allclose(sampled.so_far, every_ply.so_far[rows, stages - 1], atol=1e-4)
    assert torch.allclose(sampled.own, after_each_ply(every_ply.own)[rows, stages - 1], atol=1e-4)
    assert torch.allclose(sampled.whole, every_ply.whole, atol=1e-4)
