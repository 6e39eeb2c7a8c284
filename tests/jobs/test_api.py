"""The functions that `import plyscore` offers."""

import gzip
import subprocess
import sys
from datetime import date

import pyarrow.compute as pc
import pytest

import plyscore
from plyscore import CallError, JobError, RejectedGameWarning, open_scored, score_files, score_games
from tests.leagues import league, scored_folder
from tests.support import ROOT, SAMPLE, assert_same_scores, games_in, in_process, rated_pgn

BAD_GAME = "1. e4 e5 2. Ke3 1-0\n\n"


def test_the_package_lists_its_names_and_imports_none_of_their_libraries():
    program = "import sys, plyscore; dir(plyscore); print(plyscore.__version__, *sys.modules)"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    version, *modules = printed.split()
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text()
    assert not {"numpy", "pyarrow", "ray", "torch"} & set(modules)
    assert {"sweep", "score_files", "DriftError", "__version__"} <= set(dir(plyscore))
    assert all(getattr(plyscore, name) for name in dir(plyscore))


def test_score_files_has_the_commands_filters(tmp_path):
    file = tmp_path / "games.pgn"
    file.write_text(league(10, 8) + rated_pgn(4))
    names = tmp_path / "names.txt"
    names.write_text("p0-2\np0-3\nw1\n")
    options = ["--player", "p0-1", "--players-from", names, "--time-class", "rapid", "--seed", 3]
    options += ["--since", "2024-01-01", "--until", "2025-01-06", "--sample", 0.7]
    in_process("score", file, "--out", tmp_path / "out", "--engine", "off", *options)
    games = score_files(
        file,
        engine="off",
        player="p0-1",
        players_from=names,
        time_class="rapid",
        since=date(2024, 1, 1),
        until="2025-01-06",
        sample=0.7,
        seed=3,
    )
    assert 3 < len(games) < 18
    assert_same_scores(games, games_in(tmp_path / "out"))
    with pytest.warns(plyscore.JobWarning, match="None of the 44 games passed"):
        assert not len(score_files(file, engine="off", player=["nobody", 1503014]))


def test_a_progress_bar_is_shown_only_when_asked_for(capfd):
    score_files(SAMPLE, engine="off")
    assert capfd.readouterr() == ("", "")
    score_files(SAMPLE, engine="off", progress=True)
    printed = capfd.readouterr()
    assert printed.err.startswith(f"\r[{'-' * 20}] 0 of 6 games") and not printed.out
    assert printed.err.endswith(f"\r[{'#' * 20}] 6 of 6 games\n")


def test_rejected_games_are_told_of_at_the_callers_line():
    with pytest.warns(RejectedGameWarning, match="game 2 .*Ke3") as told:
        assert len(score_games(f"1. e4 *\n\n{BAD_GAME}", engine="quick")) == 1
    assert told[0].filename == __file__
    assert len(score_games("", engine="embedded")) == 0


def test_any_number_of_engines_gives_the_same_rows():
    one, three = (score_games(rated_pgn(12), engine="quick", engines=count) for count in (1, 3))
    assert one.equals(three) and one["source_index"].to_pylist() == list(range(12))


def test_files_folders_and_urls(tmp_path, bucket):
    import fsspec

    (tmp_path / "a.pgn.gz").write_bytes(gzip.compress((rated_pgn(3) + BAD_GAME).encode()))
    fsspec.filesystem("s3").pipe_file(f"{bucket}/b.pgn", SAMPLE.read_bytes())
    with pytest.warns(RejectedGameWarning, match=r"3 of .*a\.pgn\.gz"):
        games = score_files([tmp_path, f"{bucket}/*.pgn"], engine="quick")
    assert_same_scores(games, score_games(rated_pgn(3) + SAMPLE.read_text(), engine="quick"))
    assert games["source"][-1].as_py() == f"{bucket}/b.pgn"


def test_wrong_calls(tmp_path):
    cut = gzip.compress(rated_pgn(30).encode())[:-500]
    (tmp_path / "cut.gz").write_bytes(cut)
    for call, error, said in [
        (lambda: score_games(str(SAMPLE)), CallError, "use score_files"),
        (lambda: score_games(SAMPLE), TypeError, "text or bytes"),
        (lambda: score_games("1. e4 *", engine="fast"), CallError, "not one of"),
        (lambda: score_games("1. e4 *", pool="uscf"), CallError, "not one of"),
        (lambda: score_games("1. e4 *", scale="uscf"), CallError, "not one of"),
        (
            lambda: score_games("1. e4 *", depth=9),
            TypeError,
            "'depth'. It takes text, engine, nodes",
        ),
        (
            lambda: score_games("1. e4 *", engine="off", nodes=500),
            CallError,
            '`nodes` .* engine="off"',
        ),
        (lambda: score_files(SAMPLE, engine="off", sample=5), CallError, "`sample` must be"),
        (lambda: score_files(SAMPLE, engine="off", player=[]), CallError, "`player` is empty"),
        (lambda: score_games(cut, engine="quick"), JobError, "damaged"),
        (lambda: score_files(tmp_path / "cut.gz", engine="off"), JobError, "damaged"),
        (lambda: score_files(tmp_path / "missing"), CallError, "not found"),
        (lambda: score_files(scored_folder(tmp_path / "a", "1. e4 *")), CallError, "open_scored"),
        (lambda: open_scored(tmp_path), CallError, "not scored output"),
        (
            lambda: open_scored(scored_folder(tmp_path / "b", "1. e4 *", complete=False)),
            CallError,
            "unfinished",
        ),
    ]:
        with pytest.raises(error, match=said):
            call()


@pytest.mark.parametrize("on_s3", [False, True])
def test_opening_scored_output(tmp_path, bucket, on_s3):
    (source := tmp_path / "a.pgn").write_text(rated_pgn(5))
    out = f"{bucket}/out" if on_s3 else tmp_path / "out [1] %20"
    in_process("score", source, "--out", out, "--engine", "off")
    games, rejected, run = open_scored(out)
    assert_same_scores(games.to_table(), score_games(rated_pgn(5), engine="off"))
    assert games.to_table(["black"], pc.field("white") == "w3").to_pylist() == [{"black": "b3"}]
    assert (rejected.count_rows(), run["counts"]["scored"]) == (0, 5)
