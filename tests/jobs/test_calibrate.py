import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from plyscore import CalibrationWarning, score_games
from plyscore.games.columns import with_columns
from plyscore.jobs.commands.calibrate import frame
from plyscore.jobs.errors import CallError, DriftError, JobError
from tests.cluster.commands import IN_MANY_GROUPS, on_cluster
from tests.jobs.pages import printed_sheets
from tests.leagues import in_many_groups, league, scored, scored_folder
from tests.support import ROOT, in_process, plyscore


def versions(out):
    return json.loads((out / "strength-model.json").read_text())["versions"]


def files_in(out):
    return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}


def rated_higher(games, points):
    gain = pa.scalar(points, pa.int16())
    ratings = {name: pa.compute.add(games[name], gain) for name in ("white_elo", "black_elo")}
    return with_columns(games, ratings)


def test_month_after_month(tmp_path):
    out, january = tmp_path / "out", scored_folder(tmp_path / "january", league())
    in_process("calibrate", january, "--out", out)
    (first,), written = versions(out), (out / "strength-model.json").read_bytes()
    estimated = sum(len(scored(league())[f"{c}_ase"].drop_null()) for c in ("white", "black"))
    assert (first["pool"], first["engine"]["name"]) == ("lichess", "embedded")
    assert first["samples"]["sides"] == estimated > 1900
    assert first["held_out"]["mae"] < 0.85 * first["held_out"]["mae_of_mean"] and first["reference"]
    made_by = pq.read_schema(out / "samples/version-1.parquet").metadata[b"plyscore"]
    assert json.loads(made_by)["engines"][0]["name"] == "embedded"
    assert (out / "version-1.html").read_text().count("data:image/png") == 3

    in_process(
        "calibrate", scored_folder(tmp_path / "copy", league(), files=3), january, "--out", out
    )
    assert (out / "strength-model.json").read_bytes() == written

    february = scored_folder(tmp_path / "february", rated_higher(scored(league()), 100))
    in_process("calibrate", february, "--out", out)
    assert versions(out)[0] == first
    assert versions(out)[1]["drift"]["mean"] == pytest.approx(100, abs=3)
    assert pd.read_parquet(out / "samples").version.value_counts().to_dict() == {1: 2000, 2: 2000}
    old, new = (
        score_games(league(2, 1), engine="embedded", calibration=f"{out}{end}")["white_strength"][
            0
        ].as_py()
        for end in ("/strength-model.json@1", "")
    )
    assert new - old == pytest.approx(100, abs=5)
    assert not (out / "_work").exists()


def test_a_change_in_who_plays_is_no_like_for_like_drift(tmp_path, page):
    everyone = scored(league(400, 10))
    stronger = everyone.filter(pa.compute.field("white_elo") > 1500)
    for name, games in {"<january>": everyone, "february": stronger}.items():
        month = scored_folder(tmp_path / name, games)
        in_process("calibrate", month, "--out", tmp_path / "out", "--most-drift", 10)
    drift = versions(tmp_path / "out")[1]["drift"]["by_time_class"]["rapid"]
    assert drift["mean"] > 50 and abs(drift["like_for_like"]) < 20
    page.goto((tmp_path / "out/version-2.html").as_uri())
    expect(page.locator("#versions tr").nth(1)).to_contain_text("<january>")
    expect(page.locator("#versions tr").nth(2)).to_contain_text("default")
    cells = page.locator("#drift tr", has_text="rapid").locator("td")
    expect(cells.nth(4)).to_have_text(f"{drift['like_for_like']:+.0f}")
    _, low, high = versions(tmp_path / "out")[1]["drift"]["unshrunk"]["rapid"]
    expect(cells.nth(7)).to_contain_text(f"({low:+.0f} to {high:+.0f})")
    assert printed_sheets(page) <= 3


@pytest.fixture
def calibrated(reference, tmp_path):
    """An OUT whose one version was fitted to `league()`."""
    return shutil.copytree(reference, tmp_path / "out", ignore=shutil.ignore_patterns("in"))


@pytest.mark.parametrize("points", [150, -150])
def test_a_sure_drift_is_refused_until_it_is_accepted(calibrated, tmp_path, capsys, points):
    month = scored_folder(tmp_path / "month", rated_higher(scored(league(seed=1)), points))
    command = "calibrate", month, "--out", calibrated
    before = files_in(calibrated)
    with pytest.raises(DriftError, match=r"from version 1 is surely over 50 points: rapid"):
        in_process(*command, "--most-drift", 50)
    assert files_in(calibrated) == before

    in_process(*command, "--most-drift", 150, "--json")
    events = {
        event["event"]: event for event in map(json.loads, capsys.readouterr().out.splitlines())
    }
    interval = events["drift"]["by_time_class"]["rapid"]
    assert interval["low"] < points < interval["high"] and not events["drift"]["too_large"]
    assert events["summary"]["version"] == 2
    in_process(*command, "--most-drift", 50)
    assert "Nothing to add" in capsys.readouterr().out


