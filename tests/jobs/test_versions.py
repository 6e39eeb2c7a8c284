"""New versions of scored files, wherever they lie: no game is lost, doubled or analysed twice."""

import gzip
import json
import re
import shlex
import shutil

import pyarrow.parquet as pq
import pytest

from plyscore import CallError
from plyscore.games.parse import read_games
from plyscore.jobs.commands.score import rescoring
from tests.jobs.shuffled import BAD_GAME, every_stop
from tests.jobs.test_monthly import CUT, MONTH, OFF, WHOLE, assert_holds, record, score
from tests.leagues import league, pgn
from tests.support import RELEASED, games_in, in_process

pytestmark = pytest.mark.usefixtures("committed")

OLD = league(4, 6, seed=1, first_game=1000)  # 12 games
MORE = league(4, 2, seed=2, first_game=2000)
OTHER = league(4, 3, seed=3, first_game=3000)


def without_links(text):
    return text.replace("https://lichess.org/", "Town ")


def games_of(text):
    return re.split(r"(?=\[Site)", text)[1:]


def scored_and_moved(folder, before, after, name="new/month.pgn"):
    """Score one text, and then leave only the other, under `name`. Return it, and OUT."""
    (old := folder / "old/month.pgn").parent.mkdir()
    old.write_text(before)
    score(old, folder / "out")
    old.unlink()
    (new := folder / name).parent.mkdir(exist_ok=True)
    new.write_bytes(gzip.compress(after.encode()) if name.endswith("gz") else after.encode())
    return new, folder / "out"


@pytest.mark.parametrize("options", [(), ("--replace",)])
@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        (OLD, OLD + MORE, "new/month.pgn"),
        (OLD, MORE + OLD, "old/month.pgn"),  # the sites' exports have the newest game first
        (OLD, MORE + OLD, "new/renamed.pgn"),
        (OLD, OLD, "old/month.pgn.gz"),
        (without_links(OLD), without_links(OLD + MORE).replace("\n", "\r\n"), "new/a.gz"),
        (without_links(OLD)[:-400], without_links(OLD + MORE), "new/renamed.pgn"),
    ],
    ids=["grown", "prepended", "prepended and moved", "packed", "saved again", "cut off"],
)
def test_a_file_with_all_of_anothers_games_takes_its_place(tmp_path, before, after, name, options):
    new, out = scored_and_moved(tmp_path, before, after, name)
    assert score(new, out, *OFF, *options, *[new] * len(options)) == 0
    assert_holds(out, new)


@pytest.mark.parametrize("name", ["new/month.pgn", "new/renamed.pgn"])
@pytest.mark.parametrize(
    "after",
    [OLD.replace('"1-0"', '"0-1"'), "".join(games_of(OLD)[:4]) + "".join(games_of(OLD)[5:]) + MORE],
    ids=["corrected", "one left out"],
)
def test_a_moved_file_that_lacks_or_changes_games_needs_a_choice(tmp_path, after, name):
    new, out = scored_and_moved(tmp_path, OLD, after, name)
    before = games_in(out)
    with pytest.raises(CallError, match=r"another version of .*old/month\.pgn.*--replace"):
        score(new, out)
    assert games_in(out).equals(before)
    score(new, out, *OFF, "--replace", new)
    assert_holds(out, new)


@pytest.mark.parametrize(
    ("after", "name"),
    [
        (OTHER, "new/month.pgn"),
        (games_of(OLD)[0] + OTHER, "new/month.pgn"),
        ("".join(games_of(OLD)[2:]) + MORE, "new/next.pgn"),
    ],
    ids=["the same name", "one game in common", "a window that has moved on"],
)
def test_another_export_is_added_and_takes_nothing_away(tmp_path, after, name):
    new, out = scored_and_moved(tmp_path, OLD, after, name)
    assert score(new, out) == 0
    (old := tmp_path / "old.pgn").write_text(OLD)
    assert_holds(out, old, new)


