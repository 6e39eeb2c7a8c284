import numpy as np
import pyarrow as pa
import pytest

from plyscore.strength.calibration.scales import Evidence
from plyscore.strength.careers import Careers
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
    assert rolling(careers, evidence, 0.0)[0][0] == 1500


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
