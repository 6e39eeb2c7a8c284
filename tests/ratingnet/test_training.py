import io
import re

import numpy as np
import pyarrow as pa
import pytest
import torch

from plyscore.games.columns import with_columns
from plyscore.games.parse import read_games
from plyscore.games.provisional import expected_points
from plyscore.games.schema import COLOURS
from plyscore.ratingnet.beliefs import RATING_SD
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.estimates import Interval
from plyscore.ratingnet.evaluation import error_figures
from plyscore.ratingnet.models import Model, load_model, new_network
from plyscore.ratingnet.paper.network import CLOCK_MEAN, CLOCK_SD
from plyscore.ratingnet.rater import Rater, estimator
from plyscore.ratingnet.training.loop import Trainer
from plyscore.ratingnet.training.maia_games import games_for_maia
from plyscore.ratingnet.training.muon import Muon
from plyscore.ratingnet.training.recipes import RECIPES, TAUGHT_RECIPES, Schedule
from plyscore.ratingnet.training.selection import (
    mislabelled_sources,
    scale_faults,
    training_table,
    true_ratings,
)
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.tasks import GameTask, TaughtCausalTask, TaughtPaperTask
from plyscore.ratingnet.training.teaching import teachers_labels
from plyscore.ratingnet.training.wiring import WiredUnits
from plyscore.strength.quality.centipawns import with_embedded_scores
from tests.leagues import scored
from tests.ratingnet.common import shipped
from tests.support import rated_pgn


def examples(text):
    games = with_embedded_scores(read_games(text))
    return training_table(with_columns(games, {"source": pa.array(["file"] * len(games))}))


GAMES = examples(rated_pgn(300))


def task_for(games, kind="default", teacher=None):
    statistics = TrainingStatistics.of(games, references=[], populations={})
    if not teacher:
        return GameTask(statistics)
    return (TaughtCausalTask if kind == "default" else TaughtPaperTask)(statistics, teacher)


def new_trainer(kind, recipe, games=GAMES, teacher=None):
    torch.manual_seed(0)
    return Trainer(
        task_for(games, kind, teacher),
        Model(kind, new_network(kind)),
        is_new=True,
        schedule=Schedule.of(recipe, len(games)),
        device=torch.device("cpu"),
    )


def train(trainer, games, validation):
    """Train to the end, and return whether each step ended a round."""
    return list(trainer.learn(lambda: [games], validation))


def finished_model(trainer, validation):
    return load_model(ModelFile("trained", trainer.finished(validation, provenance={})))


def weights_of(trainer):
    """The trained weights alone: counters and batch norm's statistics move without learning."""
    state, *_ = torch.load(io.BytesIO(trainer.checkpoint()), weights_only=True)
    return {name: values for name, values in state.items() if "weight" in name}


def for_two_steps(recipe):
    return recipe._replace(batch_size=6, epochs=12 / len(GAMES))


@pytest.mark.slow
def test_the_default_network_learns_and_resumes():
    recipe = RECIPES["default"]._replace(epochs=6, batch_size=30)  # An epoch is ten steps.
    validation = GAMES[:100]
    first = new_trainer("default", recipe)
    steps = first.learn(lambda: [GAMES], validation)
    while len(first.round_errors) < 3:
        next(steps)

    second = new_trainer("default", recipe)
    second.restore(first.checkpoint())
    assert len(train(second, GAMES, validation)) == 30
    assert second.round_errors[:3] == first.round_errors
    assert second.round_errors[-1] < 250  # Guessing the mean gives 350.
    assert finished_model(second, validation).intervals["lichess"]


def test_a_run_that_resumes_with_twice_the_workers_does_the_other_half():
    recipe = RECIPES["default"]._replace(epochs=1, batch_size=38, most_plies=10)
    alone = new_trainer("default", recipe)
    steps = alone.learn(lambda: [GAMES], GAMES[:4])
    for _ in range(4):  # The whole run has eight steps.
        next(steps)

    one_of_two = new_trainer("default", recipe, games=GAMES[:150])
    one_of_two.restore(alone.checkpoint())
    assert len(train(one_of_two, GAMES[:150], validation=GAMES[:4])) == 2


