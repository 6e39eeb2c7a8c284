"""Inputs on S3, on web servers and in odd local folders."""

import io
import json
import os
from importlib.metadata import version

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore import CallError, score_files
from plyscore.jobs.inputs.finding import find_inputs
from plyscore.jobs.inputs.splits import plan_splits
from plyscore.jobs.storage.locations import Location
from tests.jobs.web import WebServer
from tests.leagues import league, scored_folder
from tests.support import games_in, in_process, plyscore, rated_pgn


def game(name):
    return f'[White "{name}"]\n\n1. e4 e5 *\n\n'.encode()


def whites(*inputs):
    return score_files(inputs, engine="off")["white"].to_pylist()


def scored_whites(out, *arguments):
    in_process("score", *arguments, "--out", out, "--engine", "off")
    return sorted(games_in(out)["white"].to_pylist())


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
        server.shutdown()


def put(bucket, files, **options):
    for key, data in files.items():
        boto3.client("s3").put_object(Bucket=bucket[5:], Key=key, Body=data, **options)


def test_s3_folders_from_the_console_and_odd_keys(bucket, tmp_path):
    markers = dict.fromkeys(["dumps/", "dumps/2025/", "out/", "bare"], b"")
    odd = {"dumps/2025/a::b.pgn": game("a"), "dumps/c #1?.pgn": game("c"), "bare/d": game("d")}
    put(bucket, markers | odd)
    assert whites(f"{bucket}/dumps") == whites(f"{bucket}/dumps/*") == ["a", "c"]
    assert whites(f"{bucket}/dumps/2025/a::b.pgn", f"{bucket}/bare") == ["d", "a"]
    in_process("score", f"{bucket}/dumps/", "--out", f"{bucket}/out", "--engine", "off")
    in_process("players", f"{bucket}/out", "--out", tmp_path)
    assert pq.read_table(tmp_path / "players.parquet")["player"].to_pylist() == ["a", "c"]


def test_a_draft_that_is_interrupted_leaves_the_old_file(bucket, tmp_path):
    for folder in map(Location.of, (bucket, tmp_path)):
        (file := folder / "list.csv").write(b"old")
        with pytest.raises(KeyboardInterrupt), file.drafted() as draft:
            draft.write(b"new")
            raise KeyboardInterrupt
        assert (list(folder.files()), file.read()) == ([file], b"old")


@pytest.mark.slow
def test_a_public_bucket_reaches_rays_workers_without_credentials(bucket, tmp_path):
    boto3.client("s3").put_bucket_acl(Bucket=bucket[5:], ACL="public-read")
    put(bucket, {"dumps/a.pgn": game("a")}, ACL="public-read")
    keyless = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    options = "--out", tmp_path / "out", "--engine", "off", "--address", "local"
    refusal = plyscore("score", f"{bucket}/dumps", *options, env=keyless, status=2)
    assert "s3://anonymous@BUCKET" in refusal.stderr
    # The workers must not import from the current folder either.
    (tmp_path / "chess.py").write_text(stray := "raise SystemExit('the wrong file')")
    (tmp_path / "stockfish.py").write_text(stray)
    public = f"s3://anonymous@{bucket[5:]}/dumps"
    plyscore("score", public, *options, env=keyless, cwd=tmp_path)
    assert games_in(tmp_path / "out")["source"].to_pylist() == [f"{public}/a.pgn"]


def test_a_glob_passes_over_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.pgn")
    (tmp_path / "a::b.pgn").write_bytes(game("a"))
    assert whites(tmp_path / "*.pgn") == whites(tmp_path) == ["a"]
    with pytest.raises(CallError, match="not a file or folder"):
        whites(tmp_path / "pipe.pgn")


def test_a_chained_url_and_an_unknown_one(tmp_path):
    import zipfile

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("in/a.pgn", game("a"))
    assert whites(f"zip://in/*.pgn::file://{tmp_path}/a.zip") == ["a"]
    with pytest.raises(CallError, match="cannot open nonsense://"):
        whites("nonsense://a.pgn")


