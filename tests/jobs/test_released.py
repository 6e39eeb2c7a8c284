"""What earlier releases stored still opens whole. tests/released/README.md says how it was made.

`train` reads the scored output and the model in test_train.py.
"""

import json
import os
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from plyscore import CallError, open_scored, score_files, score_games
from plyscore.games.columns import floats
from plyscore.games.parse import read_games
from plyscore.jobs.scored.schema import scored_tables, upgraded
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import load_model
from plyscore.ratingnet.schema import RATING_COLUMNS
from plyscore.strength.calibration.scales import SIDE_COLUMNS
from plyscore.strength.calibration.versions import read_versions
from plyscore.strength.fairplay.reference import usable_measures
from plyscore.strength.sides import sides_of
from tests.leagues import league, scored, scored_folder
from tests.support import RELEASED, assert_same_scores, games_in, in_process

GAMES = 90
VERSION_3 = RELEASED.parent / "version-3"
VERSION_4 = RELEASED.parent / "version-4"


@pytest.fixture
def old(tmp_path):
    """A copy of the stored files. The input has moved since, and has kept its time."""
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    ((_, _, modified),) = json.loads((folder / "scored/_inputs/batch-000000.json").read_text())
    os.utime(folder / "dumps/january.pgn", (float(modified),) * 2)
    return folder


def test_every_command_reads_its_scored_output(old, tmp_path, capsys, hasty_review):
    games, rejected, run = open_scored(old / "scored")
    stored = pq.read_table(old / "scored/games")
    assert games.to_table(stored.column_names).equals(stored)
    assert set(games.to_table()["rating_scale"].to_pylist()) == {"lichess"}
    assert (games.count_rows(), rejected.count_rows(), run["format_version"]) == (GAMES, 1, 1)

    in_process("players", old / "scored", "--out", tmp_path / "players")
    for name in ("players.parquet", "history"):
        now, then = (pd.read_parquet(out / "players" / name) for out in (tmp_path, old))
        # The error that belongs to a player has been fitted since, which can move these two.
        unchanged = then.columns.drop(["rating", "rating_se"])
        pd.testing.assert_frame_equal(now[unchanged], then[unchanged])
        assert (now.rating - then.rating).abs().max() < 40
        assert (now.rating_se >= then.rating_se).all()
    in_process("sweep", old / "scored", "--out", tmp_path / "sweep", "--deep", 0)
    assert len(pd.read_parquet(tmp_path / "sweep/player_games")) == 2 * GAMES
    in_process("evaluate", old / "scored", "--out", tmp_path / "evaluation")
    figures = json.loads((tmp_path / "evaluation/evaluation.json").read_text())
    assert figures["by_time_class"]["all"]["count"] == GAMES
    in_process("show", old / "scored", "--game", GAMES)
    assert games_in(old / "scored")["white"][-1].as_py() in capsys.readouterr().out


def test_its_folders_can_be_written_to_again(old):
    in_process("players", old / "scored", "--out", old / "players")
    in_process("score", old / "dumps", "--out", old / "stopped", "--engine", "off", "--overwrite")
    assert len(games_in(old / "stopped")) == GAMES and not (old / "stopped/_work").exists()
    assert [file.name for file in (old / "stopped/_inputs").iterdir()] == ["files.json"]


def as_far_as(old, new):
    """The new record without the fields that the old one's format lacks."""
    return {k: as_far_as(v, new[k]) for k, v in old.items()} if isinstance(old, dict) else new


def test_its_reference_still_opens_and_gives_what_it_can(old, tmp_path):
    file = old / "reference/strength-model.json"
    (version,) = read_versions(file.read_bytes())
    assert {"strength", "flawless"} <= version.reference.norms.keys()
    assert usable_measures(version.reference) == ["network", "even_times", "blind_times"]
    in_process("sweep", old / "scored", "--out", tmp_path, "--deep", 0, "--calibration", file)
    assert "scores" in set(pd.read_parquet(tmp_path / "players.parquet").stage)


