import numpy as np
import pyarrow as pa
import pytest

from games.columns import floats
from games.parse import read_games
from strength.analysis import use_embedded
from strength.calibration import (
    CalibrationError,
    Evidence,
    calibration_json,
    default_calibration,
    for_budget,
    read_calibrations,
)
from strength.fitting import fit_calibration
from strength.quality import add_quality
from tests.support import needs_shared, shared_pgn


def simulated(count):
    rng, columns = np.random.default_rng(0), {}
    for colour in ("white", "black"):
        rating, plies = rng.normal(1600, 350, count), rng.integers(12, 60, count)
        ase = 0.35 - (rating - 1500) / 8000 + rng.normal(0, np.sqrt(0.002 + 0.3 / plies))
        columns |= {
            f"{colour}_elo": rating,
            f"{colour}_ase": ase,
            f"{colour}_eligible_plies": plies,
        }
    constants = {
        "time_class": "blitz",
        "flags": ["no_clocks"],
        "pool": "lichess",
        "engine_nodes": 5000,
        "played_at": 0,
    }
    return pa.table(columns | {name: [value] * count for name, value in constants.items()})


def test_a_skewed_sample_gives_the_true_line_and_errors_that_hold():
    games = simulated(20_000)
    extremes = games.filter(np.abs(floats(games["white_elo"]) - 1600) > 400)
    fit = fit_calibration(extremes, games, "test", "Stockfish")
    assert fit.ase_per_point == pytest.approx(-1 / 8000, rel=0.05)
    ase, plies = (floats(games[f"white_{name}"])[:, None] for name in ("ase", "eligible_plies"))
    strength, error = fit.estimate(Evidence(ase, ase, plies), games["time_class"].combine_chunks())
    within = np.abs(strength - floats(games["white_elo"])[:, None]) < error
    assert within.mean() == pytest.approx(0.683, abs=0.02)
    assert read_calibrations(calibration_json([fit]).encode()) == [fit]


def test_the_nearest_budget_is_chosen():
    assert [default_calibration(n).nodes for n in (100, 1000, 5000, 200_000, None)] == [
        1000,
        1000,
        5000,
        None,
        None,
    ]
    with pytest.raises(CalibrationError, match="near"):
        for_budget([default_calibration(1000)], None)


@pytest.mark.parametrize(
    "data", [b"", b"[]", b'{"format_version": 1, "versions": [{}]}', b'{"format_version": 9}']
)
def test_bad_files(data):
    with pytest.raises(CalibrationError):
        read_calibrations(data)


@needs_shared
def test_the_default_beats_the_mean_on_people_it_was_not_fitted_to():
    games = use_embedded(read_games(shared_pgn("test/players")))
    games = add_quality(games, default_calibration(None)).select(["white_elo", "white_strength"])
    truth, strength = map(floats, games.drop_null().columns)
    assert np.abs(strength - truth).mean() < np.abs(truth - truth.mean()).mean()


def test_larger_centipawns_of_2022_do_not_lower_the_strength():
    def strength(day, loss):
        plies = (
            f"{move} {{[%eval {-loss / 2 * (-1) ** ply}]}}"
            for ply, move in enumerate(["Nf3", "Nf6", "Ng1", "Ng8"] * 15)
        )
        games = use_embedded(read_games(f'[Date "{day}"]\n\n{" ".join(plies)} *'))
        return add_quality(games, default_calibration(None))["black_strength"][0].as_py()

    assert strength("2022.06.01", 0.4) > strength("2024.06.01", 0.4) + 50
    assert strength("2024.06.01", 0.4) == strength("????.??.??", 0.4)
