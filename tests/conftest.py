import pytest

from tests import servers

servers.keep_to_loopback()


@pytest.fixture(scope="session")
def s3_server():
    with servers.s3():
        yield


@pytest.fixture
def bucket(s3_server):
    """The URL of a new, empty bucket."""
    return servers.new_bucket()


@pytest.fixture
def hasty_review(monkeypatch):
    """The search for mistakes, at a hundredth of its nodes."""
    review = "plyscore.strength.engine.review"
    monkeypatch.setattr(f"{review}._FIRST_PASS", (0, 1_000, 1_000))
    monkeypatch.setattr(f"{review}._SECOND_PASS", (0, 5_000, 5_000))
