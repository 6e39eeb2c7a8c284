"""`score` on several nodes, with S3, compared row for row with an undisturbed run."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import fsspec
import psutil
import pyarrow.parquet as pq
import pytest

from plyscore import score_games
from plyscore.strength.engine.process import find_stockfish
from tests.cluster.flaky_s3 import FlakyS3
from tests.cluster.nodes import cluster
from tests.support import PLYSCORE, SAMPLE, assert_same_scores, games_in, plyscore, rated_pgn

# Small files, so that a short run publishes several.
SMALL_FILES = """
import plyscore.jobs.scored.publishing as publishing, plyscore.jobs.cli.main as cli
publishing.FILE_GAMES = 15
cli.main()
"""
# Small shards that the driver takes slowly until the cluster has grown, so that work is left then.
SLOW_SHARDS = """
import time
import plyscore.jobs.commands.score.shards as shards, plyscore.jobs.execution.ray_executor as on_ray
shards.ShardSizes.of = lambda *_: shards.ShardSizes(2, 2, 1)
on_ray._SECONDS_BETWEEN_LOOKS, look = 0, on_ray.RayExecutor.has_outgrown_layout
def slow_look(executor):
    time.sleep(len(on_ray.live_machines()) == 2)
    return look(executor)
on_ray.RayExecutor.has_outgrown_layout = slow_look
"""
CPU_AS_GPU = """
import plyscore.jobs.execution.gpus as gpus
gpus.usable_gpu = lambda: "cpu"
"""
POISON = '[White "Poison"]\n\n1. a3 h6 2. a4 h5 3. Ra3 Rh6 *\n\n'

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flaky(s3_server):
    with FlakyS3(os.environ["AWS_ENDPOINT_URL"], every=13) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="module")
def nodes(flaky):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", flaky.url)
        with cluster(dashboard=True) as started:
            patch.undo()
            started.add()
            yield started


def running(nodes, *arguments, program=""):
    command = [sys.executable, "-c", program + SMALL_FILES, "score", *arguments]
    command += ["--address", nodes.address]
    return subprocess.Popen(
        list(map(str, command)),
        env=nodes.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for(job, condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert job.poll() is None, job.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


def finished(job):
    shown, errors = job.communicate(timeout=400)
    assert job.returncode == 0, errors
    return shown + errors


def searching(nodes, node=None):
    """The engines that are at work, unlike one that is only asked its name."""
    with contextlib.suppress(psutil.Error):
        engines = [engine for engine, at in nodes.engines().items() if node in (None, at)]
        return [engine for engine in engines if engine.cpu_times().user > 0.8]


def fetched(url, folder):
    fsspec.filesystem("s3").get(url, str(folder), recursive=True)
    return folder


def test_killed_drivers_engines_and_nodes(nodes, flaky, bucket, tmp_path):
    s3, text = fsspec.filesystem("s3", use_listings_cache=False), rated_pgn(75)
    s3.pipe_file(f"{bucket}/in.pgn", (POISON + text).encode())
    until_poison = (
        'while read line; do case "$line" in *a1a3*h8h6*) exit;; esac; echo "$line"; done'
    )
    (engine := tmp_path / "engine").write_text(f"#!/bin/sh\n{until_poison} | {find_stockfish()}\n")
    engine.chmod(0o755)
    arguments = (
        f"{bucket}/in.pgn",
        "--out",
        f"{bucket}/out",
        "--nodes",
        1500,
        "--stockfish",
        engine,
    )

    def versions(folder):
        listing = s3.find(f"{bucket}/out/{folder}", detail=True)
        return {name: info["LastModified"] for name, info in listing.items() if "lease" not in name}

    with running(nodes, *arguments) as first:
        wait_for(first, lambda: versions("games"))
        first.kill()
    time.sleep(2)  # its workers' last writes
    published = versions("games")
    assert len(pq.read_table(fetched(f"{bucket}/out/games", tmp_path / "early"))) >= 14

    doomed = nodes.add()
    with running(nodes, *arguments) as second:
        wait_for(second, lambda: searching(nodes, doomed))
        for process in nodes.engines():
            with contextlib.suppress(psutil.Error):
                process.kill()
        nodes.kill(doomed)
        assert "done by an earlier run" in finished(second)

    out = fetched(f"{bucket}/out", tmp_path / "out")
    assert_same_scores(games_in(out), score_games(text, nodes=1500))
    assert published.items() < versions("games").items() and not versions("_work")
    (rejected,) = pq.read_table(out / "rejected").to_pylist()
    assert (rejected["reason"], rejected["text"]) == ("engine_failed", POISON.strip())
    assert json.loads((out / "run.json").read_text())["counts"]["read"] == 76
    assert min(flaky.faults[kind] for kind in ("503", "dropped", "cut")) > 0


def test_nodes_that_join_and_a_gpu_group_that_starts_at_zero(nodes, tmp_path):
    (source := tmp_path / "in.pgn").write_text(text := rated_pgn(40))
    arguments = source, "--out", tmp_path / "out", "--device", "cuda"
    with running(nodes, *arguments, "--stall-minutes", 0.15) as hopeless:
        assert "nothing was finished in" in hopeless.communicate(timeout=200)[1]
        assert hopeless.returncode == 1

    with running(nodes, *arguments) as job:
        held = wait_for(job, lambda: searching(nodes))[0].parent()
        held.suspend()  # so that work is left for the node that joins
        assert "another run is writing" in plyscore("score", *arguments[:3], status=1).stderr
        joined = [nodes.add(), nodes.add(cpus=0, gpus=1)]
        wait_for(job, lambda: joined[0] in nodes.engines().values())
        with contextlib.suppress(psutil.Error):
            held.resume()
        said = finished(job)
    for node in joined:
        nodes.kill(node)
    assert "Waiting for the cluster to add a GPU" in said
    assert_same_scores(
        games_in(tmp_path / "out")[:4],
        score_games(text[: text.index("[Event", len(rated_pgn(4)))]),
    )
    assert games_in(tmp_path / "out")["source_index"].to_pylist() == list(range(40))


def test_a_gpus_actor_gives_the_same_ratings(nodes, tmp_path):
    gpu_node = nodes.add(cpus=0, gpus=1)
    (source := tmp_path / "in.pgn").write_text(text := rated_pgn(12))
    arguments = source, "--out", tmp_path / "out", "--engine", "off", "--device", "cuda"
    with running(nodes, *arguments, program=CPU_AS_GPU) as job:
        assert "cannot use" not in finished(job)
    nodes.kill(gpu_node)
    assert_same_scores(games_in(tmp_path / "out"), score_games(text, engine="off"))


def test_ray_job_submit_with_over_a_thousand_keys(nodes, flaky, bucket, tmp_path):
    games = [f'[White "{number}"]\n\n1. e4 e5 *\n\n' for number in range(1010)]
    fsspec.filesystem("s3").pipe(
        {f"{bucket}/in/{at:04}.pgn": game.encode() for at, game in enumerate(games)}
    )
    flaky.every = 101
    submit = [Path(PLYSCORE).with_name("ray"), "job", "submit", "--address", nodes.dashboard, "--"]
    score = [
        PLYSCORE,
        "score",
        f"{bucket}/in",
        "--out",
        f"{bucket}/out",
        "--engine",
        "off",
        "--address",
        "auto",
    ]
    done = subprocess.run(
        [*submit, *score], env=nodes.environment, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert_same_scores(
        games_in(fetched(f"{bucket}/out", tmp_path / "out")),
        score_games("".join(games), engine="off"),
    )


def test_a_full_disk(tmp_path):
    if subprocess.run(
        ["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("needs a mount namespace")
    script = """
        mount -t tmpfs -o size=24k none "$1"
        "$2" score "$3" --out "$1" --engine off || echo "status $?"
        mount -o remount,size=9m "$1"
        "$2" score "$3" --out "$1" --engine off && cp -r "$1" "$1.copy"
    """
    (disk := tmp_path / "disk").mkdir()
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", disk, PLYSCORE, SAMPLE],
        capture_output=True,
        text=True,
    )
    assert "status 1" in done.stdout and len(done.stderr.splitlines()) == 1
    assert done.stderr.startswith(f"error: cannot write to {disk}/")
    assert done.stderr.endswith(": No space left on device\n")
    assert_same_scores(
        games_in(tmp_path / "disk.copy"), score_games(SAMPLE.read_bytes(), engine="off")
    )


def test_the_workers_are_laid_out_again_when_the_cluster_grows(nodes, tmp_path):
    (source := tmp_path / "in.pgn").write_text(text := rated_pgn(10) * 8)
    program = [
        sys.executable,
        "-c",
        SLOW_SHARDS + SMALL_FILES,
        "score",
        source,
        "--out",
        tmp_path / "out",
    ]
    options = ["--engine", "off", "--verbose", "--address", nodes.address]
    with (
        (log := tmp_path / "log").open("w") as errors,
        subprocess.Popen([*program, *options], env=nodes.environment, stderr=errors) as job,
    ):
        wait_for(job, lambda: list(tmp_path.glob("out/_work/shards-*/*.json")))
        joined = nodes.add(cpus=3)
        assert job.wait(200) == 0
    nodes.kill(joined)
    assert re.findall(r"laid out for Machine\(cpus=(\d)", log.read_text()) == ["1", "4"]
    assert games_in(tmp_path / "out")["source_index"].to_pylist() == list(range(80))
    assert_same_scores(games_in(tmp_path / "out"), score_games(text, engine="off"))
