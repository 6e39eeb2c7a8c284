import os
import subprocess
import sys

import pytest

from tests.support import ROOT, SAMPLE, plyscore


def refusal(*arguments, **options):
    (line,) = plyscore("score", *arguments, status=2, **options).stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.pgn"], "missing.pgn was not found"),
        (["missing/*.pgn"], "was not found"),
        ([ROOT / "LICENSE"], "holds no chess game"),
        ([SAMPLE, "--stockfish", "/missing"], "correct --stockfish"),
        ([SAMPLE, "--model", "missing.pth"], "is not a file"),
        ([SAMPLE, "--model", SAMPLE], "is not a model"),
        ([SAMPLE, "--model", "puzzles"], "does not rate games"),
        ([SAMPLE, "--calibration", SAMPLE], "not a strength-model.json"),
        ([SAMPLE, "--sample", "10"], "--sample must be"),
        ([SAMPLE, "--engine", "off", "--nodes", "500"], "--nodes has no use"),
        ([SAMPLE, "--device", "cuda"], "needs a GPU"),
    ],
)
def test_one_line_and_nothing_written(arguments, said, tmp_path):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert said in refusal(*arguments, "--out", "out", cwd=tmp_path, env=no_gpu)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_missing_buckets_and_credentials(bucket):
    assert "Check the bucket" in refusal("s3://no-such-bucket/a.pgn", "--out", bucket)
    assert "bucket does not exist" in refusal(SAMPLE, "--out", "s3://no-such-bucket/out")
    keyless = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    assert "AWS_ACCESS_KEY_ID" in refusal(SAMPLE, "--out", bucket, env=keyless)


def test_secrets_in_a_url_are_not_shown(tmp_path):
    line = refusal("http://me:hunter2@127.0.0.1:9/a.pgn?token=hunter3", "--out", tmp_path)
    assert "127.0.0.1:9/a.pgn" in line
    assert "hunter" not in line


def test_other_peoples_files_are_never_replaced(tmp_path):
    (tmp_path / "run.json").write_text('{"mine": true}')
    assert "not a record" in refusal(SAMPLE, "--out", tmp_path, "--overwrite")
    assert (tmp_path / "run.json").read_text() == '{"mine": true}'


def test_the_command_line_imports_nothing_heavy():
    check = "import sys, plyscore.jobs.cli.main"
    check += "; print({'ray', 'torch', 'numba'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["score", "missing.pgn"], "numba"),
        (["players", "missing"], "numba"),
        (["score", SAMPLE, "--stockfish", "/missing"], "numba"),
        (["score", SAMPLE, "--model", "missing"], "numba"),
        (["score", SAMPLE, "--model", SAMPLE], "torch"),
        (["score", SAMPLE, "--nodes", "1"], "torch"),
        (["train", SAMPLE, "--start", "missing"], "torch"),
        (["sweep", ROOT / "docs"], "torch"),
    ],
)
def test_a_wrong_call_is_refused_before_slow_imports(arguments, unused, tmp_path):
    told = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = plyscore(*arguments, "--out", tmp_path, status=2, env=told).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported and not imported & {"ray", "torch", unused}


def test_a_terminal_that_lacks_a_names_letters(tmp_path):
    (source := tmp_path / "a.pgn").write_text('[White "Иванов"]\n\n1. e4 *', "utf-8")
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "??????" in plyscore("show", source, "--engine", "off", env=narrow).stdout
