"""make check-hosts: `score` and `sweep` on three hosts, with a link that is cut for a minute.

Each host has a network namespace and a folder of its own, and they share only an S3 server and the
installation. All of them are inside one more namespace, which has no way out. Ray warns that
it finds no route to the internet there.
"""

import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fsspec
import pandas as pd

from tests import servers
from tests.support import PLYSCORE, assert_same_scores, games_in, plyscore, rated_pgn

_NETWORK = "10.77.0"
_SECONDS_CUT = 60
_HEAD = f"{_NETWORK}.2:6379"
_ISOLATED = "unshare --map-root-user --net --mount --pid --fork --kill-child --mount-proc"
_RAY = Path(PLYSCORE).with_name("ray")


def _shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


class Host:
    def __init__(self, number, folder):
        self.link = f"link{number}"
        self.address = f"{_NETWORK}.{number}"
        self.folder = folder
        # Without the bootstrap file, Ray would try to ask cloud metadata addresses.
        own = f"mount -t tmpfs none {folder}; echo {{}} > {folder}/ray_bootstrap_config.yaml"
        self._keeper = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-ec", f"{own}; echo; exec sleep infinity"],
            stdout=subprocess.PIPE,
        )
        self._keeper.stdout.readline()
        _shell(
            f"ip link add {self.link} type veth peer name eth0 netns {self._keeper.pid};"
            f"ip link set {self.link} master switch up"
        )
        card = f"ip address add {self.address}/24 dev eth0; ip link set eth0 up; ip link set lo up"
        assert self.run("sh", "-ec", card).wait() == 0

    def run(self, *command):
        inside = "nsenter", f"--target={self._keeper.pid}", "--net", "--mount", "env", "-C"
        folders = (f"{name}={self.folder}" for name in ("HOME", "TMPDIR", "RAY_TMPDIR"))
        words = map(str, [*inside, self.folder, *folders, *command])
        return subprocess.Popen(list(words), stdout=subprocess.DEVNULL)

    def start_ray(self, *options):
        own = f"--node-ip-address={self.address}", f"--object-store-memory={400 << 20}"
        assert self.run(_RAY, "start", *own, *options).wait() == 0


def _with_a_cut(head, host, sign_of_work, *arguments):
    """Run a command, and cut the host's link once a file matches the glob `sign_of_work`."""
    job = head.run(PLYSCORE, *arguments, "--address", _HEAD)
    s3 = fsspec.filesystem("s3")
    while not s3.glob(sign_of_work, refresh=True):
        assert job.poll() is None
        time.sleep(0.3)
    _shell(f"ip link set {host.link} down")
    assert job.poll() is None
    time.sleep(_SECONDS_CUT)
    _shell(f"ip link set {host.link} up")
    assert job.wait(600) == 0


def _check(folder, own_folder):
    head, first, second = (Host(number, own_folder) for number in (2, 3, 4))
    head.start_ray("--head", "--num-cpus=0", "--include-dashboard=false")
    for host in (first, second):
        host.start_ray(f"--address={_HEAD}", "--num-cpus=1")
    bucket = servers.new_bucket()
    s3 = fsspec.filesystem("s3")
    # Ten players of one rating have White in all the games, so that a sweep can judge them.
    text = re.sub(r'\[White "w\d*(\d)"', r'[White "w\1"', rated_pgn(200, 80))
    text = re.sub(r'Elo "\d+"', 'Elo "1500"', text)
    s3.pipe_file(f"{bucket}/games.pgn", text.encode())

    def both_ways(command, source, host, *options):
        plyscore(command, source, "--out", folder / command, *options)
        out = f"{bucket}/{command}"
        sign = "shards-*/*.json" if command == "score" else "deep-*/*"
        _with_a_cut(head, host, f"{out}/_work/{sign}", command, source, "--out", out, *options)
        fetched = folder / f"{command}-cut"
        s3.get(out, str(fetched), recursive=True)
        return fetched, folder / command

    cut, whole = both_ways("score", f"{bucket}/games.pgn", first, "--engine", "quick")
    assert len(games_in(cut)) == 200
    assert_same_scores(games_in(cut), games_in(whole))
    print("score: the rows are those of an undisturbed run", flush=True)

    first.start_ray(f"--address={_HEAD}", "--num-cpus=1")  # Ray has given up on its first node
    cut, whole = both_ways("sweep", f"{bucket}/score", second, "--deep", 3, "--nodes", 4000)
    for name in ("players.parquet", "player_games", "deep_games.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(cut / name), pd.read_parquet(whole / name))
    print("sweep: the rows are those of an undisturbed run")


def _inside():
    servers.keep_to_loopback()
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
    )
    _shell(
        f"ip link set lo up; ip link add switch type bridge; ip link set switch up;"
        f"ip address add {_NETWORK}.1/24 dev switch"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as own_folder,
        servers.s3(f"{_NETWORK}.1"),
    ):
        _check(Path(folder), own_folder)


if __name__ == "__main__":
    if os.getpid() == 1:
        _inside()
    else:
        sys.exit(subprocess.call([*_ISOLATED.split(), sys.executable, "-m", __spec__.name]))
