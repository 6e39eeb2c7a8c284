"""Stops, new files, rescoring and leases. Ray's part is played in this process, in any order."""

import itertools
import json
import random
import threading
import time

import pandas as pd
import pyarrow.parquet as pq
import pytest

from plyscore import score_games
from plyscore.jobs.errors import CallError, JobError
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import Location
from tests.leagues import league
from tests.support import assert_same_scores, games_in, in_process, rated_pgn

BAD_GAME = "1. e4 e5 2. Ke3 1-0\n\n"


class Stopped(BaseException):
    pass


@pytest.fixture(autouse=True)
def committed(monkeypatch):
    """The names of the shards that have been scored."""
    names = []

    def stream(_workers, items, _work, stages, _device):
        read, make_engine, make_network = stages
        shards = [shard for item in items for shard in read(item)]
        random.Random(len(names)).shuffle(shards)
        analyse, rate = make_engine() if make_engine else lambda shard: shard, make_network("cpu")
        for shard in shards:
            receipt = rate(analyse(shard))
            names.append(receipt.name)
            yield from [receipt, receipt]

    monkeypatch.setattr("plyscore.jobs.execution.workers.Workers.stream", stream)
    monkeypatch.setattr("plyscore.jobs.commands.score.shards.ShardSizes.next", lambda *_: 5)
    monkeypatch.setattr("plyscore.jobs.scored.publishing.FILE_GAMES", 10)
    monkeypatch.setattr("plyscore.jobs.inputs.finding._BUNDLE_FILES", 1)
    return names


