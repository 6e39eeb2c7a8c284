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
