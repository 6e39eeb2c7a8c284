"""Stopping `score` and running it again, and rescoring its output."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from plyscore import score_games
from plyscore.jobs.errors import CallError
from tests.jobs.shuffled import BAD_GAME, Stopped, every_stop, stamps
from tests.leagues import league
from tests.support import assert_same_scores, games_in, in_process, rated_pgn

pytestmark = pytest.mark.usefixtures("committed")


@pytest.mark.slow
def test_a_stop_before_any_write_or_removal(archive, tmp_path, monkeypatch, committed):
    in_process("score", archive, "--out", calm := tmp_path / "calm", "--engine", "off")
    shards, stops = sorted(committed), 0
    committed.clear()
    for stops, out in every_stop(monkeypatch, tmp_path, "score", archive, "--engine", "off"):  # noqa: B007
        published = stamps(out)
        in_process("score", archive, "--engine", "off", "--out", out)
        assert sorted(committed) == shards and published.items() <= stamps(out).items()
        assert games_in(out)["game_id"].equals(games_in(calm)["game_id"]) and len(stamps(out)) == 2
        assert len(pq.read_table(out / "rejected")) == 1 and not (out / "_work").exists()
        assert json.loads((out / "run.json").read_text())["counts"]["read"] == 21
        committed.clear()
    assert stops > 25


def test_new_files_are_added_and_other_games_under_an_old_name_refused(
    archive, tmp_path, committed
):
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
    assert len(committed) == 2 and before.items() < stamps(out).items()
    assert len(games_in(out)["game_id"].unique()) == len(games_in(out)) == 23

    with pytest.raises(CallError, match="another engine"):
        in_process(*command[:-1], "embedded")
    (archive / "b.pgn").write_text(league(4, 5, seed=9))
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
    (old / "score.log").write_text("Scored 3 of 3 games in 1.2 s")
    (old / "notes.txt").write_text("Do not delete this folder.")
    with pytest.raises(CallError, match="in place"):
        in_process("score", old, "--out", old, "--overwrite")


def test_rescoring_with_another_engine(tmp_path):
    (source := tmp_path / "a.pgn").write_text(rated_pgn(3))
    (tmp_path / "run.json").write_text("{}")  # someone else's
    in_process("score", source.parent, "--out", tmp_path / "old", "--engine", "off")
    in_process("score", tmp_path / "old", "--out", tmp_path / "new", "--engine", "quick")
    assert_same_scores(games_in(tmp_path / "new"), score_games(rated_pgn(3), engine="quick"))


@pytest.mark.parametrize("options", [(), ("--sample", 1)])
def test_a_run_that_an_earlier_release_stopped(archive, tmp_path, monkeypatch, committed, options):
    command = "score", archive, "--engine", "off", *options
    stops = every_stop(monkeypatch, tmp_path, *command)
    out = next(out for _, out in stops if len(list(out.glob("_work/shards-*/*.json"))) == 2)
    record = json.loads((out / "run.json").read_text())
    del record["sampler"]
    (out / "run.json").write_text(json.dumps(record))
    committed.clear()
    if options:
        with pytest.raises(CallError, match="--sample of an older kind"):
            in_process(*command, "--out", out)
    else:
        in_process(*command, "--out", out)
        assert len(games_in(out)) == 20 and len(committed) == 3
