"""Who may write to an OUT, and which files there may be replaced."""

import errno
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import pytest

from plyscore import CallError, JobError
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import Location
from tests.cluster.flaky_s3 import FlakyS3
from tests.jobs.shuffled import every_stop
from tests.leagues import league, scored_folder
from tests.support import games_in, in_process, rated_pgn

PUZZLE = "PuzzleId,FEN,Moves\na,4k3/8/8/8/8/8/8/R3K3 b - - 0 1,e8d8 a1a8\n"


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (games := folder / "games.pgn").write_text(rated_pgn(3))
    (puzzles := folder / "puzzles.csv").write_text(PUZZLE)
    scored = scored_folder(folder / "scored", league(60, 3))
    return {
        "score": ["score", games, "--engine", "off", "--overwrite"],
        "players": ["players", scored],
        "sweep": ["sweep", scored, "--deep", 0],
        "calibrate": ["calibrate", scored],
        "train": ["train", games, "--overwrite"],
        "evaluate": ["evaluate", games],
        "puzzles": ["puzzles", puzzles],
    }


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("score", "games/part-0.parquet"),
        ("score", "games/part-000000.parquet"),
        ("score", "rejected/part-empty.parquet"),
        ("score", "_inputs/files.json"),
        ("score", "run.json"),
        ("players", "history/part-000000.parquet"),
        ("players", "players.parquet"),
        ("sweep", "games.pgn"),
        ("sweep", "sweep.json"),
        ("calibrate", "version-1.html"),
        ("train", "model.safetensors"),
        ("train", "training.json"),
        ("evaluate", "evaluation.json"),
        ("evaluate", "error-by-ply.png"),
        ("puzzles", "rejected-puzzles.parquet"),
    ],
)
def test_a_users_own_file_is_never_replaced(commands, tmp_path, command, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text('{"mine": true}')
    with pytest.raises(CallError, match=r"not (from|a record of) plyscore") as refusal:
        in_process(*commands[command], "--out", tmp_path)
    assert "--overwrite" not in str(refusal.value)
    assert contents(tmp_path) == {mine: b'{"mine": true}'}


def test_a_users_file_among_ours_survives_overwrite(commands, tmp_path):
    in_process(*commands["score"], "--out", tmp_path)
    (tmp_path / "games/part-000001.parquet").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(CallError, match=r"part-000001\.parquet is not from"):
        in_process(*commands["score"], "--out", tmp_path)
    assert contents(tmp_path) == before


def test_a_record_cannot_name_files_outside_its_folder(commands, tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    (out := tmp_path / "out").mkdir()
    (out / "players.json").write_text(json.dumps({"command": "players", "files": ["../mine.txt"]}))
    with pytest.raises(CallError, match="not a record"):
        in_process(*commands["players"], "--out", out)
    assert mine.exists()


@pytest.mark.parametrize("command", ["score", "players"])
@pytest.mark.slow
def test_a_stopped_replacement_leaves_only_files_that_are_ours(
    commands, archive, tmp_path, monkeypatch, committed, command
):
    earlier = {"score": ["score", archive, "--engine", "off"], "players": commands["players"]}
    in_process(*earlier[command], "--out", first := tmp_path / "first")
    in_process(*commands[command], "--out", calm := tmp_path / "calm")
    names, stops = {file.relative_to(calm) for file in contents(calm)}, 0
    for stops, out in every_stop(monkeypatch, tmp_path, *commands[command], start_from=first):  # noqa: B007
        in_process(*commands[command], "--out", out)
        assert {file.relative_to(out) for file in contents(out)} == names
        assert command != "score" or games_in(out).equals(games_in(calm))
    assert stops > 6


@pytest.mark.parametrize(
    "command", ["score", "players", "sweep", "calibrate", "train", "evaluate", "puzzles"]
)
def test_every_command_takes_the_lease(commands, tmp_path, command):
    with leased(Location.of(tmp_path)), pytest.raises(JobError, match="another run is writing"):
        in_process(*commands[command], "--out", tmp_path)


def test_a_rerun_removes_a_killed_runs_drafts(commands, tmp_path):
    drafts = [tmp_path / folder / f".{'a' * 32}.tmp" for folder in ("", "_work", "_work/deep-1")]
    for file in [*drafts, mine := tmp_path / "notes.tmp"]:
        file.parent.mkdir(exist_ok=True)
        file.write_text("half")
    in_process(*commands["puzzles"], "--out", tmp_path)
    assert list(tmp_path.rglob("*.tmp")) == [mine]


@pytest.mark.parametrize("on_s3", [False, True])
def test_one_of_several_runs_gets_the_lease(tmp_path, bucket, on_s3):
    out, outcomes, start = Location.of(bucket if on_s3 else tmp_path), [], threading.Barrier(4)

    def contend():
        start.wait()
        try:
            with leased(out):
                outcomes.append("held")
                while len(outcomes) < 4:
                    time.sleep(0.05)
        except JobError as error:
            outcomes.append(str(error)[:11])

    threads = [threading.Thread(target=contend) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert sorted(outcomes) == ["another run"] * 3 + ["held"]


HOLDER = """
import sys
from plyscore.jobs.storage import lease, locations
lease.BEAT_SECONDS = 0.1
with lease.leased(locations.Location(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""
CONTAINER = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc"]


def holding(out, *prefix):
    command = [*prefix, sys.executable, "-c", HOLDER, out]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert holder.stdout.readline() == "held\n"
    return holder


def wait_long_for_heartbeats(monkeypatch):
    """A busy machine delays a living holder's heartbeat. The wait ends as soon as one comes."""
    monkeypatch.setattr("plyscore.jobs.storage.lease.BEAT_SECONDS", 0.3)
    monkeypatch.setattr("plyscore.jobs.storage.lease.MISSED_BEATS", 400)


def test_a_run_in_another_container_of_the_same_name_keeps_its_lease(tmp_path, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*CONTAINER, "true"]).returncode:
        pytest.skip("needs a process namespace")
    wait_long_for_heartbeats(monkeypatch)
    with (
        holding(tmp_path, *CONTAINER),
        pytest.raises(JobError, match="another run is writing"),
        leased(Location.of(tmp_path)),
    ):
        pass


def test_an_equal_hostname_in_an_older_lease_proves_no_death(tmp_path, monkeypatch):
    wait_long_for_heartbeats(monkeypatch)
    with leased(out := Location.of(tmp_path)) as lease:
        lease.file.write(json.dumps([socket.gethostname(), 1, 0, lease.owner]).encode())
        with pytest.raises(JobError, match="another run is writing"), leased(out):
            pass


def test_a_run_that_was_killed_here_is_overtaken_at_once(tmp_path):
    with holding(tmp_path) as holder:
        holder.kill()
    start = time.monotonic()
    with leased(Location.of(tmp_path)) as lease:
        assert lease.number == 1 and time.monotonic() < start + 10


def test_a_sleeping_machine_does_not_pass_for_a_later_holder(tmp_path, monkeypatch):
    out, hosts = Location.of(tmp_path), map(str, itertools.count())
    monkeypatch.setattr("plyscore.jobs.storage.lease.BEAT_SECONDS", 0.3)
    monkeypatch.setattr("socket.gethostname", lambda: next(hosts))
    with monkeypatch.context() as patch:
        wait_long_for_heartbeats(patch)
        with leased(out), pytest.raises(JobError, match="another run is writing"), leased(out):
            pass
    monkeypatch.setattr("plyscore.jobs.storage.lease._keep_alive", lambda *_: None)
    sleeping = leased(out)
    sleeper = sleeping.__enter__()
    with leased(out):
        assert not sleeper.is_held()
    with leased(out) as third:
        assert third.number == sleeper.number
        with pytest.raises(JobError, match="taken over"):
            sleeper.check()
        sleeping.__exit__(None, None, None)
        third.check()


@pytest.mark.parametrize(
    ("status", "code", "is_created"),
    [(409, "ConditionalRequestConflict", True), (403, "AccessDenied", False)],
)
def test_a_refused_conditional_write_is_never_repeated_without_its_condition(
    bucket, monkeypatch, status, code, is_created
):
    with FlakyS3(os.environ["AWS_ENDPOINT_URL"], every=10**9) as proxy:
        proxy.refusals = [(status, code)] * 2
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        file = Location.of(f"{bucket}/lease-0")
        type(file.resolved()[0]).clear_instance_cache()
        try:
            if is_created:
                assert file.create(b"mine") and not file.create(b"theirs")
            else:
                with pytest.raises(JobError, match="cannot write"):
                    file.create(b"mine")
            assert bool(file.info()) == is_created and set(proxy.put_conditions) == {"*"}
        finally:
            type(file.resolved()[0]).clear_instance_cache()
            proxy.shutdown()


def test_a_full_disk_is_not_another_run(tmp_path, monkeypatch):
    class Full:
        def __enter__(self):
            return self

        def __exit__(self, *_):
            raise OSError(errno.ENOSPC, "No space left on device")

        def write(self, _):
            pass

    monkeypatch.setattr("pathlib.Path.open", lambda path, _: path.touch() or Full())
    with pytest.raises(JobError, match="No space left"), leased(Location.of(tmp_path)):
        pass
    assert not list(tmp_path.rglob("lease-*"))
