import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.jobs.shuffled import BAD_GAME, shuffle_shards
from tests.leagues import CHEATS, league, scored_folder
from tests.support import in_process, rated_pgn

# Playwright's own limits, of 5 and 30 seconds, are too short for a busy machine.
_BROWSERS_PATIENCE_MS = 120_000


@pytest.fixture
def committed(monkeypatch):
    """The places of the shards that have been scored."""
    return shuffle_shards(monkeypatch)


@pytest.fixture
def archive(tmp_path):
    """A folder with 13 games in a.pgn, one of them bad, and 8 in b.pgn."""
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a.pgn").write_text(rated_pgn(12) + BAD_GAME)
    (folder / "b.pgn").write_text(league(4, 4, first_game=100))
    return folder


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    in_process("calibrate", scored_folder(folder / "in", league()), "--out", folder)
    return folder


@pytest.fixture(scope="session")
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


@pytest.fixture
def brief_report(monkeypatch):
    """A sweep writes out the games of three players. Those of twenty take most of its time."""
    monkeypatch.setattr("plyscore.jobs.commands.sweep.report._LEAST_WITH_GAMES", 3)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=_BROWSERS_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser):
    """A browser's page that fails the test if it has an error, or asks the network for anything."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(_BROWSERS_PATIENCE_MS)
    trouble = []

    def check_request(request):
        if not request.url.startswith(("file:", "data:")):
            trouble.append(request)

    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", check_request)
    yield page
    assert not trouble