def test_more_workers_do_not_take_past_rounds_for_epochs_without_a_gain():
    one_worker, eight_workers = (Schedule.of(RECIPES["paper"], n) for n in (1_024_000, 128_000))
    rounds = 20 * one_worker.rounds_per_epoch
    noise = np.random.default_rng(0).normal(0, 1, rounds)
    errors = list(np.linspace(240, 230, rounds) + noise)
    step = rounds * one_worker.steps_per_round
    resumed_step, resumed_errors = eight_workers.resumed(step, errors, one_worker.steps)
    assert resumed_step == step // 8
    assert resumed_errors[1::2] == errors[15::16]
    assert eight_workers.rate(resumed_step, resumed_errors) == one_worker.rate(step, errors)


def test_a_run_that_resumes_within_an_epoch_learns_the_other_games(monkeypatch):
    def spy(_, table):
        learned.append(table["game_id"][0].as_py())
        return np.ones(len(table))

    monkeypatch.setattr(GameTask, "sampling_weights", spy)
    learned = []
    tables = [GAMES.slice(start, 75) for start in range(0, 300, 75)]
    recipe = RECIPES["default"]._replace(epochs=1, batch_size=75, most_plies=10)
    first = new_trainer("default", recipe)
    steps = first.learn(lambda: tables, GAMES[:4])
    for _ in range(2):
        next(steps)

    second = new_trainer("default", recipe)
    second.restore(first.checkpoint())
    list(second.learn(lambda: tables, GAMES[:4]))
    assert learned == [table["game_id"][0].as_py() for table in tables]


def test_the_papers_preset_steps():
    trainer = new_trainer("paper-noclock", for_two_steps(RECIPES["paper-noclock"]))
    before = weights_of(trainer)
    assert train(trainer, GAMES, validation=GAMES[:4]) == [False, True]
    after = weights_of(trainer)
    unchanged = [name for name in before if before[name].equal(after[name])]
    assert before and not unchanged
    assert not WiredUnits(finished_model(trainer, GAMES[:4]).network.lstm).are_present()
    assert np.isfinite(trainer.round_errors).all()


def test_a_teacher_sees_no_more_than_its_student():
    teacher = shipped("default")
    timed = GAMES[:5]
    untimed = examples(re.sub(r"\{.*?\}|\[TimeControl.*", "", rated_pgn(5), flags=re.M))
    with_clocks = teachers_labels(teacher, timed, uses_clocks=True)["taught"]
    clocks_hidden = teachers_labels(teacher, timed, uses_clocks=False)["taught"]
    clocks_absent = teachers_labels(teacher, untimed, uses_clocks=True)["taught"]
    assert (clocks_hidden == clocks_absent).all()
    assert np.abs(with_clocks - clocks_hidden).max() > 0.1


def test_a_taught_network_learns_nothing_from_the_rating_tags():
    def weights_after(games):
        recipe = for_two_steps(TAUGHT_RECIPES["paper"])
        student = new_trainer("paper", recipe, teacher=ModelFile.shipped("default"))
        before = weights_of(student)["network.fc2.weight"]
        train(student, games, validation=GAMES[:4])
        after = weights_of(student)["network.fc2.weight"]
        assert not before.equal(after)
        return after

    swapped = {"white_elo": GAMES["black_elo"], "black_elo": GAMES["white_elo"]}
    assert weights_after(GAMES).equal(weights_after(with_columns(GAMES, swapped)))