RICH = "1. e4 {[%clk 0:10:00] [%eval 0.2]} e5 {[%clk 0:10:00] [%eval 0.3]} 2. Nf3 Nc6"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (pgn(1, RICH), pgn(1, re.sub(r"\[%clk.*?\]", "", RICH))),
        (pgn(1, RICH), pgn(1, re.sub(r"\[%eval.*?\]", "", RICH))),
        (pgn(1, RICH), pgn(1, RICH.removesuffix(" 2. Nf3 Nc6"))),
        (pgn(1, RICH), pgn(1, re.sub(r"\[%clk.*?\]", "", RICH, count=1))),
        (pgn(1, RICH, BlackElo=1500), pgn(1, RICH)),
        (pgn(1, Site="Town", Date="2023.05.01"), pgn(1, Site="Town", Date="2024.05.01")),
        (pgn(1, Site="Town", Date="2024.05.01"), pgn(1, Site="Town", Date="2023.05.01")),
    ],
    ids=[
        "no clocks",
        "no evals",
        "fewer moves",
        "fewer clocks",
        "no rating",
        "a later day",
        "an earlier day",
    ],
)
def test_a_poorer_copy_or_another_days_game_replaces_no_row(tmp_path, earlier, later):
    (tmp_path / "a.pgn").write_text(earlier)
    (tmp_path / "b.pgn").write_text(later + pgn(2))
    out = tmp_path / "out"
    score(tmp_path / "a.pgn", out, "--engine", "embedded")
    (row,) = games_in(out).to_pylist()
    score(tmp_path / "b.pgn", out, "--engine", "embedded")
    assert row in games_in(out).to_pylist()
    assert len(games_in(out)) == 3


def test_a_richer_copy_replaces_the_earlier_row(tmp_path):
    new, out = scored_and_moved(tmp_path, pgn(1), pgn(1, RICH, WhiteElo=1500))
    score(new, out)
    assert games_in(out)["white_elo"].to_pylist() == [1500]


def test_joined_files_with_one_poorer_game_need_a_choice(archive, tmp_path):
    (archive / "january.pgn").write_text(OLD)
    (archive / "february.pgn").write_text(MORE + pgn(1, RICH))
    score(archive, out := tmp_path / "out")
    for file in archive.iterdir():
        file.unlink()
    (archive / "year.pgn").write_text(OLD + MORE + pgn(1, "1. e4 e5 2. Nf3 Nc6"))
    with pytest.raises(CallError, match=r"another version of .*february"):
        score(archive, out)


@pytest.mark.parametrize("overwritten", [BAD_GAME, OTHER], ids=["rejected", "scored"])
def test_an_edited_file_in_the_place_of_another_needs_a_choice(archive, overwritten):
    (archive / "first.pgn").write_text(OLD)
    (second := archive / "second.pgn").write_text(overwritten)
    score(archive, out := archive.parent / "out")
    (archive / "first.pgn").unlink()
    second.write_text(OLD.replace('"1-0"', '"0-1"'))
    with pytest.raises(CallError, match=r"another version of .*first\.pgn"):
        score(archive, out)
    score(archive, out, *OFF, "--replace", second)
    assert_holds(out, *archive.iterdir())


def test_an_archive_in_a_runs_folder_is_not_taken_for_one_of_its_files(archive, tmp_path):
    files = list(archive.iterdir())
    score(archive, archive)
    score(archive, new := tmp_path / "new")
    (archive / "second.pgn").write_text(MORE)
    score(archive / "second.pgn", new)
    assert score(archive, new) == 0
    assert_holds(new, *files, archive / "second.pgn")


def test_a_run_in_anothers_folder_is_not_taken_for_one_of_its_files(archive, tmp_path):
    score(archive / "a.pgn", outer := tmp_path / "outer")
    score(archive / "b.pgn", inner := outer / "inner")
    score(inner, new := tmp_path / "new")
    assert score(outer, new) == 0
    assert_holds(new, *archive.iterdir())


def test_a_refusal_to_rescore_names_the_run_that_has_changed(archive, tmp_path):
    runs = tmp_path / "steady", tmp_path / "grown"
    (archive / "steady.pgn").write_text(OTHER)
    score(archive / "steady.pgn", runs[0])
    (archive / "grown.pgn").write_text(OLD)
    score(archive / "grown.pgn", runs[1])
    in_process("score", *runs, "--out", tmp_path / "new")
    (archive / "grown.pgn").write_text(OLD + MORE)
    score(archive / "grown.pgn", runs[1])
    with pytest.raises(CallError, match=r"some games of \S*grown are in this OUT"):
        in_process("score", *runs, "--out", tmp_path / "new")


