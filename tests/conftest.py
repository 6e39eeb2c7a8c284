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
    from plyscore.strength.engine import review

    for name, nodes in {"_FIRST_PASS": 1_000, "_SECOND_PASS": 5_000}.items():
        hasty = getattr(review, name)._replace(least_nodes=nodes, most_nodes=nodes)
        monkeypatch.setattr(review, name, hasty)
