"""The whole command, with real Ray, Stockfish and an S3 server."""

import contextlib
import gzip
import json
import os
import signal
import time

import duckdb
import fsspec
import numba
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

from plyscore import CallError, score_games
from tests.servers import PATIENCE_SECONDS
from tests.support import (
    SAMPLE,
    as_in_a_terminal,
    as_lichess_frames,
    assert_same_scores,
    games_in,
    in_process,
    plyscore,
    rated_pgn,
)

ON_RAY = "--address", "local"
BAD_GAME = '[White "Bad"]\n\n1. e4 e5 2. Ke3 1-0\n\n'


@pytest.mark.slow
def test_from_s3_to_s3_with_default_settings(bucket, tmp_path):
    s3, text = fsspec.filesystem("s3"), rated_pgn(8)
    s3.pipe_file(f"{bucket}/in/a [1].pgn.zst", as_lichess_frames((text + BAD_GAME).encode(), 999))
    s3.pipe_file(f"{bucket}/in/b.PGN", SAMPLE.read_bytes())
    s3.pipe_file(f"{bucket}/in/sha256sums.txt", b"0123abcd  b.PGN\n")
    s3.pipe_file(f"{bucket}/in/README.md", b"1. e4 e5 *")
    # Ray starts with another HOME, and its workers must still find these.
    (tmp_path / ".aws").mkdir()
    keys = "aws_access_key_id = dummy\naws_secret_access_key = dummy\n"
    (tmp_path / ".aws" / "credentials").write_text(f"[default]\n{keys}")
    keyless = {k: v for k, v in os.environ.items() if "ACCESS_KEY" not in k and "CREDENT" not in k}
    command = "score", f"{bucket}/in", "--out", f"{bucket}/out", *ON_RAY
    done = plyscore(*command, env=keyless | {"HOME": str(tmp_path)})
    assert all("a second" in line for line in done.stderr.splitlines())  # only progress
    assert "illegal_move 1" in done.stdout
    assert "Morphy, Paul" in done.stdout

    s3.get(f"{bucket}/out", str(out := tmp_path / "out"), recursive=True)
    assert_same_scores(games := games_in(out), score_games(text + SAMPLE.read_text()))
    assert games["source"][0].as_py() == f"{bucket}/in/a [1].pgn.zst"
    assert games["white_accuracy"].null_count == games["black_rating_low"].null_count == 0
    assert len(pd.read_parquet(out / "games")) == 14
    assert duckdb.read_parquet(f"{out}/games/*.parquet").aggregate(
        "count(distinct game_id)"
    ).fetchall() == [(14,)]
    (rejected,) = pq.read_table(out / "rejected").to_pylist()
    assert (rejected["source_index"], rejected["text"]) == (8, BAD_GAME.strip())

    record = json.loads(written := (out / "run.json").read_text())
    assert record["complete"]
    assert record["counts"] == {
        "read": 15,
        "scored": 14,
        "rejected": 1,
        "filtered": 0,
        "skipped_files": 2,
    }
    assert record["stage_seconds"].keys() == {"read", "engine", "network", "write"}
    assert "dummy" not in written + done.stdout


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def count_engines(processes):
    count = 0
    for process in filter(is_running, processes):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "stockfish" in process.name():
                count += 1
    return count


def addresses(process):
    try:
        return {
            end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end
        }
    except psutil.NoSuchProcess:
        return set()


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_no_work_is_lost(tmp_path):
    (source := tmp_path / "games.pgn").write_text(rated_pgn(40))
    arguments = [
        "score",
        str(source),
        "--out",
        str(out := tmp_path / "out"),
        "--engine",
        "quick",
        "--nodes",
        "2500",
    ]
    least_engines = min(numba.config.NUMBA_DEFAULT_NUM_THREADS, 2)  # one file fans out
    with as_in_a_terminal(*arguments, *ON_RAY) as job:
        processes, seen = set(), set()
        # One engine may finish several shards before the next has started.
        while len(list(out.glob("_work/*/*.json"))) < 3 or count_engines(processes) < least_engines:
            assert job.poll() is None, job.stderr.read()
            processes |= set(psutil.Process(job.pid).children(recursive=True))
            seen = seen.union(*map(addresses, processes))
            time.sleep(1)  # Listing every process's connections is costly.
        os.killpg(job.pid, signal.SIGINT)
        assert job.wait(PATIENCE_SECONDS) == 130
        assert b"Traceback" not in job.stderr.read()
    assert not list(filter(is_running, processes))
    assert {"127.0.0.1"} <= {ip.removeprefix("::ffff:") for ip in seen} <= {"127.0.0.1", "::1"}
    assert not json.loads((out / "run.json").read_text())["complete"]

    # This goes on without Ray. tests/cluster/test_faults.py goes on with it.
    assert "done by an earlier run" in plyscore(*arguments).stdout
    games = games_in(out)
    assert games["source_index"].to_pylist() == list(range(40))
    assert_same_scores(games[:4], score_games(rated_pgn(4), engine="quick", nodes=2500))


@pytest.mark.slow
def test_damage_filters_and_overwrite(tmp_path):
    (tmp_path / "cut.pgn.gz").write_bytes(gzip.compress(rated_pgn(200).encode())[:-3000])
    (tmp_path / "whole.pgn").write_text(rated_pgn(28))
    out, settings = tmp_path / "out", ["--engine", "off", "--model", "paper"]
    done = plyscore("score", tmp_path, "--out", out, *settings, status=1)
    assert "cut.pgn.gz is damaged" in done.stderr
    assert not json.loads((out / "run.json").read_text())["complete"]
    assert 150 < len(games_in(out)) < 228
    assert pq.read_table(out / "rejected")["reason"].to_pylist() == ["cut_off"]

    (out / "games" / "_notes.txt").write_text("mine")
    again = ["score", tmp_path / "whole.pgn", "--out", out, *settings, "--since", "2024-01-27"]
    with pytest.raises(CallError, match="--overwrite"):
        in_process(*again)
    assert not in_process(*again, "--overwrite")
    games = games_in(out)
    assert (games["white"].to_pylist(), games["evals"].null_count) == (["w26", "w27"], 2)
    assert pd.read_parquet(out / "rejected").shape == (0, 5)
    assert (out / "games" / "_notes.txt").read_text() == "mine"


def test_an_output_that_cannot_be_written_is_found_before_ray_starts(tmp_path):
    (tmp_path / "games").write_text("a file where the folder should go")
    for out in (tmp_path, tmp_path / "games" / "out"):
        done = plyscore("score", SAMPLE, "--out", out, "--address", "127.0.0.1:9", status=1)
        assert done.stderr.startswith(f"error: cannot write to {tmp_path}")
        assert len(done.stderr.splitlines()) == 1
