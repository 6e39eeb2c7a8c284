"""Servers that fail for a whole minute, or for good."""

import contextlib
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from plyscore import JobError, open_scored
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.s3 import PatientS3FileSystem
from tests.cluster.flaky_s3 import FlakyS3
from tests.jobs.web import WebServer
from tests.servers import free_port
from tests.support import PLYSCORE, rated_pgn

MINUTE = 60
CONTACT = "ann@example.org"


@contextlib.contextmanager
def reaching_s3_through(proxy, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    monkeypatch.setenv("PLYSCORE_CONTACT", CONTACT)
    PatientS3FileSystem.clear_instance_cache()
    try:
        yield proxy
    finally:
        PatientS3FileSystem.clear_instance_cache()


@pytest.fixture
def flaky(bucket, monkeypatch):
    """A proxy of the test's own, through which this process reaches S3."""
    with FlakyS3(os.environ["AWS_ENDPOINT_URL"], every=10**9) as proxy:
        with reaching_s3_through(proxy, monkeypatch):
            yield proxy
        proxy.shutdown()


@pytest.fixture
def clusters_proxy(bucket, nodes, s3_proxy, monkeypatch):
    """The cluster's proxy, for this process too. The cluster's own environment has no contact."""
    monkeypatch.setattr(s3_proxy, "user_agents", set())
    with reaching_s3_through(s3_proxy, monkeypatch):
        yield s3_proxy
    s3_proxy.outages = {}


def read_from_a_server_that_restarts():
    with WebServer(free_port()) as first:
        file = Location.of(f"{first.url}/a")
        assert not file.info()
        first.shutdown()
    with ThreadPoolExecutor(1) as meanwhile:
        reading = meanwhile.submit(file.read)
        time.sleep(MINUTE)
        with WebServer(first.server_port) as second:
            second.files["/a"] = b"back"
            content = reading.result()
            second.shutdown()
    return content


def keep_the_lease(root):
    with leased(root) as lease:
        deadline = time.monotonic() + 2 * MINUTE
        while not lease.heartbeat.info() and time.monotonic() < deadline:
            time.sleep(2)
        return lease.is_held() and bool(lease.heartbeat.info())


def take_the_lease(root):
    with leased(root) as lease:
        return lease.is_held()


@pytest.mark.slow
def test_a_minutes_outage_ends_nothing(bucket, nodes, clusters_proxy):
    """Each kind of request meets a minute of its own, and the minutes pass side by side."""
    root = Location.of(bucket)
    names = [f"read/{number}" for number in range(40)]
    direct = fsspec.filesystem("s3", endpoint_url=f"http://{clusters_proxy.upstream}")
    direct.pipe({f"{bucket}/{name}": b"x" for name in [*names, "listed/a", "opened"]})
    direct.pipe_file(f"{bucket}/dumps/a.pgn", rated_pgn(3).encode())
    clusters_proxy.outage_seconds = MINUTE
    clusters_proxy.outages = dict.fromkeys(
        [
            "GET .*/read/",
            "GET .*/opened",
            "GET .*prefix=listed",
            "PUT .*/written",
            "PUT .*/taken/.*lease-0",
            "PUT .*/kept/.*heartbeat",
            r"PUT .*/here/_work/shards.*\.games",
            r"PUT .*/on-ray/_work/shards.*\.games",
        ]
    )

    def read_opened():
        with (root / "opened").open() as file:
            return file.read()

    def write_and_read():
        (root / "written").write(b"y")
        return (root / "written").read()

    def score(source, out, *options):
        command = [PLYSCORE, "score", source, "--out", f"{bucket}/{out}", *options]
        environment = nodes.environment | {"PLYSCORE_CONTACT": CONTACT}
        subprocess.run([*command, "--engine", "off"], env=environment, check=True)
        return open_scored(f"{bucket}/{out}").games.count_rows()

    with WebServer() as busy, WebServer() as streaming, ThreadPoolExecutor(16) as threads:
        streaming.has_ranges = False
        streaming.has_lengths = False
        streaming.files["/export"] = rated_pgn(4).encode()
        busy.files["/a"] = b"busy"
        busy.busy_until = time.monotonic() + MINUTE
        steps_and_results = [
            (lambda: score(f"{streaming.url}/export", "on-ray", "--address", nodes.address), 4),
            (lambda: score(f"{bucket}/dumps", "here"), 3),
            (lambda: read_all([root / name for name in names]), [b"x"] * len(names)),
            (read_opened, b"x"),
            (lambda: list((root / "listed").files(recursive=False)), [root / "listed/a"]),
            (write_and_read, b"y"),
            (lambda: take_the_lease(root / "taken"), True),
            (lambda: keep_the_lease(root / "kept"), True),
            (Location.of(f"{busy.url}/a").read, b"busy"),
            (read_from_a_server_that_restarts, b"back"),
        ]
        running = [(threads.submit(step), expected) for step, expected in steps_and_results]
        for step, expected in running:
            assert step.result() == expected
        busy.shutdown()
        streaming.shutdown()
    assert all(clusters_proxy.outages.values())
    assert len(streaming.requests) == 1
    for user_agent in clusters_proxy.user_agents:
        assert re.search(rf" plyscore/\S+ \({CONTACT}\)", user_agent)


def test_an_outage_that_lasts_is_an_error_and_never_an_empty_folder(bucket, flaky, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.storage.clients.PATIENT_SECONDS", 0.3)
    flaky.outage_seconds = 1000
    flaky.outages = {"": None}
    root = Location.of(bucket)
    with WebServer() as web:
        web.busy_until = time.monotonic() + 1000
        for step in [
            (root / "a").read,
            (root / "*.pgn").matches,
            lambda: (root / "a").files(recursive=False),
            lambda: (root / "a").write(b""),
            Location.of(f"{web.url}/a").read,
        ]:
            with pytest.raises(JobError, match=r"cannot .*: \d tries failed in \d+ seconds"):
                step()
        web.shutdown()
    flaky.shutdown()
    flaky.server_close()
    with pytest.raises(JobError, match=r"tries failed .* Could not connect"):
        (root / "a").read()
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(JobError, match="1 tries failed"):
        (root / "a").read()


def test_an_address_that_never_answered_is_reported_at_once(bucket, flaky, monkeypatch):
    nowhere = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", nowhere)
    for url, said in [(f"{bucket}/a", "Check the network"), (f"{nowhere}/a", "refused")]:
        start = time.monotonic()
        with pytest.raises(JobError, match=said):
            Location.of(url).read()
        assert time.monotonic() < start + 20
