"""An S3 server on loopback, and an environment that reaches nothing else."""

import contextlib
import errno
import os
import secrets
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

# The limit on any wait for something that must come. A busy machine may be twenty times slower.
PATIENCE_SECONDS = 900
# These are below the ports that the system hands out by itself, and above those of Ray's workers.
_QUIET_PORTS = range(20_000, 32_000)


def keep_to_loopback():
    """Before anything imports Ray or botocore."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name == "RAY_ADDRESS"]:
        del os.environ[name]
    os.environ.pop("MAIA_PATH", None)
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy-key-id",
        AWS_SECRET_ACCESS_KEY="dummy-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        RAY_USAGE_STATS_ENABLED="0",
        # A Ray with no dashboard would send its events to whatever listens on the port 8265.
        SCAN_EVENT_DIR_INTERVAL_SECONDS="86400",
    )


def free_port():
    """A port that stays free until it is used, since no program that asks for any port gets it."""
    while True:
        port = secrets.choice(_QUIET_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return port


@contextlib.contextmanager
def s3(host="127.0.0.1"):
    port = free_port()
    command = [Path(sys.executable).parent / "moto_server", "-H", host, "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    break
            time.sleep(0.1)
        assert server.poll() is None, "the S3 server did not start"
        os.environ["AWS_ENDPOINT_URL"] = f"http://{host}:{port}"
        try:
            yield
        finally:
            server.kill()


def new_bucket():
    import fsspec

    name = f"test-{uuid.uuid4().hex}"
    fsspec.filesystem("s3", skip_instance_cache=True).mkdir(name)
    return f"s3://{name}"
