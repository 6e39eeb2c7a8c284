"""A sweep's report and case files, in headless Chromium."""

import re
import shlex

import chess
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.jobs.pages import WIDTHS, assert_shows, printed_sheets, scrolls_sideways
from tests.leagues import HOSTILE, QUIET_GAME, pgn, scored_folder
from tests.support import SAMPLE, in_process, oracle_games, rated_pgn


@pytest.fixture
def report(swept, page):
    page.goto((swept / "report.html").as_uri())
    return page


def test_the_list_sorts_and_searches(report):
    expect(report.locator(".headline")).to_contain_text("Chance alone would flag")
    report.locator("#list th", has_text="Score").dblclick()
    scores = list(map(float, report.locator("#list td:nth-child(6)").all_inner_texts()))
    assert scores == sorted(scores) and len(scores) == 40
    report.get_by_label("Search for a player").fill("P2-3")
    expect(report.locator("#list tbody tr:visible")).to_have_count(11)
    report.get_by_label("Search for a player").fill(HOSTILE + "'")
    expect(report.locator("#nobody")).to_be_visible()
    assert shlex.split(report.locator("#command").inner_text())[-1] == f"--player={HOSTILE}'"


def test_back_returns_to_the_player_just_read(report):
    report.locator("#list a", has_text="plain").click()
    report.go_back()
    report.locator("#list a", has_text="onerror").click()
    expect(report.locator("#player")).to_contain_text("two levels")
    expect(report.locator(".games_marks path")).to_have_count(16)
    row = report.locator(".games tr", has=report.locator("a")).first
    headings = report.locator(".games th").all_inner_texts()
    figures = dict(zip(headings, row.locator("td").all_inner_texts(), strict=True))
    row.locator("a").click()
    own = report.locator(".estimates tr", has_text="Own rating").locator("td")
    expect(own.nth(1 + (figures["Colour"] == "black"))).to_have_text(figures["Own rating"])
    report.locator(".move").first.click()
    assert_shows(report, chess.Board("rnbqkbnr/pppppppp/8/8/8/5N2/PPPPPPPP/RNBQKB1R"))
    report.go_back()
    expect(report.locator("#player h1")).to_contain_text(HOSTILE)
    report.go_back()
    expect(report.locator("#list a", has_text="onerror")).to_be_focused()
    assert report.title() == "Fair-play sweep" and 1 <= printed_sheets(report) <= 2


def test_the_last_player_has_figures_and_a_command_for_a_case(report, swept):
    report.locator("#list td.text a").last.click()
    expect(report.locator(".games tbody tr")).to_have_count(16)
    _, *arguments = shlex.split(report.locator("#player code").inner_text())
    in_process(*arguments, "--deep", 0)
    out = swept.with_name(f"{swept.name}-case")
    (alone,), everyone = (pd.read_parquet(f / "players.parquet").player[-1:] for f in (out, swept))
    thresholds = (pd.read_parquet(f / "players.parquet").threshold[0] for f in (out, swept))
    assert len(set(thresholds)) == 1
    assert alone == everyone.item() and len(list(out.glob("cases/*.html"))) == 1


def test_a_case_stands_alone(swept, page):
    assert len(list(swept.glob("cases/*"))) == 2
    (file,) = swept.glob("cases/plain-*.html")
    assert not re.search('p2-\\d|onerror=\\\\?"doc', file.read_text())
    page.goto(file.as_uri())
    for words in ("../plain is flagged", "swept 329 games", "threshold of 2.95", "reason to look"):
        expect(page.locator("#case")).to_contain_text(words)
    players = pd.read_parquet(swept / "players.parquet").set_index("player")
    loss = page.locator(".figures tr", has_text="Loss").locator("td").all_inner_texts()
    assert loss[1:3] == [f"{players.loc['../plain', n]:.0f}" for n in ("loss", "expected_loss")]
    cells = page.locator(".figures tr", has_text="rating from the moves").locator("td")
    _, performance, account, _, note = cells.all_inner_texts()
    assert int(performance[:4]) > 1600 and account.startswith("1300") and note == "better"
    expect(page.locator(".games a")).to_have_count(16)
    expect(page.locator(".career svg")).to_have_count(2)
    assert 1 <= printed_sheets(page) <= 3
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        page.reload()
        assert not scrolls_sideways(page)


def test_a_long_history_has_the_performance_of_all_its_games(tmp_path, page, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.report._GAMES_IN_A_CASE", 10)
    tags = {"White": "Ann", "WhiteElo": 1800, "BlackElo": 1800}
    text = "".join(pgn(n, QUIET_GAME, Result=["1-0", "0-1"][n % 2], **tags) for n in range(40))
    scored = scored_folder(tmp_path / "in", text, engine="off")
    in_process("sweep", scored, "--out", tmp_path, "--player", "Ann", "--deep", 0)
    page.goto(next(tmp_path.glob("cases/*")).as_uri())
    cells = page.locator(".figures tr", has_text="rating from the results").locator("td")
    assert cells.all_inner_texts()[1] == "1780"  # an even score with White


def test_move_times_are_drawn_where_they_are_a_reason(tmp_path, page):
    moves = enumerate(QUIET_GAME.split() + ["Nf8", "Kh1", "N8d7", "Kg1"] * 4)
    even = " ".join(
        f"{move} {{[%clk 0:{9 - ply // 2 // 12}:{55 - ply // 2 % 12 * 5:02}]}}"
        for ply, move in moves
    )
    text = "".join(pgn(n, even, White="Ann", WhiteElo=1500) for n in range(8))
    scored = scored_folder(tmp_path / "in", text + rated_pgn(4), engine="off")
    in_process("sweep", scored, "--out", tmp_path, "--player", "Ann", "--deep", 0)
    page.goto(next(tmp_path.glob("cases/*")).as_uri())
    expect(page.locator("#case")).to_contain_text("unusually even time")
    expect(page.locator(".career", has_text="The time of each move")).to_be_visible()


@pytest.mark.slow
def test_telling_moves_are_confirmed_and_shallow_scores_mark_nothing(tmp_path, page):
    tags = {"White": "Bobby", "WhiteElo": 1000, "TimeControl": "300+0"}
    game = oracle_games(SAMPLE.read_text())[3]
    text = pgn(1, str(game.mainline_moves()), **tags)
    command = "sweep", scored_folder(tmp_path / "in", text, engine="standard"), "--out", tmp_path
    in_process(*command, "--player", "Bobby", "--deep", 0)
    (shallow,) = oracle_games((tmp_path / "games.pgn").read_text())
    assert not any(node.nags or "engine" in "".join(node.comments) for node in shallow.mainline())

    in_process(*command, "--player", "Bobby", "--nodes", 10_000)
    page.goto(next(tmp_path.glob("cases/*")).as_uri())
    captions = page.locator(".diagrams figcaption").all_inner_texts()
    assert len(captions) >= 2 and all(re.search(r"\. \S+! .* 1 time in \d+", c) for c in captions)
    labels = [re.search(r"\d+\. \S+", caption)[0] for caption in captions]
    expect(page.locator(".figures")).to_contain_text("Top 3")
    page.locator(".games a").click()
    expect(page.locator(".caption")).to_contain_text(labels[0])
    page.get_by_label("Next telling move").click()
    expect(page.locator(".caption")).to_contain_text(labels[1])
    expect(page.locator(".move", has_text="?")).to_have_count(0)
    expect(page.locator("#game .notes")).to_contain_text("at 150,000 nodes")
