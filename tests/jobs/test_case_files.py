"""A sweep's case files, in headless Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from plyscore.jobs.commands.personal_pages import page_name
from plyscore.jobs.commands.sweep.notes import _sentences_at_a_rating
from plyscore.strength.fairplay.field import Field
from plyscore.strength.roster import Person
from tests.jobs.pages import WIDTHS, printed_sheets, scrolls_sideways
from tests.leagues import QUIET_GAME, league, pgn, scored_folder
from tests.support import SAMPLE, in_process, oracle_games, rated_pgn

JARGON = re.compile(
    r"\bz\b|network|\bsides?\b|calibration|\blines?\b|\bnodes?\b|centipawn|deviation|q-value"
    r"|threshold|--[a-z]|None\b(?! is)|\bnan\b|null|undefined|-0\.0\b"
)


def open_case(page, scored, out, *options):
    in_process("sweep", scored, "--out", out, "--deep", 0, *options)
    page.goto(next(out.glob("cases/*")).as_uri())


def rows_of(page, table, rows="tbody tr:not(.subheading)"):
    """Each row of a table, by its headings."""
    headings = page.locator(f"{table} th").all_inner_texts()
    lines = page.locator(f"{table} {rows}").all_inner_texts()
    return [dict(zip(headings, map(str.strip, line.split("\t")), strict=True)) for line in lines]


def figure(page, label):
    return page.locator(".figures tr", has_text=label).locator("td").all_inner_texts()[1:]


def assert_plain(page):
    assert not JARGON.findall(page.locator("#case").inner_text())


def test_a_case_stands_alone(swept, page):
    assert len(list(swept.glob("cases/*"))) == 2
    (file,) = swept.glob("cases/plain-*.html")
    assert not re.search('p2-\\d|onerror=\\\\?"doc', file.read_text())
    page.goto(file.as_uri())
    for words in ("../plain is flagged", "a flag needs 2.95", "reason to look", "true strength"):
        expect(page.locator("#case")).to_contain_text(words)
    assert_plain(page)

    player = pd.read_parquet(swept / "players.parquet").set_index("player").loc["../plain"]
    observed, expected, _, remark = figure(page, "Loss in a move")
    assert [int(observed), int(expected)] == [round(player.loss), round(player.expected_loss)]
    assert remark == "better"
    total = rows_of(page, ".games")[-1]
    assert int(total["Judged moves"]) == player.judged_moves
    expect(page.locator(".games a")).to_have_count(16)
    expect(page.locator(".career svg")).to_have_count(1)

    sheets = printed_sheets(page)
    page.locator(".method").evaluate("method => method.remove()")
    assert printed_sheets(page) == sheets - 1 <= 3
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        page.reload()
        assert not scrolls_sideways(page)


def test_a_case_and_the_report_agree_on_a_long_history(tmp_path, swept, page, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.report._GAMES_IN_A_CASE", 12)
    monkeypatch.setattr("plyscore.jobs.commands.sweep.report_page._GAMES_OF_A_PLAYER", 7)
    open_case(page, swept / "in", tmp_path, "--player", "../plain")
    expect(page.locator(".headline").first).to_contain_text("is flagged")
    verdict = page.locator(".headline").first.inner_text()
    in_case = {row["Game"]: row for row in rows_of(page, ".games", ".game-row")}
    assert len(in_case) == 12 and "Game 16" in in_case

    page.goto((tmp_path / "report.html").as_uri() + "#player-1")
    expect(page.locator("#player .headline")).to_have_text(verdict)
    in_report = rows_of(page, ".games", ".game-row")
    assert len(in_report) == 7
    for row in in_report:
        del row["Opponent"]
        assert row.items() <= in_case[row["Game"]].items()


@pytest.mark.parametrize("games", [1, 2, 3, 6, 10])
def test_a_few_games_make_a_plain_case(tmp_path, page, games):
    text = league(2, games, seed=5).replace("[Site ", '[Event "Spring Open"]\n[Site ')
    open_case(page, scored_folder(tmp_path / "in", text), tmp_path, "--player", "p5-0")
    expect(page.locator("#case h2").first).to_contain_text("in Spring Open, 2025-01-01")
    expect(page.locator(".meaning")).to_contain_text("This does not clear them")
    expect(page.locator(".game-row")).to_have_count(games)
    assert_plain(page)
    player = pd.read_parquet(tmp_path / "players.parquet").iloc[0]
    if games == 10:
        assert player.status == "not_flagged"
        said = re.search(r"about (\d+)% of their", page.locator(".meaning").inner_text())
        assert int(said[1]) == pytest.approx(100 * player.detectable_help, abs=2.5)
    for label in page.locator(".figures td:first-child", has_text="Performance").all_inner_texts():
        rating = int(re.search(r"\d+", figure(page, label)[0])[0])
        assert rating <= player.judged_elo + 405


def test_the_record_event_by_event(tmp_path, page):
    events = ["Winter Open"] * 2 + ["Spring Open"] * 4 + ["Match p5-0 - P5-1"] * 4
    texts = league(2, 10, seed=5).split("[Site ")[1:]
    text = "".join(f'[Event "{e}"]\n[Site {game}' for e, game in zip(events, texts, strict=True))
    options = "--player", "p5-0", "--since", "2025-01-03"
    open_case(page, scored_folder(tmp_path / "in", text), tmp_path, *options)
    assert "p5-1" not in page.content().lower()

    spring, match, total, winter = rows_of(page, ".events")
    assert [row["Event"] for row in (spring, match)] == ["Spring Open", "Match p5-0 - …"]
    assert spring["Dates"] == "2025-01-03 to 2025-01-06"
    games = pd.read_parquet(tmp_path / "player_games").query("event == 'Spring Open'")
    assert spring["Points"] == f"{games.points.sum():g} of 4"
    loss = (games.loss * games.judged_moves).sum() / games.judged_moves.sum()
    assert spring["Loss (expected)"].startswith(f"{loss:.0f} (")
    assert int(spring["Judged moves"]) + int(match["Judged moves"]) == int(total["Judged moves"])
    observed, expected, *_ = figure(page, "Loss in a move")
    assert total["Loss (expected)"] == f"{observed} ({expected})"
    assert (winter["Event"], winter["Games"], winter["Average level"]) == ("Winter Open", "2", "")


def test_a_sites_games_go_by_the_month_and_their_performance_is_of_them_all(
    tmp_path, page, monkeypatch
):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.report._GAMES_IN_A_CASE", 10)
    tags = {"White": "Ann", "WhiteElo": 1800, "BlackElo": 1800, "Event": "Rated Rapid game"}
    texts = [
        pgn(n, QUIET_GAME, Result=["1-0", "0-1"][n % 2], Date=f"2025.0{1 + n // 20}.01", **tags)
        for n in range(40)
    ]
    scored = scored_folder(tmp_path / "in", "".join(texts), engine="off")
    open_case(page, scored, tmp_path, "--player", "Ann")
    assert [row["Games"] for row in rows_of(page, ".events")] == ["20", "20", "40"]
    assert figure(page, "rating from the points")[0] == "1780"  # an even score with White
    assert_plain(page)


def test_unsettled_games_do_not_raise_the_performance_from_the_points(tmp_path, page):
    def game(number, rating):
        result = ["1-0", "0-1"][number % 2]
        return pgn(number, QUIET_GAME, White="Ann", WhiteElo=rating, BlackElo=1800, Result=result)

    unsettled = "".join(game(number, "2400?") for number in range(19))
    # The game after the fall is unsettled too, which leaves an even score in 40.
    settled = "".join(game(number, 1800) for number in range(19, 60))
    scored = scored_folder(tmp_path / "in", unsettled + settled, engine="off")
    open_case(page, scored, tmp_path, "--player", "Ann")
    assert pd.read_parquet(tmp_path / "players.parquet").iloc[0].judged_elo > 1850
    assert figure(page, "rating from the points")[:2] == ["1780", "1800"]


def test_an_event_that_is_named_after_the_player_is_not_a_match(tmp_path, page):
    opponents = ["Open, Bo", "Cy", "Di", "Ed"]
    texts = [
        pgn(number, QUIET_GAME, White="Ann", Black=opponent, WhiteElo=1800, Event="St Ann Open")
        for number, opponent in enumerate(opponents)
    ]
    scored = scored_folder(tmp_path / "in", "".join(texts), engine="off")
    open_case(page, scored, tmp_path, "--player", "Ann")
    expect(page.locator("#case h2").first).to_contain_text("in St Ann Open")


def test_a_case_gives_the_fields_shift_at_the_players_own_rating():
    stronger_at_the_top = Field(mean_rating=2000, line=np.array([0, 0.5]))
    fields = {("fide", "classical"): stronger_at_the_top}
    (high,) = _sentences_at_a_rating(fields, 2400)
    (low,) = _sentences_at_a_rating(fields, 1600)
    assert "played better" in high and "more was expected" in high
    assert "played worse" in low and "less was expected" in low
    assert not list(_sentences_at_a_rating(fields, 2000))


def test_an_unusual_game_with_no_telling_move_shows_its_matches(tmp_path, swept, page):
    # Scores that are not known to be a site's own deep analysis can show no telling move.
    text = league(2, 16, cheats=("Ann",)).replace("[Site ", '[Annotator "plyscore"]\n[Site ')
    open_case(page, scored_folder(tmp_path / "in", text), tmp_path, "--player", "Ann")
    expect(page.locator(".diagrams figure")).to_have_count(0)
    game = page.locator(".written-game").first
    judged, matched = map(
        int, re.search(r"Of (\d+) judged moves, (\d+)", game.inner_text()).groups()
    )
    assert matched > judged / 2
    expect(game.locator(".match")).to_have_count(matched)
    expect(game.locator(".judged")).to_have_count(judged - matched)

    game.locator("a").click()
    expect(page.locator(".move.match")).to_have_count(matched)
    expect(page.locator(".move.match").first).to_have_class(re.compile("chosen"))
    expect(page.locator(".caption")).to_contain_text("matched the engine")


def test_a_reported_game_says_how_rare_it_is_and_flags_nobody(tmp_path, swept, reference, page):
    games = pd.read_parquet(swept / "player_games")
    best = games.query("player == '../plain'").sort_values("z_level").iloc[-1]
    link = best.game_id.replace("lichess:", "https://lichess.org/")
    options = "--deep", 0, "--calibration", reference
    in_process("sweep", swept / "in", "--out", tmp_path, *options, "--player", "../plain")
    (persons_case,) = tmp_path.glob("cases/*")
    in_process("sweep", swept / "in", "--out", tmp_path, *options, "--game", link)

    players = pd.read_parquet(tmp_path / "players.parquet")
    assert set(players.player) == {"../plain", best.opponent}
    assert set(players.status) == {"not_judged"} and set(players.games) == {1}
    assert persons_case.exists() and len(list(tmp_path.glob("cases/*"))) == 3
    sides = json.loads((tmp_path / "sweep.json").read_text())["game"]["players"]
    shares = {side["player"]: side["share_of_honest_games"] for side in sides}
    assert shares["../plain"] == 0.01 and shares[best.opponent] > 0.05

    page.goto(next(tmp_path.glob("cases/plain-*-game-*")).as_uri())
    expect(page.locator(".headline").first).to_contain_text("fewer than 1 honest game in 100")
    for words in ("flags nobody", "reported because it looks odd", "up to a 39% chance"):
        expect(page.locator(".meaning")).to_contain_text(words)
    assert best.opponent not in page.content()
    assert_plain(page)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#report .headline")).to_contain_text("flags nobody")


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({}, "it gives them no rating"),
        ({"WhiteElo": 1500}, "no engine judged it"),
        ({"WhiteElo": 1500, "TimeControl": "1/86400"}, "plyscore knows no honest games"),
    ],
)
def test_a_reported_game_whose_rarity_is_unknown(tmp_path, capsys, tags, cause):
    scored = scored_folder(tmp_path / "in", pgn(1, QUIET_GAME, White="Ann", **tags), engine="off")
    in_process("sweep", scored, "--out", tmp_path, "--game", 1, "--deep", 0)
    assert f"cannot say how rare Ann's game is, because {cause}" in capsys.readouterr().out


def test_a_case_says_that_a_rating_was_not_settled(tmp_path, page):
    tags = {"White": "Ann", "WhiteElo": "1500?", "TimeControl": "300+0"}
    text = "".join(pgn(number, QUIET_GAME, **tags) for number in range(6))
    open_case(page, scored_folder(tmp_path / "in", text), tmp_path, "--player", "ann")
    expect(page.locator(".headline").first).to_contain_text("too few moves")
    expect(page.locator(".meaning")).to_contain_text("not settled in 6 of the 6 games")


def test_move_times_are_drawn_where_they_stand_out(tmp_path, page):
    def with_clock(ply, move):
        minutes, seconds = divmod(595 - 5 * (ply // 2), 60)
        return f"{move} {{[%clk 0:{minutes}:{seconds:02}]}}"

    moves = QUIET_GAME.split() + ["Nf8", "Kh1", "N8d7", "Kg1"] * 4
    even = " ".join(with_clock(ply, move) for ply, move in enumerate(moves))
    text = "".join(pgn(number, even, White="Ann", WhiteElo=1500) for number in range(8))
    scored = scored_folder(tmp_path / "in", text + rated_pgn(4), engine="off")
    open_case(page, scored, tmp_path, "--player", "Ann")
    expect(page.locator(".reasons")).to_contain_text("unusually even time")
    expect(page.locator(".career", has_text="Move times in the games shown here")).to_be_visible()


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("Ødegård, Åse", "odegard-ase-"),
        ("Nowak, Łukasz", "nowak-lukasz-"),
        ("Лесков, Андрей", "лесков-андрей-"),
        ("丁立人", "丁立人-"),
        ("../..", "player-"),
    ],
)
def test_a_file_name_is_readable(name, start):
    assert page_name("cases", Person(name, name, None)).startswith(f"cases/{start}")


@pytest.mark.slow
def test_telling_moves_are_confirmed_and_shallow_scores_mark_nothing(tmp_path, page):
    tags = {"White": "Bobby", "WhiteElo": 1000, "TimeControl": "300+0"}
    game = oracle_games(SAMPLE.read_text())[3]
    text = pgn(1, str(game.mainline_moves()), **tags) + pgn(2, "1. e4 e5", **tags)
    command = "sweep", scored_folder(tmp_path / "in", text, engine="standard"), "--out", tmp_path
    in_process(*command, "--player", "Bobby", "--deep", 0)
    shallow, _ = oracle_games((tmp_path / "games.pgn").read_text())
    assert not any(node.nags or "engine" in "".join(node.comments) for node in shallow.mainline())

    in_process(*command, "--player", "Bobby", "--nodes", 10_000)
    page.goto(next(tmp_path.glob("cases/*")).as_uri())
    assert_plain(page)
    captions = page.locator(".diagrams figcaption").all_inner_texts()
    assert len(captions) >= 2
    assert all(re.search(r"\. \S+! .* 1 time in \d+", caption) for caption in captions)
    searched, too_short, total = rows_of(page, ".games")
    assert searched["Level"] and not too_short["Level"]
    said = page.locator(".hard-moves").inner_text()
    hard, found = re.search(
        r"(\d+) hard positions. The player found the move in (\d+)", said
    ).groups()
    assert searched["Hard moves found"] == total["Hard moves found"] == f"{found} of {hard}"

    labels = [re.search(r"\d+\. \S+", caption)[0] for caption in captions]
    page.locator(".games a").first.click()
    expect(page.locator(".caption")).to_contain_text(labels[0])
    page.get_by_label("Next telling move").click()
    expect(page.locator(".caption")).to_contain_text(labels[1])
    expect(page.locator(".move", has_text="?")).to_have_count(0)
    expect(page.locator("#game .notes")).to_contain_text("150,000 positions")
