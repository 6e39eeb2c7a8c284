"""What a command says when it fails, with --verbose, and with --json."""

import contextlib
import json
import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from plyscore.jobs.errors import without_secrets
from plyscore.jobs.storage.locations import Location
from tests.jobs.web import WebServer
from tests.leagues import league, scored_folder
from tests.support import PLYSCORE, SAMPLE, in_process, plyscore, rated_pgn

# A bug in the code that reads the input, which runs on a worker when Ray is used.
WITH_A_BUG = """
import os, plyscore.jobs.commands.score.job as job, plyscore.jobs.cli.main as cli
def faulty_reader(cutter):
    raise KeyError(cutter.split.files[0].location.url, os.environ["AWS_SECRET_ACCESS_KEY"])
pipeline = job.Pipeline
job.Pipeline = lambda _, *others: pipeline(faulty_reader, *others)
cli.main()
"""


@pytest.mark.parametrize(
    "where", [[], pytest.param(["--address", "local"], marks=pytest.mark.slow)]
)
def test_an_unexpected_failure_keeps_its_traceback_and_no_secret(tmp_path, where):
    with WebServer() as web:
        web.files["/a.pgn?token=hunter3"] = SAMPLE.read_bytes()
        url = web.url.replace("://", "://me:hunter2@") + "/a.pgn?token=hunter3"
        command = [sys.executable, "-c", WITH_A_BUG, "score", url, "--out", tmp_path, *where]
        done = subprocess.run([*command, "--engine", "off"], capture_output=True, text=True)
        web.shutdown()
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "KeyError" in line and "cannot write" not in line
    log = Path(re.search(r"The log is in (\S+)", line)[1])
    text, mode = log.read_text(), log.stat().st_mode
    log.unlink()
    assert "in faulty_reader" in text and f"{web.url}/a.pgn" in text and mode & 0o077 == 0
    assert "hunter" not in text + line and os.environ["AWS_SECRET_ACCESS_KEY"] not in text + line


def test_only_the_storages_own_errors_are_called_storage_errors(tmp_path):
    (file := tmp_path / "a").touch()
    with pytest.raises(KeyError), Location.of(file).open():
        raise KeyError("a bug")


def test_secrets_in_the_messages_of_http_libraries():
    text = "Max retries exceeded with url: /a.pgn?token=hunter2 (Caused by s3://key:hunter3@b/c)"
    assert without_secrets(text) == "Max retries exceeded with url: /a.pgn (Caused by s3://b/c)"


@pytest.mark.slow
def test_verbose_shows_the_cause_of_an_ordinary_failure(tmp_path):
    (tmp_path / "file").touch()
    command = "puzzles", tmp_path / "missing.csv", "--out", tmp_path
    show = [PLYSCORE, "show", SAMPLE, "--engine", "off", "--out", tmp_path / "file" / "game.html"]
    done = subprocess.run([*show, "--verbose"], capture_output=True, text=True)
    assert "FileExistsError" in done.stderr and "direct cause" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("error: cannot write to")
    (event,) = map(json.loads, plyscore(*command, "--json", status=2).stdout.splitlines())
    assert (event["event"], event["exit_status"]) == ("error", 2) and "not found" in event["text"]


def test_every_line_is_json_and_the_last_is_the_summary(tmp_path, capsys):
    (games := tmp_path / "a.pgn").write_text(rated_pgn(3))
    (puzzles := tmp_path / "p.csv").write_text("a,4k3/8/8/8/8/8/8/R3K3 b - - 0 1,e8d8 a1a8\nb,,\n")
    scored, summaries = scored_folder(tmp_path / "in", league(60, 3)), {}
    for name, *arguments in [
        ("score", games, "--engine", "off"),
        ("show", games, "--engine", "off"),
        ("players", scored),
        ("sweep", scored, "--deep", 0),
        ("calibrate", scored),
        ("evaluate", games),
        ("puzzles", puzzles),
    ]:
        in_process(name, *arguments, "--out", tmp_path / f"{name}.html", "--json")
        shown = capsys.readouterr()
        *others, summaries[name] = events = list(map(json.loads, shown.out.splitlines()))
        assert not shown.err and summaries[name]["event"] == "summary"
        assert all(datetime.fromisoformat(event["time"]).tzinfo for event in events)
        if name == "score":
            assert [(each["event"], each["done"]) for each in others] == [("progress", 3)]
    assert summaries["score"]["counts"]["scored"] == 3 and summaries["score"]["complete"]
    assert (summaries["players"]["rows"], summaries["puzzles"]["rejected"]) == (60, 1)


def test_run_json_counts_games_before_they_are_published(archive, tmp_path, monkeypatch, committed):
    seen = []

    def progress_shown(done, _expected):
        seen.append((done, json.loads((tmp_path / "out/run.json").read_text())["counts"]))

    monkeypatch.setattr("plyscore.jobs.scored.publishing.FILE_GAMES", 15)
    monkeypatch.setattr("plyscore.jobs.scored.publishing._SECONDS_BETWEEN_RECORDS", 0)
    monkeypatch.setattr(
        "plyscore.jobs.commands.score.job.progress",
        lambda *_: contextlib.nullcontext(progress_shown),
    )
    in_process("score", archive, "--out", tmp_path / "out", "--engine", "off")
    assert len(seen) == 5 and all(done == n["scored"] + n["rejected"] for done, n in seen)
