"""`train`, `evaluate` and `puzzles`."""

import contextlib
import io
import json
import os
import signal
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore import CallError
from plyscore.games.columns import with_columns
from plyscore.jobs.commands.train.examples import _scales_to_learn, _with_true_ratings
from plyscore.jobs.commands.train.job import TrainJob
from plyscore.jobs.commands.train.lesson import Lesson
from plyscore.jobs.inputs.puzzles import read_puzzle_rows
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.training.selection import training_table
from tests.leagues import QUIET_GAME, pgn, scored
from tests.support import (
    RELEASED,
    SHARED,
    as_in_a_terminal,
    in_process,
    needs_shared,
    plyscore,
    rated_pgn,
)

MATE = "r1bqkbnr/pppp1ppp/2n5/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR b KQkq - 3 3,g8f6 h5f7"


def figures(*arguments, out):
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        in_process("evaluate", *arguments, "--out", out)
    assert (out / "predicted-against-true.png").read_bytes().startswith(b"\x89PNG")
    assert "Mean squared error" in shown.getvalue()
    return json.loads((out / "evaluation.json").read_text())


@pytest.mark.slow
def test_two_workers_train_resume_and_give_a_model(tmp_path):
    (source := tmp_path / "games.pgn").write_text(rated_pgn(300))
    old = RELEASED / "scored", "--start", RELEASED / "model/model.safetensors"
    arguments = ["train", source, *old, "--out", out := tmp_path / "out", "--workers", "2"]
    arguments += ["--epochs", "6", "--batch-size", "16", "--device", "cpu", "--reference", source]
    with as_in_a_terminal(*arguments) as job:
        while "checkpoint_2" not in "".join(f.read_text() for f in out.glob("_work/*/*.json")):
            assert job.poll() is None  # until Ray Train has recorded a checkpoint
            time.sleep(0.02)
        os.killpg(job.pid, signal.SIGINT)
        job.communicate()
    assert job.returncode == 130 and not (out / "model.safetensors").exists()
    assert "Resuming at step" in plyscore(*arguments).stderr

    model = load_model(ModelFile("trained", (out / "model.safetensors").read_bytes()))
    assert len(model.provenance["validation_errors"]) == 6
    assert model.provenance["examples"] > 300  # so the released games are among them
    before, after = (
        figures(source, "--model", file, out=tmp_path / "report")["by_time_class"]["blitz"]["mae"]
        for file in (old[-1], out / "model.safetensors")
    )
    assert after["value"] < 0.8 * before["value"]
    assert (tmp_path / "report/error-by-ply.png").exists()
    assert "--overwrite" in plyscore(*arguments, "--seed", "1", status=2).stderr


def test_an_older_model_stays_until_the_new_one_is_made(tmp_path, monkeypatch):
    def stop(job, corpus, references, folder):
        assert references == [str(source)]
        raise CallError("stopped")

    (source := tmp_path / "games.pgn").write_text(rated_pgn(3))
    in_process("score", source, "--out", games := tmp_path / "scored", "--engine", "off")
    command = "train", games, "--reference", games, "--out", tmp_path / "out"
    monkeypatch.setattr(TrainJob, "_train", lambda *_: b"older")
    in_process(*command)
    monkeypatch.setattr(TrainJob, "_train", stop)
    for options in (["--overwrite"], []):
        with pytest.raises(CallError, match="stopped"):
            in_process(*command, "--seed", 1, *options)
        assert (tmp_path / "out/model.safetensors").read_bytes() == b"older"


@pytest.mark.slow
def test_evaluating_with_an_engine_agrees_with_scored_output(tmp_path):
    (source := tmp_path / "games.pgn").write_text(rated_pgn(10))
    in_process("score", source, "--out", tmp_path / "scored", "--engine", "quick")
    errors = [
        figures(*arguments, out=tmp_path)["by_time_class"]["all"]["mae"]["value"]
        for arguments in ([source, "--engine", "quick"], [tmp_path / "scored"], [source])
    ]
    games = pq.read_table(tmp_path / "scored/games").to_pylist()
    misses = [abs(g[f"{c}_rating"] - g[f"{c}_elo"]) for g in games for c in ("white", "black")]
    assert errors[:2] == pytest.approx([sum(misses) / 20] * 2, abs=1)
    assert errors[2] != errors[1]