def test_the_wired_units_tell_who_moved_and_for_how_long():
    torch.manual_seed(0)
    first_layer = torch.nn.LSTM(257, 64, bidirectional=True)
    WiredUnits(first_layer).restore()

    def outputs(base):
        """White's moves take 0, 1 and 20 seconds, and Black's take none."""
        seconds = base - torch.tensor([0, 0, 0, 0, 1, 0, 21, 0])
        clocks = (seconds[:, None] - CLOCK_MEAN) / CLOCK_SD
        boards = torch.randn(8, 256)
        return first_layer(torch.cat([boards, clocks], dim=1))[0].detach()

    bullet = outputs(60)
    assert (bullet[:, 0] > 0).tolist() == [True, False] * 4
    switches_that_are_on = (bullet[2:, 3:10] > 0).sum(dim=1)
    assert switches_that_are_on.tolist() == [2, 2, 3, 2, 6, 2]
    assert outputs(1800)[2:, 3:10] == pytest.approx(bullet[2:, 3:10], abs=0.05)


@pytest.mark.parametrize("teacher", [None, ModelFile.shipped("default")], ids=["tags", "teacher"])
def test_more_training_keeps_the_wired_units(teacher):
    model = load_model(ModelFile.shipped("paper"))
    before = model.network.lstm.weight_ih_l0.clone()
    recipe = for_two_steps((TAUGHT_RECIPES if teacher else RECIPES)["paper"])
    schedule = Schedule.of(recipe, len(GAMES))
    task = task_for(GAMES, "paper", teacher)
    train(Trainer(task, model, False, schedule, torch.device("cpu")), GAMES, GAMES[:4])
    assert WiredUnits(model.network.lstm).are_present()
    assert not before.equal(model.network.lstm.weight_ih_l0)


def test_the_papers_network_gets_an_interval_for_games_with_clocks_and_one_for_the_rest():
    without_clocks = re.sub(r"\{.*?\}", "", rated_pgn(60))
    untimed = examples(without_clocks)
    # The errors of these games are far larger, since half their ratings are far too high.
    too_high = untimed["white_elo"].to_numpy() + 1500
    games = pa.concat_tables([GAMES[:60], with_columns(untimed, {"white_elo": too_high})])
    model = finished_model(new_trainer("paper", RECIPES["paper"]), games)
    rated = Rater(model)(scored(rated_pgn(60) + without_clocks, engine="off"))
    widths = rated["white_rating_high"].to_numpy() - rated["white_rating_low"].to_numpy()
    assert widths[:60].max() + 500 < widths[60:].min()


@pytest.mark.slow
def test_a_student_follows_its_teacher_where_the_tags_say_nothing():
    recipe = RECIPES["default"]._replace(epochs=6, batch_size=30)
    trainer = new_trainer("default", recipe)
    train(trainer, GAMES, validation=GAMES[:100])
    teacher = ModelFile("teacher", trainer.finished(GAMES[:100], provenance={}))

    shuffled = GAMES.take(np.random.default_rng(0).permutation(len(GAMES)))
    mislabelled = with_columns(GAMES, {name: shuffled[name] for name in ("white_elo", "black_elo")})
    student = new_trainer("default", recipe, mislabelled, teacher)
    taught = task_for(mislabelled, "default", teacher).with_evidence(mislabelled)
    train(student, taught, validation=GAMES[:100])
    assert student.round_errors[-1] < 280  # Guessing the mean gives 350.


def test_muon_takes_an_equal_step_in_every_direction():
    torch.manual_seed(0)
    matrix = torch.nn.Parameter(torch.zeros(40, 8))
    matrix.grad = torch.randn(40, 8) * torch.logspace(0, 1.5, 8)
    optimiser = Muon([matrix], weight_decay=0)
    optimiser.param_groups[0]["lr"] = 1
    optimiser.step()
    sizes = torch.linalg.svdvals(matrix.detach())
    assert sizes.max() < 2 * sizes.min()
    assert (matrix * matrix.grad).sum() < 0


def test_maia_reads_the_references_first_and_more_games_keep_the_fewer():
    sources = pa.array(["reference"] * 20 + ["other"] * (len(GAMES) - 20))
    games = with_columns(GAMES, {"source": sources})
    fewer = games_for_maia(games, ["reference"], most=50)
    more = games_for_maia(games[::-1], ["reference"], most=90)
    assert fewer["source"].to_pylist() == ["reference"] * 20 + ["other"] * 30
    assert set(fewer["game_id"].to_pylist()) < set(more["game_id"].to_pylist())


