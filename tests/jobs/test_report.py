"""A sweep's report and its search, in headless Chromium."""

import json
import re
import shlex

import chess
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.jobs.pages import WIDTHS, assert_shows, printed_sheets, scrolls_sideways
from tests.leagues import HOSTILE, QUIET_GAME, league, pgn, scored_folder
from tests.support import in_process, rated_pgn

NAMES = [
    "Jensen, Olga",
    "Jensen, Olgamaria",
    "Nowak, Łukasz",
    "Ødegård, Åse",
    "O’Neill, Seán",
    "Müller-Weiß, Jörg",
    "Tansy,T",
    "Лесков, Андрей",
]


@pytest.fixture
def report(swept, page):
    page.goto((swept / "report.html").as_uri())
    return page


def search(page, typed):
    page.get_by_label("Search for a player").fill(typed)


def names_found(page):
    return page.locator("td.name:visible")


def shown_command(page):
    return shlex.split(page.locator("#command-for-a-case code").inner_text())


def test_the_report_says_what_was_not_found(report, swept):
    players = pd.read_parquet(swept / "players.parquet")
    counts = players.status.value_counts()
    assert counts["flagged"] == 2 and counts["screened"] > 0
    expect(report.locator("#report .headline")).to_contain_text(
        f"40 players: 2 flagged, {counts['not_flagged']} not flagged, "
        f"{counts['screened']} only screened and 0 not judged"
    )
    expect(report.locator(".summary")).to_contain_text("not flagged is not cleared")
    expect(report.locator("#report")).to_contain_text("every further sweep adds to it")

    in_cell = players.query("1400 <= judged_elo < 1800").dropna(subset="detectable_help")
    assert set(in_cell.judged_games) <= set(range(10, 20))
    shown = report.locator("#help tr", has_text="1400 to 1799").locator("td").last.inner_text()
    assert int(shown.rstrip("%")) == pytest.approx(100 * in_cell.detectable_help.median(), abs=2.5)
    for width in WIDTHS:
        report.set_viewport_size({"width": width, "height": 700})
        assert not scrolls_sideways(report)


def test_the_list_sorts_and_searches(report):
    report.locator("#list th", has_text="Score").dblclick()
    scores = [float(text) for text in report.locator("#list td.score").all_inner_texts()]
    assert len(scores) == 40 and scores == sorted(scores)

    search(report, "P2-3")
    expect(names_found(report)).to_have_count(11)
    expect(report.locator("#command-for-a-case")).to_contain_text("case file for p2-3.")
    assert shown_command(report)[-1] == "--player=p2-3"
    search(report, "p2")
    expect(report.locator("#command-for-a-case")).to_contain_text("Search for one player")
    search(report, "onerror")
    expect(report.locator("#command-for-a-case a")).to_have_text(f"Open the case file of {HOSTILE}")
    search(report, "Zebedee")
    expect(report.locator("#nobody")).to_have_text("Nobody of that name was swept.")
    expect(report.locator("#report code")).to_have_count(0)


@pytest.mark.parametrize("most_listed", [1000, 1])
def test_search_finds_names_as_people_type_them(tmp_path, page, monkeypatch, most_listed):
    for module in ("screening", "findings"):
        monkeypatch.setattr(f"plyscore.jobs.commands.sweep.{module}.MOST_LISTED", most_listed)
    texts = [pgn(number, White=name) for number, name in enumerate([*NAMES, HOSTILE + "'"])]
    texts.append(pgn(99, White="Quill, Ansel", WhiteFideId=1503014))
    scored = scored_folder(tmp_path / "in", "".join(texts), engine="off")
    in_process("sweep", scored, "--out", tmp_path, "--deep", 0)
    page.goto((tmp_path / "report.html").as_uri())
    meant = {
        "Olga Jensen": "Jensen, Olga",
        "lukasz": "Nowak, Łukasz",
        "jensen,olga": "Jensen, Olga",
        "Odegard": "Ødegård, Åse",
        "O'Neill": "O’Neill, Seán",
        "Aase Oedegaard": "Ødegård, Åse",
        "sean o neill": "O’Neill, Seán",
        "odegaard": "Ødegård, Åse",
        "Joerg Mueller Weiss": "Müller-Weiß, Jörg",
        "Theo Tansy": "Tansy,T",
        "muller-weiss": "Müller-Weiß, Jörg",
        "андрей": "Лесков, Андрей",
        "onerror": HOSTILE + "'",
    }
    for typed, name in meant.items():
        search(page, typed)
        expect(page.locator("#command-for-a-case")).to_contain_text(f"for {name}.")
        assert shown_command(page)[-1] == f"--player={name}"
        row = page.locator("tr:visible", has=page.get_by_text(name, exact=True))
        expect(row).to_contain_text("not judged: too few moves")
    search(page, "FIDE 1503014")
    expect(names_found(page)).to_have_text(["Quill, Ansel (FIDE id 1503014)"])
    assert shown_command(page)[-1] == "--player=1503014"


