"""Compiling the kernels in one process, before many workers would each do it."""

import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import numba
import pyarrow as pa
from filelock import FileLock
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

import games
import ratingnet
import strength
from games.columns import whole
from jobs.digests import digest
from jobs.errors import JobError
from jobs.views.terminal import say

_COMPILE = "import jobs.warm_up; jobs.warm_up.compile_now()"
_GAME = '[TimeControl "60+0"]\n\n1. e4 {[%clk 0:01:00] [%eval 0.2]} e5 2. Nf3 *'
_PUZZLE = {"fen": ["4k3/8/8/8/8/8/8/R3K3 b - - 0 1"], "line": ["e8d8 a1a8"]}


def _kernel_modules() -> dict[str, Path]:
    roots = (Path(package.__path__[0]) for package in (games, ratingnet, strength))
    return {
        ".".join(file.relative_to(root.parent).with_suffix("").parts): file
        for root in roots
        for file in sorted(root.rglob("*.py"))
        if b"kernel" in file.read_bytes()
    }


def _stamp() -> Path:
    """Beside numba's cache. Its stem stands for the source, and its suffix for the machine."""
    source = digest([(name, file.stat().st_mtime_ns) for name, file in _kernel_modules().items()])
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    name = f"compiled-{source}.{digest(numba.__version__, sys.version, processor)}"
    return Path(FunctionCache(whole).cache_path) / name


@cache
def compile_once() -> None:
    """Other processes of this machine wait for the first."""
    if (stamp := _stamp()).exists():
        return
    with FileLock(stamp.with_name("compiling.lock")):
        if not stamp.exists():
            say("Compiling, once for this installation. It takes about a minute.", stderr=True)
            if subprocess.run([sys.executable, "-P", "-c", _COMPILE]).returncode:
                raise JobError(f"compiling into {stamp.parent} failed")


def _forget_other_source(stamp: Path) -> None:
    """numba would not notice a change to a kernel that a cached one calls."""
    stamps = list(stamp.parent.glob("compiled-*"))
    if all(other.stem != stamp.stem for other in stamps):
        for module in map(import_module, _kernel_modules()):
            for function in filter(is_jitted, vars(module).values()):
                FunctionCache(function.py_func).flush()
        for other in stamps:
            other.unlink()


def _run_every_kernel() -> None:
    from games.parse import read_games
    from jobs.scoring import Scoring
    from jobs.stages import score_here
    from ratingnet.catalogue import DEFAULT, PAPER, PUZZLES, ModelFile
    from ratingnet.models import load_model
    from ratingnet.puzzles.rater import PuzzleRater
    from strength.careers import Careers
    from strength.fairplay.measures import with_measures
    from strength.history.table import histories, history_sides

    for model in (DEFAULT, PAPER):
        (scored,) = score_here([read_games(_GAME)], Scoring.of("embedded", model=model), "cpu")
    with_measures(scored)
    sides = history_sides(scored, None, pa.array([], pa.string()))
    histories(Careers(sides.append_column("run", pa.repeat(0, len(sides)))))
    PuzzleRater(load_model(ModelFile.shipped(PUZZLES)))(pa.table(_PUZZLE))


def compile_now() -> None:
    """In a process of its own, since one that has loaded a kernel keeps it."""
    _forget_other_source(stamp := _stamp())
    _run_every_kernel()
    stamp.touch()


if __name__ == "__main__":
    compile_once()