def test_a_scheduler_sees_the_alarm(calibrated, tmp_path):
    month = scored_folder(tmp_path / "month", rated_higher(scored(league()), 100))
    done = plyscore("calibrate", month, "--out", calibrated, "--most-drift", 90, "--json", status=3)
    drift, error = map(json.loads, done.stdout.splitlines())
    assert (drift["event"], drift["from_version"], drift["too_large"]) == ("drift", 1, ["rapid"])
    # The two samples have the same games, so their errors cancel.
    assert list(drift["by_time_class"]["rapid"].values()) == pytest.approx([100] * 3, abs=1)
    assert (error["event"], error["exit_status"]) == ("error", 3)


def test_a_drift_that_cannot_be_judged_does_not_pass(calibrated, tmp_path, capsys):
    few = scored_folder(tmp_path / "few", league(28, 20, seed=1))
    with pytest.raises(JobError, match="no time class has 30 players"):
        in_process("calibrate", few, "--out", calibrated, "--most-drift", 500)
    (calibrated / "samples/version-1.parquet").unlink()
    command = "calibrate", scored_folder(tmp_path / "month", league(60, 3)), "--out", calibrated
    with pytest.raises(JobError, match=r"no interval.*version-1\.parquet"):
        in_process(*command, "--most-drift", 500)
    in_process(*command)
    assert "has no interval" in capsys.readouterr().err and len(versions(calibrated)) == 2
    for wrong in (["nan"], [-1], [5, "--method", "reference"]):
        with pytest.raises(CallError, match="--most-drift"):
            in_process(*command, "--most-drift", *wrong)


@pytest.mark.parametrize("release", ["version-1", "version-3"])
def test_a_released_calibration_has_its_drift_judged(tmp_path, release):
    out = shutil.copytree(ROOT / "tests/released" / release / "calibration", tmp_path / "out")
    month = scored_folder(tmp_path / "month", rated_higher(scored(league()), 400))
    with pytest.raises(DriftError):
        in_process("calibrate", month, "--out", out, "--most-drift", 100)


def test_only_the_games_of_the_sample_are_measured(tmp_path, monkeypatch):
    in_many_groups(monkeypatch)
    games = scored(league())
    measured = []
    with_measures = frame.measures.with_measures

    def counting(some):
        measured.extend(some["game_id"].to_pylist())
        return with_measures(some)

    monkeypatch.setattr(frame.measures, "with_measures", counting)
    month = scored_folder(tmp_path / "month", games, files=5)
    in_process("calibrate", month, "--population", month, "--out", tmp_path, "--per-stratum", 30)
    sample = pd.read_parquet(tmp_path / "samples")
    assert sorted(measured) == sorted(set(sample.game_id)) and len(measured) < len(games) / 3
    assert sample.weight.sum() == pytest.approx(2 * len(games))

    by_id = with_measures(games).to_pandas().set_index("game_id")
    for colour, sides in sample.groupby("colour"):
        expected = by_id.loc[sides.game_id]
        assert list(sides.player) == list(expected[colour])
        for name in ("elo", "ase", "engine_style_value"):
            np.testing.assert_allclose(sides[name], expected[f"{colour}_{name}"], atol=1e-5)


@pytest.mark.slow
def test_ray_draws_the_same_sample(tmp_path, nodes):
    month = scored_folder(tmp_path / "month", league(), files=3)
    command = "calibrate", month, "--per-stratum", 60, "--out"
    in_process(*command, tmp_path / "here")
    on_cluster(nodes, *command, tmp_path / "on-ray", first=IN_MANY_GROUPS)
    here, on_ray = (pd.read_parquet(tmp_path / name / "samples") for name in ("here", "on-ray"))
    pd.testing.assert_frame_equal(on_ray, here, atol=1e-4)
    assert len(here) < 1000


def test_the_same_games_make_a_version_for_each_pool(tmp_path):
    text = league(60, 3).replace("https://lichess.org/", "Hall ")
    for pool in ("lichess", "chesscom"):
        games = scored_folder(tmp_path / pool, scored(text, pool=pool))
        in_process("calibrate", games, "--out", tmp_path)
    assert [version["pool"] for version in versions(tmp_path)] == ["lichess", "chesscom"]


