"""Scored output in other programs' hands: what its files say of themselves, and being rewritten."""

import json
import shutil

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from plyscore import JobError, open_scored
from plyscore.jobs.scored.reader import Scored
from tests.leagues import league, scored_folder
from tests.support import RELEASED, assert_same_scores, games_in, in_process

VERSION_4 = RELEASED.parent / "version-4" / "scored"


def provenance_of(file):
    query = "SELECT decode(value) FROM parquet_kv_metadata(?) WHERE decode(key) = 'plyscore'"
    ((text,),) = duckdb.execute(query, [str(file)]).fetchall()
    assert json.loads(text) == json.loads(pq.read_schema(file).metadata[b"plyscore"])
    return json.loads(text)


@pytest.mark.usefixtures("committed")
def test_each_file_of_score_says_what_made_it_even_after_rescoring(archive, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    in_process("score", archive / "b.pgn", "--out", first, "--engine", "embedded")
    in_process("score", first, "--out", second, "--calibration", "pawnbook")
    for out, calibration in [(first, "default"), (second, "pawnbook")]:
        run = open_scored(out).run
        files = list(out.glob("*/*.parquet"))
        assert {file.parent.name for file in files} == {"games", "rejected"}
        for made_by in map(provenance_of, files):
            assert made_by["version"] == run["plyscore"]
            assert made_by["models"] == [run["model"]]
            assert made_by["engines"] == [run["engine"]]
            assert [each["name"] for each in made_by["calibrations"]] == [calibration]


@pytest.mark.parametrize("command", [["players"], ["sweep", "--deep", 0]])
def test_files_that_are_made_from_scored_output_say_it_too(command, tmp_path):
    scored = scored_folder(tmp_path / "in", league(4, 2))
    run = open_scored(scored).run
    in_process(*command, scored, "--out", tmp_path / "out")
    files = list((tmp_path / "out").rglob("*.parquet"))
    assert len(files) >= 2
    for made_by in map(provenance_of, files):
        assert made_by["models"] == [run["model"]]
        assert made_by["engines"] == [run["engine"]]
        assert {each["name"] for each in made_by["calibrations"]} == {"default"}


def test_what_several_runs_share_is_named_once(tmp_path):
    scored_folder(tmp_path / "a", league(2, 2))
    scored_folder(tmp_path / "b", league(2, 2), engine="off")
    models, engines, calibrations = Scored.of([f"{tmp_path}/*"]).provenance
    assert [engine["setting"] for engine in engines] == ["embedded", "off"]
    assert len(models) == len(calibrations) == 1


def with_duckdb(file, columns="*"):
    duckdb.sql(f"COPY (SELECT {columns} FROM '{file}') TO '{file}.new' (FORMAT parquet)")
    file.with_suffix(".parquet.new").replace(file)


REWRITERS = {
    "duckdb": with_duckdb,
    "duckdb, with a column of its own": lambda file: with_duckdb(file, "1 AS mine, *"),
    "polars": lambda file: pl.read_parquet(file.read_bytes()).write_parquet(file),
}


@pytest.mark.parametrize("rewrite", REWRITERS.values(), ids=REWRITERS)
def test_rewritten_files_give_the_same_results(rewrite, tmp_path, capsys, hasty_review):
    rewritten = shutil.copytree(VERSION_4, tmp_path / "scored")
    for file in list(rewritten.glob("*/*.parquet")):
        rewrite(file)
    assert open_scored(rewritten).games.to_table().to_pylist() == games_in(VERSION_4).to_pylist()

    for command, options in [("players", []), ("sweep", ["--deep", 0])]:
        results = []
        for number, scored in enumerate([VERSION_4, rewritten]):
            in_process(command, scored, "--out", tmp_path / f"{command}{number}", *options)
            results.append(pd.read_parquet(tmp_path / f"{command}{number}/players.parquet"))
        pd.testing.assert_frame_equal(*results)

    in_process("score", rewritten, "--out", tmp_path / "rescored")
    assert_same_scores(games_in(tmp_path / "rescored"), games_in(VERSION_4), ["evals", "played_at"])
    capsys.readouterr()
    in_process("show", rewritten, "--game", 2)
    assert games_in(VERSION_4)["white"][1].as_py() in capsys.readouterr().out


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ("* EXCLUDE (white_elo)", "lacks the column white_elo"),
        ("* EXCLUDE (event, rating_scale)", "lacks the column event"),
        ("* REPLACE ('strong' AS white_elo)", "has white_elo as string, not int16"),
    ],
)
@pytest.mark.parametrize("command", ["players", "score"])
def test_a_rewritten_file_that_cannot_be_used_is_named(command, columns, fault, tmp_path):
    rewritten = shutil.copytree(VERSION_4, tmp_path / "scored")
    with_duckdb(rewritten / "games/part-000000.parquet", columns)
    with pytest.raises(JobError, match=f"part-000000.parquet {fault}, so another program"):
        in_process(command, rewritten, "--out", tmp_path / "out")
