import re

import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from plyscore import score_games
from plyscore.games.columns import floats
from plyscore.games.parse import read_games
from plyscore.ratingnet.beliefs import in_points, joint_posterior
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.default.network import FastCausalNetwork
from plyscore.ratingnet.evaluation import Outcomes, game_figures
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.rater import Rater
from plyscore.ratingnet.schema import network_columns
from plyscore.strength.engine.analysis import use_embedded
from tests.support import (
    SAMPLE,
    assert_same_scores,
    needs_shared,
    oracle_games,
    random_game,
    rated_pgn,
    shared_pgn,
)

TEXT = f"{SAMPLE.read_text()}\n{rated_pgn(12)}{random_game(5, 400)}\n\n1. e4 *"


def model():
    return load_model(ModelFile.shipped("default"))


def trajectories(text, engine="off"):
    games = score_games(text, engine=engine)
    return np.stack(
        [floats(pc.list_flatten(games[f"{c}_trajectory"])) for c in ("white", "black")], 1
    )


def with_evals(text):
    return re.sub(r"\[%clk 0:0(\d):(\d+)\]", r"\g<0> [%eval \1.\2]", text)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        ),
    ],
)
def test_the_fast_path_is_within_two_points_of_the_module_on_each_game_alone(device):
    games, network = use_embedded(read_games(with_evals(TEXT))), model().network
    inputs = network.inputs(network_columns(games))
    for row, game in enumerate(Rater(model(), device)(games).to_pylist()):
        batch = inputs.batch(np.array([row]))
        with torch.no_grad():
            evidence, prior = network(batch), network.prior[batch["control"]]
        so_far = in_points(joint_posterior(evidence.so_far, prior[:, None]).mean)[
            0, : game["plies"]
        ]
        assert game["black_trajectory"] == pytest.approx(so_far[:, 1].tolist(), abs=2)
        assert game["white_rating"] == pytest.approx(
            in_points(joint_posterior(evidence.whole, prior).mean)[0, 0].item(), abs=2
        )


@pytest.mark.parametrize("plies", [1, 2, 11, 12])
def test_the_trajectory_does_not_see_the_future(plies):
    (game,) = oracle_games(with_evals(rated_pgn(1)))
    whole = trajectories(str(game), "embedded")
    list(game.mainline())[plies - 1].variations.clear()
    game.headers.update(Result="1/2-1/2", Termination="Time forfeit")
    assert trajectories(str(game), "embedded") == pytest.approx(whole[:plies], abs=2)


def test_it_sees_no_ratings_titles_or_names():
    retagged = re.sub(r'\[(White|Black)Elo "\d+"\]', r'[\1Elo "2900"]\n[\1Title "GM"]', TEXT)
    assert (trajectories(retagged.replace('"w1', '"Carlsen')) == trajectories(TEXT)).all()


def test_scores_are_used_only_when_the_run_has_them():
    assert (trajectories(with_evals(TEXT)) == trajectories(TEXT)).all()
    assert (trajectories(with_evals(TEXT), "embedded") != trajectories(TEXT)).any()


def test_it_starts_near_the_mean_and_narrows():
    first_move, _, _, _, long_game, *_ = score_games("1. e4 *\n\n" + TEXT, engine="off").to_pylist()
    assert 1450 < first_move["white_trajectory"][0] < 1750
    widths = [
        game["white_rating_high"] - game["white_rating_low"] for game in (first_move, long_game)
    ]
    assert widths[1] < 0.8 * widths[0]


def test_games_from_other_positions_get_no_ratings():
    games = score_games(
        '[FEN "4k3/8/8/8/8/8/8/R3K3 w Q - 0 1"]\n\n1. O-O-O *\n\n[White "a"]\n\n1. e4 *',
        engine="off",
    )
    for column in ("white_rating", "black_trajectory", "white_rating_low", "black_own_rating"):
        assert games[column].is_valid().to_pylist() == [False, True]


def test_the_weights_are_small():
    assert len(ModelFile.shipped("default").data) < 5_000_000


@needs_shared
@pytest.mark.parametrize(("name", "share"), [("default", 0.68), ("paper", 1), ("paper-noclock", 1)])
@pytest.mark.slow
def test_shipped_models_on_the_test_games(name, share):
    figures = game_figures(
        Outcomes.of(score_games(shared_pgn("test/clocked"), engine="off", model=name))
    )
    assert figures["by_time_class"]["all"]["share"]["value"] < share
    assert 0.74 < figures["interval_coverage"]["all"]["value"] < 0.86


def test_a_gpu_out_of_memory_gets_smaller_batches(monkeypatch):
    expected, real, sizes = score_games(rated_pgn(21), engine="off"), FastCausalNetwork.__call__, []

    def with_little_memory(self, games):
        sizes.append(len(games))
        if len(games) > 6:
            raise torch.OutOfMemoryError
        return real(self, games)

    monkeypatch.setattr(FastCausalNetwork, "__call__", with_little_memory)
    assert_same_scores(score_games(rated_pgn(21), engine="off"), expected)
    assert sizes == [21, 10, 5, 5, 5, 5, 1]
