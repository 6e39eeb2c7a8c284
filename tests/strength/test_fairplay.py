import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.strength.calibration.versions import Setting, shipped_versions
from plyscore.strength.engine.budgets import Budget
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.measures import MEASURES, OF_LINES, with_measures
from plyscore.strength.fairplay.ranking import ranked, with_analysis, with_deep_analysis
from plyscore.strength.fairplay.reference import observed
from plyscore.strength.fairplay.signals import SIGNALS
from plyscore.strength.fairplay.table import fit_fields, screen, swept_sides, with_unsettled
from plyscore.strength.fairplay.threshold import Threshold, p_values, q_values
from tests.bench.cheats import HABITS, Swaps, helper, helper_path, played_out, stockfish_helper
from tests.leagues import pgn, scored
from tests.support import SAMPLE

STANDARD = {v.pool: v for v in shipped_versions() if v.engine.nodes == 2_400 and v.reference}
BASELINE = Baseline.of(
    shipped_versions(), STANDARD["fide"].engine, STANDARD["fide"].reference.model
)
OF_PLAY = ~np.isin(MEASURES, ["results", "even_times", "blind_times"])
NEW_ACCOUNT = [1500, 1740, 1890, 1980, 2040, 2085, 2120, 2145, 2165, 2180]


def drawn(players, games, lift=0, results=0, pool="lichess", control="300+0", seed=0):
    """Sides that follow the shipped reference, with `lift` added to the z-scores of play."""
    rng, count, zeros = np.random.default_rng(seed), players * games, np.zeros(len(MEASURES))
    within, between = BASELINE.covariances(pool)
    z_scores = rng.multivariate_normal(zeros, between, players).repeat(games, 0)
    z_scores += rng.multivariate_normal(zeros, within - between, count, check_valid="ignore")
    z_scores[:, OF_PLAY] += np.tile(np.broadcast_to(lift, games), players)[:, None]
    z_scores[:, MEASURES.index("results")] += results
    names = np.char.add(f"{seed}-", np.arange(players).repeat(games).astype(str))
    side = swept_sides(scored(pgn(1, White="a", WhiteElo=2000, TimeControl=control)))
    columns = {"player": names, "player_id": names, "source_index": np.arange(count)}
    columns |= {"game_id": np.char.add(f"{seed}-", np.arange(count).astype(str))}
    columns |= {"run": np.zeros(count, int), "eligible_plies": [20] * count}
    columns |= {f"{measure}_count": np.full(count, 20.0) for measure in MEASURES}
    sides = with_columns(
        side.take(np.zeros(count, int)), columns | {"pool": pa.array([pool] * count, pa.string())}
    )
    norms = STANDARD[pool or "lichess"].reference.norms
    for (measure, observations), column in zip(observed(sides).items(), z_scores.T, strict=True):
        if measure in norms:
            mean, sd = norms[measure].trend.expectation(observations)
            sides = with_columns(sides, {f"{measure}_value": mean + sd * column})
    return sides


def screened(*parts):
    sides = with_unsettled(pa.concat_tables(parts))
    return screen(sides, BASELINE, fit_fields(sides, BASELINE)).players


def swept(*parts):
    """The players of the last part, in a sweep of all the parts."""
    found = ranked(screened(*parts))[0].to_pandas()
    return found[found.player.isin(parts[-1]["player"].to_pylist())]


@pytest.mark.parametrize(
    ("players", "games", "options"),
    [
        (1500, 5, {}),
        (1500, 20, {"lift": 0.4}),
        (300, 400, {}),
        (600, 9, {"pool": "fide", "control": "5400+30"}),
        (600, 11, {"pool": "chesscom", "lift": -0.4}),
    ],
)
def test_honest_signals_are_standard_in_any_field_and_history(players, games, options):
    found = swept(drawn(players, games, **options))
    assert abs(found.z_level.mean()) < 0.1 and 0.9 < found.z_level.std() < 1.1
    for name, z in found.filter(items=[f"z_{s}" for s in SIGNALS]).dropna(axis=1).items():
        assert (-1.4 if name == "z_change" else -0.3) < z.mean() < 0.3 and z.std() < 1.15, name
    assert (found.score > 2.33).mean() < 0.015 and found.flagged.sum() <= 1
    assert found.z_top3.isna().all() and found.not_judged.isna().all()


def test_a_tenth_of_a_field_cannot_hide():
    honest, cheats = drawn(180, 16), drawn(20, 16, np.arange(16) % 2 * 3.0, seed=1)
    apart = floats(screen(cheats, BASELINE, fit_fields(honest, BASELINE)).players["z_level"])
    together = swept(honest, cheats)
    assert together.flagged.mean() >= 0.95 and together.z_level.mean() > apart.mean() - 0.3


@pytest.mark.parametrize("opponents", [0, 320])
def test_a_list_of_suspects_does_not_excuse_itself(opponents):
    suspects = drawn(20, 16, lift=2, seed=1)
    assert swept(drawn(opponents + 1, 1), suspects).flagged.mean() >= 0.9