def test_a_run_is_rescored_again_once_a_filtered_file_has_grown(archive, tmp_path):
    (archive / "first.pgn").write_text(pgn(1, White="Ann"))
    for games, text in enumerate([OLD, OLD + pgn(2, White="Ann")], 1):
        (archive / "second.pgn").write_text(text)
        score(archive, tmp_path / "out", *OFF, "--player", "Ann")
        score(tmp_path / "out", tmp_path / "rescored")
        assert len(games_in(tmp_path / "rescored")) == games


def two_runs_of_one_name(folder):
    for month, text in {"january": OLD, "february": MORE}.items():
        (folder / "latest.pgn").write_text(text)
        score(folder / "latest.pgn", folder / month)
    return folder / "january", folder / "february"


def test_runs_of_different_files_with_one_name_are_not_joined(tmp_path):
    january, february = two_runs_of_one_name(tmp_path)
    with pytest.raises(CallError, match=r"under the name .*latest\.pgn"):
        in_process("score", january, february, "--out", tmp_path / "at once")
    score(january, tmp_path / "in turn")
    with pytest.raises(CallError, match=r"under the name .*latest\.pgn"):
        score(february, tmp_path / "in turn")


def test_such_runs_that_were_joined_before_lose_nothing(tmp_path, monkeypatch):
    runs = two_runs_of_one_name(tmp_path)
    monkeypatch.setattr(rescoring, "source_of_several_files", lambda entries: None)
    in_process("score", *runs, "--out", tmp_path / "both")
    before = games_in(tmp_path / "both")
    (tmp_path / "latest.pgn").write_text(MORE + OTHER)
    with pytest.raises(CallError, match="rows of different files"):
        score(tmp_path / "latest.pgn", tmp_path / "both")
    assert games_in(tmp_path / "both").equals(before)


def test_a_sample_of_a_sample_does_not_pass_for_the_first(tmp_path):
    (file := tmp_path / "a.pgn").write_text(OLD)
    first_sample = *OFF, "--sample", "0.5", "--seed", "7"
    score(file, tmp_path / "first", *first_sample)
    score(tmp_path / "first", tmp_path / "second", "--sample", "0.5")
    with pytest.raises(CallError, match="other filters"):
        score(file, tmp_path / "second", *first_sample)


def test_files_that_are_joined_and_a_name_that_is_used_again(archive, tmp_path):
    score(archive, out := tmp_path / "out")
    (archive / "year.pgn").write_text("".join(file.read_text() for file in archive.iterdir()))
    (archive / "b.pgn").unlink()
    (archive / "a.pgn").write_text(OTHER)
    assert score(archive, out) == 0
    assert_holds(out, *archive.iterdir())


def test_replace_mends_an_out_that_has_both_versions(tmp_path):
    (old := tmp_path / "old.pgn").write_text(OLD)
    (new := tmp_path / "new.pgn").write_text(OLD + MORE)
    in_process("score", old, new, "--out", out := tmp_path / "out", *OFF)
    assert_holds(out, old, new)
    score(new, out, *OFF, "--replace", new)
    assert_holds(out, new)


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_other_games_under_a_damaged_files_name_delete_nothing(archive, tmp_path, is_removed_first):
    (file := archive / "c.gz").write_bytes(CUT)
    score(archive, out := tmp_path / "out")
    before = set(games_in(out)["game_id"].to_pylist())
    if is_removed_first:
        file.unlink()
        score(archive, out)
    file.write_bytes(gzip.compress(OTHER.encode()))
    with pytest.raises(CallError, match=r"c\.gz has changed"):
        score(archive, out)
    file.rename(archive / "d.gz")
    file.write_text("Not found")
    assert score(archive, out) == 0
    added = read_games(OTHER)["game_id"].to_pylist()
    assert sorted(games_in(out)["game_id"].to_pylist()) == sorted([*before, *added])


