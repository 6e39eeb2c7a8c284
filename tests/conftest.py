import os

import pytest

from plyscore.jobs.execution.process import collect_rarely
from tests import servers
from tests.cluster.flaky_s3 import FlakyS3
from tests.cluster.nodes import cluster

servers.keep_to_loopback()
collect_rarely()  # as the command does

# These start first, so that no worker is left alone with a long file at the end.
_LONG_FILES = (
    "tests/cluster/",
    "tests/games/test_fuzz.py",
    "tests/jobs/test_train.py",
    "tests/test_docs.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(_LONG_FILES))


@pytest.fixture(scope="session")
def s3_server():
    with servers.s3():
        yield


@pytest.fixture
def bucket(s3_server):
    """The URL of a new, empty bucket."""
    return servers.new_bucket()


@pytest.fixture(scope="session")
def s3_proxy(s3_server):
    """The proxy through which `nodes` reaches S3. It has no faults until a test gives it some."""
    with FlakyS3(os.environ["AWS_ENDPOINT_URL"], every=10**9) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="session")
def nodes(s3_proxy):
    """The Ray for every test that needs none of its own: a head with no CPUs, and a node with one.

    Run a command with `"--address", nodes.address` and `env=nodes.environment`.
    """
    with cluster(AWS_ENDPOINT_URL=s3_proxy.url) as started:
        started.add()
        yield started


@pytest.fixture
def hasty_review(monkeypatch):
    """The search for mistakes, at a hundredth of its nodes."""
    from plyscore.strength.engine import review

    for name, nodes in {"_FIRST_PASS": 1_000, "_SECOND_PASS": 5_000}.items():
        hasty = getattr(review, name)._replace(least_nodes=nodes, most_nodes=nodes)
        monkeypatch.setattr(review, name, hasty)