@pytest.mark.slow
def test_two_pools_that_play_alike_learn_their_difference():
    lower = {f"{colour}_elo": GAMES[f"{colour}_elo"].to_numpy() - 400 for colour in COLOURS}
    on_chesscom = with_columns(GAMES, lower | {"rating_scale": pa.repeat("chesscom", len(GAMES))})
    both = pa.concat_tables([GAMES, on_chesscom])
    recipe = RECIPES["default"]._replace(epochs=3, batch_size=20, learning_rate=0.02)
    trainer = new_trainer("default", recipe, both)
    train(trainer, both, validation=both[:20])

    model = finished_model(trainer, validation=both)
    assert model.scales == ("lichess", "chesscom")
    estimate = estimator(model)
    lichess_ratings = estimate(model.network.inputs(GAMES)).whole
    chesscom_ratings = estimate(model.network.inputs(on_chesscom)).whole
    difference = np.median(lichess_ratings - chesscom_ratings) * RATING_SD
    assert difference == pytest.approx(400, abs=60)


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

    def rate_after(epochs):
        return schedule.rate(step=0, round_errors=[200.0] * epochs)

    assert [rate_after(11), rate_after(12), rate_after(23)] == [1e-4, 5e-5, 2.5e-5]


def test_no_held_out_player_is_trained_on():
    rng = np.random.default_rng(0)
    names = {}
    for colour in COLOURS:
        names[colour] = pa.array([f"p{number}" for number in rng.integers(0, 100, len(GAMES))])
    games = with_columns(GAMES, names)
    is_held_out = task_for(games).held_out(games)
    assert 0 < is_held_out.sum() < 100

    training = games.filter(~is_held_out)
    trained_on = {*training["white"].to_pylist(), *training["black"].to_pylist()}
    for game in games.filter(is_held_out).to_pylist():
        assert game["white"] not in trained_on or game["black"] not in trained_on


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
    sources = ["sound"] * 10_000 + ["shuffled"] * 9_950 + ["too small to tell"] * 50
    gaps = rng.normal(0, 200, len(sources))
    results = np.where(rng.random(len(sources)) < expected_points(gaps), "1-0", "0-1")
    results[10_000:] = rng.permutation(results[10_000:])
    games = pa.table(
        {
            "white_elo": 1500 + gaps,
            "black_elo": np.full(len(sources), 1500.0),
            "result": results,
            "source": sources,
        }
    )
    assert mislabelled_sources(games) == ["shuffled"]


def test_a_source_with_no_decisive_game_is_not_called_mislabelled():
    unfinished = with_columns(GAMES, {"result": pa.nulls(len(GAMES), pa.string())})
    assert mislabelled_sources(unfinished) == []


def test_intervals_follow_the_length_of_the_game():
    plies = np.repeat([10, 120], 20_000)
    is_short = plies == 10
    true_sds = np.where(is_short, 2, 1)[:, None]
    truth = np.random.default_rng(0).normal(0, true_sds, (len(plies), 2))

    # The network estimates 0 with an sd of 1, so its errors are the true ratings themselves.
    interval = Interval.fit(plies, errors=truth, weights=np.ones(len(plies)))
    low, high = interval.around(np.zeros_like(truth), sds=1, plies=plies)
    holds = (low < truth) & (truth < high)
    assert holds[is_short].mean() == pytest.approx(0.8, abs=0.01)
    assert holds[~is_short].mean() == pytest.approx(0.8, abs=0.01)


def test_error_figures():
    truth = np.array([[1000, 1000], [2000, 2000]])
    estimates = np.array([[1100, 900], [1700, 1700]])
    figures = error_figures(truth, estimates, mean=1500)
    assert figures["mae"] == pytest.approx({"value": 200, "se": 100})
    assert figures["mse"]["value"] == pytest.approx(50_000)
    assert figures["share"]["value"] == pytest.approx(0.4)
