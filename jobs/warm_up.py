"""Compiling the kernels in one process, before many workers would each do it."""

import hashlib
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import chess
import pyarrow as pa
from filelock import FileLock
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core.caching import FunctionCache

import games
import ratingnet
import strength
from games.columns import whole
from jobs.views.terminal import say
from ratingnet.catalogue import DEFAULT, PAPER, PUZZLES, ModelFile

_GAME = '[TimeControl "60+0"]\n\n1. e4 {[%clk 0:01:00] [%eval 0.2]} e5 2. Nf3 *'


def _stamp() -> Path:
    """Beside numba's cache, and named for all that would make it compile again."""
    packages = games, ratingnet, strength
    files = (file for package in packages for file in Path(package.__path__[0]).rglob("*.py"))
    state = [(f.name, f.stat().st_mtime_ns) for f in sorted(files) if b"kernel" in f.read_bytes()]
    machine = version("numba"), sys.version, get_host_cpu_name(), get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr([state, machine]).encode()).hexdigest()
    return Path(FunctionCache(whole).cache_path) / f"compiled-{digest[:16]}"


@cache
def compile_once() -> None:
    """Other processes of this machine wait for the first."""
    if (stamp := _stamp()).exists():
        return
    with FileLock(stamp.with_suffix(".lock")):
        if not stamp.exists():
            say("Compiling, once for this installation. It takes about a minute.", stderr=True)
            subprocess.run([sys.executable, "-P", "-m", __name__], check=True)


def _compile_statistics(scored: pa.Table) -> None:
    from strength.careers import Careers
    from strength.fairplay.measures import with_measures
    from strength.history.table import histories, history_sides

    with_measures(scored)
    sides = history_sides(scored, None, pa.array([], pa.string()))
    histories(Careers(sides.append_column("run", pa.repeat(0, len(sides)))))


def _compile() -> None:
    from games.parse import read_games
    from jobs.scoring import Scoring
    from jobs.stages import score_here
    from ratingnet.models import load_model
    from ratingnet.puzzles.rater import PuzzleRater

    for model in (DEFAULT, PAPER):
        (scored,) = score_here([read_games(_GAME)], Scoring.of("embedded", model=model), "cpu")
    _compile_statistics(scored)
    parse_and_rate = PuzzleRater(load_model(ModelFile.shipped(PUZZLES)))
    parse_and_rate(pa.table({"fen": [chess.STARTING_FEN], "line": ["e2e4 e7e5"]}))
    _stamp().touch()


if __name__ == "__main__":
    _compile()
