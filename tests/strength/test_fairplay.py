import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.columns import floats, with_columns
from plyscore.strength.calibration.versions import Setting, shipped_versions
from plyscore.strength.engine.budgets import Budget
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.measures import MEASURES, Moves, with_measures
from plyscore.strength.fairplay.reference import observed
from plyscore.strength.fairplay.signals import SIGNALS
from plyscore.strength.fairplay.table import ranked, screen, swept_sides, with_second_stage
from plyscore.strength.fairplay.threshold import Threshold, p_values, q_values
from tests.bench.cheats import HABITS, Simulation
from tests.leagues import pgn, scored
from tests.support import SAMPLE

STANDARD = next(v for v in shipped_versions() if v.engine.nodes == 2_400)
BASELINE = Baseline.of(shipped_versions(), STANDARD.engine, STANDARD.reference.model)


def drawn(players, games, lift=0, rating=1500, pool="lichess", seed=0):
    """Sides that follow the shipped reference, with `lift` added to the z-scores of play."""
    rng, count, zeros = np.random.default_rng(seed), players * games, np.zeros(len(MEASURES))
    within, between = BASELINE.in_one_game, BASELINE.between_games
    z_scores = rng.multivariate_normal(zeros, between, players).repeat(games, 0)
    z_scores += rng.multivariate_normal(zeros, within - between, count, check_valid="ignore")
    z_scores[:, :-2] += np.tile(np.broadcast_to(lift, games), players)[:, None]
    names = np.arange(players).repeat(games).astype(str)
    sides = swept_sides(scored(pgn(1, White="a", WhiteElo=rating, TimeControl="300+0"))).take(
        np.zeros(count, int)
    )
    columns = {
        "player": names,
        "player_id": names,
        "game_id": np.arange(count).astype(str),
        "source_index": np.arange(count),
    }
    columns |= {"run": np.zeros(count, int), "pool": [pool] * count, "eligible_plies": [20] * count}
    sides = with_columns(
        sides, columns | {f"{measure}_count": np.full(count, 20.0) for measure in MEASURES}
    )
    for measure, column in zip(MEASURES, z_scores.T, strict=True):
        if norms := [choice.norm for choice in BASELINE.norms[measure] if choice.is_applicable]:
            mean, sd = norms[0].trend.expectation(observed(sides, measure))
            sides = with_columns(sides, {f"{measure}_value": mean + sd * column})
    return sides


def swept(sides):
    return ranked(screen(sides, BASELINE).players)[0].to_pandas()


@pytest.mark.parametrize(("players", "games"), [(1500, 6), (1500, 20), (300, 400)])
def test_honest_signals_are_standard_however_long_the_history(players, games):
    found = swept(drawn(players, games))
    for name in {f"z_{signal}" for signal in SIGNALS} - {"z_top2", "z_top3"} | {"score"}:
        assert (-1.4 if name == "z_change" else -0.4) < found[name].mean() < 0.4 and found[
            name
        ].std() < 1.1, name
    assert (found.score > 2.33).mean() < 0.015 and found.flagged.sum() <= 1
    assert found.z_top3.isna().all()


