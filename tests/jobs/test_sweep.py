"""`sweep` and `show`, and their pages in headless Chromium."""

import json
import shutil
import subprocess

import chess
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from plyscore.jobs.errors import CallError, JobError
from tests.leagues import in_many_groups, league, pgn, scored_folder
from tests.support import (
    SAMPLE,
    in_process,
    oracle_games,
    plyscore,
    random_game,
    rated_pgn,
    uci_moves,
)

HOSTILE = '=1+1</script><img src=x onerror="document.title=1">\\ {é}'
QUIET_GAME = (
    "d4 d5 c4 e6 Nc3 Nf6 cxd5 exd5 Bg5 c6 e3 Be7 Bd3 O-O Qc2 h6 Bh4 Re8 Nge2 Nbd7 O-O a5 f3 b5 Rad1"
)
CHEATS = (HOSTILE, "../plain")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    in_process("calibrate", scored_folder(folder / "in", league()), "--out", folder)
    return folder


@pytest.fixture(scope="module")
def swept(tmp_path_factory, reference):
    folder = tmp_path_factory.mktemp("sweep")
    bot = league(2, 9, seed=3, cheats=("bot",), first_game=9000).replace(
        "[White ", '[WhiteTitle "BOT"]\n[White '
    )
    games = scored_folder(folder / "in", league(40, 16, seed=2, cheats=CHEATS) + bot)
    in_process(
        "sweep",
        games,
        games.parent / "in",
        "--out",
        folder,
        "--deep",
        0,
        "--calibration",
        reference,
    )
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request),
    )
    yield page
    assert not trouble


def placement(page):
    squares = page.locator(".board div").evaluate_all(
        "all => all.map(s => [s.title, s.firstChild?.alt])"
    )
    return {
        chess.parse_square(name): chess.Piece.from_symbol(symbol)
        for name, symbol in squares
        if symbol
    }


def test_the_cheats_are_flagged_and_nobody_else(swept):
    players, games = (
        pd.read_parquet(swept / "players.parquet"),
        pd.read_parquet(swept / "player_games"),
    )
    assert set(players.player[players.flagged]) == set(players.player[:2]) == set(CHEATS)
    assert len(players) == 40 and set(players.games) == {16} and len(games) == 640
    assert (
        players.z_top1.isna().all()
        and players.z_even_times.isna().all()
        and players.q_value[1] < 0.01
    )
    assert json.loads((swept / "sweep.json").read_text())["threshold"]["by_chance"] < 0.4
    assert not (swept / "_work").exists()


def test_names_stay_text_in_the_csv_and_pgn(swept):
    assert f"'{HOSTILE}" in set(pd.read_csv(swept / "players.csv").player)
    games = oracle_games(text := (swept / "games.pgn").read_text())
    assert HOSTILE in {game.headers[colour] for game in games for colour in ("White", "Black")}
    assert all(not game.errors and game.next().eval() for game in games)
    if not (
        program := shutil.which("pgn-extract") or shutil.which("pgn-extract", path="/usr/games")
    ):
        pytest.skip("needs pgn-extract")
    again = subprocess.run([program, "-s"], input=text, capture_output=True, text=True, check=True)
    assert again.stderr == "" and list(map(uci_moves, oracle_games(again.stdout))) == list(
        map(uci_moves, games)
    )


def test_click_a_player_a_game_and_a_move(swept, page):
    page.goto((swept / "report.html").as_uri())
    expect(page.locator(".headline")).to_contain_text("Chance alone would flag")
    page.locator("#list th", has_text="Score").click()
    page.locator("#list th", has_text="Score").click()
    scores = [float(text) for text in page.locator("#list td:nth-child(6)").all_inner_texts()]
    assert scores == sorted(scores) and len(scores) == 40

    page.locator("#list a", has_text="onerror").click()
    case = page.locator(".case:target")
    expect(case.locator("h2")).to_contain_text(HOSTILE)
    expect(case).to_contain_text("two levels")
    expect(case.locator(".career .games_marks path")).to_have_count(16)
    case.locator('.career path[fill="#b42318"]').last.click()
    expect(page.locator("#viewer .chart svg")).to_be_visible()
    expect(page.locator("#vg-tooltip-element")).to_be_hidden()
    page.go_back()
    case.locator("table a").first.click()
    page.locator(".move").nth(1).click()
    board = chess.Board()
    board.push_san("Nf3"), board.push_san("Nf6")
    assert placement(page) == board.piece_map() and page.title() == "Fair-play sweep"
    page.locator("#back").click()
    expect(case).to_be_visible()


def test_every_chart_is_drawn_when_the_report_prints(swept, page):
    page.goto((swept / "report.html").as_uri())
    cases, points = page.locator(".case").count(), ".career .games_marks path"
    assert page.locator(points).count() < 16 * cases
    # This listener runs after the report's own, and sees the page as the printer gets it.
    page.evaluate(
        "all => addEventListener('beforeprint', "
        "() => window.printed = document.querySelectorAll(all).length)",
        points,
    )
    page.pdf()
    assert page.evaluate("printed") == 16 * cases


