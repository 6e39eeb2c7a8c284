import subprocess
import sys

import pytest

from tests.support import ROOT

# A module that is None in sys.modules cannot be imported. The argument is the number of games.
ONLY_THREE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["chess", "safetensors", "ray", "fsspec", "pydantic", "pytest"]))
sys.argv[1:] = ["8"]
runpy.run_module("tests.bench.network", run_name="__main__")
"""


@pytest.mark.slow
def test_the_benchmark_needs_only_torch_numba_and_pyarrow():
    shown = subprocess.check_output([sys.executable, "-c", ONLY_THREE], cwd=ROOT, text=True)
    assert shown.count("times") == 2
