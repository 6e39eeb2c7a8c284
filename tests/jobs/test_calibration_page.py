"""The page that `calibrate` writes, in headless Chromium."""

import json

import pyarrow.parquet as pq
from playwright.sync_api import expect

from plyscore.jobs.commands.calibrate.page import calibration_page
from plyscore.strength.calibration.versions import read_versions
from tests.jobs.pages import scrolls_sideways
from tests.leagues import league, scored_folder
from tests.support import in_process


def test_each_plot_is_explained(reference, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((reference / "version-1.html").as_uri())
    expect(page.locator(".plot img")).to_have_count(3)
    explanations = ["should fall from left to right", "dashed line", "should stay near 0"]
    expect(page.locator(".plot p")).to_contain_text(explanations)
    expect(page.locator(".plot li").first).to_contain_text("Hard moves: finding the engine's move")
    assert not scrolls_sideways(page)


def test_a_drift_that_rounds_to_zero_has_no_sign(tmp_path, page):
    for seed in (0, 1):
        games = scored_folder(tmp_path / f"in{seed}", league(seed=seed))
        in_process("calibrate", games, "--out", tmp_path / "out")
    document = json.loads((tmp_path / "out/strength-model.json").read_text())
    drift = document["versions"][1]["drift"]
    drift["mean"] = -0.4
    drift["by_time_class"]["rapid"] |= {"mean": -0.4, "like_for_like": -0.2}
    versions = read_versions(json.dumps(document))
    sample = pq.read_table(tmp_path / "out/samples/version-2.parquet")
    page.set_content(calibration_page(versions, sample, None).decode())
    cells = page.locator("#drift td").all_inner_texts()
    assert cells.count("0") == 4 and not {"-0", "+0"} & set(cells)
