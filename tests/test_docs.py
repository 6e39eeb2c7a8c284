"""The manual's examples, run as written a page at a time, and its names and links.

A `text` block is the output of the example before it. In such a block, `...` stands for anything.
"""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys

import duckdb
import fsspec
import pyarrow.dataset as ds
import pytest
import typer

from plyscore.games.formats.containers import zstd
from plyscore.jobs.cli.main import app
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.scoring.choices import Scoring
from tests.leagues import league, scored_folder
from tests.support import ROOT, SAMPLE, in_process, rated_pgn

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"(<!-- not run.*-->\n)?```(\w+)\n((?s:.*?))```")
NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
COMMANDS = typer.main.get_command(app).commands
STOCKFISH_OF_THE_MANUAL = "Stockfish 15.1"
# Between machines, a rating may differ by a point or two, and a score in its last decimal.
TOLERANCE = {"rel": 0.005, "abs": 0.015}
PUZZLE = b"PuzzleId,FEN,Moves\na,4k3/8/8/8/8/8/8/R3K3 b - - 0 1,e8d8 a1a8\n"

# What each command promises in its OUT: tables that must have rows, and other files.
PROMISED_TABLES = {
    "score": ["games"],
    "players": ["players.parquet", "history"],
    "sweep": ["players.parquet", "player_games"],
    "calibrate": ["samples"],
    "puzzles": ["puzzles.parquet"],
}
PROMISED_FILES = {
    "score": ["run.json"],
    "export": ["export.json"],
    "players": ["players.json"],
    "sweep": ["report.html", "players.csv", "sweep.json"],
    "calibrate": ["strength-model.json", "version-1.html"],
    "evaluate": ["evaluation.json", "error-by-ply.png", "predicted-against-true.png"],
    "puzzles": ["puzzles.json"],
}


def examples(name):
    """The language and the text of each block of a page, but for those marked as not run."""
    blocks = BLOCK.findall(PAGES[name].read_text())
    return [(language, text) for is_not_run, language, text in blocks if not is_not_run]


def with_outputs(blocks):
    """Each example's language and code, and the output that the page shows for it, if any."""
    following = [*blocks[1:], (None, None)]
    for (language, code), (next_language, next_text) in zip(blocks, following, strict=True):
        if language != "text":
            yield language, code, next_text if next_language == "text" else None


def write_two_games(path):
    first_two = SAMPLE.read_text().split("[Event")[:3]
    path.write_text("[Event".join(first_two))


def write_sample(folder):
    folder.mkdir()
    shutil.copy(SAMPLE, folder)


def write_flat_tables(folder):
    for table in ("sides", "moves"):
        in_process("export", folder.parent / "scored", "--table", table, "--out", folder)


# The files and folders that examples take for granted, and how to make each.
INPUTS = {
    "docs": write_sample,
    "games.pgn": write_two_games,
    "event.pgn": write_two_games,
    "coached.txt": lambda path: path.write_text("https://lichess.org/00000001\n"),
    "held-out.pgn.zst": lambda path: path.write_bytes(zstd.compress(rated_pgn(10).encode())),
    "lichess_db_puzzle.csv.zst": lambda path: path.write_bytes(zstd.compress(PUZZLE)),
    "new.safetensors": lambda path: shutil.copy(ROOT / "ratingnet/weights/paper.safetensors", path),
    "scored": lambda path: scored_folder(path, SAMPLE.read_text(), engine="quick"),
    "flat": write_flat_tables,
    "january": lambda path: scored_folder(path, league(100, 6, seed=1)),
    "february": lambda path: scored_folder(path, league(100, 6, seed=2, first_game=1000)),
    "league": lambda path: scored_folder(path, league(40, 8, cheats=("planted_cheat",))),
}


def lay_out_inputs(folder, code):
    """Make the inputs that a page's code names, unless the page makes them itself."""
    names = set(re.findall(r"(?<![\w./-])[\w.-]+", code))
    for name, make in INPUTS.items():
        if name in names and f"--out {name}" not in code:
            make(folder / name)


def upload_a_month(bucket):
    games = league(60, 6).replace('"p0-7"', '"some_account"')
    dump = zstd.compress(games.encode())
    fsspec.filesystem("s3").pipe_file(f"{bucket}/dumps/2025-01.pgn.zst", dump)


