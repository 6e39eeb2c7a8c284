import json

import numpy as np
import pyarrow as pa
import pytest

from plyscore import score_games
from plyscore.games.columns import floats, with_columns
from plyscore.games.pools import Population
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.strength.calibration.drift_intervals import FittedTo, drift_intervals
from plyscore.strength.calibration.fitting import fit_pawnbook, fit_scale
from plyscore.strength.calibration.sampling import SampleDesign, draw, joined
from plyscore.strength.calibration.versions import (
    CalibrationError,
    Setting,
    calibration_json,
    nearest_scales,
    read_versions,
    shipped_versions,
)
from plyscore.strength.engine.budgets import BUDGETS
from tests.support import needs_shared, shared_pgn

EMBEDDED = Setting(name="embedded")


def simulated(players, games=1):
    rng, count = np.random.default_rng(0), players * games
    rating, style = np.repeat(
        [rng.normal(1600, 350, players), rng.normal(0, 0.03, players)], games, 1
    )
    plies = rng.integers(12, 60, count)
    ase = 0.35 - (rating - 1500) / 8000 + style + rng.normal(0, np.sqrt(0.3 / plies))
    columns = {
        "elo": rating.round(),
        "ase": ase,
        "ase_sd": rng.uniform(0, 0.6, count),
        "eligible_plies": plies,
    }
    columns |= {
        "player_id": np.repeat(np.arange(players), games).astype(str),
        "game_id": np.arange(count).astype(str),
    }
    constants = {
        "time_class": "blitz",
        "assumed_class": "blitz",
        "pool": "lichess",
        "colour": "white",
        "source": "a",
        "weight": 1.0,
    }
    constants |= dict.fromkeys(
        ("opening_ase", "acpl", "opening_imbalance", "decided_share", "centipawn_scale"), 1.0
    )
    constants |= {"run": 0, "between_people": True, "event": None, "round": None}
    return pa.table(
        columns
        | {"source_index": np.arange(count)}
        | {name: [value] * count for name, value in constants.items()}
    )


def test_a_stratified_sample_gives_the_populations_scale():
    sides, design = simulated(8_000, games=4), SampleDesign(per_stratum=600)
    sample = joined([draw(sides, design)], design)
    assert floats(sample["elo"]).std() > 450 and floats(sample["weight"]).sum() == pytest.approx(
        len(sides)
    )
    scale, truth = fit_scale(sample), floats(sides["elo"])
    strength, error = scale.estimate(sides)
    assert scale.priors["blitz"] == pytest.approx((1600, 350), abs=15)
    assert np.polyfit(strength, truth, 1)[0] == pytest.approx(1, abs=0.1)
    assert (np.abs(strength - truth) < error).mean() == pytest.approx(0.683, abs=0.02)
    assert scale.persistence == pytest.approx(0.1, abs=0.04)


def test_the_sample_is_seeded_capped_and_ignores_how_the_input_is_cut():
    sides, design = simulated(300, games=30), SampleDesign(per_player=5, per_stratum=100)
    whole = joined([draw(sides, design)], design)
    halves = [draw(part, design, 2) for part in (sides[4500:], sides[:4500])]
    assert joined(halves, design).equals(whole)
    assert max(count["counts"] for count in whole["player_id"].value_counts().to_pylist()) == 5
    assert len(whole["game_id"].unique()) == len(whole)
    other = design._replace(seed=1)
    assert set(joined([draw(sides, other)], other)["game_id"].to_pylist()) != set(
        whole["game_id"].to_pylist()
    )