def test_its_calibration_is_used_and_added_to(old, tmp_path):
    file = old / "calibration/strength-model.json"
    (stored,) = json.loads(file.read_text())["versions"]
    in_process("score", old / "scored", "--out", tmp_path / "new", "--calibration", file)
    # The stored scale reads the stored figures as it did. Rescoring tells the centipawn afresh.
    sides = sides_of(upgraded(then := games_in(old / "recalibrated")), [*SIDE_COLUMNS, "strength"])
    (version,) = read_versions(file.read_bytes())
    assert np.array_equal(version.scale.estimate(sides)[0], floats(sides["strength"]), True)
    assert_same_scores(games_in(tmp_path / "new"), then, ["white_ase", "black_accuracy"])
    in_process("players", old / "recalibrated", "--out", tmp_path / "players")
    assert pd.read_parquet(tmp_path / "players/players.parquet").strength.count() == 60
    in_process("calibrate", old / "scored", "--out", file.parent, "--per-player", 2)
    first, second = json.loads(file.read_text())["versions"]
    assert second["samples"]["sides"] == 120
    assert as_far_as(stored, first) == stored


def test_its_model_gives_the_same_ratings(old):
    weights = old / "model/model.safetensors"
    assert load_model(ModelFile("old", weights.read_bytes())).provenance["start"]
    text = (old / "dumps/january.pgn").read_text().removesuffix("1. e4 e5 2. Ke3 1-0\n")
    games = score_games(text, engine="embedded", model=weights, calibration=old / "calibration")
    then = games_in(old / "remodelled")
    assert_same_scores(games, then, set(RATING_COLUMNS.names) & set(then.column_names))


@pytest.mark.filterwarnings("ignore::plyscore.JobWarning")
def test_a_model_of_format_version_2_gives_the_same_ratings():
    weights = VERSION_4 / "default.safetensors"
    games = score_files(VERSION_3 / "dumps", engine="embedded", model=weights)
    assert_same_scores(games, games_in(VERSION_4 / "scored"), RATING_COLUMNS.names)


def test_format_version_2_is_read_and_rescored(tmp_path):
    folder = RELEASED.parent / "version-2/scored"
    games, _, run = open_scored(folder)
    assert (
        run["format_version"] == 2
        and games.to_table()["rating_scale"].to_pylist() == ["lichess"] * 6
    )
    in_process("players", folder, "--out", tmp_path / "players")
    players = pd.read_parquet(tmp_path / "players/players.parquet")
    assert players.rating.count() == players.strength.count() == 4
    in_process("score", folder, "--out", tmp_path / "new")
    assert_same_scores(new := games_in(tmp_path / "new"), games_in(folder), ["evals", "white_ase"])
    assert new["rating_scale"].to_pylist() == ["chesscom"] * 6


@pytest.mark.parametrize("name", ["scored", "stopped"])
def test_its_monthly_command_goes_on_after_the_upgrade(old, committed, name):
    assert open_scored(old / name, allow_unfinished=True).games.count_rows() == GAMES
    (old / "dumps/february.pgn").write_text(league(2, 3, first_game=900))
    monthly = "score", old / "dumps", "--engine", "embedded", "--out"
    with pytest.raises(CallError, match="another version of plyscore") as refusal:
        in_process(*monthly, old / name)
    in_process(*shlex.split(re.search("`(.*)`", str(refusal.value))[1])[1:])
    committed.clear()
    in_process(*monthly, new := old / f"{name}-rescored")
    assert len(open_scored(new).games.to_table()["game_id"].unique()) == GAMES + 3
    assert len(games_in(new)) == GAMES + 3
    assert len(committed) == 1 or name == "stopped"  # a file that was not finished is done again


@pytest.mark.parametrize(
    "column",
    ["white_fide_id", "event", "round", "pool", "played_at", "time_class", "flags", "game_id"],
)
def test_format_version_3_is_read_as_its_input_would_be_today(column):
    file = Location.of(str(VERSION_3 / "scored/games/part-000000.parquet"))
    (stored,) = scored_tables(file, [column])
    today = read_games((VERSION_3 / "dumps/january.pgn").read_bytes()).slice(0, len(stored))
    assert stored[column].null_count < len(stored)
    assert stored[column].to_pylist() == today[column].to_pylist()


