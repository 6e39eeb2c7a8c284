import re

import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from plyscore import score_games
from plyscore.games import POOLS
from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.jobs.execution.devices import usable_gpu
from plyscore.ratingnet.beliefs import in_points, joint_posterior, own_ratings
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.default.network import FastCausalNetwork
from plyscore.ratingnet.evaluation import Outcomes, game_figures
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.rater import Rater, estimator
from plyscore.ratingnet.schema import network_columns
from plyscore.ratingnet.training.selection import true_ratings
from plyscore.strength.quality.centipawns import with_embedded_scores
from tests.bench.ratings import (
    as_tournament_players,
    fide_games,
    one_game,
    opponents,
    scored,
    several_games,
)
from tests.support import (
    SAMPLE,
    assert_same_scores,
    needs_shared,
    oracle_games,
    random_game,
    rated_pgn,
    shared_pgn,
    uci_moves,
)

TEXT = f"{SAMPLE.read_text()}\n{rated_pgn(12)}{random_game(5, 400)}\n\n1. e4 *"


def model():
    return load_model(ModelFile.shipped("default"))


def trajectories(text, engine="off"):
    """White's and Black's, and then the two from own moves."""
    games = score_games(text, engine=engine)
    names = (f"{c}_{kind}trajectory" for kind in ("", "own_") for c in ("white", "black"))
    return np.stack([floats(pc.list_flatten(games[name])) for name in names], 1)


def with_evals(text):
    return re.sub(r"\[%clk 0:0(\d):(\d+)\]", r"\g<0> [%eval \1.\2]", text)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not usable_gpu(), reason="needs a GPU")),
    ],
)
def test_the_fast_path_is_close_to_the_module_on_each_game_alone(device):
    games, network = with_embedded_scores(read_games(with_evals(TEXT))), model().network
    games = with_columns(games, {"rating_scale": np.resize(POOLS, len(games))})
    inputs = network.inputs(network_columns(games))
    for row, game in enumerate(Rater(model(), estimator(model(), device))(games).to_pylist()):
        batch, plies = inputs.batch(np.array([row])), game["plies"]
        with torch.no_grad():
            evidence, prior = network(batch), network.prior[batch["scale"], batch["control"]]
        expected = {
            "black_trajectory": joint_posterior(evidence.so_far, prior).mean[0, :plies, 1],
            "black_own_trajectory": own_ratings(evidence.own, prior)[
                0, np.arange(1, plies + 1) // 2, 1
            ],
            "white_rating": joint_posterior(evidence.whole[:, None], prior).mean[0, 0, 0],
        }
        tolerance = 6 if game["rating_scale"] == "chesscom" else 4
        for name, values in expected.items():
            assert game[name] == pytest.approx(in_points(values).tolist(), abs=tolerance)


@pytest.mark.parametrize("engine", ["embedded", "quick"])
def test_the_trajectories_do_not_see_the_future(engine):
    (game,) = oracle_games(with_evals(rated_pgn(1)))
    texts, lengths = [str(game)], [13, 12, 11, 8, 2, 1]
    for plies in lengths:
        list(game.mainline())[plies - 1].variations.clear()
        game.headers.update(Result="1/2-1/2", Termination="Time forfeit")
        texts.insert(1, str(game))
    whole, *parts = np.split(
        trajectories("\n\n".join(texts), engine),
        np.cumsum([0, *lengths[::-1]])[:-1] + len(uci_moves(oracle_games(texts[0])[0])),
    )
    assert [len(part) for part in parts] == lengths[::-1]
    for part in parts:
        assert part == pytest.approx(whole[: len(part)], abs=2)


def test_a_sides_own_line_ignores_the_opponents_turn_and_clock():
    (game,) = oracle_games(rated_pgn(1))
    before = trajectories(str(game))
    for node in list(game.mainline())[1::2]:
        node.set_clock(300)
    after = trajectories(str(game))
    assert (after[:, 2] == before[:, 2]).all() and abs(after[-1, 3] - before[-1, 3]) > 20
    assert (after[1::2, 2] == after[:-1:2, 2]).all() and (after[2::2, 3] == after[1:-1:2, 3]).all()
    assert score_games(str(game), engine="off")["black_own_rating"][0].as_py() == after[-1, 3]


def test_the_date_changes_no_estimate():
    text = with_evals(rated_pgn(3, 80))
    dated, *others = (
        score_games(text.replace("2024.01", month), engine="embedded")
        for month in ("2024.01", "2022.06", "????.??")
    )
    assert dated["white_strength"].null_count < 3
    for games in others:
        assert games.drop_columns(["played_at", "tags"]).equals(
            dated.drop_columns(["played_at", "tags"])
        )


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
@pytest.mark.parametrize(
    ("name", "share"), [("default", 0.6), ("paper", 0.76), ("paper-noclock", 0.77)]
)
@pytest.mark.slow
def test_shipped_models_on_the_test_games(name, share):
    figures = game_figures(
        Outcomes.of(score_games(shared_pgn("test/clocked"), engine="off", model=name))
    )
    assert figures["by_time_class"]["all"]["share"]["value"] < share
    assert 0.74 < figures["interval_coverage"]["all"]["value"] < 0.86


@needs_shared
@pytest.mark.slow
def test_the_other_pools_test_games():
    accounts, titled, fide = (
        scored("chesscom/test/accounts"),
        scored("chesscom/test/titled"),
        fide_games(),
    )
    over_the_board = one_game(fide, as_tournament_players(true_ratings(fide)))
    for figures, most_error, most_bias in [
        (one_game(accounts, opponents(accounts)), 200, 80),
        (one_game(titled), 230, 100),
        (over_the_board, 0.82 * over_the_board["guessing"], 60),
    ]:
        assert figures["error"] < most_error and abs(figures["bias"]) < most_bias
        assert figures["interval"] > 72 and figures["stronger side found"] > 80
    assert several_games(titled)["within two"] > 90


def test_a_gpu_out_of_memory_gets_smaller_batches(monkeypatch):
    expected, real, sizes = score_games(rated_pgn(21), engine="off"), FastCausalNetwork.__call__, []

    def with_little_memory(self, inputs):
        sizes.append(len(inputs.plies))
        if len(inputs.plies) > 6:
            raise torch.OutOfMemoryError
        return real(self, inputs)

    monkeypatch.setattr(FastCausalNetwork, "__call__", with_little_memory)
    assert_same_scores(score_games(rated_pgn(21), engine="off"), expected)
    assert sizes == [21, 10, 5, 5, 5, 5, 1]
