import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.jobs.shuffled import BAD_GAME, shuffle_shards
from tests.leagues import CHEATS, league, scored_folder
from tests.support import in_process, rated_pgn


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


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser):
    """A browser's page that fails the test if it has an error, or asks the network for anything."""
    page = browser.new_page(offline=True)
    trouble = []

    def check_request(request):
        if not request.url.startswith(("file:", "data:")):
            trouble.append(request)

    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", check_request)
    yield page
    assert not trouble