def test_two_levels_and_a_change():
    alternate, later = (
        swept(drawn(200, 16, lift)) for lift in (np.arange(16) % 2 * 2.5, np.arange(16) // 8 * 2.5)
    )
    assert min(alternate.flagged.mean(), later.flagged.mean()) > 0.85
    assert alternate.z_two_levels.mean() > 2 > alternate.z_change.mean()
    assert later.z_change.mean() > 3


def test_a_few_brilliant_games_raise_no_flag():
    assert not swept(drawn(50, 4, lift=9)).flagged.any()
    assert swept(drawn(200, 12, lift=[9] + [0] * 11)).flagged.mean() < 0.05


def test_another_pools_ratings_are_not_believed():
    sides = drawn(200, 16, lift=1.5, pool="chesscom")
    found = swept(sides)
    assert found.z_strength.isna().all() and found.z_even_times.notna().all()
    assert found.flagged.sum() <= 1 and ("strength", "") in screen(sides, BASELINE).norms_used


def test_a_reference_must_match_the_budget():
    other = Baseline.of(
        shipped_versions(), Setting(name="Stockfish 15.1", nodes=5_000, lines=1), ""
    )
    assert screen(drawn(3, 8), other).players["z_top1"].null_count == 3


def test_the_threshold_tightens_and_q_values_are_benjamini_hochbergs():
    from scipy.stats import false_discovery_control

    small, large = Threshold.for_sweep(20), Threshold.for_sweep(10**6)
    assert 2.5 < small.score < 5 < large.score and large.by_chance == pytest.approx(0.5)
    scores = np.random.default_rng(0).normal(1, 1.5, 99)
    assert q_values(np.append(scores, np.nan))[:-1] == pytest.approx(
        false_discovery_control(p_values(scores))
    )


def test_the_second_stage_counts_for_half_where_it_has_a_reference():
    def rows(scores, top1):
        return pa.table({"score": scores} | dict.fromkeys(("z_top1", "z_top2", "z_top3"), top1))

    both = with_second_stage(rows([5.0, 4.0, 1.0], [None] * 3), rows([1.0, 0.0], [2.0, None]))
    assert both["score"].to_pylist() == [3, 4, 1] and both["z_top3"].to_pylist() == [2, None, None]


def test_measures_against_their_definitions():
    games = scored(SAMPLE.read_text(), engine="deep", nodes=1500)
    checked = 0
    for game in with_measures(games).to_pylist():
        before = [game["start_eval"], *game["evals"]]
        judged = [
            ply
            for ply in range(10, game["plies"], 2)
            if game["eligible"][ply]
            and abs(before[ply]) <= 400
            and game["best_moves"][ply][2:4] != game["moves"][ply - 1][2:4]
        ]
        if len(judged) >= 6 and not game["start_fen"]:
            checked += 1
            for lines in (1, 2, 3):
                hits = [game["moves"][ply] in game["line_moves"][ply][:lines] for ply in judged]
                assert game[f"white_top{lines}_value"] == pytest.approx(np.mean(hits))
            flawless = "".join(".x"[game["cp_loss"][ply] <= 15] for ply in judged)
            assert game["white_runs_value"] == pytest.approx(
                np.log1p(max(map(len, flawless.split("."))))
            )
    assert checked


def test_a_blunder_that_ends_one_game_is_no_chance_in_the_next():
    blunder = pgn(1, "1. e4 {[%eval 0.2]} f6 {[%eval 3.0]}")
    study = pgn(
        2,
        "1. Ra2 {[%eval 0.1]} Rh7 {[%eval 2.0]} 2. Ra3 {[%eval 2.0]}",
        FEN="4k2r/8/8/8/8/8/8/R3K3 w - - 0 1",
    )
    games = with_columns(scored(blunder + study), {"start_eval": pa.array([15, 10], pa.int16())})
    moves = Moves.of(with_columns(games, {"eligible": pa.array([[True] * 2, [True] * 3])}))
    assert moves.judged.tolist() == [False, False, True, True, True]
    assert moves.chances.tolist() == [False, False, False, False, True]


def test_even_times_and_times_that_ignore_the_position():
    def measured(seconds):
        clocks = 600 - np.cumsum(seconds)
        moves = (
            f"{move} {{[%clk 0:{left // 60:02}:{left % 60:02}]}}"
            for move, left in zip(["Nf3", "Nf6", "Ng1", "Ng8"] * 10, clocks.repeat(2), strict=True)
        )
        return with_measures(scored(pgn(1, " ".join(moves)), engine="off")).to_pylist()[0]

    robot, person = measured([5] * 20), measured([1] * 5 + [3, 40, 9] * 5)
    assert (
        robot["white_even_times_value"] == pytest.approx(0, abs=1e-6)
        and person["white_even_times_value"] < -0.8
    )
    assert robot["white_blind_times_value"] > person["white_blind_times_value"] + 1


@pytest.mark.slow
def test_the_simulation_changes_only_the_cheats_moves():
    games = scored(SAMPLE.read_text(), engine="standard")
    simulation = Simulation(games.filter(games["start_fen"].is_null()), Budget(2_400), BASELINE)
    players = simulation.players(1)
    honest, helped = (
        simulation.sides(players, 1, habit) for habit in (None, HABITS["whole games"])
    )
    assert np.nanmean(floats(helped["strength_value"]) - floats(honest["strength_value"])) > 0.1
    assert simulation.sides(players, 1).equals(honest)