def month_of_pairs(rng, name, pairs=150, games=3):
    """Pairs of players who meet a few times. Each player has a style, and each game a sharpness."""
    sides = simulated(2 * pairs, games)
    players = np.repeat(np.arange(2 * pairs), games)
    game_numbers = players // 2 * games + np.tile(np.arange(games), 2 * pairs)
    ratings = rng.normal(1600, 350, pairs).round()[players // 2]
    style = rng.normal(0, 0.03, 2 * pairs)[players]
    sharpness = rng.normal(0, 0.04, pairs * games)[game_numbers]
    luck = rng.normal(0, 0.02, len(players))
    columns = {
        "elo": ratings,
        "ase": 0.35 - (ratings - 1500) / 8000 + style + sharpness + luck,
        "player_id": [f"{name} {player}" for player in players],
        "game_id": [f"{name} {game}" for game in game_numbers],
    }
    sides = with_columns(sides, columns).take(rng.permutation(len(players)))
    return FittedTo(fit_scale(sides), sides)


def test_the_drifts_interval_is_as_wide_as_its_error():
    rng = np.random.default_rng(0)
    months = [month_of_pairs(rng, month) for month in range(120)]
    # With no true drift, each month's mean error on one large table shows the spread of the fits.
    everyone = month_of_pairs(rng, "everyone", pairs=1_000).sides
    evidence = [month.scale.evidence(everyone) for month in months]
    errors = [np.mean(each.weighted / each.precision) for each in evidence]
    true_margin = 1.96 * np.sqrt(2) * np.std(errors)

    intervals = [drift_intervals(*months[at : at + 2])["blitz"] for at in range(0, 20, 2)]
    margin = np.mean([(each.high - each.low) / 2 for each in intervals])
    assert true_margin < margin < 1.4 * true_margin
    assert sum(each.is_beyond(0) for each in intervals) <= 1


def test_a_time_class_with_few_players_has_no_interval():
    rng = np.random.default_rng(0)
    few = month_of_pairs(rng, "few", pairs=14, games=20)
    assert drift_intervals(few, month_of_pairs(rng, "many")) == {}


def test_a_games_own_sd_moves_only_pawnbooks_refit():
    sides = simulated(500)
    ase, sd, plies, elo = (
        floats(sides[name]) for name in ("ase", "ase_sd", "eligible_plies", "elo")
    )
    slope, intercept = np.polyfit(ase, elo, 1, w=np.sqrt(plies) / np.maximum(sd, 0.01))
    refit = fit_pawnbook(sides)
    assert (refit.elo_per_ase, refit.anchor_ase) == (
        round(-slope),
        round((1600 - intercept) / slope, 6),
    )
    assert fit_scale(sides) == fit_scale(with_columns(sides, {"ase_sd": sd[::-1]}))


def test_each_setting_has_a_default_and_another_is_told_of():
    for budget in BUDGETS.values():
        engine = Setting(name="Stockfish 15.1", **budget._asdict())
        assert Calibration.choose("default", engine).fitted_with == engine
        for other in ({"name": "Stockfish 99"}, {"nodes": budget.nodes + 1}):
            other = engine.model_copy(update=other)
            assert str(other) in Calibration.choose("default", other).engine_warning(other)
    shallow = [version for version in shipped_versions() if version.engine.lines == 1]
    with pytest.raises(CalibrationError, match="near"):
        nearest_scales(shallow, EMBEDDED, at_any_distance=False)


def test_a_file_reads_back_and_a_damaged_one_is_refused():
    data = calibration_json(shipped_versions())
    assert read_versions(data) == shipped_versions()
    document = json.loads(data)
    document["versions"][0]["scale"]["quality"]["game_variance"] = -1
    for bad in [b"", b"[]", b'{"format_version": 9}', data[:-9], json.dumps(document).encode()]:
        with pytest.raises(CalibrationError):
            read_versions(bad)


@needs_shared
def test_the_default_on_people_it_was_not_fitted_to():
    games = score_games(shared_pgn("test/players"), engine="embedded")
    truth, strength, error = (
        np.concatenate([floats(games[f"{colour}_{name}"]) for colour in ("white", "black")])
        for name in ("elo", "strength", "strength_se")
    )
    truth, strength, error = (v[np.isfinite(truth + strength)] for v in (truth, strength, error))
    assert np.abs(strength - truth).mean() < 0.89 * np.abs(truth - truth.mean()).mean()
    assert (
        0.64 < (np.abs(strength - truth) <= error).mean() < 0.75
    )  # their ratings span a narrow range


@needs_shared
def test_the_size_of_a_centipawn_is_told_from_the_scores():
    def by_year(name):
        games = score_games(shared_pgn(name), engine="embedded").to_pandas()
        return games.groupby(games.played_at.dt.year).centipawn_scale.median()

    assert by_year("test/players")[2022] > 1.45 and by_year("test/clocked")[2025] < 1.1


def test_tails_let_a_strength_reach_past_a_normal_prior():
    sides = simulated(4_000)
    scale = fit_scale(sides, Population(900, 200))
    normal, best = scale.model_copy(update={"tails": ()}), sides.sort_by("ase")[:20]
    assert (scale.estimate(best)[0] - normal.estimate(best)[0]).min() > 150
