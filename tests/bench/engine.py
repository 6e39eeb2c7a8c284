"""What each engine setting costs, and how well it agrees with Lichess's own deep analysis."""

import json
import re
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa

from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.games.scores import centipawn_scale_by_date
from plyscore.strength.calibration.scales import PawnbookScale
from plyscore.strength.engine.analysis import Analyser, use_embedded
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.engine.process import find_stockfish
from plyscore.strength.quality.moves import add_quality
from tests.support import SHARED, on_lichess, shared_pgn

_GAMES = {"standard": 300, "quick": 300, "deep": 50}


def ase_of(games):
    games = add_quality(on_lichess(games), PawnbookScale().estimate)
    return np.concatenate([floats(games["white_ase"]), floats(games["black_ase"])])


def agreement_of(games, analysed):
    ours, theirs = ase_of(analysed), ase_of(use_embedded(games))
    ours, theirs = (values[np.isfinite(ours + theirs)] for values in (ours, theirs))
    r = np.corrcoef(ours, theirs)[0, 1]
    return f"r {r:.3f}, mean ASE {ours.mean():.3f} (Lichess {theirs.mean():.3f}), {len(ours)} sides"


def _cost(seconds, games):
    return f"{seconds / games:.2f} core-s a game, {seconds / games / 0.0036:,.0f} core-h a million"


def _plain_loop(folder, games):
    (path := folder / "analysed.pgn").write_text("\n\n".join(games["text"].to_pylist()))
    command = [sys.executable, SHARED / "bench" / "plain_loop.py", "engine", path, "--procs", "1"]
    speed = json.loads(subprocess.check_output([*command, "--evals", folder / "evals"]))
    rows = [json.loads(line)["evals"][1:] for line in (folder / "evals").read_text().splitlines()]
    columns = {
        f"embedded_{name}": pa.array(
            [
                [int(m[1]) if (m := re.fullmatch(pattern, score)) else None for score in row]
                for row in rows
            ],
            pa.list_(pa.int16()),
        )
        for name, pattern in (("evals", r"([-+]?\d+)"), ("mates", r"#([-+]\d+)"))
    }
    scored = use_embedded(with_columns(games, columns))
    return f"{agreement_of(games, scored)}, {_cost(1 / speed['games_per_s'], 1)}"


def _cpu_seconds():
    return time.process_time() + sum(sum(p.cpu_times()[:2]) for p in psutil.Process().children())


def agreement(folder):
    games = read_games(shared_pgn("train/analysed-clocked"))
    games = games.filter(
        (centipawn_scale_by_date(use_embedded(games)) == 1) & (games["plies"].to_numpy() >= 26)
    )
    games = games.take(np.random.default_rng(0).permutation(len(games)))
    yield f"plain loop: {_plain_loop(folder, games[:300])}"
    for name, count in _GAMES.items():
        analyse = Analyser(find_stockfish(), BUDGETS[name])
        start = _cpu_seconds()
        analysed = analyse(games[:count])
        cost = _cost(_cpu_seconds() - start, count)
        yield f"{name}: {agreement_of(games[:count], analysed)}, {cost}"
