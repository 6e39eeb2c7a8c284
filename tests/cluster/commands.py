"""Running a command against a cluster, and watching it while it runs."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.servers import PATIENCE_SECONDS

# Small files, so that a short run publishes several. A killed run's claim on the cluster ends soon.
_PROGRAM = """
import plyscore.jobs.cli.main as cli
import plyscore.jobs.execution.ray_session as ray_session
import plyscore.jobs.scored.publishing as publishing
publishing.FILE_GAMES = 15
ray_session._SETTINGS["RAY_DATA_AUTOSCALING_REQUEST_EXPIRE_TIME_S"] = "4"
cli.main()
"""
IN_MANY_GROUPS = """
import pytest, tests.leagues
tests.leagues.in_many_groups(pytest.MonkeyPatch())
"""


class Command:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    def said(self):
        """All that it has printed so far."""
        return Path(self._log.name).read_text()

    def wait_for(self, condition):
        """Return the condition's first true value. The command must not end before that."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := condition()):
            assert self.process.poll() is None, self.said()
            assert time.monotonic() < deadline, self.said()
            time.sleep(0.5)
        return found

    def finish(self, status=0):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.said()
        return self.said()


@contextlib.contextmanager
def running(nodes, *arguments, first=""):
    """Start plyscore on the cluster, after the Python statements `first`."""
    words = [sys.executable, "-c", first + _PROGRAM, *arguments, "--address", nodes.address]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(map(str, words), env=nodes.environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield Command(process, log)
        finally:
            process.kill()


def on_cluster(nodes, *arguments, first=""):
    """Run a command that must succeed, and return all that it printed."""
    with running(nodes, *arguments, first=first) as command:
        return command.finish()


def searching(nodes, node=None):
    """The engines that are at work, unlike one that is only asked its name."""
    with contextlib.suppress(psutil.Error):
        engines = [engine for engine, at in nodes.engines().items() if node in (None, at)]
        return [engine for engine in engines if engine.cpu_times().user > 0.8]
    return []