@pytest.mark.parametrize(("players", "has_norm"), [(40, False), (200, True)])
def test_a_pool_with_no_reference(tmp_path, capsys, players, has_norm):
    text = league(players, 16, seed=2, cheats=CHEATS).replace(
        "lichess.org/", "www.chess.com/game/live/"
    )
    in_process("sweep", scored_folder(tmp_path / "in", text), "--out", tmp_path, "--deep", 0)
    found = pd.read_parquet(tmp_path / "players.parquet")
    assert set(found.z_strength.notna()) == {has_norm} and set(found.player[:2]) == set(CHEATS)
    assert set(found.player[found.flagged]) <= set(CHEATS)
    assert ("the swept players: strength" if has_norm else "Dropped") in capsys.readouterr().out


@pytest.mark.slow
def test_several_groups_give_the_same_report(tmp_path, monkeypatch):
    games = scored_folder(tmp_path / "in", league(200, 10, seed=2, cheats=CHEATS), files=5)
    one, many = tmp_path / "one", tmp_path / "many"
    in_process("sweep", games, "--out", one, "--deep", 0)
    in_many_groups(monkeypatch)
    in_process("sweep", games, "--out", many, "--deep", 0)
    assert len(list(many.glob("player_games/*"))) > 4
    for name in ("players.csv", "games.pgn", "report.html"):
        assert (one / name).read_bytes() == (many / name).read_bytes(), name
    assert len(oracle_games((many / "games.pgn").read_text())) > 50


@pytest.mark.slow
def test_the_second_stage_on_ray_keeps_its_work(tmp_path):
    text = "".join(
        pgn(n, QUIET_GAME, White="Ann", WhiteElo=1500, TimeControl="300+0") for n in range(5)
    )
    command = (
        "sweep",
        scored_folder(tmp_path / "in", text, engine="quick", scale="fide"),
        "--out",
        tmp_path,
        "--deep",
        1,
    )
    assert "analysed again" in plyscore(*command, "--address", "local").stdout
    (ann,) = pd.read_parquet(tmp_path / "players.parquet").itertuples()
    assert ann.z_top3 > 0 and ann.score == pytest.approx(
        (ann.screen_score + ann.deep_score) / 2, abs=0.001
    )

    assert set(pd.read_parquet(tmp_path / "deep_games.parquet").rating_scale) == {"fide"}

    lost, *kept = tmp_path.glob("_work/deep-*/*")
    lost.unlink()
    stamps = [file.stat().st_mtime_ns for file in kept]
    in_process(*command)
    assert lost.exists() and [file.stat().st_mtime_ns for file in kept] == stamps
    assert pd.read_parquet(tmp_path / "players.parquet").score[0] == ann.score
    with pytest.raises(CallError, match="no reference was made with"):
        in_process(*command, "--nodes", 777)


@pytest.mark.parametrize("text", ["", pgn(1, White="Ann"), rated_pgn(3)])
def test_a_sweep_with_little_to_go_by(tmp_path, text, page):
    in_process("sweep", scored_folder(tmp_path / "in", text, engine="off"), "--out", tmp_path)
    assert not pd.read_parquet(tmp_path / "players.parquet").flagged.any()
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".headline")).to_contain_text("0 flagged")


@pytest.mark.slow
def test_show_a_game(tmp_path, page):
    done = plyscore(
        "show", SAMPLE, "--out", tmp_path / "game.html", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "Morphy" in done.stdout and "Turning points" in done.stdout and " ray" not in done.stderr
    page.goto((tmp_path / "game.html").as_uri())
    board = oracle_games(SAMPLE.read_text())[0].end().board()
    assert placement(page) == board.piece_map()
    page.keyboard.press("ArrowLeft")
    board.pop()
    assert placement(page) == board.piece_map()
    expect(page.locator(".chart .mark-area path")).to_have_count(3)  # Two bands and the evaluation.
    expect(page.locator(".chart .role-legend-label")).to_have_text(["White", "Black"])

    column = page.locator('.chart .mark-rect path[aria-label*="Move: 10. Nxb5"]').first
    column.click()
    expect(page.locator(".move.chosen")).to_have_text("10. Nxb5")
    expect(page.locator("#vg-tooltip-element")).to_contain_text("10. Nxb5")
    box, cursor = column.bounding_box(), page.locator(".cursor0_marks line").bounding_box()
    assert box["x"] < cursor["x"] < box["x"] + box["width"]

    label = page.locator(".chart .role-legend-label text").first.bounding_box()
    page.mouse.click(label["x"] + 5, label["y"] + 5)
    expect(page.locator('.chart .mark-line path[opacity="0.15"]')).to_have_count(2)


def test_show_odd_games_and_wrong_calls(tmp_path, page, capsys):
    shuffled = random_game(3, 40, chess.Board.from_chess960_pos(3))
    (file := tmp_path / "games.pgn").write_text(f"{shuffled}\n\n1. e4 Ke3 *\n\n{rated_pgn(1)}")
    in_process("show", file, "--engine", "quick", "--out", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert placement(page) == shuffled.end().board().piece_map()
    in_process("show", scored_folder(tmp_path / "in", rated_pgn(2), engine="off"), "--game", 2)
    assert "w1" in capsys.readouterr().out
    for options, said in [
        (["--game", 2], "Ke3"),
        (["--game", 4], "has 3"),
        (["--out", file], "no page"),
    ]:
        with pytest.raises(JobError, match=said):
            in_process("show", file, "--engine", "off", *options)