def test_a_round_robin_over_the_board_gets_a_verdict():
    at_a_board = {"pool": "fide", "control": "5400+30"}
    players, threshold = ranked(
        screened(drawn(9, 9, **at_a_board), drawn(1, 9, 3, seed=1, **at_a_board))
    )
    assert players["player"][0].as_py() == "1-0" and threshold.players == 10
    assert players["flagged"].to_pylist() == [True] + [False] * 9


def test_the_engines_first_choice_counts_only_where_it_is_known():
    def level(**columns):
        sides = with_columns(drawn(1, 8), {name: np.full(8, v) for name, v in columns.items()})
        return screen(sides, BASELINE, {}).players.to_pylist()[0]

    low, high, unknown = (level(top1_value=value) for value in (-2.0, 2.0, np.nan))
    assert high["z_level"] > low["z_level"] + 1 and unknown["z_top1"] is None
    assert low["z_level"] < unknown["z_level"] < high["z_level"]


def test_two_levels_and_a_change():
    alternate, later = (
        swept(drawn(900, 16), drawn(60, 16, lift, seed=1))
        for lift in (np.arange(16) % 2 * 3.0, np.arange(16) // 8 * 3.0)
    )
    assert min(alternate.flagged.mean(), later.flagged.mean()) > 0.85
    assert alternate.z_two_levels.mean() > 2 > alternate.z_change.mean()
    assert later.z_change.mean() > 3


def test_five_games_are_enough_and_a_few_brilliant_ones_are_not():
    field = drawn(100, 8)
    assert swept(field, drawn(5, 5, lift=9, seed=1)).flagged.all()
    few = swept(field, drawn(5, 4, lift=9, seed=1))
    assert not few.flagged.any() and set(few.not_judged) == {"too_few_games"}
    assert swept(field, drawn(200, 12, lift=[9] + [0] * 11, seed=1)).flagged.mean() < 0.05


def test_results_support_a_flag_but_never_make_one():
    field = drawn(900, 16)
    winners = swept(field, drawn(40, 16, results=9, seed=1))
    assert winners.z_results.min() > 5 and not winners.flagged.any()
    plain, backed = (swept(field, drawn(40, 16, 0.8, results, seed=1)) for results in (0, 2))
    assert backed.score.mean() > plain.score.mean() + 0.4


def test_a_new_accounts_tags_are_no_evidence():
    strong = with_columns(
        drawn(20, 10, lift=3, seed=1), {"elo": pa.array(NEW_ACCOUNT * 20, pa.int16())}
    )
    found = swept(drawn(200, 10), strong)
    assert set(found.not_judged) == {"unsettled_rating"} and set(found.unsettled_games) == {10}
    assert found["rank"].isna().all() and not found.flagged.any()


@pytest.mark.parametrize(
    ("tags", "unsettled"),
    [
        ([2000, 2008, 1990, 2030, 2055, 2040], []),
        ([2000, 2005, 2000, 1995, 2110, 2170, 2200, 2205, 2200], [3, 4, 5, 6]),
        ([*NEW_ACCOUNT, 2185, 2180, 2188, 2190], list(range(12))),
    ],
)
def test_the_course_of_the_tags_shows_which_were_not_settled(tags, unsettled):
    sides = with_unsettled(with_columns(drawn(1, len(tags)), {"elo": pa.array(tags, pa.int16())}))
    assert np.flatnonzero(sides["unsettled"]).tolist() == unsettled


@pytest.mark.parametrize(
    ("tags", "is_unsettled"),
    [
        ({"WhiteRatingDiff": "+7"}, False),
        ({"WhiteRatingDiff": "+30"}, False),
        ({"WhiteRatingDiff": "+55"}, True),
        ({"WhiteRatingDiff": "-120", "Result": "0-1"}, True),
        ({"WhiteRatingDiff": "+25", "BlackElo": 1100}, True),
        ({"WhiteRatingDiff": "+55", "BlackElo": 2100}, False),
        ({"WhiteRatingDiff": "?"}, False),
        ({"WhiteRatingDiff": ""}, False),
        ({"WhiteElo": "1500?"}, True),
        ({"WhiteProvisional": "True"}, True),
    ],
)
def test_a_games_own_tags_show_a_provisional_rating(tags, is_unsettled):
    text = pgn(1, **{"WhiteElo": 1500, "BlackElo": 1500, "BlackRatingDiff": "-5"} | tags)
    assert ("provisional" in read_games(text)["flags"][0].as_py()) == is_unsettled
    (game,) = with_measures(scored(text)).to_pylist()
    assert (game["white_unsettled"], game["black_unsettled"]) == (is_unsettled, False)
    assert (game["black_results_value"] is None) == is_unsettled


def test_ratings_of_no_known_pool_are_not_believed():
    found = swept(drawn(200, 16, lift=1.5, pool=None))
    assert found.z_strength.isna().all() and found.z_even_times.notna().all()
    assert (
        set(found.not_judged) == {"no_pool"} and found["rank"].count() == found.flagged.sum() <= 1
    )


def test_another_engines_reference_is_trusted_less():
    sides, far = drawn(50, 40, lift=1), Setting(name="Stockfish 17", nodes=20_000, lines=1)
    own, borrowed = (
        floats(screen(sides, baseline, {}).players["z_hard_moves"]).mean()
        for baseline in (BASELINE, BASELINE._replace(engine=far))
    )
    assert 1 < borrowed < 0.92 * own


def test_a_slower_control_of_the_same_class_expects_more():
    def expected_loss(control):
        text = SAMPLE.read_text().split("[Event ")[1]
        game = scored(
            pgn(1, text.split("\n\n")[1], WhiteElo=1800, TimeControl=control), engine="quick"
        )
        return floats(move_evidence(game)["expected_loss"]).mean()

    assert expected_loss("2700+45") < expected_loss("1500+0") < expected_loss("60+0")


def test_a_person_in_two_time_classes_counts_once():
    blitz = drawn(30, 8)
    rapid = with_columns(drawn(30, 8, control="600+0"), {"game_id": np.arange(240).astype(str)})
    players, threshold = ranked(screened(blitz, rapid))
    assert (len(players), threshold.players) == (60, 30)
    assert (
        threshold.by_chance == pytest.approx(60 * p_values(threshold.score)) == pytest.approx(0.12)
    )


def test_the_threshold_tightens_and_q_values_are_benjamini_hochbergs():
    from scipy.stats import false_discovery_control

    small, large = Threshold.for_sweep(20), Threshold.for_sweep(10**6)
    assert 2.5 < small.score < 5 < large.score and large.by_chance == pytest.approx(0.5)
    scores = np.random.default_rng(0).normal(1, 1.5, 99)
    assert q_values(np.append(scores, np.nan))[:-1] == pytest.approx(
        false_discovery_control(p_values(scores))
    )


def test_the_deep_stage_counts_for_half_where_it_has_a_reference():
    first = with_columns(screened(drawn(3, 6)), {"score": [5.0, 4.0, 1.0]})
    deep = with_columns(
        first[:2], {"score": [1.0, 0.0], "z_top1": [2.0, None], "z_top3": [2.0, None]}
    )
    both = with_deep_analysis(first, deep.take([1, 0]))
    assert both["score"].to_pylist() == [3, 4, 1] and both["z_top3"].to_pylist() == [2, None, None]


def test_after_triage_only_stockfishs_score_flags_and_at_everyones_threshold():
    first = with_columns(screened(drawn(1000, 6)), {"score": [9.0] * 3 + [0.0] * 997})
    scores = dict.fromkeys(("score", "screen_score"), (3.0, 5.0))
    players, threshold = ranked(with_analysis(first, with_columns(first[:2], scores)))
    assert threshold.players == 1000 and players["score"].to_pylist()[:3] == [5, 3, 9]
    assert players["flagged"].to_pylist() == [True] + [False] * 999


def test_measures_against_their_definitions():
    games = scored(SAMPLE.read_text(), engine="deep", nodes=1500)
    moves, checked = move_evidence(games).to_pandas(), 0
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
            for lines, name in enumerate(["top1", *(f"{n}_value" for n in OF_LINES)], 1):
                hits = [game["moves"][ply] in game["line_moves"][ply][:lines] for ply in judged]
                assert game[f"white_{name}"] == pytest.approx(np.mean(hits))
            own = moves[(moves.game_id == game["game_id"]) & (moves.ply % 2 == 1)]
            assert list(own.ply - 1) == judged
            excess, variance = (
                (own.move == own.best_move) - own.chance,
                own.chance * (1 - own.chance),
            )
            assert game["white_top1_value"] == pytest.approx(
                excess.sum() / variance.sum() ** 0.5, abs=0.02
            )
            assert game["white_expected_loss"] == pytest.approx(own.expected_loss.mean(), abs=0.1)
    found = moves[moves.move == moves.best_move]
    assert checked and (found.evidence > 0).all() and found.evidence.corr(found.chance) < -0.8
    assert (moves.evidence[(moves.loss > 150) & (moves.move != moves.best_move)] < 0).all()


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
    with stockfish_helper() as search:
        swaps = Swaps(games.filter(games["start_fen"].is_null()), Budget(2_400), search)
        players = swaps.players(1)
        honest, helped = (swaps.sides(players, 1, h) for h in (None, HABITS["whole games"]))
    assert np.nanmean(floats(helped["hard_moves_value"]) - floats(honest["hard_moves_value"])) > 0.3
    assert swaps.sides(players, 1).equals(honest)
    assert (
        np.nanmean(floats(helped["engine_style_value"]) - floats(honest["engine_style_value"])) > 0
    )


@pytest.mark.slow
@pytest.mark.skipif(not helper_path(), reason="needs ethereal-chess")
def test_help_that_is_played_out_wins_the_game():
    opening = "e4 e5 Nf3 Nc6 Bc4 Bc5 c3 Nf6 d3 d6"
    games = scored(pgn(1, opening, WhiteElo=1400, BlackElo=1400, Result="0-1"))
    with helper() as search:
        text = played_out(games, [(0, 0)], search)
    (game,) = read_games(text).to_pylist()
    assert game["result"] == "1-0" and game["plies"] > 20
