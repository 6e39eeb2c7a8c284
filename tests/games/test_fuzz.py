import os
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_mutated_games_with_bounds_checked(tmp_path):
    checked = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_OPT": "1",  # Compiling takes most of this test's time.
    }
    command = [sys.executable, "-m", "tests.games.fuzz", "100"]
    done = subprocess.run(
        command, cwd=ROOT, env=checked, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stderr
