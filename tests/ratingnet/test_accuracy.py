"""The shipped models' errors on real games. `make bench ONLY=ratings` measures them in full."""

import numpy as np
import pyarrow as pa
import pytest

from plyscore import score_games
from plyscore.games.parse import read_games
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.ratingnet.evaluation import Outcomes, game_figures
from plyscore.ratingnet.training.selection import rated_human_games, true_ratings
from tests.bench.players import history_rows
from tests.bench.ratings import as_tournament_players, one_game, opponents
from tests.support import MAIA, needs_maia, needs_shared, shared_pgn

pytestmark = [needs_shared, pytest.mark.slow]


def read_rated(pool, *names):
    tables = [read_games(shared_pgn(f"{pool}/test/{name}"), pool) for name in names]
    return rated_human_games(pa.concat_tables(tables))


def scored(games):
    return pa.concat_tables(score_in_process([games], Scoring.of("off")))


def figures_of_a_sample(games, side_weights):
    """Measure the errors on every third game, and look for the stronger side in all uneven ones."""
    white, black = true_ratings(games).T
    is_uneven = np.abs(white - black) > 400
    is_sampled = np.arange(len(games)) % 3 == 0
    is_needed = is_sampled | is_uneven
    weights = np.where(is_sampled[:, None], side_weights, 0)
    return one_game(scored(games.filter(is_needed)), weights[is_needed])


def assert_accurate(figures, most_error, most_bias):
    assert figures["error"] < most_error
    assert abs(figures["bias"]) < most_bias
    assert figures["interval"] > 72
    assert figures["stronger side found"] > 80


@pytest.mark.parametrize(
    ("model", "most_share"), [("default", 0.6), ("paper", 0.65), ("paper-noclock", 0.75)]
)
def test_lichess_games(model, most_share):
    games = score_games(shared_pgn("test/clocked"), engine="off", model=model)
    figures = game_figures(Outcomes.of(games))
    assert figures["by_time_class"]["all"]["share"]["value"] < most_share
    assert 0.74 < figures["interval_coverage"]["all"]["value"] < 0.86


@needs_maia
def test_maia_makes_the_ratings_better():
    games = rated_human_games(read_games(shared_pgn("test/clocked"), "lichess"))[:200]
    with_maia = Scoring.of("off", model=ChosenModel.for_scoring("large", str(MAIA)))
    of_large = one_game(pa.concat_tables(score_in_process([games], with_maia)))
    assert of_large["error"] < one_game(scored(games))["error"] - 5


def test_amateurs_on_chesscom():
    games = read_rated("chesscom", "accounts")
    assert_accurate(figures_of_a_sample(games, opponents(games)), most_error=200, most_bias=80)


def test_titled_players_on_chesscom():
    games = scored(read_rated("chesscom", "titled"))  # A player's history needs all their games.
    assert_accurate(one_game(games), most_error=230, most_bias=100)
    latest = history_rows(games, least_games=10).groupby("history").tail(1)
    errors = (latest.rating - latest.truth).abs()
    assert (errors <= 2 * latest.rating_se).mean() > 0.9


def test_games_over_the_board():
    games = read_rated("fide", "players", "events")
    figures = figures_of_a_sample(games, as_tournament_players(true_ratings(games)))
    assert_accurate(figures, most_error=0.82 * figures["guessing"], most_bias=60)
