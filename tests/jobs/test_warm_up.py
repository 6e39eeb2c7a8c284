"""Compiled code follows the content of the source, in a copy of the package that is edited."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

# A kernel of games/pgn takes this constant from games/faults.py, which holds no kernel itself.
_CONSTANT = "games/faults.py", "MAX_PLIES = 2048"
_KERNEL = """
from plyscore.games.faults import MAX_PLIES
from plyscore.games.jit import kernel

@kernel
def limit():
    return MAX_PLIES
"""
_STAMP = "from plyscore.jobs.compiling import *; stamp = stamp_file()\n"
_COMPILE = "discard_stale_code(stamp); stamp.touch()\n"
_RUN = "from plyscore.games.probe import limit; print(limit(), len(limit.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    shutil.copytree(
        ROOT / "plyscore", tmp_path / "plyscore", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "plyscore/games/probe.py").write_text(_KERNEL)
    return tmp_path / "plyscore"


def output(package, program):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


@pytest.mark.slow
def test_a_changed_constant_is_compiled_again_and_new_file_times_are_not(package):
    assert output(package, _STAMP + "stamp.touch()\n" + _RUN) == "2048 0"
    for file in package.rglob("*.py"):
        os.utime(file, (1e9, 1e9))
    assert output(package, _STAMP + "assert stamp.exists()\n" + _COMPILE + _RUN) == "2048 1"

    name, line = _CONSTANT
    (package / name).write_text((package / name).read_text().replace(line, "MAX_PLIES = 4096"))
    assert output(package, _STAMP + "assert not stamp.exists()\n" + _COMPILE + _RUN) == "4096 0"


def test_another_machines_code_is_kept(package):
    elsewhere = "stamp.with_suffix('.elsewhere').touch()\n"
    assert output(package, _STAMP + elsewhere + _RUN) == "2048 0"
    assert output(package, _STAMP + _COMPILE + _RUN) == "2048 1"
