"""One OUT that takes new files for years, while they are cut off, repaired, moved and rescored."""

import gzip
import json
import os
import re
import shlex
import shutil

import fsspec
import pyarrow.parquet as pq
import pytest

from plyscore import CallError, open_scored
from plyscore.games.parse import read_games
from tests.jobs.shuffled import BAD_GAME, Stopped, every_stop, stamps
from tests.leagues import league
from tests.support import games_in, in_process

pytestmark = pytest.mark.usefixtures("committed")

MONTH = league(6, 8, seed=1, first_game=1000) + BAD_GAME  # 25 games
WHOLE = gzip.compress(MONTH.encode(), mtime=0)
CUT = WHOLE[: len(WHOLE) * 2 // 3]
OFF = "--engine", "off"


def score(source, out, *options):
    """Return the exit status."""
    return in_process("score", source, "--out", out, *(options or OFF)) or 0


def record(out):
    return json.loads((out / "run.json").read_text())


def assert_holds(out, *files):
    """OUT is complete, has each game of these files once, and counts them rightly."""
    rows = [row for file in files for row in read_games(file.read_bytes()).to_pylist()]
    reasons = [row["reason"] for row in rows if row["reason"]]
    games, rejected, run = open_scored(out)
    assert sorted(games_in(out)["game_id"].to_pylist()) == sorted(
        row["game_id"] for row in rows if not row["reason"]
    )
    assert sorted(pq.read_table(out / "rejected")["reason"].to_pylist()) == sorted(reasons)
    assert (games.count_rows(), rejected.count_rows()) == (len(rows) - len(reasons), len(reasons))
    assert (run["counts"]["read"], run["counts"]["rejected"]) == (len(rows), len(reasons))
    assert sum(run["rejected_by_reason"].values()) == len(reasons) and not run["damaged_files"]
    assert not (out / "_work").exists()


@pytest.mark.parametrize("name", ["c.gz", "repaired.gz"])
def test_a_repaired_file_replaces_its_own_rows(archive, tmp_path, committed, name):
    (cut := archive / "c.gz").write_bytes(CUT)
    out = tmp_path / "out"
    assert score(archive, out) == 1
    committed.clear()
    assert score(archive, out) == 1 and not committed
    untouched = min(stamps(out).items())
    cut.unlink()
    (archive / name).write_bytes(WHOLE)
    assert score(archive, out) == 0 and len(committed) == 5
    assert_holds(out, *archive.iterdir())
    assert untouched in stamps(out).items()


@pytest.mark.slow
def test_a_repair_can_be_stopped_anywhere(archive, tmp_path, monkeypatch):
    (archive / "b.pgn").unlink()
    (archive / "c.gz").write_bytes(CUT)
    score(archive, damaged := tmp_path / "damaged")
    (archive / "c.gz").write_bytes(WHOLE)
    stops = 0
    for stops, out in every_stop(monkeypatch, tmp_path, "score", archive, *OFF, start_from=damaged):  # noqa: B007
        assert score(archive, out) == 0
        assert_holds(out, *archive.iterdir())
    assert stops > 12


def test_a_damaged_file_that_is_removed_stops_being_an_error(archive, tmp_path, capsys):
    (cut := archive / "c.gz").write_bytes(CUT)
    score(archive, out := tmp_path / "out")
    before = games_in(out)
    cut.unlink()
    assert score(archive, out) == 0 and "no longer in the input" in capsys.readouterr().err
    assert record(out)["complete"] and record(out)["partly_scored_files"] == [str(cut)]
    assert games_in(out).equals(before)
    cut.write_bytes(CUT)
    assert score(archive, out) == 1
    cut.write_bytes(WHOLE)
    assert score(archive, out) == 0
    assert_holds(out, *archive.iterdir())


def test_plain_text_that_was_cut_off_unnoticed_and_the_filtered_count(archive, tmp_path):
    options = *OFF, "--sample", 0.5
    (archive / "c.pgn").write_text(MONTH[: MONTH.index("Nf6", 20_000)])
    out = tmp_path / "out"
    assert score(archive, out, *options) == 0
    (archive / "c.pgn").write_text(MONTH)
    score(archive, out, *options)
    score(archive, fresh := tmp_path / "fresh", *options)
    assert games_in(out).equals(games_in(fresh))
    assert record(out)["counts"] == record(fresh)["counts"]


def test_other_games_under_an_old_name_need_a_choice(archive, tmp_path):
    score(archive, out := tmp_path / "out")
    before = (file := archive / "b.pgn").stat()
    file.write_text(file.read_text().replace('"1-0"', '"0-1"'))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(CallError, match=r"b\.pgn has changed.*rename it.*--replace"):
        score(archive, out)
    score(archive, out, *OFF, "--replace", file)
    assert_holds(out, *archive.iterdir())
    assert set(games_in(out)["result"][12:].to_pylist()) == {"0-1"}
    with pytest.raises(CallError, match="not one of the input's files"):
        score(archive, out, *OFF, "--replace", tmp_path / "elsewhere.pgn")


def test_a_file_is_known_by_its_content(archive, tmp_path, committed, bucket):
    (archive / "link.pgn").symlink_to(archive / "a.pgn")
    os.link(archive / "b.pgn", archive / "z.pgn")
    score(archive, out := tmp_path / "out")
    assert_holds(out, archive / "a.pgn", archive / "b.pgn")
    committed.clear()
    os.utime(archive / "b.pgn", (1e9, 1e9))
    score(archive, out)
    moved = shutil.copytree(archive, tmp_path / "moved")
    (moved / "a.pgn").rename(moved / "january.pgn")
    score(moved, out)
    fsspec.filesystem("s3").put(str(moved), f"{bucket}/in", recursive=True)
    score(f"{bucket}/in", out)
    assert not committed

    (archive / "link.pgn").unlink()
    (archive / "a.pgn").rename(archive / "old.pgn")  # as logs are rotated
    (archive / "a.pgn").write_text(MONTH)
    score(archive, out)
    assert_holds(out, archive / "a.pgn", archive / "b.pgn", archive / "old.pgn")
    assert len(games_in(out)["source"].unique()) == 3


def test_untouched_files_are_not_read_and_large_ones_only_sampled(
    archive, tmp_path, monkeypatch, capsys
):
    for module in ("storage.fingerprints", "commands.score.changes"):
        monkeypatch.setattr(f"plyscore.jobs.{module}.LARGEST_READ_WHOLE", 1 << 20)
    (large := archive / "large.pgn").write_text(MONTH + "\n" * (4 << 20))
    score(archive, out := tmp_path / "out")
    os.utime(large, (1e9, 1e9))
    score(archive, out)
    assert "large.pgn has a new time" in capsys.readouterr().err
    for reader in ("read_all", "fingerprint"):
        monkeypatch.setattr(f"plyscore.jobs.inputs.finding.{reader}", None)
    score(archive, out)
    assert_holds(out, *archive.iterdir())


@pytest.mark.parametrize("change", ["grown", "removed", "moved"])
def test_a_file_that_changes_while_its_run_is_stopped(archive, tmp_path, monkeypatch, change):
    def stop(*_):
        raise Stopped

    (file := archive / "c.pgn").write_text(MONTH)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr("plyscore.jobs.scored.publishing.Publisher.finish", stop)
        score(archive, out := tmp_path / "out")
    with pytest.raises(CallError, match=r"has not finished .*c\.pgn"):
        score(archive / "a.pgn", out)
    if change == "grown":
        file.write_text(MONTH + league(2, 3, first_game=5000))
    else:
        file.rename((archive if change == "moved" else tmp_path) / "d.pgn")
    assert score(archive, out) == 0
    if change == "removed":
        assert record(out)["partly_scored_files"] == [str(file)]
        (tmp_path / "d.pgn").rename(file)
        score(archive, out)
    assert_holds(out, *archive.iterdir())


@pytest.mark.parametrize("cause", ["model", "upgrade"])
def test_the_refusal_gives_the_command_that_keeps_the_analysis(archive, tmp_path, committed, cause):
    options = ["--engine", "embedded", "--pool", "lichess", "--since", "2020-01-01"]
    score(archive, out := tmp_path / "my out", *options)
    if cause == "model":
        options += ["--model", "paper"]
    else:
        (out / "run.json").write_text(json.dumps(record(out) | {"method_version": 0}))
    (archive / "c.gz").write_bytes(WHOLE)
    with pytest.raises(CallError, match="another") as refusal:
        score(archive, out, *options)
    _, *command = shlex.split(re.search("`(.*)`", str(refusal.value))[1])
    in_process(*command)
    committed.clear()
    score(archive, rescored := tmp_path / "my out-rescored", *options)
    assert len(committed) == 5 and len(games_in(rescored)["game_id"].unique()) == 44
    in_process(*command)
    assert len(games_in(rescored)) == 44
    with pytest.raises(CallError, match="other filters"):
        score(archive, rescored, *options, "--sample", 0.5)


def test_rescoring_keeps_damage_until_it_is_repaired(archive, tmp_path):
    (archive / "c.gz").write_bytes(CUT)
    score(archive, out := tmp_path / "out")
    with pytest.raises(CallError, match=r"c\.gz is damaged"):
        score(out, rescored := tmp_path / "rescored")
    assert score(out, rescored, "--allow-unfinished") == 1
    assert not record(rescored)["complete"] and len(record(rescored)["damaged_files"]) == 1
    (archive / "c.gz").write_bytes(WHOLE)
    for each in (rescored, out):
        assert score(archive, each) == 0
        assert_holds(each, *archive.iterdir())
    with pytest.raises(CallError, match="would be there twice"):
        score(out, rescored)


def test_our_own_outputs_inside_the_input_are_not_input(tmp_path):
    (source := tmp_path / "month.pgn").write_text(league(4, 6))
    score(tmp_path, out := tmp_path / "scored", "--engine", "embedded")
    in_process("sweep", out, "--out", tmp_path / "sweep", "--deep", 0)
    assert (tmp_path / "sweep/games.pgn").stat().st_size
    (tmp_path / "mine").mkdir()
    (mine := tmp_path / "mine/games.pgn").write_text(MONTH)
    for given in (tmp_path, tmp_path / "**/*.pgn"):
        score(given, out, "--engine", "embedded")
        assert_holds(out, source, mine)
    assert record(out)["counts"]["skipped_files"] == 0
    score(tmp_path / "sweep/games.pgn", tmp_path / "named")
    assert len(games_in(tmp_path / "named"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_file_that_needs_no_encoding_can_be_given_again(tmp_path, encoding):
    (file := tmp_path / "a.pgn").write_text('[White "Лесков"]\n\n1. e4 *', encoding)
    for _ in range(2):
        score(file, tmp_path / "out", *OFF, "--encoding", "windows-1251")
    assert games_in(tmp_path / "out")["white"].to_pylist() == ["Лесков"]


def test_an_encoding_is_named_and_never_changed_in_silence(tmp_path, capsys):
    (file := tmp_path / "a.pgn").write_text('[White "Лесков"]\n\n1. e4 *', "cp1251")
    score(file, out := tmp_path / "out")
    assert "not UTF-8, and were read as cp1252" in capsys.readouterr().out
    with pytest.raises(CallError, match="was scored as cp1252"):
        score(file, out, *OFF, "--encoding", "windows-1251")
    score(file, out, *OFF, "--encoding", "windows-1251", "--replace", file)
    assert games_in(out)["white"].to_pylist() == ["Лесков"]
    assert record(out)["encodings"] == {"cp1251": 1}
    with pytest.raises(CallError, match="is not known"):
        score(file, out, *OFF, "--encoding", "base64")
