"""Who is who in `players`, `sweep` and `calibrate`, and that a person's page is never lost."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from plyscore.jobs.errors import CallError
from tests.cluster.commands import IN_MANY_GROUPS, on_cluster
from tests.leagues import QUIET_GAME, in_many_groups, league, pgn, scored, scored_folder
from tests.support import games_in, in_process

PEOPLE = Path(__file__).parent / "people"
COMMANDS = {"players": [], "sweep": ["--deep", 0]}
PAGES = {"players": "pages/*", "sweep": "cases/*"}
GAMES = {"players": "history", "sweep": "player_games"}
RATINGS = ["rating", "rating_se", "game_elo", "glicko", "glicko_rd"]
in_both = pytest.mark.parametrize("command", COMMANDS)


def run(command, games, out, *options):
    in_process(command, games, "--out", out, *COMMANDS[command], *options)
    return pd.read_parquet(out / "players.parquet")


def scored_file(folder, name):
    return scored_folder(folder / "in", (PEOPLE / name).read_text(), engine="off")


def in_fides_pool(folder, text, files=1, engine="embedded"):
    games = scored(text, engine=engine, pool="fide")
    return scored_folder(folder / "in", games, files, engine=engine)


def over_the_board(*players):
    """A game on a day of its own for each name, or for each pair of a name and a FIDE id."""
    texts = []
    for day, player in enumerate(players, 1):
        name, fide_id = (player, "") if isinstance(player, str) else player
        tags = {"White": name, "WhiteFideId": fide_id, "Date": f"2025.01.{day:02}"}
        texts.append(pgn(day, QUIET_GAME, Site="Elmsworth", **tags))
    return "".join(texts)


def people_in(players):
    ids = [None if pd.isna(each) else int(each) for each in players.fide_id]
    return set(zip(players.player, ids, players.games, strict=True))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@in_both
def test_one_id_under_three_spellings(tmp_path, command):
    games = scored_file(tmp_path, "fide-id-spellings.pgn")
    players = run(command, games, tmp_path / "out")
    assert people_in(players[players.games > 1]) == {("Kvernoy, Aksel Bo", 90000031, 9)}
    assert len(players) == 10 and "player_id" not in players
    for number, typed in enumerate(["Kvernøy, Aksel", "kvernoy, a", "Kvernoy, Aksel", "90000031"]):
        run(command, games, out := tmp_path / str(number), "--player", typed)
        assert [page.name for page in out.glob(PAGES[command])] == [
            "kvernoy-aksel-bo-fide-90000031.html"
        ]
        rows = pd.read_parquet(out / GAMES[command])
        assert rows.player[rows.fide_id == 90000031].tolist() == ["Kvernoy, Aksel Bo"] * 9


@in_both
def test_namesakes_stay_two(tmp_path, command):
    games, out = scored_file(tmp_path, "fide-id-namesakes.pgn"), tmp_path / "out"
    players = run(command, games, out)
    expected = {("Tansy,T", 90000041, 6), ("Tansy,T", 90000042, 6)}
    assert people_in(players[players.games > 1]) == expected
    with pytest.raises(CallError, match=r"name of 2 players.*90000041.*90000042"):
        run(command, games, out, "--player", "Tansy,T")
    for fide_id in (90000041, 90000042):
        run(command, games, out, "--player", fide_id)
    first, second = (page.read_text() for page in sorted(out.glob(PAGES[command])))
    assert "FIDE id 90000041" in first and "FIDE id 90000042" not in first
    assert "FIDE id 90000042" in second and "FIDE id 90000041" not in second


def test_the_reports_command_tells_namesakes_apart(tmp_path, page):
    run("sweep", scored_file(tmp_path, "fide-id-namesakes.pgn"), tmp_path / "out")
    for fide_id in ("90000041", "90000042"):
        page.goto((tmp_path / "out/report.html").as_uri())
        page.get_by_label("Search for a player").fill(fide_id)
        page.locator("#list td.name a:visible").click()
        expect(page.locator(".game-row")).to_have_count(6)
        _, *arguments = shlex.split(page.locator("#player code").inner_text())
        in_process(*arguments, "--deep", 0)
    assert len(list(tmp_path.glob("out-case/cases/*"))) == 2


@pytest.mark.parametrize(
    ("name", "games_by_class"),
    [
        ("twic-mixed-speeds.pgn", {"classical": 2, "rapid": 2, "blitz": 2}),
        ("chessbase-event-type.pgn", {"classical": 1, "rapid": 1, "blitz": 1}),
        ("twic-bullet.pgn", {"blitz": 2}),
        ("fide-rapid-among-classical.pgn", {"classical": 6, "rapid": 6}),
        ("chesscom-blitz-among-rapid.pgn", {"rapid": 6, "blitz": 6}),
    ],
)
def test_a_history_for_each_rating_list(tmp_path, name, games_by_class):
    games = scored_file(tmp_path, name)
    followed, swept = (run(command, games, tmp_path / command) for command in COMMANDS)
    busiest = followed.groupby("player").games.sum().idxmax()
    theirs = followed[followed.player == busiest]
    assert dict(zip(theirs.time_class, theirs.games, strict=True)) == games_by_class
    swept_games = pd.read_parquet(tmp_path / "sweep/player_games")
    by_list = followed.set_index(["player", "time_class"]).games
    assert swept_games.value_counts(["player", "time_class"]).to_dict() == by_list.to_dict()
    assert not swept.unsettled_games.any()


def test_a_forfeit_changes_no_rating(tmp_path):
    players = run("players", scored_file(tmp_path, "unplayed-forfeit.pgn"), tmp_path / "out")
    history = pd.read_parquet(tmp_path / "out/history")
    played, forfeit = history[history.player == "Quill, Ansel"][RATINGS].to_dict("records")
    assert forfeit == played and played["game_elo"] == 2105
    assert players[players.player == "Vetch, Ilse"][RATINGS].isna().all(axis=None)


@pytest.mark.parametrize("event", ["Casual Rapid game", "Rapid simul https://lichess.org/simul/a"])
def test_a_casual_game_or_a_simul_changes_no_rating(tmp_path, event):
    first, second = league(2, 2).split("[Site ")[1:]
    text = f'[Site {first}[Event "{event}"]\n[Site {second}'
    run("players", scored_folder(tmp_path / "in", text), tmp_path / "out")
    history = pd.read_parquet(tmp_path / "out/history").query("player == 'p0-0'")
    before, after = history[[*RATINGS, "strength"]].to_dict("records")
    assert after == before


@in_both
def test_the_time_tag_orders_one_days_games(tmp_path, command):
    run(command, scored_file(tmp_path, "fics-newest-first.pgn"), tmp_path / "out")
    rows = pd.read_parquet(tmp_path / "out" / GAMES[command]).query("player == 'mossyrook'")
    assert rows.opponent.tolist() == ["firstfoe", "secondfoe", "thirdfoe"]


@pytest.mark.parametrize(
    ("typed", "games"),
    [
        ("90000031", 9),
        ("Kvernøy, Aksel", 9),
        ("Kvernoy,A", 9),
        ("Aksel Kvernoy", 9),
        ("90000041", 6),
        ("Tansy,T", 12),
        ("Foe04, A", 1),
    ],
)
def test_score_takes_a_spelling_or_an_id(tmp_path, typed, games):
    files = PEOPLE.glob("fide-id-*.pgn")
    in_process("score", *files, "--out", tmp_path, "--engine", "off", "--player", typed)
    assert len(pd.read_parquet(tmp_path / "games")) == games


AKSEL, SHORT = ("Kvernøy, Aksel", 31), ("Kvernoy,A", 31)


@pytest.mark.parametrize(
    ("names", "expected", "notice"),
    [
        ([AKSEL, SHORT, SHORT], {("Kvernoy,A", 31, 3)}, ""),
        ([AKSEL, AKSEL, "Aksel Kvernoy", "KVERNOY,A"], {(*AKSEL, 4)}, "only id that their name"),
        ([SHORT, "Kvernoy, Aksel"], {("Kvernoy, Aksel", 31, 2)}, "only id that their name"),
        ([AKSEL, "Kvernoy, Anna"], {(*AKSEL, 1), ("Kvernoy, Anna", None, 1)}, ""),
        ([AKSEL, SHORT, "Kvernoy, Anna"], {(*AKSEL, 2), ("Kvernoy, Anna", None, 1)}, ""),
        (
            [SHORT, "Kvernoy, Anna", "Kvernoy, Aksel"],
            {(*SHORT, 1), ("Kvernoy, Anna", None, 1), ("Kvernoy, Aksel", None, 1)},
            "more than one person",
        ),
        (
            [AKSEL, SHORT, ("Kvernoy, Anna", 32), ("Kvernoy,A", 32), "Anna Kvernoy"],
            {(*AKSEL, 2), ("Kvernoy, Anna", 32, 3)},
            "only id that their name",
        ),
        (
            [("Lin Bao", 5), "Lin, Bao", "Bao, Lin"],
            {("Lin, Bao", 5, 2), ("Bao, Lin", None, 1)},
            "more than one person",
        ),
        (
            [SHORT, ("Kvernoy, Anna", 32), "Kvernoy,A"],
            {(*SHORT, 1), ("Kvernoy, Anna", 32, 1), ("Kvernoy,A", None, 1)},
            "more than one person",
        ),
        ([AKSEL, ("?", 31), ("NN", 31), ("?", 7)], {(*AKSEL, 3), ("FIDE 7", 7, 1)}, ""),
        (
            ["Müller, Jo", "Muller, Jo.", "MULLER, Jo.", "Muller, Jo."],
            {("Müller, Jo", None, 1), ("Muller, Jo.", None, 3)},
            "only by accents or punctuation",
        ),
    ],
)
@in_both
def test_games_with_no_id(tmp_path, capsys, command, names, expected, notice):
    games = in_fides_pool(tmp_path, over_the_board(*names), engine="off")
    assert people_in(run(command, games, tmp_path / "out")) == expected
    said = capsys.readouterr().err
    assert notice in said if notice else not said


def test_accounts_are_spelt_exactly(tmp_path, capsys):
    text = pgn(1, White="jo_muller") + pgn(2, White="jo-muller") + pgn(3, White="1503014")
    games = scored_folder(tmp_path / "in", text + over_the_board(("Muller, Jo", 5)), engine="off")
    assert len(run("players", games, tmp_path / "out", "--player", "1503014")) == 4
    assert not capsys.readouterr().err
    with pytest.raises(CallError, match="no standard game is by jomuller"):
        run("players", games, tmp_path / "out", "--player", "jomuller")


def from_two_sources():
    """A league whose later games have FIDE ids and short names, and whose middle is in both."""
    games = league(60, 10).replace("https://lichess.org/", "Board ").split("[Site ")[1:]
    long = "".join(f"[Site {game}" for game in games[:200])
    short = "".join(f"[Site {game}" for game in games[100:])
    for number in range(60):
        for colour in ("White", "Black"):
            tag = f'[{colour} "p0-{number}"]'
            long = long.replace(tag, f'[{colour} "Søren{number}, Anna"]')
            with_id = f'[{colour} "Soren{number},A"]\n[{colour}FideId "{1000 + number}"]'
            short = short.replace(tag, with_id)
    return long + short


@pytest.mark.parametrize("on_ray", [False, pytest.param(True, marks=pytest.mark.slow)])
@in_both
def test_people_and_repeats_across_groups(tmp_path, monkeypatch, request, command, on_ray):
    games = in_fides_pool(tmp_path, from_two_sources(), files=5)
    out = tmp_path / "out"
    if on_ray:
        nodes = request.getfixturevalue("nodes")
        on_cluster(nodes, command, games, "--out", out, *COMMANDS[command], first=IN_MANY_GROUPS)
    else:
        in_many_groups(monkeypatch)
        run(command, games, out)
    assert len(list(out.glob("*/part-*"))) > 1
    players = pd.read_parquet(out / "players.parquet")
    assert people_in(players) == {(f"Soren{n},A", 1000 + n, 10) for n in range(60)}
    assert json.loads((out / f"{command}.json").read_text())["repeated_games"] == 100


def test_calibrate_samples_people_and_each_game_once(tmp_path, capsys):
    games = in_fides_pool(tmp_path, from_two_sources())
    in_process("calibrate", games, "--out", tmp_path / "out", "--method", "reference")
    sample = pd.read_parquet(tmp_path / "out/samples")
    assert sample.groupby("fide_id").size().tolist() == [10] * 60
    assert "repeats of others: 100" in capsys.readouterr().err


@pytest.mark.slow
def test_stockfish_judges_the_whole_person(tmp_path):
    text = over_the_board(AKSEL, AKSEL, SHORT, "Aksel Kvernoy", "Aksel Kvernoy", AKSEL)
    text = text.replace("[Site ", '[WhiteElo "1900"]\n[Site ')
    games = in_fides_pool(tmp_path, text, engine="off")
    in_process("sweep", games, "--out", tmp_path / "out", "--player", "31")
    assert people_in(pd.read_parquet(tmp_path / "out/players.parquet")) == {(*AKSEL, 6)}
    for name in ("deep_games.parquet", "move_evidence.parquet"):
        rows = pd.read_parquet(tmp_path / "out" / name)
        assert set(zip(rows.player, rows.fide_id, strict=True)) == {AKSEL}
        assert rows.game_id.nunique() == 6


@in_both
def test_a_wrong_name_changes_nothing(tmp_path, command):
    variant = pgn(9, White="Cy", Variant="Chess960", FEN="4k3/4p3/8/8/8/8/4P3/4K3 w - - 0 1")
    text = over_the_board("Quill, Ansel", "Bo") + variant
    games, out = scored_folder(tmp_path / "in", text, engine="off"), tmp_path / "out"
    run(command, games, out, "--player", "Bo")
    before = contents(out)
    for typed, said in {"Bob": "spelling", "Quill,A": "have Quill, Ansel", "Cy": "Cy"}.items():
        with pytest.raises(CallError, match=said):
            run(command, games, out, "--player", typed)
        with pytest.raises(CallError, match=said):
            run(command, games, tmp_path / "new", "--player", typed)
    assert contents(out) == before and not (tmp_path / "new").exists()


def test_a_sweep_of_nobody_changes_nothing(tmp_path):
    text = over_the_board("Ann") + pgn(9, White="Cy", BlackTitle="BOT")
    games, out = scored_folder(tmp_path / "in", text, engine="off"), tmp_path / "out"
    run("sweep", games, out)
    before = contents(out)
    (names := tmp_path / "names").write_text("Bo\nDi\n")
    for options in (
        ["--players-from", names],
        ["--player", "Cy"],
        ["--player", "Ann", "--player", "Bo"],
    ):
        with pytest.raises(CallError, match="no standard game between people is by"):
            run("sweep", games, out, *options)
    assert contents(out) == before


@in_both
def test_no_run_removes_another_persons_page(tmp_path, command):
    games = scored_folder(tmp_path / "in", over_the_board("Ann", "Bo"), engine="off")
    run(command, games, out := tmp_path / "out", "--player", "Ann")
    (anns,) = out.glob(PAGES[command])
    written = anns.read_bytes()
    for options in (["--player", "Bo"], [], ["--player", "Bo"]):
        run(command, games, out, *options)
        assert anns.read_bytes() == written and len(list(out.glob(PAGES[command]))) == 2


def test_the_only_page_of_an_earlier_release_is_kept(tmp_path):
    games = scored_folder(tmp_path / "in", over_the_board("Ann"), engine="off")
    (out := tmp_path / "out").mkdir()
    (out / "player.html").write_text("Bo's page")
    (out / "players.json").write_text(json.dumps({"command": "players", "files": ["player.html"]}))
    run("players", games, out, "--player", "Ann")
    assert (out / "pages/earlier.html").read_text() == "Bo's page"
    assert (out / "player.html").read_bytes() == next(out.glob("pages/ann-*")).read_bytes()


def test_a_typed_account_does_not_join_a_person_of_that_name(tmp_path):
    text = pgn(1, White="jo_muller") + over_the_board(("Muller, Jo", 5))
    games = scored_folder(tmp_path / "in", text, engine="off")
    players = run("players", games, tmp_path / "out", "--player", "jo_muller")
    assert people_in(players) == {("jo_muller", None, 1), ("Muller, Jo", 5, 1)}
    in_process("forget", games, "--player", "jo_muller")
    assert games_in(games)["white"].to_pylist() == ["Muller, Jo"]


def test_a_name_does_not_join_the_id_that_it_played_against(tmp_path):
    text = pgn(
        1, QUIET_GAME, Site="Elmsworth", White="Quill, Ansel", WhiteFideId=5, Black="Quill, A."
    )
    players = run("players", in_fides_pool(tmp_path, text), tmp_path / "out")
    assert people_in(players) == {("Quill, Ansel", 5, 1), ("Quill, A.", None, 1)}
