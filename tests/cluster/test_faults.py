"""`score` on several nodes, with S3, compared row for row with an undisturbed run."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import fsspec
import psutil
import pyarrow.parquet as pq
import pytest

from plyscore import score_games
from plyscore.strength.engine.process import find_stockfish
from tests.cluster.commands import running, searching
from tests.cluster.nodes import cluster
from tests.support import PLYSCORE, SAMPLE, assert_same_scores, games_in, rated_pgn

POISON = '[White "Poison"]\n\n1. a3 h6 2. a4 h5 3. Ra3 Rh6 *\n\n'

pytestmark = pytest.mark.slow


def fetched(url, folder):
    fsspec.filesystem("s3").get(url, str(folder), recursive=True)
    return folder


def engine_that_dies_of_poison(folder):
    until_poison = (
        'while read line; do case "$line" in *a1a3*h8h6*) exit;; esac; echo "$line"; done'
    )
    engine = folder / "engine"
    engine.write_text(f"#!/bin/sh\n{until_poison} | {find_stockfish()}\n")
    engine.chmod(0o755)
    return engine


def test_killed_drivers_engines_and_nodes(nodes, s3_proxy, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_proxy, "every", 13)
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    text = rated_pgn(75)
    s3.pipe_file(f"{bucket}/in.pgn", (POISON + text).encode())
    engine = "--nodes", 1500, "--stockfish", engine_that_dies_of_poison(tmp_path)
    arguments = "score", f"{bucket}/in.pgn", "--out", f"{bucket}/out", *engine

    def versions(folder):
        listing = s3.find(f"{bucket}/out/{folder}", detail=True)
        # If the first file appears while it lists, s3fs returns the folder itself.
        files = {name: info for name, info in listing.items() if info["type"] == "file"}
        return {name: info["LastModified"] for name, info in files.items() if "lease" not in name}

    with running(nodes, *arguments) as first:
        first.wait_for(lambda: versions("games"))
        first.process.kill()
    with nodes.added() as doomed:  # meanwhile, the killed run's workers make their last writes
        time.sleep(1)
        published = versions("games")
        assert len(pq.read_table(fetched(f"{bucket}/out/games", tmp_path / "early"))) >= 14
        with running(nodes, *arguments) as second:
            second.wait_for(lambda: searching(nodes, doomed))
            for process in nodes.engines():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            nodes.kill(doomed)
            assert "done by an earlier run" in second.finish()

    out = fetched(f"{bucket}/out", tmp_path / "out")
    assert_same_scores(games_in(out), score_games(text, nodes=1500))
    assert published.items() < versions("games").items()
    assert not versions("_work")
    (rejected,) = pq.read_table(out / "rejected").to_pylist()
    assert (rejected["reason"], rejected["text"]) == ("engine_failed", POISON.strip())
    assert json.loads((out / "run.json").read_text())["counts"]["read"] == 76
    assert min(s3_proxy.faults[kind] for kind in ("503", "dropped", "cut")) > 0


def test_ray_job_submit_with_over_a_thousand_keys(s3_proxy, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_proxy, "every", 101)
    games = [f'[White "{number}"]\n\n1. e4 e5 *\n\n' for number in range(1010)]
    files = {f"{bucket}/in/{number:04}.pgn": game.encode() for number, game in enumerate(games)}
    fsspec.filesystem("s3").pipe(files)
    score = [PLYSCORE, "score", f"{bucket}/in", "--out", f"{bucket}/out", "--engine", "off"]
    # Jobs are submitted to the dashboard, which would cost the shared cluster too much.
    with cluster(head_cpus=1, dashboard=True, AWS_ENDPOINT_URL=s3_proxy.url) as nodes:
        submit = [Path(PLYSCORE).with_name("ray"), "job", "submit", "--address", nodes.dashboard]
        command = [*submit, "--", *score, "--address", "auto"]
        done = subprocess.run(
            command, env=nodes.environment, capture_output=True, text=True, timeout=900
        )
    assert "Scored 1,010 of 1,010" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0
    out = fetched(f"{bucket}/out", tmp_path / "out")
    assert_same_scores(games_in(out), score_games("".join(games), engine="off"))


def test_a_full_disk(tmp_path):
    mount = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = """
        mount -t tmpfs -o size=24k none "$1"
        "$2" score "$3" --out "$1" --engine off || echo "status $?"
        mount -o remount,size=9m "$1"
        "$2" score "$3" --out "$1" --engine off && cp -r "$1" "$1.copy"
    """
    disk = tmp_path / "disk"
    disk.mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, "sh", disk, PLYSCORE, SAMPLE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "status 1" in done.stdout
    assert len(done.stderr.splitlines()) == 1
    assert done.stderr.startswith(f"error: cannot write to {disk}/")
    assert done.stderr.endswith(": No space left on device\n")
    expected = score_games(SAMPLE.read_bytes(), engine="off")
    assert_same_scores(games_in(tmp_path / "disk.copy"), expected)
