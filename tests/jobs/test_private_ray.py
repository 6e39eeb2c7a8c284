"""The guards around a private Ray, and stopping a command while Ray starts."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from plyscore.jobs.errors import ClusterError
from plyscore.jobs.execution.private_ray import private_ray
from tests.servers import PATIENCE_SECONDS
from tests.support import ROOT, SAMPLE, as_in_a_terminal

pytestmark = pytest.mark.slow

# Every Python process imports this. It notes each host that is looked up or called, and lets none
# but this machine through, so that the test reaches nothing even if a guard is broken.
SPY = """
import os, sys
def note(event, arguments):
    if event == "open" and str(arguments[0]).endswith("ray_bootstrap_config.yaml"):
        host = f"bootstrap file {os.path.exists(arguments[0]) or arguments[1]}"
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    os.write(NOTES, f"{host}\\n".encode())
    if event != "open" and host not in ("127.0.0.1", "::1", "localhost", None):
        raise OSError("the test allows only loopback")
NOTES = os.open(os.environ["NOTES"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
sys.addaudithook(note)
"""
# The tests look at the second Ray of this program, which lasts until its input is closed.
SESSION = """
import json, os, sys, time
from plyscore.jobs.execution.ray_session import ray_session
facts = {}
with ray_session(None):
    import ray
    facts["answer_of_first_ray"] = ray.get(ray.put(7))
with ray_session(None):
    facts["home"] = ray.get(ray.remote(lambda: os.environ["HOME"]).remote())
    facts["niceness"] = ray.get(ray.remote(lambda: os.nice(0)).remote())
    facts["address"] = ray.get_runtime_context().gcs_address
    facts["token"] = os.environ["RAY_AUTH_TOKEN"]
    from ray.experimental.internal_kv import _internal_kv_get
    while not (published := _internal_kv_get(b"dashboard", namespace=b"dashboard")):
        time.sleep(0.1)
    facts["events_go_to"] = published.decode()
    print(json.dumps(facts), flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spy")
    (folder / "sitecustomize.py").write_text(SPY)
    paths = os.pathsep.join([str(folder), str(ROOT)])
    spied = os.environ | {"PYTHONPATH": paths, "NOTES": str(folder / "notes")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SESSION], env=spied, **pipes) as driver:
        yield json.loads(driver.stdout.readline()) | {"pid": driver.pid, "notes": folder / "notes"}


def test_it_listens_on_loopback_only(session):
    driver = psutil.Process(session["pid"])
    addresses = set()
    for process in [driver, *driver.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            addresses |= {link.laddr.ip for link in process.net_connections()}
    assert {"127.0.0.1"} <= {ip.removeprefix("::ffff:") for ip in addresses} <= {"127.0.0.1", "::1"}


def test_its_workers_have_the_priority_of_the_command(session):
    assert session["niceness"] == os.nice(0)


def test_it_answers_only_to_its_token(session):
    import grpc

    def status(*metadata):
        with grpc.insecure_channel(session["address"]) as channel:
            ask = channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")
            try:
                ask(b"", timeout=PATIENCE_SECONDS, metadata=metadata)
            except grpc.RpcError as error:
                return error.code().name
        return "OK"

    assert status() == status(("authorization", "Bearer wrong")) == "UNAUTHENTICATED"
    assert status(("authorization", f"Bearer {session['token']}")) == "OK"


def test_it_sends_its_token_to_no_port_that_somebody_else_could_open(session):
    assert session["events_go_to"] == "127.0.0.1:0"


def test_it_asks_no_metadata_address(session):
    """Ray looks for the bootstrap file at the very place where it would otherwise ask."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    notes = set()
    while not notes & {"bootstrap file True", "bootstrap file r"}:
        assert time.monotonic() < deadline
        time.sleep(0.2)
        notes = set(session["notes"].read_text().splitlines())
    assert notes <= {"bootstrap file w", "bootstrap file True", "127.0.0.1", "::1", "localhost"}
    assert session["home"] == os.environ["HOME"]


def test_a_start_that_times_out_is_tried_again():
    failures = [Exception("The current node timed out during startup.")] * 3

    def start(*_, **__):
        if failures:
            raise failures.pop()

    with pytest.raises(ClusterError, match="timed out on starting twice"), private_ray(start):
        pass
    with private_ray(start):
        assert not failures


def test_one_process_can_start_it_twice(session):
    assert session["answer_of_first_ray"] == 7


@pytest.mark.parametrize("after", ["gcs_server", "raylet"])
def test_sigterm_while_ray_starts(tmp_path, after):
    with as_in_a_terminal("score", SAMPLE, "--out", tmp_path, "--address", "local") as job:
        started = set()
        names = set()
        while after not in names:
            assert job.poll() is None
            started |= set(psutil.Process(job.pid).children(recursive=True))
            with contextlib.suppress(psutil.Error):
                names |= {process.name() for process in started if process.is_running()}
            time.sleep(0.02)
        job.terminate()
        assert job.wait(PATIENCE_SECONDS) == 130 and b"Traceback" not in job.stderr.read()
    assert not psutil.wait_procs(started, 5)[1] and not list(tmp_path.glob("_work/lease/*"))


def test_a_stop_that_a_library_swallows_still_ends_the_process():
    program = """
import contextlib, subprocess, time, plyscore.jobs.execution.process as process
process._SECONDS_TO_STOP = 0.2
process.stop_on_signals()
child = subprocess.Popen(["sleep", "60"])
while True:
    with contextlib.suppress(KeyboardInterrupt):
        print(child.pid, flush=True)
        time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as stubborn:
        child = psutil.Process(int(stubborn.stdout.readline()))
        stubborn.send_signal(signal.SIGTERM)
        assert stubborn.wait(50) == 130 and not child.is_running()
