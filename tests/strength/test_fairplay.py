"""The statistics of a sweep's first stage, and the verdicts that follow from any stage."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import false_discovery_control

from plyscore import score_games
from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.strength.calibration.references import MEASURES, TIMING
from plyscore.strength.calibration.versions import Setting, shipped_versions
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.judge_model import judge_model
from plyscore.strength.fairplay.measures import CHOICES, with_measures
from plyscore.strength.fairplay.reference import observed
from plyscore.strength.fairplay.screen import Screen, swept_sides
from plyscore.strength.fairplay.settled import with_judged_ratings
from plyscore.strength.fairplay.threshold import Threshold, p_values, q_values
from plyscore.strength.fairplay.verdicts import Verdicts
from tests.leagues import QUIET_GAME, pgn, scored
from tests.support import SAMPLE, needs_shared, shared_pgn

STANDARD = {v.pool: v for v in shipped_versions() if v.engine.nodes == 2_400 and v.reference}
BASELINE = Baseline(shipped_versions(), STANDARD["fide"].engine, STANDARD["fide"].reference.model)
NEW_ACCOUNT = [1500, 1740, 1890, 1980, 2040, 2085, 2120, 2145, 2165, 2180]
AT_A_BOARD = {"pool": "fide", "control": "5400+30"}


def drawn(players, games, lift=0, results=0, times=0, pool="lichess", control="300+0", seed=0):
    """Sides of 20 judged moves that follow the shipped reference, apart from what is added."""
    rng = np.random.default_rng(seed)
    count = players * games
    names = np.char.add(f"{seed}-", np.arange(players).repeat(games).astype(str))
    tags = {"White": "a", "WhiteElo": 1700, "BlackElo": 1700, "TimeControl": control}
    columns = {
        "player": names,
        "player_id": names,
        "source_index": np.arange(count),
        "game_id": np.char.add(f"{seed}-", np.arange(count).astype(str)),
        "run": np.zeros(count, int),
        "pool": pa.array([pool] * count, pa.string()),
        "plies": np.full(count, 80),
        "eligible_plies": np.full(count, 20),
        "points": np.arange(count) % 2.0,
        "loss": np.full(count, 30.0),
    }
    columns |= {f"{measure}_count": np.full(count, 20.0) for measure in MEASURES}
    sides = with_columns(swept_sides(scored(pgn(1, **tags))).take(np.zeros(count, int)), columns)
    reference = STANDARD[pool or "lichess"].reference
    for measure, observations in observed(sides).items():
        if measure in reference.norms:
            share = reference.persistence(measure)
            z = rng.normal(0, share**0.5, players).repeat(games)
            z += rng.normal(0, (1 - share) ** 0.5, count)
            added = results if measure == "results" else times if measure in TIMING else lift
            z += np.tile(np.broadcast_to(added, games), players)
            mean, sd = reference.norms[measure].trend.expectation(observations)
            sides = with_columns(sides, {f"{measure}_value": mean + sd * z})
    return sides


def with_tags(sides, tags):
    return with_columns(sides, {"elo": pa.array(np.resize(tags, len(sides)), pa.int16())})


def verdicts_on(sides, field=None, baseline=BASELINE):
    sample = with_judged_ratings(sides if field is None else field)
    screen = Screen.fitted(baseline, sample.filter(~np.array(sample["unsettled"])))
    return Verdicts.of(screen.rows(sides)[0].players)


def swept(*parts, **options):
    """The players of the last part, in a sweep of all the parts."""
    players, order = verdicts_on(pa.concat_tables(parts), **options).final()
    found = players.take(order).to_pandas()
    return found[found.player.isin(parts[-1]["player"].to_pylist())]


@pytest.mark.parametrize(
    ("players", "games", "options"),
    [
        (1500, 5, {}),
        (1500, 20, {"lift": 0.4}),
        (300, 400, {}),
        (600, 9, AT_A_BOARD),
        (600, 11, {"pool": "chesscom", "lift": -0.4}),
    ],
)
def test_honest_signals_are_standard_in_any_field_and_history(players, games, options):
    found = swept(drawn(players, games, **options))
    assert abs(found.z_level.mean()) < 0.1 and 0.9 < found.z_level.std() < 1.1
    for name, z in found.filter(regex="^z_").dropna(axis=1).items():
        assert (-1.4 if name == "z_change" else -0.3) < z.mean() < 0.3 and z.std() < 1.15, name
    assert (found.score > 2.33).mean() < 0.015 and found.flagged.sum() <= 1
    assert found.not_judged.isna().all()


@needs_shared
def test_real_honest_players_are_standard_too():
    """The drawn players follow the code's own model, so only real ones can show it to be wrong."""
    games = score_games(shared_pgn("test/players"), engine="embedded", pool="lichess")
    sides = swept_sides(games)
    sides = with_columns(sides, {"run": np.zeros(len(sides), int)})
    found = swept(sides, baseline=BASELINE._replace(engine=Setting(name="embedded")))
    judged = found[found.judged_games >= 10]
    assert len(judged) > 150
    assert abs(judged.z_level.mean()) < 0.25
    assert 0.85 < judged.z_level.std() < 1.15
    assert found.flagged.sum() <= 2


