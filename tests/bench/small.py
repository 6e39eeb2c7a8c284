"""What should feel quick, beside the least that it could take."""

import statistics
import sys

from tests.bench.timing import plyscore_seconds, python_seconds, seconds
from tests.support import SAMPLE

_EMPTY_RAY_JOB = """
from plyscore.jobs.execution.ray_session import ray_session
with ray_session(None):
    import ray.data
    ray.data.range(1).map_batches(lambda batch: batch).take_all()
"""


def small(folder):
    score = "score", SAMPLE, "--out", folder, "--overwrite"
    runs = {
        "python": lambda: seconds(sys.executable, "-c", ""),
        "--help": lambda: plyscore_seconds("--help"),
        "a missing input": lambda: plyscore_seconds("score", "none", "--out", folder, statuses=[2]),
        "a missing Stockfish": lambda: plyscore_seconds(*score, "--stockfish", "no", statuses=[2]),
        "import torch": lambda: python_seconds("import torch"),
        "show --engine off": lambda: plyscore_seconds("show", SAMPLE, "--engine", "off"),
        "an empty Ray Data job": lambda: python_seconds(_EMPTY_RAY_JOB),
        "score, six games": lambda: plyscore_seconds(*score),
        "score, six games, on Ray": lambda: plyscore_seconds(*score, "--address", "local"),
    }
    for name, run in runs.items():
        yield f"{name}: {statistics.median(run() for _ in range(3)):.2f} s"