def test_format_version_3_opens_whole_and_its_folders_can_be_written_to_again(tmp_path):
    old = shutil.copytree(VERSION_3, tmp_path / "old")
    games, rejected, run = open_scored(old / "scored")
    stored = pq.read_table(old / "scored/games")
    assert games.to_table(stored.column_names).equals(stored)
    assert (games.count_rows(), rejected.count_rows(), run["format_version"]) == (63, 1, 3)
    in_process("players", old / "scored", "--out", old / "players")
    assert "pebblepawn" in set(pd.read_parquet(old / "players/players.parquet").player)
    in_process("sweep", old / "scored", "--out", old / "sweep", "--deep", 0)
    assert "pebblepawn" in set(pd.read_parquet(old / "sweep/players.parquet").player)


def test_players_and_sweep_agree_on_the_time_classes_of_format_version_3(tmp_path):
    in_process("players", VERSION_3 / "scored", "--out", tmp_path / "players")
    in_process("sweep", VERSION_3 / "scored", "--out", tmp_path / "sweep", "--deep", 0)
    for dataset in ("players/history", "sweep/player_games"):
        games = pd.read_parquet(tmp_path / dataset).value_counts(["player", "time_class"])
        assert games["pebblepawn"].to_dict() == {"blitz": 6, "rapid": 6}
        assert games["Sorrel,K"].to_dict() == {"blitz": 2, "classical": 2, "rapid": 2}


def test_a_calibration_of_format_version_2_gives_strengths_and_a_reference(tmp_path):
    file = VERSION_3 / "calibration/strength-model.json"
    games = scored(league(20, 6), calibration=file)
    assert games["white_strength"].null_count < len(games) / 10
    folder = scored_folder(tmp_path / "scored", games, calibration=str(file))
    in_process("sweep", folder, "--out", tmp_path / "sweep", "--deep", 0, "--calibration", file)
    assert set(pd.read_parquet(tmp_path / "sweep/players.parquet").stage) == {"scores"}
    references = json.loads((tmp_path / "sweep/sweep.json").read_text())["references"]
    assert 1 in [reference["calibration"] for reference in references]


def test_one_step_lets_the_monthly_command_add_to_format_version_3(tmp_path, committed):
    old = shutil.copytree(VERSION_3, tmp_path / "old")
    (old / "dumps/february.pgn").write_text(league(2, 3, first_game=900))
    monthly = "score", old / "dumps", "--engine", "embedded", "--out"
    with pytest.raises(CallError, match="another version of plyscore") as refusal:
        in_process(*monthly, old / "scored")
    in_process(*shlex.split(re.search("`(.*)`", str(refusal.value))[1])[1:])
    afresh = read_games((old / "dumps/january.pgn").read_bytes()).slice(0, 63)
    columns = ["game_id", "white_fide_id", "event", "pool", "played_at", "time_class", "flags"]
    rescored = games_in(old / "scored-rescored")
    assert rescored.select(columns).to_pylist() == afresh.select(columns).to_pylist()
    committed.clear()
    in_process(*monthly, old / "scored-rescored")
    assert len(games_in(old / "scored-rescored")) == 63 + 3
    assert len(committed) == 1


def test_format_version_4_opens_whole_and_its_folders_can_be_written_to_again(tmp_path):
    old = shutil.copytree(VERSION_4, tmp_path / "old")
    games, rejected, run = open_scored(old / "scored")
    assert games.to_table().equals(pq.read_table(old / "scored/games"))
    assert (games.count_rows(), rejected.count_rows(), run["format_version"]) == (63, 1, 4)
    in_process("players", old / "scored", "--out", old / "players")
    in_process("sweep", old / "scored", "--out", old / "sweep", "--deep", 0)
    for name in ("players/players.parquet", "sweep/players.parquet"):
        now, then = (pd.read_parquet(folder / name) for folder in (old, VERSION_4))
        assert set(now.player) == set(then.player)


def test_format_version_4_is_added_to_only_with_its_own_model(tmp_path, committed):
    out = shutil.copytree(VERSION_4 / "scored", tmp_path / "scored")
    dumps = shutil.copytree(VERSION_3 / "dumps", tmp_path / "dumps")
    (dumps / "february.pgn").write_text(league(2, 3, first_game=900))
    monthly = "score", dumps, "--engine", "embedded", "--out", out
    with pytest.raises(CallError, match=r"another model.*plyscore score"):
        in_process(*monthly)
    in_process(*monthly, "--model", VERSION_4 / "default.safetensors")
    assert len(games_in(out)) == 63 + 3
    assert len(committed) == 1
