"""`sweep` and `show`, and their pages in headless Chromium."""

import json
import shutil
import subprocess

import chess
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from plyscore.jobs.errors import CallError, JobError
from plyscore.jobs.inputs.player_lists import chosen_players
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
        and players.q_value[1] < 0.05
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
def test_games_of_no_known_pool(tmp_path, capsys, players, has_norm):
    text = league(players, 16, seed=2, cheats=CHEATS).replace("https://lichess.org/", "Hall ")
    in_process("sweep", scored_folder(tmp_path / "in", text), "--out", tmp_path, "--deep", 0)
    found, said = pd.read_parquet(tmp_path / "players.parquet"), capsys.readouterr().out
    assert set(found.z_strength.notna()) == {has_norm}
    assert set(found.player[found.flagged]) <= set(CHEATS)
    if has_norm:
        assert "the swept players: hard_moves" in said and set(found.player[:2]) == set(CHEATS)
    else:
        assert "could not judge the level of 40 players" in said and "--pool" in said
        assert list(found["rank"].notna()) == list(found.flagged) and "p2-" not in said


def test_named_players_are_judged_alone(tmp_path, reference, swept, page, capsys):
    (names := tmp_path / "names.csv").write_text('Username\n"P2-7"\nnobody\n', "utf-16")
    options = "--deep", 0, "--calibration", reference, "--players-from", names
    in_process("sweep", swept / "in", "--out", tmp_path, "--player", "../plain", *options)
    found = pd.read_parquet(tmp_path / "players.parquet")
    assert dict(zip(found.player, found.flagged, strict=True)) == {"../plain": True, "p2-7": False}
    for name in ("player_games", "move_evidence.parquet"):
        assert set(pd.read_parquet(tmp_path / name).player) == set(found.player)
    assert json.loads((tmp_path / "sweep.json").read_text())["threshold"]["players"] == 2
    assert "could not judge nobody" in capsys.readouterr().out
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".case").first).to_contain_text("where an honest player would lose")


def test_a_case_says_that_a_rating_was_not_settled(tmp_path, page):
    tags = {"White": "Ann", "WhiteElo": "1500?", "TimeControl": "300+0"}
    games = scored_folder(tmp_path / "in", "".join(pgn(n, QUIET_GAME, **tags) for n in range(6)))
    in_process("sweep", games, "--out", tmp_path, "--player", "ann", "--deep", 0)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".headline")).to_contain_text("ratings were not yet settled")
    expect(page.locator(".case")).to_contain_text("not settled in 6 of the 6 games")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ann\r\n\r\n  Bo \r\nAnn", ("Ann", "Bo")),
        (
            '# reported\nName\n"Carlsen, Magnus",,\nDing, Liren;\n',
            ("Carlsen, Magnus", "Ding, Liren"),
        ),
        ("https://lichess.org/@/Ann-1/all\nchess.com/member/bo\n@Cy", ("Ann-1", "Cy", "bo")),
        ("Ann\t1500", "line 1 has several columns"),
        ("Ann\nBo,1500", "line 2 has several columns"),
        ('sep=;\nReported\nElo;Player\n1500;"Ding, Liren"\n;\n1600;Bo', ("Bo", "Ding, Liren")),
        ("Reported in May\n\nPlayers\nAnn", ("Ann",)),
        ("\n# nobody", "names nobody"),
    ],
)
def test_a_list_of_players_as_people_save_it(tmp_path, text, names):
    (file := tmp_path / "names").write_text(text, "utf-8-sig")
    if isinstance(names, str):
        with pytest.raises(CallError, match=names):
            chosen_players([], str(file))
    else:
        assert chosen_players([], str(file)) == names


def test_score_takes_a_list_of_players(tmp_path):
    (names := tmp_path / "names").write_text("W1\nb3\n")
    (file := tmp_path / "games.pgn").write_text(rated_pgn(5))
    in_process("score", file, "--out", tmp_path / "out", "--engine", "off", "--players-from", names)
    assert sorted(pd.read_parquet(tmp_path / "out" / "games").white) == ["w1", "w3"]


@pytest.mark.slow
def test_triage_keeps_to_its_budget_says_the_cost_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("plyscore.jobs.commands.sweep.triage._LEAST_BUDGET", 1)
    rating = {"p0": 600}  # everyone plays alike, and only this one is rated far below that
    tags = [{"White": f"p{n % 60}", "WhiteElo": rating.get(f"p{n % 60}", 2100)} for n in range(360)]
    text = "".join(pgn(n, QUIET_GAME, BlackElo=2100, **each) for n, each in enumerate(tags))
    games = scored_folder(tmp_path / "in", text, engine="off")
    command = "sweep", games, "--out", tmp_path, "--analyse", 0.06
    in_process(*command)
    assert "up to 21 games with Stockfish" in capsys.readouterr().err
    found = pd.read_parquet(tmp_path / "players.parquet")
    analysed = found.player[found.screen_score.notna()]
    assert analysed[0] == "p0" and len(analysed) <= 3 and found.triage_score.notna().all()
    assert set(pd.read_parquet(tmp_path / "analysed_games.parquet").player) == set(analysed)
    record = json.loads((tmp_path / "sweep.json").read_text())
    assert 6 <= record["analysed_games"] <= 21 and record["threshold"]["players"] == 60

    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("_work/deep-*/*")}
    in_process(*command)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.glob("_work/deep-*/*")} == kept
    assert pd.read_parquet(tmp_path / "players.parquet").equals(found)
    monkeypatch.setenv("STOCKFISH_PATH", str(tmp_path / "none"))
    in_process("sweep", games, "--out", tmp_path, "--deep", 0)
    assert not (tmp_path / "analysed_games.parquet").exists()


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
def test_the_deep_stage_on_ray_keeps_its_work(tmp_path):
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
    expect(page.locator(".headline")).to_contain_text("could not judge")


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