def test_a_file_whose_bytes_were_garbled_is_replaced_by_its_repair(tmp_path):
    stored = gzip.compress(MONTH.encode(), compresslevel=0)
    (file := tmp_path / "c.gz").write_bytes(stored.replace(b"00001003", b"00009993"))
    out = tmp_path / "out"
    assert score(file, out) == 1
    assert "lichess:00009993" in games_in(out)["game_id"].to_pylist()
    file.write_bytes(stored)
    assert score(file, out) == 0
    assert_holds(out, file)


@pytest.mark.slow
def test_a_stopped_replace_scores_each_shard_once(archive, tmp_path, monkeypatch, committed):
    score(archive, first := tmp_path / "first")
    command = "score", archive, *OFF, "--replace", archive / "b.pgn"
    committed.clear()
    stops = 0
    for _, out in every_stop(monkeypatch, tmp_path, *command, start_from=first):
        in_process(*command, "--out", out)
        assert len(committed) == 2
        assert_holds(out, *archive.iterdir())
        committed.clear()
        stops += 1
    assert stops > 12
    committed.clear()
    in_process(*command, "--out", out)
    assert len(committed) == 2  # a command that has finished is not taken for the next one


def test_a_new_release_alone_does_not_stop_the_monthly_command(archive, tmp_path, committed):
    score(archive, out := tmp_path / "out")
    today = record(out)
    settings = {name: value for name, value in today["settings"].items() if name != "until"}
    (out / "run.json").write_text(json.dumps(today | {"plyscore": "0.0.1", "settings": settings}))
    (archive / "c.gz").write_bytes(WHOLE)
    committed.clear()
    assert score(archive, out) == 0 and len(committed) == 5
    assert_holds(out, *archive.iterdir())
    assert record(out)["plyscore"] == today["plyscore"]


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("change", ["moved", "renamed", "grown"])
def test_the_upgrade_step_after_the_input_has_moved(tmp_path, monkeypatch, version, change):
    released = RELEASED.parent / f"version-{version}"
    out = shutil.copytree(released / "scored", tmp_path / "scored")
    (dumps := tmp_path / "dumps").mkdir()
    january = dumps / ("2025-01.pgn" if change == "renamed" else "january.pgn")
    added = b"\n" + MORE.encode() if change == "grown" else b""
    january.write_bytes((released / "dumps/january.pgn").read_bytes() + added)
    (dumps / "february.pgn").write_text(OTHER)
    monthly = "--engine", "embedded"
    with pytest.raises(CallError, match="the format of another version") as refusal:
        score(dumps, out, *monthly)
    with monkeypatch.context() as patch:
        patch.setattr("plyscore.jobs.scoring.stages.use_embedded", None)  # the analysis is kept
        in_process(*shlex.split(re.search("`(.*)`", str(refusal.value))[1])[1:])
    rescored = tmp_path / "scored-rescored"
    earlier = games_in(rescored)
    assert score(dumps, rescored, *monthly) == 0

    today = read_games(january.read_bytes())
    scored_again = len(today) if change == "grown" else 0
    assert record(rescored)["last_try"]["games"] == 6 + scored_again
    assert len(games_in(rescored)) == 6 + today["reason"].null_count
    assert record(rescored)["counts"]["read"] == 6 + len(today)
    for column in ("white_fide_id", "event", "round", "time_class"):
        assert earlier[column].to_pylist() == today[column][: len(earlier)].to_pylist()
    assert score(dumps, rescored, *monthly) == 0 and record(rescored)["last_try"]["games"] == 0


def test_the_pool_that_is_given_to_the_upgrade_step_decides_the_time_class(tmp_path):
    (file := tmp_path / "a.pgn").write_text('[TimeControl "300+5"]\n\n1. e4 e5 2. Nf3 Nc6 1-0\n')
    score(file, out := tmp_path / "out")
    part = out / "games/part-000000.parquet"
    as_in_version_3 = pq.read_table(part).drop_columns(
        ["white_fide_id", "black_fide_id", "event", "round"]
    )
    pq.write_table(as_in_version_3, part)
    score(out, rescored := tmp_path / "rescored", "--pool", "chesscom")
    assert [games_in(each)["time_class"][0].as_py() for each in (out, rescored)] == [
        "rapid",
        "blitz",
    ]
