"""Finding, fetching and caching Maia's files. A server on loopback stands in for the authors'."""

import gzip
import hashlib

import pytest

from plyscore import score_games
from plyscore.jobs.errors import CallError
from plyscore.jobs.scoring import maia
from plyscore.jobs.scoring.maia import find_maia, maia_at_hand
from plyscore.ratingnet.maia import files
from tests.jobs.web import WebServer

CONTENTS = {rating: f"the network for {rating}".encode() * 99 for rating in files.RATINGS}
FILES = {files.file_name(rating): gzip.compress(data) for rating, data in CONTENTS.items()}
EXPECTED = tuple(FILES.values())


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    for rating, content in CONTENTS.items():
        monkeypatch.setitem(files._CHECKSUMS, rating, hashlib.sha256(content).hexdigest())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with WebServer() as server:
        server.files = {f"/v1.0/{name}": data for name, data in FILES.items()}
        monkeypatch.setattr(maia, "RELEASE", f"{server.url}/v1.0")
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my maia [1]"
    path.mkdir()
    for name, data in FILES.items():
        (path / name).write_bytes(data)
    return path


def test_they_are_fetched_once_through_a_busy_server(release):
    assert maia_at_hand(None) is None
    assert not release.requests
    release.faults = ["503", "cut"]
    assert find_maia(None) == EXPECTED
    release.requests.clear()
    assert find_maia(None) == maia_at_hand(None) == EXPECTED
    assert not release.requests


def test_a_damaged_copy_in_the_cache_is_replaced(tmp_path):
    find_maia(None)
    (copy,) = tmp_path.glob("cache/**/maia-1900.pb.gz")
    copy.write_bytes(copy.read_bytes()[:30])
    assert maia_at_hand(None) is None
    assert find_maia(None) == maia_at_hand(None) == EXPECTED


@pytest.mark.parametrize("answer", [None, b"<html>Sign in</html>", FILES["maia-1100.pb.gz"]])
def test_a_wrong_answer_is_refused_and_not_kept(answer, release, tmp_path):
    release.files["/v1.0/maia-1900.pb.gz"] = answer
    with pytest.raises(CallError, match=r"maia-1900\.pb\.gz.*--maia"):
        find_maia(None)
    assert not list(tmp_path.glob("cache/**/*.gz"))


def test_a_cache_that_cannot_be_written_does_not_stop_the_job(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert find_maia(None) == EXPECTED


def test_a_named_folder_comes_before_the_variable_and_nothing_is_fetched(
    folder, release, monkeypatch
):
    monkeypatch.setenv("MAIA_PATH", str(folder))
    assert find_maia(None) == EXPECTED
    monkeypatch.setenv("MAIA_PATH", str(folder / "elsewhere"))
    assert find_maia(str(folder)) == EXPECTED
    with pytest.raises(CallError, match=r"MAIA_PATH.*elsewhere"):
        find_maia(None)
    assert not release.requests


def test_the_packing_does_not_matter_but_the_network_does(folder):
    (folder / "maia-1100.pb.gz").write_bytes(gzip.compress(CONTENTS[1100], compresslevel=0))
    assert find_maia(str(folder))
    (folder / "maia-1100.pb.gz").write_bytes(FILES["maia-1900.pb.gz"])
    with pytest.raises(CallError, match="not Maia's 1100 network"):
        find_maia(str(folder))


def test_the_default_model_never_looks_for_maia(release, monkeypatch):
    monkeypatch.setenv("MAIA_PATH", "/no/such/folder")
    assert score_games("1. e4 e5 *", engine="off")["white_rating"].null_count == 0
    assert not release.requests
