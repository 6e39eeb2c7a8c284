"""A player's page, in headless Chromium."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.jobs.pages import hover_text, printed_sheets, scrolls_sideways
from tests.leagues import HOSTILE, QUIET_GAME, league, pgn, scored_folder
from tests.support import SAMPLE, in_process


@pytest.fixture
def opened(tmp_path, page):
    """A function that opens a player's page, and returns their rows of players.parquet."""

    def open_page(text, player="Ann", **scoring):
        scored = scored_folder(tmp_path / "in", text, **scoring)
        in_process("players", scored, "--out", tmp_path / "out", "--player", player)
        page.goto((tmp_path / "out/player.html").as_uri())
        players = pd.read_parquet(tmp_path / "out/players.parquet")
        return players[players.player == player]

    return open_page


def ann(number, movetext=QUIET_GAME, **tags):
    return pgn(number, movetext, **{"White": "Ann", "WhiteElo": 1500, "BlackElo": 1500} | tags)


def figure(page, name):
    return page.locator(".latest tr", has=page.get_by_text(name, exact=True))


def test_a_long_history_on_a_phone(opened, page, capsys):
    page.set_viewport_size({"width": 390, "height": 700})
    (row,) = opened(league(4, 40, cheats=(HOSTILE,)), HOSTILE).itertuples()
    assert 10 <= capsys.readouterr().out.count("rapid") < 15
    rating = f"{row.rating:.0f} ± {row.rating_se:.0f}"
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(figure(page, "Rating")).to_contain_text(rating)
    expect(page.locator(".role-legend-label")).to_have_count(3)
    expect(page.locator(".band_marks path")).to_be_visible()
    hover = hover_text(page, page.locator(".hover_marks path").last)
    assert hover.startswith("Game 40, 2025-02-09, against p0-")
    assert f"Rating {rating} Lichess rating 1300 Strength {row.strength:.0f} ±" in hover
    expect(page.locator(".losses .notes")).to_contain_text("no clock times")
    assert not scrolls_sideways(page)
    assert printed_sheets(page) <= 2


def test_short_histories_fill_their_charts(opened, page):
    """Each time class and scale is a history of its own, so one page has them all."""
    controls = ["15+0", "60+0", "300+0", "600+0", "3600+0"]
    kinds = [{"TimeControl": control} for control in controls]
    kinds += [{"TimeControl": each, "Site": "Chess.com"} for each in ("60+0", "300+0", "900+0")]
    over_the_board = {"Site": "Oslo", "BlackFideId": 90000001}
    kinds += [{"TimeControl": each} | over_the_board for each in ("180+2", "5400+30")]
    text = ""
    for games, tags in enumerate(kinds, 1):
        for game in range(games):
            movetext = " ".join(QUIET_GAME.split()[: 10 + game])
            date = f"2025.{games:02}.{game + 1:02}"
            text += ann(100 * games + game, movetext, Date=date, WhiteElo=1500 + 20 * game, **tags)
    assert sorted(opened(text, engine="off").games) == list(range(1, 11))

    expect(page.locator(".chart svg")).to_have_count(10, timeout=60_000)
    for games, chart in zip(range(10, 0, -1), page.locator(".chart").all(), strict=True):
        expect(chart.locator(".dots_marks path")).to_have_count(3 * games)
        band = chart.locator(".band_marks path").bounding_box()
        assert band["height"] > 60 and band["width"] > 900
    expect(page.locator(".headline").first).to_contain_text("needs engine scores")


def test_a_casual_game_is_drawn_and_changes_no_rating(opened, page):
    opened(SAMPLE.read_text(), "Morphy, Paul", engine="off")
    expect(page.locator(".dots_marks path")).to_have_count(1)
    expect(page.locator(".caution")).to_contain_text("An unrated game")
    expect(page.locator(".latest")).to_have_count(0)


def test_the_sites_rating_is_from_after_the_last_game_or_says_that_it_is_not(opened, page):
    text = ann(1, WhiteRatingDiff="+7", TimeControl="60+0")
    text += ann(2, WhiteElo=1507, WhiteRatingDiff="-12", TimeControl="60+0")
    text += ann(3, WhiteElo=1600)
    text += ann(4, WhiteElo=800, Site="Chess.com")
    players = opened(text, engine="off")
    assert sorted(players.site_rating) == [800, 1495, 1600]
    bullet, rapid = figure(page, "Lichess rating").all()
    expect(bullet).to_contain_text("1495 The player's real rating, after the last game")
    expect(rapid).to_contain_text("1600 The player's real rating, before the last game")
    expect(figure(page, "chess.com rating")).to_contain_text("800 The player's real rating, after")


def test_lichesss_json_gives_the_change_too(opened):
    players = {
        "white": {"user": {"name": "Ann"}, "rating": 1500, "ratingDiff": -6},
        "black": {"user": {"name": "Bo"}, "rating": 1500, "ratingDiff": 6},
    }
    record = {"id": "abcdefgh", "players": players, "moves": QUIET_GAME, "winner": "black"}
    assert opened(json.dumps(record), engine="off").site_rating.tolist() == [1494]


def game_of_ann(number, colour, loss):
    """Ann and her opponent both lose so many centipawns with each move."""
    scores = [0.15 - loss / 100, 0.15]
    moves = enumerate(QUIET_GAME.split())
    movetext = " ".join(f"{move} {{[%eval {scores[ply % 2]:.2f}]}}" for ply, move in moves)
    tags = {"White": "Bo", "Black": "Bo", colour: "Ann"}
    return ann(number, movetext, **tags, Opening=f"{HOSTILE}: Main Line")


def test_a_weak_spot_is_named_and_what_is_missing_is_said(opened, page):
    text = "".join(game_of_ann(n, "White", 10 + n % 3) for n in range(20))
    text += "".join(game_of_ann(100 + n, "Black", 150 + n % 3) for n in range(20))
    opened(text + ann(500) + ann(501))
    expect(page.locator(".headline", has_text="Weak spot by colour: Black")).to_be_visible()
    expect(page.locator(".strong-point").first).to_contain_text("White")
    expect(page.locator(".weak-spot").last).to_contain_text(f"{HOSTILE}, as Black")
    expect(page.locator(".losses .notes")).to_contain_text("leaves out 2 games with no engine")
    expect(page.locator(".losses .notes")).to_contain_text("which is about 1500")


def test_a_few_games_give_no_finding(opened, page):
    opened("".join(game_of_ann(n, *[("White", 0), ("Black", 250)][n % 2]) for n in range(4)))
    expect(page.locator(".headline")).to_contain_text("too few games")
    expect(page.locator(".losses")).to_have_count(0)


def test_a_game_with_no_move_to_compare_and_no_rating_tag(opened, page):
    opened(ann(1, "1. e4 {[%eval 0.2]} e5 {[%eval 0.2]}", WhiteElo="?"))
    expect(page.locator(".headline")).to_contain_text("too few games")
