import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.columns import floats, with_columns
from plyscore.strength.calibration.scales import Evidence
from plyscore.strength.careers import Careers
from plyscore.strength.history.network import (
    PlayerError,
    fit_player_error,
    fit_slope,
    rolling_ratings,
)
from plyscore.strength.history.results import after_period, next_elo
from plyscore.strength.history.rolling import rolling
from plyscore.strength.sides import sides_of
from tests.leagues import pgn, scored


def test_glickmans_example():
    games = np.array([[1400.0, 1550, 1700], [30, 100, 300], [1, 0, 0]])
    rating, rd, volatility = after_period(1500.0, 200.0, 0.06, *games)
    assert (rating, rd) == pytest.approx((1464.06, 151.52), abs=0.011)
    assert volatility == pytest.approx(0.05999, abs=1e-5)


def test_one_players_evidence_never_reaches_another():
    sides = sides_of(scored(pgn(1, White="Ann", Black="Bob")), ["eligible_plies"])
    careers = Careers(sides.append_column("run", pa.repeat(0, len(sides))))
    evidence = Evidence(*np.array([[1, np.nan], [1500, 1500], [0, 0], [0, 0]]))
    estimates, _ = rolling(careers, evidence, np.zeros(2))
    assert estimates[0] == 1500 and np.isnan(estimates[1])


def made_up_careers(players, games, player_sd, game_sd):
    """Everyone is rated 1500, and the prior is flat."""
    random = np.random.default_rng(0)
    count = players * games
    errors = random.normal(0, player_sd, players).repeat(games) + random.normal(0, game_sd, count)
    sd = np.hypot(player_sd, game_sd)
    same_for_all = {
        "elo": 1500,
        "pool": "lichess",
        "rating_scale": "lichess",
        "time_class": "rapid",
        "played_at": pa.scalar(None, pa.timestamp("ms")),
        "unshrunk_rating_se": sd,
        "prior_rating": 1500,
        "prior_rating_sd": 1e6,
    }
    columns = {name: pa.repeat(value, count) for name, value in same_for_all.items()}
    columns |= {
        "player_id": np.arange(players).repeat(games).astype(str),
        "rating": 1500 + errors,
        "unshrunk_rating": 1500 + errors,
        "rating_low": 1500 + errors - 1.2816 * sd,
        "rating_high": 1500 + errors + 1.2816 * sd,
    }
    return Careers(pa.table(columns), is_in_order=True)


@pytest.mark.parametrize("player_sd", [60, 150])
def test_the_fit_finds_the_error_that_belongs_to_a_player(player_sd):
    fit = fit_player_error(made_up_careers(1500, 12, player_sd, game_sd=200), slope=1)
    assert fit.sd == pytest.approx(player_sd, abs=8) and fit.histories == 1500
    assert fit.extra_sd < 40  # the band is right as it is


@pytest.mark.parametrize(("extra_sd", "expected"), [(0, [250, 180, 163]), (100, [250, 200, 189])])
def test_the_error_falls_towards_the_players_own_and_no_further(monkeypatch, extra_sd, expected):
    fitted = [PlayerError(slope=1, sd=150, extra_sd=extra_sd, histories=1)] * 3
    monkeypatch.setattr("plyscore.strength.history.network._player_errors", lambda: fitted)
    _, errors = rolling_ratings(made_up_careers(1, 30, 150, 200), np.zeros(30, bool))
    assert errors[[0, 3, 29]].tolist() == expected


def pulled_careers(slope, players=2000, games=10, prior_sd=350, player_sd=100, game_sd=200):
    """A network rates each game soundly, but takes part of its prior for evidence."""
    random = np.random.default_rng(0)
    truth = random.normal(1500, prior_sd, players).repeat(games)
    errors = random.normal(0, player_sd, players).repeat(games)
    errors += random.normal(0, game_sd, players * games)
    distance = truth + errors - 1500
    precision = 1 / (player_sd**2 + game_sd**2)
    posterior_variance = 1 / (precision + prior_sd**-2)
    rating = 1500 + distance * precision * posterior_variance
    columns = {
        "elo": truth,
        "rating": rating,
        "rating_low": rating - 1.2816 * posterior_variance**0.5,
        "rating_high": rating + 1.2816 * posterior_variance**0.5,
        "unshrunk_rating": 1500 + slope * distance,
        "unshrunk_rating_se": np.full(len(truth), (slope / precision) ** 0.5),
    }
    sides = made_up_careers(players, games, player_sd, game_sd).sides
    return Careers(with_columns(sides, columns), is_in_order=True)


@pytest.mark.parametrize("slope", [0.8, 1])
def test_ten_games_are_pulled_to_the_mean_only_once(monkeypatch, slope):
    careers = pulled_careers(slope)
    fit = fit_player_error(careers, fit_slope(careers))
    assert fit.slope == pytest.approx(slope, abs=0.02)
    assert fit.sd == pytest.approx(100, abs=8)

    monkeypatch.setattr("plyscore.strength.history.network._player_errors", lambda: [fit] * 3)
    ratings, _ = rolling_ratings(careers, np.zeros(len(careers.sides), bool))
    of_one_game = floats(careers.sides["rating"])[::10]
    assert ratings[::10] == pytest.approx(of_one_game, abs=1)
    # The truth has a slope of 1 on a posterior mean that is pulled neither too much nor too little.
    truth = floats(careers.sides["elo"])[9::10]
    assert np.polyfit(ratings[9::10], truth, 1)[0] == pytest.approx(1, abs=0.02)


def test_glicko_survives_the_greatest_upset():
    assert np.isfinite(after_period(100.0, 30.0, 0.06, *np.array([[4999.0], [60], [1]]))).all()


@pytest.mark.parametrize(
    ("rating", "games_before", "opponent", "points", "expected"),
    [
        (1500, 14, 1500, 1, 1520),
        (1500, 15, 1500, 1, 1510),
        (2099, 15, 2099, 0, 2089),
        (2100, 15, 2100, 0, 2095),
        (2400, 0, 2400, 0.5, 2400),
        (1000, 0, 1400, 1, 1036),
        (1000, 0, 2800, 1, 1036),
        (105, 0, 105, 0, 100),
    ],
)
def test_pawnbooks_elo(rating, games_before, opponent, points, expected):
    assert next_elo(float(rating), games_before, float(opponent), float(points)) == expected
