"""How often the sweep flags honest players, and simulated cheats."""

import os

import numpy as np
import pyarrow.parquet as pq
from scipy.stats import binomtest, mannwhitneyu

from plyscore.games.columns import floats
from plyscore.jobs.scored.reader import Scored
from plyscore.strength.calibration.versions import shipped_versions
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold
from tests.bench.cheats import HABITS, Simulation
from tests.support import SHARED, plyscore

_CHEATS = 60  # each costs a quarter of a minute
_BANDS = {"under 1300": (0, 1300), "1300-1699": (1300, 1700), "1700+": (1700, 9999)}


def _rate(flags):
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return f"{flags.sum()} of {len(flags)}, {flags.mean():.1%} ({low:.1%} to {high:.1%})"


def _auc(cheats, honest):
    def of(first, second):
        return mannwhitneyu(first, second, method="asymptotic").statistic / len(first) / len(second)

    rng = np.random.default_rng(0)
    redrawn = [of(*(rng.choice(v, len(v)) for v in (cheats, honest))) for _ in range(500)]
    return "AUC {:.3f} ({:.3f} to {:.3f})".format(
        of(cheats, honest), *np.quantile(redrawn, [0.025, 0.975])
    )


def power(simulation):
    """Bounds are 95%. A cheat's threshold is that of a sweep of all the honest players."""
    everyone = simulation.players(20)
    threshold = Threshold.for_sweep(len(everyone)).score

    def flags(players):
        return (floats(players["score"]) >= threshold) & (
            floats(players["judged_games"]) >= LEAST_GAMES
        )

    yield f"threshold {threshold:.2f}; honest: {_rate(flags(simulation.screened(everyone, 20)))}"
    trials = [("half of the games", n) for n in (16, 10, 6)] + [
        ("a fifth of the moves", n) for n in (20, 10)
    ]
    for name, games in [*trials, ("critical moves", 10), ("whole games", 6)]:
        players = simulation.players(20)[:_CHEATS]
        cheats, honest = (
            simulation.screened(players, games, habit) for habit in (HABITS[name], None)
        )
        scores = (np.nan_to_num(floats(table["score"])) for table in (cheats, honest))
        yield f"{name}, {games} games: {_rate(flags(cheats))}, {_auc(*scores)}"
        ratings = floats(cheats["elo"])
        for band, (low, high) in (
            ({"under 1700": (0, 1700)} | _BANDS).items() if games >= 16 else ()
        ):
            if (rows := (low <= ratings) & (ratings < high)).any():
                yield f"  {band}: {_rate(flags(cheats)[rows])}"


def simulation_of(scored):
    run = Scored.of([str(scored)]).runs[0]
    baseline = Baseline.of(shipped_versions(), run.setting, run.record.model["version"])
    return Simulation(
        pq.read_table(f"{scored}/games"), BUDGETS[run.record.engine["setting"]], baseline
    )


def cheats(folder):
    """SCORED may name test/players as already scored, which takes half an hour on two cores."""
    if not (scored := os.environ.get("SCORED")):
        source, scored = SHARED / "games" / "test" / "players.pgn.zst", folder / "scored"
        plyscore("score", source, "--out", scored, "--pool", "lichess", timeout=None)
    return power(simulation_of(scored))
