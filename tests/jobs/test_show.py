"""`show`, and its page in headless Chromium."""

import json
import re

import chess
import pytest
from playwright.sync_api import expect

from plyscore import score_games
from plyscore.jobs.errors import JobError
from plyscore.jobs.views import terminal
from plyscore.jobs.views.annotations import Annotations
from plyscore.jobs.views.moves import annotated_pgn, plies_of
from plyscore.strength.calibration.versions import Setting
from tests.jobs.pages import WIDTHS, assert_shows, hover_text, printed_sheets, scrolls_sideways
from tests.leagues import league, pgn, scored_folder
from tests.support import (
    SAMPLE,
    SHARED,
    games_in,
    in_process,
    needs_shared,
    oracle_games,
    plyscore,
    random_game,
    rated_pgn,
)

BLUNDER = "1. e4 e5 2. Qh5 Nc6 3. Bc4 Nf6 4. Qxf7#"
pytestmark = pytest.mark.usefixtures("hasty_review")


@pytest.mark.slow
def test_fischers_combination_is_not_marked(tmp_path, page):
    arguments = "show", SAMPLE, "--game", 3, "--out", tmp_path / "game.html"
    done = plyscore(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Byrne" in done.stdout and " ray" not in done.stderr
    assert re.search(r"Stockfish \S+ at [\d,]+ nodes a position, and each mark", done.stdout)
    page.goto((tmp_path / "game.html").as_uri())
    moves = page.locator(".move").all_inner_texts()
    assert moves[20].startswith("11. Bg5?") and "11. Bg5?" in done.stdout
    assert [moves[ply] for ply in (21, 31, 33)] == ["Na4", "Rfe8+", "Be6"]


@pytest.fixture
def opera(tmp_path, page):
    in_process("show", SAMPLE, "--out", tmp_path / "game.html")
    page.goto((tmp_path / "game.html").as_uri())
    return oracle_games(SAMPLE.read_text())[0]


def test_keys_buttons_and_the_chart_choose_a_move(opera, page):
    assert_shows(page, board := opera.end().board())
    page.keyboard.press("ArrowLeft")
    board.pop()
    assert_shows(page, board)
    expect(page.locator(".move.chosen")).to_be_focused()
    page.get_by_label("Flip the board").click()
    expect(page.locator(".board.orientation-black coord")).to_have_count(16)
    assert_shows(page, board)
    page.keyboard.press("Home")
    page.get_by_label("Next move").click()
    assert_shows(page, opera.next().board())
    page.keyboard.press("n")
    expect(page.locator(".caption")).to_contain_text(re.compile(r"\?.*The engine prefers"))
    page.keyboard.press("End")
    expect(page.locator(".caption")).to_contain_text("17. Rd8#")

    marks = page.locator(".move", has_text="?").count()
    expect(page.locator(".marked_marks path")).to_have_count(marks)
    counts = page.locator(".estimates tr", has_text="Moves marked").locator("td:not(.text)")
    assert sum(map(int, counts.all_inner_texts())) == marks > 0

    column = page.locator('.chart .mark-rect path[aria-label*="Move: 10. Nxb5"]').first
    column.click()
    expect(page.locator(".move.chosen")).to_contain_text("10. Nxb5")
    box, cursor = column.bounding_box(), page.locator(".cursor0_marks line").bounding_box()
    assert box["x"] < cursor["x"] < box["x"] + box["width"]
    label = page.locator(".chart .role-legend-label text").first.bounding_box()
    page.mouse.click(label["x"] + 5, label["y"] + 5)
    expect(page.locator('.chart .mark-line path[opacity="0.15"]')).to_have_count(2)
    assert printed_sheets(page) == 1


def test_the_board_stays_in_view(opera, page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        page.reload()
        expect(page.locator(".chart svg")).to_be_visible()
        page.locator(".notes").scroll_into_view_if_needed()
        for meaning in page.locator(".estimates .meaning").all():
            assert meaning.bounding_box()["width"] > 180
        page.keyboard.press("ArrowLeft")
        expect(page.locator("cg-board")).to_be_in_viewport(ratio=1)
        page.locator(".move").first.click()
        expect(page.locator("cg-board")).to_be_in_viewport(ratio=1)
        assert not scrolls_sideways(page)
        assert page.locator(".wide").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_empty_panels_are_left_out_with_the_reason(tmp_path, page):
    shuffled = random_game(3, 40, chess.Board.from_chess960_pos(3), Event="<b>Cup</b>")
    (file := tmp_path / "game.pgn").write_text(str(shuffled))
    in_process("show", file, "--engine", "off", "--out", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert_shows(page, shuffled.end().board())
    expect(page.locator(".chart svg, .estimates tbody tr")).to_have_count(0)
    expect(page.locator(".notes")).to_contain_text("does not rate Chess960")
    expect(page.locator(".facts")).to_contain_text("<b>Cup</b>")
    expect(page.locator(".facts a")).to_have_attribute("href", "https://lichess.org/00000003")
    in_process("show", file, "--engine", "quick", "--out", tmp_path / "a.html")
    page.reload()
    expect(page.locator(".chart .role-axis-title")).to_have_text(["Move", "White's lead"])


@pytest.mark.parametrize(
    ("site", "is_marked"), [("https://lichess.org/00000001", True), ("?", False)]
)
def test_embedded_scores_mark_moves_only_if_they_are_lichesss(tmp_path, capsys, site, is_marked):
    movetext = "1. e4 {[%eval 0.2]} e5 {[%eval 0.2]} 2. Ba6 {[%eval -4]}"
    (file := tmp_path / "game.pgn").write_text(pgn(1, movetext, Site=site))
    in_process("show", file, "--engine", "embedded")
    printed = capsys.readouterr().out
    assert ("2. Ba6??" in printed) == is_marked
    assert "Engine's move" not in printed


def marks_by_lichesss_scores(text):
    (game,) = score_games(text, engine="embedded").to_pylist()
    annotations = Annotations.stored(game, Setting(name="embedded"))
    return [ply.mark.text for ply in plies_of(game, annotations)]


@pytest.mark.parametrize(
    ("before", "after", "mark"),
    [
        ("-10", "#-5", "?!"),
        ("-7.01", "#-5", "?"),
        ("-7", "#-5", "??"),
        ("#3", "10", "?!"),
        ("#3", "7.01", "?"),
        ("#3", "7", "??"),
        ("#3", "#-2", "??"),
        ("#3", "#9", ""),
        ("-7.15", "-11.07", "?!"),
        ("#-9", "#-1", ""),
    ],
)
def test_a_move_that_allows_or_misses_mate_is_marked_as_on_lichess(before, after, mark):
    text = pgn(1, f"1. e4 {{[%eval 0.2]}} e5 {{[%eval {before}]}} 2. Ba6 {{[%eval {after}]}}")
    assert marks_by_lichesss_scores(text)[2] == mark


@needs_shared
def test_the_marks_are_those_that_lichess_gave():
    signs = {"Inaccuracy": "?!", "Mistake": "?", "Blunder": "??", None: ""}
    compared = []
    for file in (SHARED / "wild/files/lichess-ndjson").glob("blitz-clocks-*.ndjson"):
        for line in file.read_text().splitlines():
            if '"analysis":[' in line:
                plies = json.loads(line)["analysis"]
                theirs = [signs[ply.get("judgment", {}).get("name")] for ply in plies]
                compared += zip(marks_by_lichesss_scores(line), theirs, strict=False)
    marked = [(ours, theirs) for ours, theirs in compared if ours or theirs]
    assert len(marked) > 100
    assert all(ours == theirs for ours, theirs in marked)


def test_the_accuracy_is_from_the_scores_that_are_shown(tmp_path, page, capsys):
    """The game's own scores see no mistake, and the search sees that Black is mated."""
    level = " ".join(f"{move} {{[%eval 0.15]}}" for move in re.findall(r"[a-hBNQ]\S+", BLUNDER))
    scored = scored_folder(tmp_path / "in", pgn(1, level.replace("Qxf7#", "a3")))
    accuracies = {}
    for name, options in {"stored": ["--engine", "embedded"], "searched": []}.items():
        in_process("show", scored, "--out", tmp_path / "game.html", "--json", *options)
        summary = json.loads(capsys.readouterr().out.splitlines()[-1])
        accuracies[name] = [summary["white_accuracy"], summary["black_accuracy"]]
    assert accuracies["stored"] == pytest.approx([100, 100])
    assert max(accuracies["searched"]) < 70

    in_process("show", scored)
    shown = [f"{accuracy:.0f}%" for accuracy in accuracies["searched"]]
    assert re.findall(r"\d+%(?= )", capsys.readouterr().out) == shown
    page.goto((tmp_path / "game.html").as_uri())
    row = page.locator(".estimates tr", has_text="Accuracy")
    expect(row.locator("td:not(.text)")).to_have_text(shown)
    expect(page.locator(".notes")).to_contain_text("the accuracy are from Stockfish")


def test_stored_scores_give_the_stored_accuracy():
    black_first = random_game(2, 30, chess.Board("r3k3/8/8/8/8/8/7P/4K2R b - - 0 9"))
    for game in score_games(f"{pgn(1, BLUNDER)}{black_first}", engine="quick").to_pylist():
        accuracies = Annotations.stored(game, Setting(name="Stockfish")).accuracies(game)
        stored = {colour: game[f"{colour}_accuracy"] for colour in ("white", "black")}
        assert accuracies == pytest.approx(stored)


def test_the_names_follow_the_board(opera, page):
    def names_from_the_top():
        board = page.locator(".board").bounding_box()
        top, bottom = page.locator(".nameplate").all()
        assert top.bounding_box()["y"] < board["y"] < bottom.bounding_box()["y"]
        return [top.inner_text(), bottom.inner_text()]

    names = [opera.headers["Black"], opera.headers["White"]]
    assert names_from_the_top() == names
    page.keyboard.press("f")
    assert names_from_the_top() == names[::-1]


def test_each_panels_hover_has_its_own_values(tmp_path, page):
    movetext = "1. e4 {[%eval 0.2] [%clk 0:10:00]} e5 {[%eval 0.3] [%clk 0:10:00]} "
    text = pgn(1, movetext + "2. Nf3 {[%eval 0.4] [%clk 0:09:53]}")
    (game,) = score_games(text, engine="embedded").to_pylist()
    scored = scored_folder(tmp_path / "in", text)
    in_process("show", scored, "--engine", "embedded", "--out", tmp_path / "game.html")
    page.goto((tmp_path / "game.html").as_uri())
    hovers = [hover_text(page, page.locator(f".hover{at}_marks path").last) for at in range(4)]
    own, both, lead, time = (hover.removeprefix("Move 2. Nf3 ") for hover in hovers)

    def rating(name):
        return f"{game[name][-1]:.0f}"

    assert own == (
        f"White's own rating {rating('white_own_trajectory')} "
        f"Black's own rating {rating('black_own_trajectory')}"
    )
    assert f"White's rating (80%) {rating('white_trajectory')} (" in both and "own" not in both
    assert lead == "White's lead in pawns +0.40"
    assert time == "Time spent 7 s"


def test_a_short_games_axis_has_each_move_once(tmp_path, page):
    from_move_9 = {"SetUp": "1", "FEN": "4k3/8/8/8/8/8/8/R3K3 b - - 0 9"}
    cases = [(pgn(1, "9... Kd8 10. Ra7 Kc8", **from_move_9), ["9", "10"])]
    for plies in (1, 2, 3, 6):
        movetext = " ".join(["e4", "e5", "Nf3", "Nc6", "Bb5", "a6"][:plies])
        cases.append((pgn(1, movetext, Result="*"), ["1", "2", "3"][: (plies + 1) // 2]))
    for text, labels in cases:
        (tmp_path / "game.pgn").write_text(text)
        in_process("show", tmp_path / "game.pgn", "--engine", "quick", "--out", tmp_path / "a.html")
        page.goto((tmp_path / "a.html").as_uri())
        axis = page.locator(".role-axis", has_text="Move")
        expect(axis.locator(".role-axis-label text")).to_have_text(labels)


def test_scored_output_by_id_and_with_another_engine(tmp_path, capsys):
    text = rated_pgn(2) + pgn(77, BLUNDER, White="Ann")
    (file := tmp_path / "games.pgn").write_text(text)
    scored = scored_folder(tmp_path / "in", text, engine="off")
    for source in (file, scored):
        for name in (3, "lichess:00000077", "https://lichess.org/00000077/black"):
            in_process("show", source, "--game", name, "--engine", "off")
            assert "Ann" in (said := capsys.readouterr().out) and "??" not in said
    in_process("show", scored, "--game", 3)
    said = capsys.readouterr().out
    assert "3... Nf6??" in said and "other estimates were made with no engine scores" in said
    in_process("show", scored, "--game", 3, "--nodes", 3000)
    assert "at 3,000 nodes" in (said := capsys.readouterr().out) and "no engine" not in said


def test_scored_output_keeps_its_models_estimates_unless_another_is_named(tmp_path, capsys):
    def shown_rating(source, *options):
        in_process("show", source, "--engine", "off", "--json", *options)
        return json.loads(capsys.readouterr().out.splitlines()[-1])["white_rating"]

    (file := tmp_path / "game.pgn").write_text(rated_pgn(1))
    in_process("score", file, "--out", tmp_path / "out", "--engine", "off", "--model", "paper")
    (stored,) = games_in(tmp_path / "out")["white_rating"].to_pylist()
    assert shown_rating(tmp_path / "out") == stored
    assert shown_rating(tmp_path / "out", "--model", "default") == shown_rating(file) != stored


def test_another_calibration_is_applied_to_the_stored_scores(tmp_path, capsys):
    folder = scored_folder(tmp_path / "in", league(2, 1))
    shown = []
    for options in ([], ["--calibration", "default"]):
        in_process("show", folder, "--engine", "off", "--json", *options)
        shown.append(json.loads(capsys.readouterr().out.splitlines()[-1])["white_strength"])
    assert shown[0] and shown[0] == shown[1]


def test_wrong_calls(tmp_path):
    (file := tmp_path / "games.pgn").write_text(f"{rated_pgn(1)}1. e4 Ke3 *\n")
    for options, said in [
        (["--game", 2], "Ke3"),
        (["--game", 4], "has 2"),
        (["--game", 0], "not a number from 1"),
        (["--game", "lichess:zzzzzzzz"], "none of the 2 games"),
        (["--out", file], "not an unedited page"),
    ]:
        with pytest.raises(JobError, match=said):
            in_process("show", file, "--engine", "off", *options)


def test_only_an_untouched_page_of_its_own_is_replaced(tmp_path):
    page = tmp_path / "index.html"

    def show(source, *options):
        in_process("show", source, "--engine", "off", "--out", page, *options)

    page.touch()
    show(SAMPLE)
    first = page.read_bytes()
    show(SAMPLE, "--game", 3)
    assert b"Byrne" in page.read_bytes() and b"Byrne" not in first
    (link := tmp_path / "link.pgn").symlink_to(page)
    with_a_game = f"<pre>\n{rated_pgn(1)}</pre>".encode()
    for source, content in [
        (SAMPLE, b"<h1>My club</h1>"),
        (SAMPLE, first.replace(b"<body>", b"<body>My notes")),
        (page, first),
        (page, with_a_game),
        (link, with_a_game),
    ]:
        page.write_bytes(content)
        with pytest.raises(JobError, match="is there already"):
            show(source)
        assert page.read_bytes() == content


def test_another_annotators_scores_mark_nothing():
    movetext = "1. e4 {[%eval 0.2]} e5 {[%eval 0.2]} 2. Ba6 {[%eval -4]}"
    assert marks_by_lichesss_scores(pgn(1, movetext, Annotator="lichess.org"))[-1] == "??"
    assert not any(marks_by_lichesss_scores(pgn(1, movetext, Annotator="Fritz 6 (1s)")))


def test_an_annotated_game_keeps_its_move_times():
    (game,) = score_games("1. e4 {[%emt 0:00:02]} e5 {[%emt 0:00:07]} *", engine="off").to_pylist()
    text = annotated_pgn(game, Annotations.stored(game, Setting(name="off")))
    assert score_games(text, engine="off")["move_times"].to_pylist() == [[2, 7]]


def test_a_narrow_terminal_cuts_no_name_short(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_WIDTH_OF_A_LOG", 20)
    terminal.show_table(None, ["Player"], [["GrandmasterFanOfTheYear2011"]])
    assert "GrandmasterFanOfTheYear2011" in "".join(capsys.readouterr().out.split())