def test_globs_and_folders_on_a_web_server(web):
    names = ["2024-12.pgn", "2025-01.pgn", "2025 02.PGN", "old/2025-03.pgn"]
    web.files = {f"/dumps/{name}": game(name) for name in names} | {"/other.pgn": game("other")}
    assert whites(f"{web.url}/dumps/2025*.pgn") == ["2025 02.PGN", "2025-01.pgn"]
    assert whites(f"{web.url}/dumps/*/*.pgn") == ["old/2025-03.pgn"]
    assert sorted(whites(f"{web.url}/dumps")) == sorted(names)
    with pytest.raises(CallError, match="was not found"):
        whites(f"{web.url}/dumps/1999*")


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_large_file_from_a_server_that_fails(web, monkeypatch, has_ranges):
    monkeypatch.setattr("plyscore.jobs.inputs.splits.RANGE_BYTES", 2 << 20)
    web.files["/a.pgn"] = b"".join(game(number) + b"\n" * (1 << 20) for number in range(6))
    web.has_ranges = has_ranges
    splits = plan_splits(find_inputs([f"{web.url}/a.pgn"]).files)
    assert len(splits) == (4 if has_ranges else 1)
    web.faults = ["503", None, "503", "cut", "cut", "503", "cut"]
    assert whites(f"{web.url}/a.pgn") == list("012345") and not web.faults


def test_parquet_from_a_server_with_no_ranges_or_lengths(web):
    pq.write_table(pa.table({"White": ["a"], "movetext": ["1. e4"]}), file := io.BytesIO())
    web.files["/a"], web.has_ranges, web.has_lengths = file.getvalue(), False, False
    assert whites(f"{web.url}/a") == ["a"]


def test_a_url_is_known_by_its_content(web, tmp_path):
    web.has_ranges = web.has_lengths = False
    url, out = f"{web.url}/export?token=hunter2&month=", tmp_path / "out"
    months = {1: game("a"), 2: game("b"), "1&signed=again": game("a")}
    web.files = {f"/export?token=hunter2&month={month}": data for month, data in months.items()}
    assert scored_whites(out, f"{url}1") == scored_whites(out, f"{url}1&signed=again") == ["a"]
    assert scored_whites(out, f"{url}2") == ["a", "b"]
    web.files["/export?token=hunter2&month=2"] += game("c")
    assert scored_whites(out, f"{url}1", f"{url}2") == ["a", "b", "c"]
    web.files["/export?token=hunter2&month=2"] = rated_pgn(1).encode()
    with pytest.raises(CallError, match="has changed"):
        scored_whites(out, f"{url}2")
    assert json.loads((out / "run.json").read_text())["counts"]["read"] == 3
    assert not [f for f in out.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]


@pytest.mark.parametrize("command", [["players"], ["sweep", "--deep", 0]])
def test_no_file_keeps_the_token_of_a_calibration(web, tmp_path, reference, command):
    web.files = {"/model.json?token=hunter2": (reference / "strength-model.json").read_bytes()}
    games, out = scored_folder(tmp_path / "in", league(4, 4)), tmp_path / "out"
    in_process(
        *command, games, "--out", out, "--calibration", f"{web.url}/model.json?token=hunter2"
    )
    assert not [f for f in out.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]


@pytest.mark.parametrize("padding", [0, 2 << 20])
def test_a_streamed_url_is_fetched_once(web, tmp_path, monkeypatch, padding):
    monkeypatch.setattr("tempfile.tempdir", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    web.has_ranges = web.has_lengths = False
    web.files["/export"] = game("a") + b"\n" * padding + game("b")
    url = f"{web.url}/export"
    assert scored_whites(tmp_path / "out", url) == ["a", "b"] and len(web.requests) == 1
    assert whites(url) == ["a", "b"] and len(web.requests) == 2
    web.faults = ["cut", "503"]
    assert whites(url) == ["a", "b"] and len(web.requests) == 5
    assert not list(temporary.glob("plyscore-*"))


@pytest.mark.parametrize(
    ("contact", "sent"),
    [("", ""), ("ann@example.org", " (ann@example.org)"), (" Zoë\r\nX: y", " (Zo%C3%AB X: y)")],
)
def test_requests_name_us_and_the_users_contact(web, monkeypatch, contact, sent):
    monkeypatch.setenv("PLYSCORE_CONTACT", contact)
    web.files["/dumps/a.pgn"] = game("a")
    assert whites(f"{web.url}/dumps") == ["a"]
    assert {agent for _, agent in web.requests} == {f"plyscore/{version('plyscore')}{sent}"}


@pytest.mark.parametrize("pattern", ["*/*.pgn", "**/*.pgn"])
def test_a_glob_follows_linked_folders(tmp_path, pattern):
    for file in ("dumps/january/1.pgn", "disk/2.PGN"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text("1. e4 *")
    (tmp_path / "dumps/february").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/circle").symlink_to(tmp_path / "dumps")
    found = Location.of(tmp_path / "dumps" / pattern).matches()
    assert sorted(file.name for file in found) == ["1.pgn", "2.PGN"]
