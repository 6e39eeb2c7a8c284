"""The examples in the README and the docs, run as written, a page at a time."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import fsspec
import pytest
import typer

from plyscore.games.formats.containers import zstd
from plyscore.jobs.cli.main import app
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from tests.leagues import league, scored_folder
from tests.support import PLYSCORE, ROOT, SAMPLE, rated_pgn

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLE = re.compile(r"(<!-- not run.*-->\n)?```(\w+)\n((?s:.*?))```")
COMMANDS = typer.main.get_command(app).commands
# A bare ray.init would call cloud metadata addresses.
ON_PRIVATE_RAY = """
import sys
from plyscore.jobs.execution.ray_session import ray_session
with ray_session(None):
    exec(sys.argv[1])
"""
PUZZLE = b"PuzzleId,FEN,Moves\na,4k3/8/8/8/8/8/8/R3K3 b - - 0 1,e8d8 a1a8\n"


def examples(name):
    return [found[1:] for found in EXAMPLE.findall(PAGES[name].read_text()) if not found[0]]


def lay_out_files(folder, page, bucket):
    """All that the examples take for granted."""
    for name in ("games.pgn", "event.pgn"):
        (folder / name).write_text("[Event".join(SAMPLE.read_text().split("[Event")[:3]))
    (folder / "held-out.pgn.zst").write_bytes(zstd.compress(rated_pgn(10).encode()))
    (folder / "lichess_db_puzzle.csv.zst").write_bytes(zstd.compress(PUZZLE))
    (folder / "coached.txt").write_text("https://lichess.org/00000001\n")
    shutil.copy(ROOT / "ratingnet/weights/paper.safetensors", folder / "new.safetensors")
    if "--out scored" not in page:
        scored_folder(folder / "scored", SAMPLE.read_text(), engine="quick")
    dump = zstd.compress(league(60, 6).encode())
    fsspec.filesystem("s3").pipe_file(f"{bucket}/dumps/2025-01.pgn.zst", dump)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(filter(examples, PAGES)))
def test_the_examples(name, tmp_path, bucket, monkeypatch):
    lay_out_files(tmp_path, PAGES[name].read_text(), bucket)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(PLYSCORE).parent), prepend=os.pathsep)
    for language, written in examples(name):
        code = written.replace("s3://chess", bucket).replace(".venv/bin/", "")
        if language == "sql":
            assert duckdb.connect().sql(code).fetchall(), code
        elif language == "python" and "ray" not in code:
            exec(code, {})
        else:
            runner = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c", ON_PRIVATE_RAY]}
            done = subprocess.run([*runner[language], code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


def flags_of(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("--")}


def test_the_options_and_columns_are_those_of_the_manual():
    manual = "".join(page.read_text() for page in PAGES.values())
    for name, command in COMMANDS.items():
        assert not [flag for flag in flags_of(command) if flag not in manual]
        for call in re.findall(rf"plyscore {name} [^\n`]*", manual):
            assert set(re.findall(r"--[a-z-]+", call)) <= flags_of(command) | {"--help"}, call
    columns = {name.replace("black", "white") for name in SCORED_COLUMNS.names}
    assert columns <= set(re.findall(r"`(\w+)`", PAGES["output.md"].read_text()))


def test_links_lead_somewhere():
    for page in PAGES.values():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), path
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}
    assert all(f"docs/{name}" in PAGES["README.md"].read_text() for name in list(PAGES)[1:])
