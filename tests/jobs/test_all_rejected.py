"""A run that rejects every game fails, whichever way it is started."""

import json

import pytest

from plyscore import JobError, RejectedGameWarning, open_scored, score_files
from tests.jobs.shuffled import BAD_GAME
from tests.jobs.test_monthly import MONTH, OFF, assert_holds, score
from tests.support import in_process, plyscore

pytestmark = pytest.mark.usefixtures("committed")


@pytest.fixture
def bad(tmp_path):
    (file := tmp_path / "bad.pgn").write_text(BAD_GAME * 2)
    return file


def test_it_fails_with_status_1_and_keeps_the_rejected_games(bad, tmp_path):
    out = tmp_path / "out"
    done = plyscore("score", bad, "--out", out, *OFF, "--json", status=1)
    summary, error = map(json.loads, done.stdout.splitlines()[-2:])
    assert summary["rejected_by_reason"] == {"illegal_move": 2} and error["exit_status"] == 1
    assert f"every game of {bad} was rejected. {out}/rejected has" in done.stderr
    assert open_scored(out).rejected.to_table()["text"].to_pylist() == [BAD_GAME.strip()] * 2
    for source, again in [(bad, out), (out, tmp_path / "rescored")]:
        with pytest.raises(JobError, match="was rejected"):
            score(source, again)
    bad.write_text(MONTH)
    assert score(bad, out) == 0
    assert_holds(out, bad)


@pytest.mark.parametrize("cure", ["left out", "a later month"])
def test_added_files_that_give_no_score_fail_until_something_changes(archive, bad, tmp_path, cure):
    score(archive, out := tmp_path / "out")
    added = bad.rename(archive / "c.pgn")
    for _ in range(2):
        with pytest.raises(JobError, match=r"every game of \S+c\.pgn was rejected"):
            score(archive, out)
    if cure == "left out":
        added.unlink()
    else:
        (archive / "d.pgn").write_text(MONTH)
    assert score(archive, out) == 0


def test_filters_that_pass_nothing_are_no_failure(archive, tmp_path, capsys):
    assert score(archive, tmp_path / "out", *OFF, "--since", "2040-01-01") == 0
    assert "No game passed the filters" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["evaluate"], ["train"], ["score", "--dry-run", *OFF]])
def test_the_other_commands_name_the_cause(bad, tmp_path, command):
    with pytest.raises(JobError, match=r"every game .* rejected.*illegal_move") as failure:
        in_process(*command, bad, "--out", tmp_path / "out")
    assert failure.value.exit_status == 1


def test_score_files_fails_too(bad):
    with pytest.warns(RejectedGameWarning), pytest.raises(JobError, match="every game"):
        score_files(bad, engine="off")
