"""Servers that fail for a whole minute, or for good."""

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
from tests.cluster.nodes import cluster
from tests.jobs.web import WebServer
from tests.servers import free_port
from tests.support import PLYSCORE, rated_pgn

MINUTE = 60
CONTACT = "ann@example.org"


@pytest.fixture
def flaky(bucket, monkeypatch):
    """The proxy, through which plyscore reaches S3. The test's own `flaky.direct` does not."""
    with FlakyS3(os.environ["AWS_ENDPOINT_URL"], every=10**9) as proxy:
        proxy.direct = fsspec.filesystem("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.setenv("PLYSCORE_CONTACT", CONTACT)
        PatientS3FileSystem.clear_instance_cache()
        yield proxy
        PatientS3FileSystem.clear_instance_cache()
        proxy.shutdown()


def read_from_a_server_that_restarts():
    with WebServer() as first:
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
def test_a_minutes_outage_ends_nothing(bucket, flaky, monkeypatch):
    """Each kind of request meets a minute of its own, and the minutes pass side by side."""
    root = Location.of(bucket)
    names = [f"read/{number}" for number in range(40)]
    flaky.direct.pipe({f"{bucket}/{name}": b"x" for name in [*names, "listed/a", "opened"]})
    flaky.direct.pipe_file(f"{bucket}/dumps/a.pgn", rated_pgn(3).encode())
    flaky.outage_seconds = MINUTE
    flaky.outages = dict.fromkeys(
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

    with WebServer() as busy, WebServer() as streaming, ThreadPoolExecutor(16) as threads:
        monkeypatch.delenv("PLYSCORE_CONTACT")  # the command must bring it to the workers
        with cluster() as nodes:
            monkeypatch.setenv("PLYSCORE_CONTACT", CONTACT)
            nodes.add()
            streaming.has_ranges = streaming.has_lengths = False
            streaming.files["/export"] = rated_pgn(4).encode()

            def score(source, out, *options):
                command = [PLYSCORE, "score", source, "--out", f"{bucket}/{out}", *options]
                environment = nodes.environment | {"PLYSCORE_CONTACT": CONTACT}
                subprocess.run([*command, "--engine", "off"], env=environment, check=True)
                return open_scored(f"{bucket}/{out}").games.count_rows()

            busy.files["/a"] = b"busy"
            busy.busy_until = time.monotonic() + MINUTE
            on_ray = f"{streaming.url}/export", "on-ray", "--address", nodes.address
            steps = [
                (lambda: score(*on_ray), 4),
                (lambda: score(f"{bucket}/dumps", "here"), 3),
                (lambda: read_all([root / name for name in names]), [b"x"] * len(names)),
                (read_opened, b"x"),
                (lambda: list((root / "listed").files(recursive=False)), [root / "listed/a"]),
                (lambda: (root / "written").write(b"y") or (root / "written").read(), b"y"),
                (lambda: take_the_lease(root / "taken"), True),
                (lambda: keep_the_lease(root / "kept"), True),
                (Location.of(f"{busy.url}/a").read, b"busy"),
                (read_from_a_server_that_restarts, b"back"),
            ]
            running = [threads.submit(step) for step, _ in steps]
            assert [each.result() for each in running] == [expected for _, expected in steps]
        busy.shutdown()
        streaming.shutdown()
    assert all(flaky.outages.values()) and len(streaming.requests) == 1
    assert all(re.search(rf" plyscore/\S+ \({CONTACT}\)", each) for each in flaky.user_agents)


def test_an_outage_that_lasts_is_an_error_and_never_an_empty_folder(bucket, flaky, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.storage.clients.PATIENT_SECONDS", 0.3)
    flaky.outage_seconds, flaky.outages = 1000, {"": None}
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
    monkeypatch.setenv("AWS_ENDPOINT_URL", nowhere := f"http://127.0.0.1:{free_port()}")
    for url, said in [(f"{bucket}/a", "Check the network"), (f"{nowhere}/a", "refused")]:
        start = time.monotonic()
        with pytest.raises(JobError, match=said):
            Location.of(url).read()
        assert time.monotonic() < start + 20