@pytest.fixture
def archive(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.pgn").write_text(rated_pgn(12) + BAD_GAME)
    (folder / "b.pgn").write_text(league(4, 4, first_game=100))
    return folder


def stamps(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("games/*")}


def test_a_stop_before_any_write_or_removal(archive, tmp_path, monkeypatch, committed):
    in_process("score", archive, "--out", calm := tmp_path / "calm", "--engine", "off")
    shards, left = sorted(committed), [-1]

    def stopping(method):
        def wrapper(*arguments, **options):
            if left[0] == 0 and "/lease/" not in arguments[0].url:
                raise Stopped
            left[0] -= left[0] > 0
            return method(*arguments, **options)

        return wrapper

    for name in ("write", "remove"):
        monkeypatch.setattr(Location, name, stopping(getattr(Location, name)))
    for steps in itertools.count():
        command, left[0] = (
            ("score", archive, "--out", out := tmp_path / str(steps), "--engine", "off"),
            steps,
        )
        committed.clear()
        try:
            in_process(*command)
            break
        except Stopped:
            left[0], published = -1, stamps(out)
        in_process(*command)
        assert sorted(committed) == shards and published.items() <= stamps(out).items()
        assert games_in(out)["game_id"].equals(games_in(calm)["game_id"]) and len(stamps(out)) == 2
        assert len(pq.read_table(out / "rejected")) == 1 and not (out / "_work").exists()
        assert json.loads((out / "run.json").read_text())["counts"]["read"] == 21
    assert steps > 25


def test_new_files_are_added_and_changed_ones_refused(archive, tmp_path, committed):
    command = ("score", archive, "--out", out := tmp_path / "out", "--engine", "off")
    (archive / "sha256sums.txt").write_text("0123abcd  a.pgn\n")
    (archive / "0 new.pgn").touch()
    in_process(*command)
    before = stamps(out)
    committed.clear()
    (archive / "sha256sums.txt").write_text("0123abcd  a.pgn\n4567abcd  0 new.pgn\n")
    (archive / "a.pgn").unlink()  # last month's may be gone
    (archive / "0 new.pgn").write_text(league(2, 3, seed=5, first_game=500))
    in_process(*command)
    in_process(*command)
    assert len(committed) == 1 and before.items() < stamps(out).items()
    assert len(games_in(out)["game_id"].unique()) == len(games_in(out)) == 23

    with pytest.raises(CallError, match="another engine"):
        in_process(*command[:-1], "embedded")
    (archive / "b.pgn").write_text(league(4, 5))
    with pytest.raises(CallError, match=r"b\.pgn has changed"):
        in_process(*command)
    min(stamps(out)).unlink()
    with pytest.raises(CallError, match="is missing"):
        in_process("players", out, "--out", tmp_path / "players")
    for mine in ("games/_notes", "_work/notes", "notes.json"):
        (out / mine).parent.mkdir(exist_ok=True)
        (out / mine).write_text("mine")
    in_process(*command, "--overwrite")
    assert len(games_in(out)) == 13 and len(list(out.rglob("*notes*"))) == 3


def test_an_unfinished_run_is_read_only_on_request(archive, tmp_path, monkeypatch):
    def stop(*_):
        raise Stopped

    monkeypatch.setattr("plyscore.jobs.scored.publishing.Publisher.finish", stop)
    monkeypatch.setattr("plyscore.jobs.scored.publishing.FILE_GAMES", 12)
    with pytest.raises(Stopped):
        in_process("score", archive, "--out", out := tmp_path / "out", "--engine", "off")
    for command in ("players", "sweep", "calibrate", "score", "evaluate", "train"):
        with pytest.raises(CallError, match="unfinished"):
            in_process(command, out, "--out", tmp_path / command)
    in_process("players", out, "--out", tmp_path / "players", "--allow-unfinished")
    assert len(games_in(out)) == 12 and len(pd.read_parquet(tmp_path / "players/history")) == 40


@pytest.mark.parametrize("engine", ["quick", "embedded", "off"])
def test_rescoring_keeps_the_analysis(tmp_path, monkeypatch, engine):
    (source := tmp_path / "a.pgn").write_text(text := league(2, 2) + rated_pgn(4))
    source.write_text(text + BAD_GAME)
    in_process("score", source, "--out", tmp_path / "old", "--engine", engine)
    expected = score_games(text, engine=engine, model="paper", calibration="pawnbook")
    monkeypatch.setenv("STOCKFISH_PATH", "/missing")
    in_process(
        "score",
        tmp_path / "old",
        "--out",
        tmp_path / "new",
        "--model",
        "paper",
        "--calibration",
        "pawnbook",
    )
    assert_same_scores(games_in(tmp_path / "new"), expected)
    old, new = (tmp_path / name for name in ("old", "new"))
    assert pq.read_table(new / "rejected").equals(pq.read_table(old / "rejected"))
    assert (
        len({str(json.loads((out / "run.json").read_text())["engine"]) for out in (old, new)}) == 1
    )
    with pytest.raises(CallError, match="in place"):
        in_process("score", old, "--out", old, "--overwrite")


def test_rescoring_with_another_engine(tmp_path):
    (source := tmp_path / "a.pgn").write_text(rated_pgn(3))
    (tmp_path / "run.json").write_text("{}")  # someone else's
    in_process("score", source.parent, "--out", tmp_path / "old", "--engine", "off")
    in_process("score", tmp_path / "old", "--out", tmp_path / "new", "--engine", "quick")
    assert_same_scores(games_in(tmp_path / "new"), score_games(rated_pgn(3), engine="quick"))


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


def test_another_machines_lease(tmp_path, monkeypatch):
    out = Location.of(tmp_path)
    monkeypatch.setattr("plyscore.jobs.storage.lease.BEAT_SECONDS", 0.3)
    hosts = map(str, itertools.count())
    monkeypatch.setattr("socket.gethostname", lambda: next(hosts))
    with leased(out), pytest.raises(JobError, match="another run is writing"), leased(out):
        pass
    monkeypatch.setattr("plyscore.jobs.storage.lease._keep", lambda *_: None)  # as if asleep
    with leased(out) as sleeper, leased(out), pytest.raises(JobError, match="taken over"):
        sleeper.check()