def test_evaluate_counts_a_game_once_and_says_what_it_leaves_out(tmp_path, capsys):
    (source := tmp_path / "games.pgn").write_text(rated_pgn(10) * 2 + "1. e4 Ke3 *\n")
    assert figures(source, out=tmp_path)["by_time_class"]["all"]["count"] == 10
    warnings = capsys.readouterr().err
    assert "are left out: 10" in warnings and "score lists: 1" in warnings
    in_process("score", source, "--out", tmp_path / "scored", "--engine", "off")
    with pytest.raises(CallError, match="keeps no %eval"):
        figures(tmp_path / "scored", "--engine", "embedded", out=tmp_path)


def test_evaluate_knows_a_copy_that_has_lost_its_link(tmp_path):
    tags = {"White": "Ann", "Black": "Bo", "WhiteElo": 1500, "BlackElo": 1600, "Date": "2025.01.01"}
    (first := tmp_path / "first.pgn").write_text(rated_pgn(4) + pgn(9, QUIET_GAME, **tags))
    (copy := tmp_path / "copy.pgn").write_text(pgn(9, QUIET_GAME, Site="Oslo", **tags))
    alone = figures(first, out=tmp_path)["by_time_class"]["all"]
    with_copy = figures(copy, first, out=tmp_path)["by_time_class"]["all"]
    assert with_copy["count"] == 5
    assert with_copy["mae"] == pytest.approx(alone["mae"], abs=0.5)


def test_bad_puzzles_are_reported_and_skipped(tmp_path):
    rows = [
        f"007,{MATE}",
        f"illegal,{MATE[:-4]}h5a8",
        "short",
        'quote,"8/8,e2e4 e7e5',
        f"1e5,{MATE}",
    ]
    (source := tmp_path / "p.csv").write_text("\n".join(["PuzzleId,FEN,Moves", *rows]))
    done = plyscore("puzzles", source, "--out", tmp_path)
    rated = pq.read_table(tmp_path / "puzzles.parquet").to_pydict()
    assert rated["puzzle_id"] == ["007", "1e5"]
    assert 300 < rated["rating"][0] == rated["rating"][1] < 1200
    assert "line 3 (illegal)" in done.stderr
    assert pq.read_table(tmp_path / "rejected-puzzles.parquet")["line_number"].to_pylist() == [
        3,
        4,
        5,
    ]


@pytest.mark.parametrize(
    "data",
    [
        f"a,{MATE},800,75\n".encode(),
        f"PuzzleId,FEN,Moves,Rating\r\n\r\na,{MATE},800\r\n,,,\r\n".encode("utf-8-sig"),
        f"Rating,Puzzle Id,fen,MOVES\n800,a,{MATE}".replace(",", ";").encode("utf-16"),
        f"My puzzles\n\nPuzzleId,FEN,Moves,Rating\na,{MATE},800.0".replace(",", "\t").encode(),
    ],
    ids=range(4),
)
def test_puzzle_files_as_people_save_them(data, tmp_path):
    (tmp_path / "p.csv").write_bytes(data)
    (rows,) = read_puzzle_rows(Location.of(tmp_path / "p.csv"))
    (row,) = rows.to_pylist()
    assert (row["puzzle_id"], f"{row['fen']},{row['line']}", row["rating"]) == ("a", MATE, 800)


@needs_shared
def test_the_shipped_puzzle_model(tmp_path):
    result = figures(SHARED / "puzzles/test.csv", "--model", "puzzles", out=tmp_path)
    assert result["all"]["mse"]["value"] < 95_000


def test_a_taught_paper_model_learns_its_teachers_scale():
    def of_pool(pool, games):
        table = training_table(scored(rated_pgn(games), engine="off"))
        return with_columns(table, {"rating_scale": pa.repeat(pool, games)})

    lesson = Lesson("paper", [], {}, teacher=ModelFile.shipped("default"), maia=None)
    mixed = pa.concat_tables([of_pool("chesscom", 200), of_pool("lichess", 150)])
    assert _scales_to_learn(lesson, mixed) == ["lichess"]
    assert _scales_to_learn(lesson._replace(teacher=None), mixed) == ["chesscom"]
    with pytest.raises(CallError, match="learns its teacher's scale, lichess"):
        _scales_to_learn(lesson, of_pool("chesscom", 200))


def test_with_a_pool_the_games_that_lichess_imported_are_left_out():
    games = training_table(scored(rated_pgn(200), engine="off"))
    games = with_columns(games, {"pool": pa.array([None] + ["lichess"] * 199)})
    lesson = Lesson("default", [], {}, teacher=None, maia=None)
    with pytest.raises(CallError, match="Give --pool"):
        _with_true_ratings(lesson, games)
    assert len(games.filter(_with_true_ratings(lesson._replace(pool="lichess"), games))) == 199