def test_a_populations_old_fide_ratings_are_converted_as_the_samples_are(tmp_path):
    text = league(60, 3).replace("https://lichess.org/", "Hall ").replace('"2025', '"2022')
    games = scored_folder(tmp_path / "in", scored(text, pool="fide"))
    in_process("calibrate", games, "--out", tmp_path / "alone")
    in_process("calibrate", games, "--out", tmp_path / "both", "--population", games)
    alone, both = (versions(tmp_path / name)[0]["scale"] for name in ("alone", "both"))
    assert alone == both


def test_bots_unrated_games_and_other_pools_are_left_out(tmp_path):
    others = [
        league(10, 2, seed, first_game=seed * 10_000).replace(old, new)
        for seed, old, new in [
            (1, "[White ", '[BlackTitle "BOT"]\n[White '),
            (2, "[White ", '[Event "Casual Rapid game"]\n[White '),
            (3, "lichess.org/", "www.chess.com/game/live/"),
        ]
    ]
    in_process(
        "calibrate",
        scored_folder(tmp_path / "in", league(60, 3) + "".join(others)),
        "--out",
        tmp_path,
        "--per-player",
        2,
    )
    sample = pd.read_parquet(tmp_path / "samples")
    assert sample.player.str.startswith("p0-").all() and set(sample.player.value_counts()) == {2}


def test_refusals_leave_the_file_untouched(tmp_path):
    out, games = tmp_path / "out", scored(league())
    in_process("calibrate", good := scored_folder(tmp_path / "good", league(60, 3)), "--out", out)
    before = files_in(out)
    rng = np.random.default_rng(0)

    def with_ratings(choices):
        return with_columns(
            games,
            {
                f"{c}_elo": rng.choice(choices, len(games)).astype("int16")
                for c in ("white", "black")
            },
        )

    for name, table, said in [
        ("few", games[:9], "20 samples, and there are 18"),
        ("none", games[:0], "there are 0"),
        ("flat", with_ratings([1400, 1600]), "3 rating levels"),
        ("noise", with_ratings(range(900, 2200)), "worse than guessing the mean"),
    ]:
        with pytest.raises(JobError, match=said):
            in_process("calibrate", scored_folder(tmp_path / name, table), "--out", out)
    off = scored_folder(tmp_path / "off", league(60, 3), engine="off")
    for inputs, said in [([good, off], "different engine settings"), ([off], "no move quality")]:
        with pytest.raises(CallError, match=said):
            in_process("calibrate", *inputs, "--out", out)
    assert files_in(out) == before


def test_pawnbooks_refit_and_a_reference_alone(tmp_path):
    in_process(
        "calibrate",
        scored_folder(tmp_path / "in", league()),
        "--out",
        tmp_path,
        "--method",
        "pawnbook",
    )
    in_process(
        "calibrate",
        scored_folder(tmp_path / "off", league(), engine="off"),
        "--out",
        tmp_path,
        "--method",
        "reference",
    )
    refit, alone = versions(tmp_path)
    assert alone["scale"] is None and list(alone["reference"]["norms"]) == [
        "network",
        "engine_style",
        "results",
    ]
    (game,), line = (
        score_games(league(2, 1), engine="embedded", calibration=str(tmp_path)).to_pylist(),
        refit["scale"],
    )
    assert game["white_strength"] == round(
        1600 - line["elo_per_ase"] * (game["white_ase"] - line["anchor_ase"])
    )


def test_a_calibration_is_not_applied_to_another_pools_games(tmp_path, capsys):
    elsewhere = league(60, 3).replace("lichess.org/", "www.chess.com/game/live/")
    in_process("calibrate", scored_folder(tmp_path / "in", league(60, 3)), "--out", tmp_path)
    (mixed := tmp_path / "mixed.pgn").write_text(league(2, 1, seed=4) + elsewhere)
    options = "--calibration", tmp_path
    in_process("score", mixed, "--out", out := tmp_path / "out", "--engine", "embedded", *options)
    assert capsys.readouterr().err.count("scale chesscom get no strength") == 1
    games = pd.read_parquet(out / "games").groupby("pool")
    assert games.white_strength.count().to_dict() == {"chesscom": 0, "lichess": 1}
    assert games.white_ase.count()["chesscom"] > 80

    for scored_by, given in [
        (out, ()),
        (scored_folder(tmp_path / "plain", mixed.read_text()), options),
    ]:
        in_process("players", scored_by, "--out", tmp_path / "people", *given)
        assert "scale chesscom get no strength" in capsys.readouterr().err
        assert pd.read_parquet(tmp_path / "people/players.parquet").strength.count() == 2
    with pytest.warns(CalibrationWarning, match="scale chesscom get no strength"):
        score_games(elsewhere, engine="embedded", calibration=tmp_path)
