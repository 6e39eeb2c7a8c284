import io
import re

import numpy as np
import pyarrow as pa
import pytest
import torch

from plyscore.games.columns import with_columns
from plyscore.games.parse import read_games
from plyscore.ratingnet.beliefs import RATING_SD
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.estimates import Interval
from plyscore.ratingnet.evaluation import error_figures
from plyscore.ratingnet.models import Model, load_model, new_network
from plyscore.ratingnet.rater import estimator
from plyscore.ratingnet.training.loop import Trainer
from plyscore.ratingnet.training.recipes import RECIPES, TAUGHT, Schedule
from plyscore.ratingnet.training.selection import (
    mislabelled_sources,
    scale_faults,
    training_table,
    true_ratings,
)
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.tasks import GameTask
from plyscore.ratingnet.training.teaching import teachers_labels
from plyscore.strength.quality.centipawns import with_embedded_scores
from tests.support import rated_pgn


def examples(text):
    games = with_embedded_scores(read_games(text))
    return training_table(with_columns(games, {"source": pa.array(["file"] * len(games))}))


GAMES = examples(rated_pgn(300))


def task_for(games, teacher=None):
    return GameTask(TrainingStatistics.of(games, [], {}), teacher)


def trainer(kind, epochs, teacher=None):
    torch.manual_seed(0)
    schedule = Schedule.of(
        (TAUGHT if teacher else RECIPES[kind])._replace(epochs=epochs, batch_size=30), len(GAMES)
    )
    return Trainer(
        task_for(GAMES, teacher),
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
    assert load_model(ModelFile("trained", second.finished(GAMES, {}))).intervals["lichess"]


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


def test_a_teacher_sees_no_more_than_its_student():
    teacher = load_model(ModelFile.shipped("default"))
    untimed = examples(re.sub(r"\{.*?\}|\[TimeControl.*", "", rated_pgn(5), flags=re.M))
    timed, hidden, absent = (
        teachers_labels(teacher, games, uses_clocks)["taught"]
        for games, uses_clocks in [(GAMES[:5], True), (GAMES[:5], False), (untimed, True)]
    )
    assert (hidden == absent).all() and np.abs(timed - hidden).max() > 0.1


def test_a_taught_network_learns_nothing_from_the_rating_tags():
    def weights(games):
        student = trainer("paper", 0.2, ModelFile.shipped("default"))
        before = weights_of(student)["network.fc2.weight"]
        list(student.learn(lambda: [games], GAMES[:4]))
        after = weights_of(student)["network.fc2.weight"]
        assert not before.equal(after)
        return after

    swapped = {"white_elo": GAMES["black_elo"], "black_elo": GAMES["white_elo"]}
    assert weights(GAMES).equal(weights(with_columns(GAMES, swapped)))


@pytest.mark.slow
def test_two_pools_that_play_alike_learn_their_difference():
    lower = {f"{c}_elo": GAMES[f"{c}_elo"].to_numpy() - 400 for c in ("white", "black")}
    other = with_columns(GAMES, lower | {"rating_scale": pa.repeat("chesscom", len(GAMES))})
    torch.manual_seed(0)
    both = pa.concat_tables([GAMES, other])
    recipe = RECIPES["default"]._replace(epochs=6, batch_size=20, learning_rate=0.01)
    model = Model("default", new_network("default"))
    learner = Trainer(task_for(both), model, True, Schedule.of(recipe, 600), torch.device("cpu"))
    list(learner.learn(lambda: [both], both))
    model = load_model(ModelFile("trained", learner.finished(both, {})))
    here, there = (estimator(model)(model.network.inputs(games)).whole for games in (GAMES, other))
    assert model.scales == ("lichess", "chesscom")
    assert np.median(here - there) * RATING_SD == pytest.approx(400, abs=60)


def test_what_cannot_teach_a_scale():
    def fault(**columns):
        return scale_faults(with_columns(GAMES, columns))["lichess"]

    assert fault() is None
    assert "one player is in most" in fault(white=pa.repeat("Owner", len(GAMES)))
    assert "sd of 20" in fault(white_elo=np.full(300, 420), black_elo=np.full(300, 460))
    assert "needs 100" in scale_faults(GAMES[:99])["lichess"]


def test_old_fide_ratings_are_put_on_todays_scale():
    head = '[WhiteElo "1500"]\n[BlackElo "2100"]\n[Date "{}"]\n\n1. e4 *\n\n'
    text = head.format("2024.02.29") + head.format("2024.03.01")
    assert true_ratings(read_games(text, "fide")).tolist() == [[1700, 2100], [1500, 2100]]
    assert true_ratings(read_games(text, "lichess"))[0, 0] == 1500


def test_the_papers_rate_halves_on_a_plateau():
    schedule = Schedule.of(RECIPES["paper"], 1000)
    assert [schedule.rate(0, [200.0] * epochs) for epochs in (11, 12, 23)] == [1e-4, 5e-5, 2.5e-5]


def test_no_held_out_player_is_trained_on():
    rng = np.random.default_rng(0)
    names = {
        c: pa.array([f"p{n}" for n in rng.integers(0, 100, len(GAMES))]) for c in ("white", "black")
    }
    games = with_columns(GAMES, names)
    held_out = task_for(games).held_out(games)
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
    low, high = Interval.fit(plies, misses, np.ones(len(plies))).around(0 * misses, 1, plies)
    held = ((low < misses) & (misses < high)).reshape(2, -1).mean(1)
    assert held == pytest.approx([0.8, 0.8], abs=0.01)


def test_error_figures():
    figures = error_figures(
        np.array([[1000, 1000], [2000, 2000]]), np.array([[1100, 900], [1700, 1700]]), 1500
    )
    assert figures["mae"] == pytest.approx({"value": 200, "se": 100})
    assert (figures["mse"]["value"], figures["share"]["value"]) == pytest.approx((50_000, 0.4))