def test_players_whom_the_report_has_no_room_for(tmp_path, page, monkeypatch):
    for module in ("screening", "findings"):
        monkeypatch.setattr(f"plyscore.jobs.commands.sweep.{module}.MOST_LISTED", 3)
    monkeypatch.setattr("plyscore.jobs.commands.sweep.findings._ROWS_AT_ONCE", 2)
    monkeypatch.setattr("plyscore.jobs.commands.sweep.lists.MOST_SEARCHABLE", 13)
    unrated = "".join(
        pgn(200 + number, QUIET_GAME + " Nf8 Kh1 N8d7 Kg1" * 9, White="Di") for number in range(3)
    )
    scored = scored_folder(tmp_path / "in", league(4, 8, first_game=100) + rated_pgn(5) + unrated)
    in_process("sweep", scored, "--out", tmp_path, "--deep", 0)

    players = pd.read_parquet(tmp_path / "players.parquet")
    assert list(players.status == "not_judged") == [False] * 4 + [True] * 11
    record = json.loads((tmp_path / "sweep.json").read_text())
    assert record["not_judged"] == {"no_rating": 1, "too_few_games": 10}
    counts = re.search(r"has 15 players: (.*?)\.", record["headline"])[1]
    assert sum(map(int, re.findall(r"\d+", counts))) == 15
    assert re.findall(r"could not judge (\d+)", record["headline"]) == ["1", "10"]

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#report")).to_contain_text("The search finds the first 13")
    for name in players.player[:13]:
        search(page, name)
        expect(names_found(page).get_by_text(name, exact=True)).to_be_visible()
    search(page, players.player[13])
    expect(page.locator("#nobody")).to_contain_text("Look in players.csv")


def test_back_returns_to_the_player_just_read(report):
    report.locator("#list a", has_text="plain").click()
    report.go_back()
    report.locator("#list a", has_text="onerror").click()
    expect(report.locator("#player")).to_contain_text("far better than the others")
    expect(report.locator(".games_marks path")).to_have_count(16)
    link = report.locator(".games a").first
    name = link.inner_text()
    link.click()
    expect(report.locator("#matches")).to_contain_text(f"{name}. Of ")
    report.locator(".move").first.click()
    assert_shows(report, chess.Board("rnbqkbnr/pppppppp/8/8/8/5N2/PPPPPPPP/RNBQKB1R"))
    report.go_back()
    expect(report.locator("#player h1")).to_contain_text(HOSTILE)
    report.go_back()
    expect(report.locator("#list a", has_text="onerror")).to_be_focused()
    assert report.title() == "Fair-play sweep"
    assert printed_sheets(report) <= 3


def test_the_command_for_a_case_judges_the_same_games_by_the_same_threshold(tmp_path, page):
    text = league(4, 12).replace("[Site ", '[Event "Kings\' Cup"]\n[Site ')
    scored = scored_folder(tmp_path / "in", text + league(4, 4, first_game=100))
    options = "--deep", 0, "--since", "2025-01-03", "--event", "cup"
    in_process("sweep", scored, "--out", tmp_path / "out", *options)
    page.goto((tmp_path / "out/report.html").as_uri())
    page.locator("#list td.name a").last.click()
    expect(page.locator(".game-row")).to_have_count(10)
    _, *arguments = shlex.split(page.locator("#player code").inner_text())
    in_process(*arguments, "--deep", 0)

    columns = ["player", "games", "judged_moves", "threshold"]
    everyone = pd.read_parquet(tmp_path / "out/players.parquet", columns=columns)
    alone = pd.read_parquet(tmp_path / "out-case/players.parquet", columns=columns)
    assert alone.to_dict("records") == everyone[-1:].to_dict("records")
    assert len(list(tmp_path.glob("out-case/cases/*.html"))) == 1


@pytest.mark.parametrize("text", ["", pgn(1, White="Ann"), rated_pgn(3)])
def test_a_sweep_with_little_to_go_by(tmp_path, text, page):
    in_process("sweep", scored_folder(tmp_path / "in", text, engine="off"), "--out", tmp_path)
    assert set(pd.read_parquet(tmp_path / "players.parquet").status) <= {"not_judged"}
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#report")).to_contain_text("could not judge")