def test_a_tenth_of_a_field_cannot_hide():
    honest = drawn(180, 16)
    cheats = drawn(20, 16, np.arange(16) % 2 * 3.0, seed=1)
    together = swept(honest, cheats)
    assert together.flagged.mean() >= 0.95
    assert together.z_level.mean() > swept(cheats, field=honest).z_level.mean() - 0.3


@pytest.mark.parametrize("opponents", [0, 320])
def test_a_list_of_suspects_does_not_excuse_itself(opponents):
    suspects = drawn(20, 16, lift=2, seed=1)
    assert swept(drawn(opponents + 1, 1), suspects).flagged.mean() >= 0.9


def test_a_round_robin_over_the_board_gets_a_verdict():
    sides = pa.concat_tables([drawn(9, 9, **AT_A_BOARD), drawn(1, 9, 3, seed=1, **AT_A_BOARD)])
    found = swept(sides)
    assert found.player.iloc[0] == "1-0"
    assert list(found.status) == ["flagged"] + ["not_flagged"] * 9


def test_two_levels_and_a_change():
    alternate, later, stopped = (
        swept(drawn(900, 16), drawn(60, len(lift), lift * 3.0, seed=1))
        for lift in (np.arange(16) % 2, np.arange(16) // 8, np.arange(54) < 14)
    )
    assert min(alternate.flagged.mean(), later.flagged.mean()) > 0.85
    assert stopped.flagged.mean() > 0.75
    assert alternate.z_two_levels.mean() > 2 > alternate.z_change.mean()
    assert later.z_change.mean() > 3


def test_judged_moves_are_counted_and_no_one_game_makes_a_case():
    def brilliant(games, moves, plies):
        columns = {"hard_moves_count": float(moves), "plies": plies}
        sides = drawn(5, games, lift=9, seed=1)
        return with_columns(sides, {name: [v] * len(sides) for name, v in columns.items()})

    field = drawn(100, 8)
    assert swept(field, brilliant(3, 20, 80)).flagged.all()
    assert swept(field, brilliant(10, 4, 40)).flagged.all()
    assert set(swept(field, brilliant(9, 4, 40)).status) == {"screened"}
    assert set(swept(field, brilliant(1, 90, 220)).status) == {"screened"}
    assert set(swept(field, brilliant(1, 20, 80)).not_judged) == {"too_few_games"}
    assert swept(field, drawn(200, 12, lift=[9] + [0] * 11, seed=1)).flagged.mean() < 0.05


def test_results_support_a_flag_but_never_make_one():
    field = drawn(900, 16)
    winners = swept(field, drawn(40, 16, results=9, seed=1))
    assert winners.z_results.min() > 5 and not winners.flagged.any()
    plain, backed = (swept(field, drawn(40, 16, 0.8, results, seed=1)) for results in (0, 2))
    assert backed.score.mean() > plain.score.mean() + 0.4


def test_move_times_only_describe():
    usual, even = (swept(drawn(200, 16), drawn(9, 16, times=n, seed=1)) for n in (0, 3))
    assert even.z_even_times.min() > 2 and list(even.score) == list(usual.score)


def test_no_engine_scores_no_flag():
    sides = pa.concat_tables([drawn(100, 16), drawn(5, 16, lift=5, results=3, seed=1)])
    unscored = {name: pa.nulls(len(sides), pa.float64()) for name in ("hard_moves_value", "loss")}
    found = swept(with_columns(sides, unscored))
    assert found.score.iloc[4] > 5 and found.q_value.isna().all()
    assert set(found.status) == {"screened"} and set(found.stage) == {"no_engine"}


def test_a_shallow_judge_clears_only_those_whom_it_could_have_caught():
    sides = with_tags(drawn(2, 16), [1700] * 16 + [2400] * 16)
    found = swept(sides).set_index("elo").status
    assert dict(found) == {1700: "not_flagged", 2400: "screened"}


def test_detectable_help_is_flagged_about_four_times_in_five():
    field = drawn(300, 16)
    share = swept(field).detectable_help.median()
    lift = share * judge_model().help_effect.of_games(20, np.array([1700]), 2_400)
    assert 0.7 < swept(drawn(150, 16, lift, seed=1), field=field).flagged.mean() < 0.95
    assert swept(drawn(300, 4)).detectable_help.median() > 1.4 * share
    assert swept(with_tags(drawn(2, 16), [2400])).detectable_help.isna().all()


def test_help_is_not_called_detectable_in_games_too_few_for_any_flag():
    def final_among(people, sides):
        players, _ = Verdicts.of(verdicts_on(sides, field=field).players, among=people).final()
        return players.to_pandas()

    field = with_tags(drawn(300, 3), [1000])
    always_helped = with_tags(drawn(20, 3, lift=9, results=3, seed=1), [1000])
    in_a_small_sweep = final_among(100, always_helped)
    assert in_a_small_sweep.flagged.all() and (in_a_small_sweep.detectable_help < 1).all()
    on_a_site = final_among(1_000_000, always_helped)
    assert not on_a_site.flagged.any() and (on_a_site.detectable_help > 1).all()


def test_a_forfeit_or_a_casual_game_is_no_result():
    tags = {"WhiteElo": 2000, "BlackElo": 2350}
    text = pgn(1, QUIET_GAME, **tags) + pgn(2, "1. e4", **tags)
    text += pgn(3, QUIET_GAME, Event="Casual Rapid game", **tags)
    played, forfeit, casual = with_measures(scored(text))["white_results_value"].to_pylist()
    assert played > 1 and forfeit is None and casual is None


def test_a_game_with_no_tag_is_given_no_rating_beside_a_jump():
    sides = drawn(1, 7)
    tags = pa.array([2400, 2400, 2400, 2400, None, 2510, 2512], pa.int16())
    judged = with_judged_ratings(with_columns(sides, {"elo": tags}))["judged_elo"]
    assert judged.is_null().equals(pa.chunked_array([tags.is_null()]))


def test_a_step_in_the_rating_hides_nobody():
    cheats = with_tags(drawn(20, 16, lift=3, seed=1), [1600] + [1700] * 15)
    found = swept(drawn(200, 16), cheats)
    assert set(found.unsettled_games) == {12} and found.flagged.all()


def test_a_new_account_is_judged_against_the_highest_that_it_may_be():
    # They play as a 2200 does, whatever the tags say.
    lifts = (2200 - np.array(NEW_ACCOUNT)) * 0.0016
    strong = drawn(40, 10, lift=lifts, seed=1)
    new, settled = (swept(drawn(200, 10), with_tags(strong, t)) for t in (NEW_ACCOUNT, [1700]))
    assert set(new.unsettled_games) == {10} and set(new.judged_elo) == {2180}
    assert abs(new.z_level.mean()) < 0.4 and new.z_level.mean() < settled.z_level.mean() - 0.5


@pytest.mark.parametrize(
    ("tags", "judged"),
    [
        ([2000, 2008, 1990, 2030, 2055, 2040], [2000, 2008, 1990, 2030, 2055, 2040]),
        ([2000, 2005, 2000, 1995, 2110, 2170, 2200, 2205], [2000, 2005, 2000, *[2205] * 5]),
        ([*NEW_ACCOUNT, 2185, 2180, 2188, 2190], [*[2190] * 12, 2188, 2190]),
    ],
)
def test_the_course_of_the_tags_shows_which_were_not_settled(tags, judged):
    sides = with_judged_ratings(with_tags(drawn(1, len(tags)), tags))
    assert sides["judged_elo"].to_pylist() == judged


@pytest.mark.parametrize(("points", "highest"), [([1.0] * 8, 2900), ([1.0, 0.0] * 4, 1929)])
def test_a_rating_that_never_settles_may_be_as_high_as_its_results_allow(points, highest):
    sides = with_columns(drawn(1, 8), {"unsettled": [True] * 8, "points": points})
    assert set(with_judged_ratings(sides)["judged_elo"].to_pylist()) == {highest}


def test_fides_raising_of_low_ratings_is_no_jump():
    days = pa.array(np.repeat(np.array(["2024-01", "2024-04"], "datetime64[ms]"), 2))
    sides = drawn(1, 4, **AT_A_BOARD)
    sides = with_columns(sides, {"played_at": days.cast(sides["played_at"].type)})
    steady = with_judged_ratings(with_tags(sides, [1400, 1400, 1640, 1640]))
    assert steady["judged_elo"].to_pylist() == [1400, 1400, 1640, 1640]
    provisional = with_columns(sides, {"unsettled": [True, False, False, False]})
    judged = with_judged_ratings(with_tags(provisional, [1380, 1400, 1640, 1640]))["judged_elo"]
    assert judged.to_pylist() == [1400, 1400, 1640, 1640]


def test_rating_needed_is_where_the_flag_ends():
    found = swept(drawn(200, 16), drawn(30, 16, lift=1.3, seed=1))
    flagged = found[found.flagged]
    assert 10 < len(flagged) < 30 and found.rating_needed[~found.flagged].isna().all()
    assert flagged.rating_needed.min() > 1700 and flagged.rating_needed.corr(flagged.score) > 0.9


def test_rating_needed_counts_the_play_that_is_over_a_games_cap():
    near_the_cap, far_over = (swept(drawn(200, 4), drawn(1, 4, lift, seed=1)) for lift in (6, 9))
    assert near_the_cap.z_level.item() == pytest.approx(far_over.z_level.item())
    assert near_the_cap.rating_needed.item() > 3000
    assert far_over.rating_needed.item() == 3200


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
    found = swept(drawn(200, 16, lift=3, pool=None))
    assert set(found.not_judged) == {"no_pool"} and set(found.status) == {"not_judged"}
    assert found.score.isna().all() and found["rank"].isna().all()


def test_another_engines_reference_is_trusted_less():
    far = BASELINE._replace(engine=Setting(name="Stockfish 17", nodes=20_000, lines=1))
    own, borrowed = (
        swept(drawn(50, 40, lift=1), field=drawn(200, 5), baseline=baseline).z_level.mean()
        for baseline in (BASELINE, far)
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


def test_a_person_in_four_time_classes_has_one_verdict():
    controls = "60+0", "300+0", "600+0", "1800+0"
    parts = [drawn(3, 1 + (each == "600+0"), lift=3, control=each, seed=1) for each in controls]
    found = swept(drawn(100, 8), pa.concat_tables(parts))
    assert len(found) == 3 and found.flagged.all()
    assert set(found.games) == {5} and set(found.time_class) == {"rapid"}


def test_the_threshold_tightens_and_q_values_are_benjamini_hochbergs():
    small, large = Threshold.for_sweep(20), Threshold.for_sweep(10**6)
    assert 2.5 < small.score < 5 < large.score and large.by_chance == pytest.approx(0.5)
    scores = np.random.default_rng(0).normal(1, 1.5, 99)
    expected = false_discovery_control([*p_values(scores), 1, 1])[:-2]
    assert q_values(np.append(scores, np.nan), 101)[:-1] == pytest.approx(expected)


def test_a_later_stage_replaces_the_verdict_and_keeps_everyones_threshold():
    first = verdicts_on(pa.concat_tables([drawn(997, 6), drawn(3, 6, lift=9, seed=1)]))
    cheats = first.players.filter(first.is_flagged).sort_by("player_id")
    later = {"score": [1.0, 4.0], "stage": ["search"] * 2}
    players, order = first.revised(with_columns(cheats[:2], later)).final()
    found = players.take(order).to_pandas().set_index("player")
    assert len(cheats) == 3 and set(found.threshold) == {round(Threshold.for_sweep(1000).score, 3)}
    assert list(found.index[found.flagged]) == ["1-2", "1-1"] and found.score["1-0"] == 1


def test_measures_against_their_definitions():
    games = scored(SAMPLE.read_text(), engine="deep", nodes=1500)
    moves, checked = move_evidence(games).to_pandas(), 0
    for game in with_measures(games).to_pylist():
        before = [game["start_eval"], *game["evals"]]
        judged = [
            ply
            for ply in range(20, game["plies"], 2)
            if game["eligible"][ply]
            and abs(before[ply]) <= 400
            and game["best_moves"][ply][2:4] != game["moves"][ply - 1][2:4]
        ]
        if judged and not game["start_fen"]:
            checked += 1
            for lines, name in enumerate(CHOICES, 1):
                hits = [game["moves"][ply] in game["line_moves"][ply][:lines] for ply in judged]
                assert game[f"white_{name}"] == pytest.approx(np.mean(hits))
            own = moves[(moves.game_id == game["game_id"]) & (moves.colour == "white")]
            assert list(own.ply - 1) == judged
            assert game["white_expected_top1"] == pytest.approx(own.chance.mean(), abs=0.002)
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