def assert_promises_are_kept(command, arguments):
    if "--out" not in arguments:
        return
    files, out = fsspec.url_to_fs(arguments[arguments.index("--out") + 1])
    tables = PROMISED_TABLES.get(command, [])
    if command == "export":
        tables = [arguments[arguments.index("--table") + 1]]
    for name in tables:
        assert ds.dataset(f"{out}/{name}", filesystem=files).count_rows(), name
    for name in PROMISED_FILES.get(command, []):
        assert files.size(f"{out}/{name}"), name
    if command == "show":
        assert b"</html>" in files.cat_file(out)


def run_commands(code):
    for line in code.splitlines():
        program, command, *arguments = shlex.split(line)
        assert program == "plyscore"
        assert not in_process(command, *arguments), line
        assert_promises_are_kept(command, arguments)


def run_on_ray(code, nodes):
    """Run a program on the tests' cluster. A Ray of its own would call cloud metadata addresses."""
    environment = nodes.environment | {"RAY_ADDRESS": nodes.address}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(done.stdout)


def run(language, code, request):
    """Run an example, and return what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if language == "sh":
            run_commands(code)
        elif language == "sql":
            assert duckdb.connect().sql(code).fetchall(), code
        elif "import ray" in code:
            run_on_ray(code, request.getfixturevalue("nodes"))
        else:
            exec(code, {})
    return printed.getvalue()


def words_of(output):
    """The words of some output, without its tables' rules, whose length follows the cells'."""
    return output.replace("─", "").split()


def assert_prints(printed, shown, compare_numbers=True):
    """The words must be the same, and the numbers nearly so."""
    pattern = ""
    for word in words_of(shown):
        if word == "...":
            pattern += r"(?:\S+ )*?"
        else:
            between_numbers = NUMBER.split(word)[::2]
            pattern += NUMBER.pattern.join(map(re.escape, between_numbers)) + " "
    found = re.fullmatch(pattern, " ".join(words_of(printed)) + " ")
    assert found, printed
    if compare_numbers:
        expected = [float(number) for number in NUMBER.findall(shown)]
        actual = [float(number) for number in found.groups()]
        assert actual == pytest.approx(expected, **TOLERANCE), printed


def depends_on_another_stockfish(code):
    if "plyscore score" not in code or "--engine" in code:
        return False
    return Scoring.of("standard").setting.name != STOCKFISH_OF_THE_MANUAL


@pytest.mark.slow
@pytest.mark.parametrize("name", list(filter(examples, PAGES)))
def test_the_examples(name, tmp_path, monkeypatch, request):
    blocks = examples(name)
    all_code = "".join(code for _, code, _ in with_outputs(blocks))
    lay_out_inputs(tmp_path, all_code)
    monkeypatch.chdir(tmp_path)
    bucket = ""
    if "s3://chess" in all_code:
        bucket = request.getfixturevalue("bucket")
        upload_a_month(bucket)

    for language, code, shown in with_outputs(blocks):
        printed = run(language, code.replace("s3://chess", bucket), request)
        if shown:
            assert_prints(printed, shown, compare_numbers=not depends_on_another_stockfish(code))


@pytest.mark.parametrize(
    "printed",
    [
        "2 flagged, rated 1847 in 3 s",
        "1 cleared, rated 1847 in 3 s",
        "1 flagged, rated 1900 in 3 s",
    ],
)
def test_other_output_than_the_manual_shows_is_noticed(printed):
    shown = "1 flagged, rated 1847 ..."
    assert_prints("1 flagged, rated 1849 in 3 s", shown)
    with pytest.raises(AssertionError):
        assert_prints(printed, shown)


def flags_of(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("--")}


def test_the_options_and_columns_are_those_of_the_manual():
    manual = "".join(page.read_text() for page in PAGES.values())
    documented = set(re.findall(r"--[a-z-]+", PAGES["commands.md"].read_text()))
    for name, command in COMMANDS.items():
        assert flags_of(command) <= documented
        for call in re.findall(rf"plyscore {name} [^\n`]*", manual):
            assert set(re.findall(r"--[a-z-]+", call)) <= flags_of(command) | {"--help"}, call
    columns = {name.replace("black", "white") for name in SCORED_COLUMNS.names}
    assert columns <= set(re.findall(r"`(\w+)`", PAGES["output.md"].read_text()))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES.values():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), path
            assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    readme, *others = PAGES
    assert all(f"docs/{name}" in PAGES[readme].read_text() for name in others)
