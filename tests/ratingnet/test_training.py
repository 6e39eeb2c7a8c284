import io

import numpy as np
import pyarrow as pa
import pytest
import torch

from plyscore.games.columns import with_columns
from plyscore.games.parse import read_games
from plyscore.ratingnet.beliefs import Interval
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.evaluation import error_figures
from plyscore.ratingnet.models import Model, load_model, new_network
from plyscore.ratingnet.training.loop import Trainer
from plyscore.ratingnet.training.recipes import RECIPES, Schedule
from plyscore.ratingnet.training.selection import mislabelled_sources, training_table
from plyscore.ratingnet.training.tasks import GameTask
from plyscore.strength.engine.analysis import use_embedded
from tests.support import rated_pgn


def examples(text):
    games = use_embedded(read_games(text))
    return training_table(with_columns(games, {"source": pa.array(["file"] * len(games))}))


GAMES = examples(rated_pgn(300))


def trainer(kind, epochs):
    torch.manual_seed(0)
    schedule = Schedule.of(RECIPES[kind]._replace(epochs=epochs, batch_size=30), len(GAMES))
    return Trainer(
        GameTask.of(GAMES, []),
        Model(kind, new_network(kind)),
        True,
        schedule,
        torch.device("cpu"),
    )


@pytest.mark.slow
def test_the_default_network_learns_and_resumes():
    first = trainer("default", 6)
    steps = first.learn(lambda: [GAMES], GAMES)
    while len(first.round_errors) < 3:
        next(steps)
    second = trainer("default", 6)
    second.restore(first.checkpoint())
    assert len(list(second.learn(lambda: [GAMES], GAMES))) == 30
    assert second.round_errors[:3] == first.round_errors
    assert second.round_errors[-1] < 250  # guessing the mean gives 350
    assert load_model(ModelFile("trained", second.finished(GAMES, {}))).interval


def weights_of(trainer):
    """The trained weights alone: counters and batch norm's statistics move without learning."""
    state = torch.load(io.BytesIO(trainer.checkpoint()), weights_only=True)[0]
    return {name: values for name, values in state.items() if "weight" in name}


def test_the_papers_preset_steps():
    paper = trainer("paper-noclock", 0.2)
    before = weights_of(paper)
    assert list(paper.learn(lambda: [GAMES], GAMES[:20])) == [False, True]
    after = weights_of(paper)
    assert {before[name].equal(after[name]) for name in before} == {False}
    assert np.isfinite(paper.round_errors).all()


def test_the_papers_rate_halves_on_a_plateau():
    schedule = Schedule.of(RECIPES["paper"], 1000)
    assert [schedule.rate(0, [200.0] * epochs) for epochs in (11, 12, 23)] == [1e-4, 5e-5, 2.5e-5]


def test_no_held_out_player_is_trained_on():
    rng = np.random.default_rng(0)
    names = {
        c: pa.array([f"p{n}" for n in rng.integers(0, 100, len(GAMES))]) for c in ("white", "black")
    }
    games = with_columns(GAMES, names)
    held_out = GameTask.of(games, []).held_out(games)
    trained = {name for colour in names for name in games.filter(~held_out)[colour].to_pylist()}
    assert 0 < held_out.sum() < 100
    assert all({g["white"], g["black"]} - trained for g in games.filter(held_out).to_pylist())


def test_bots_unrated_games_and_missing_ratings_are_left_out():
    rated = '[WhiteElo "1500"]\n[BlackElo "1500"]\n'
    heads = [
        rated,
        rated + '[WhiteTitle "BOT"]\n',
        rated + '[Event "Casual Blitz game"]\n',
        '[WhiteElo "1500"]\n',
    ]
    assert len(examples("".join(f"{head}\n1. e4 *\n\n" for head in heads))) == 1


def test_a_source_whose_ratings_belong_to_other_games_is_found():
    rng = np.random.default_rng(0)
    gaps = rng.normal(0, 200, 20_000)
    results = np.where(rng.random(len(gaps)) < 1 / (1 + 10 ** (-gaps / 400)), "1-0", "0-1")
    results[10_000:] = rng.permutation(results[10_000:])
    sources = ["sound"] * 10_000 + ["shuffled"] * 9_950 + ["too small to tell"] * 50
    games = pa.table(
        {
            "white_elo": 1500 + gaps,
            "black_elo": 1500 + 0 * gaps,
            "result": results,
            "source": sources,
        }
    )
    assert mislabelled_sources(games) == ["shuffled"]


def test_intervals_follow_the_length_of_the_game():
    plies = np.repeat([10, 120], 20_000)
    misses = np.random.default_rng(0).normal(
        0, np.where(plies < 50, 2, 1)[:, None], (len(plies), 2)
    )
    low, high = Interval.fit(plies, misses).around(0 * misses, 1, plies)
    assert ((low < misses) & (misses < high)).reshape(2, -1).mean(1) == pytest.approx(
        [0.8, 0.8], abs=0.01
    )


def test_error_figures():
    figures = error_figures(
        np.array([[1000, 1000], [2000, 2000]]), np.array([[1100, 900], [1700, 1700]]), 1500
    )
    assert figures["mae"] == pytest.approx({"value": 200, "se": 100})
    assert (figures["mse"]["value"], figures["share"]["value"]) == pytest.approx((50_000, 0.4))
