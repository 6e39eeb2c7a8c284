import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from plyscore import CalibrationWarning, score_games
from plyscore.games.columns import with_columns
from plyscore.jobs.errors import CallError, JobError
from tests.jobs.pages import printed_sheets
from tests.leagues import league, scored, scored_folder
from tests.support import in_process


def versions(out):
    return json.loads((out / "strength-model.json").read_text())["versions"]


def test_month_after_month(tmp_path):
    out, january = tmp_path / "out", scored_folder(tmp_path / "january", league())
    in_process("calibrate", january, "--out", out)
    (first,), written = versions(out), (out / "strength-model.json").read_bytes()
    estimated = sum(len(scored(league())[f"{c}_ase"].drop_null()) for c in ("white", "black"))
    assert (first["pool"], first["engine"]["name"]) == ("lichess", "embedded")
    assert first["samples"]["sides"] == estimated > 1900
    assert first["held_out"]["mae"] < 0.85 * first["held_out"]["mae_of_mean"] and first["reference"]
    assert (out / "version-1.html").read_text().count("data:image/png") == 3

    in_process(
        "calibrate", scored_folder(tmp_path / "copy", league(), files=3), january, "--out", out
    )
    assert (out / "strength-model.json").read_bytes() == written

    inflated = {
        f"{c}_elo": pa.compute.add(scored(league())[f"{c}_elo"], pa.scalar(100, pa.int16()))
        for c in ("white", "black")
    }
    in_process(
        "calibrate",
        scored_folder(tmp_path / "february", with_columns(scored(league()), inflated)),
        "--out",
        out,
    )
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
        in_process("calibrate", scored_folder(tmp_path / name, games), "--out", tmp_path / "out")
    drift = versions(tmp_path / "out")[1]["drift"]["by_time_class"]["rapid"]
    assert drift["mean"] > 50 and abs(drift["like_for_like"]) < 20
    page.goto((tmp_path / "out/version-2.html").as_uri())
    expect(page.locator("#versions tr").nth(1)).to_contain_text("<january>")
    expect(page.locator("#versions tr").nth(2)).to_contain_text("default")
    cells = page.locator("#drift tr", has_text="rapid").locator("td")
    expect(cells.nth(4)).to_have_text(f"{drift['like_for_like']:+.0f}")
    assert printed_sheets(page) <= 3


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
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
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
    assert {file: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before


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
