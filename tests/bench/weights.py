"""Fitting the sweep's constants to simulated help in training games."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from plyscore import score_games
from plyscore.jobs.scoring.choices import Scoring
from plyscore.strength.calibration.versions import shipped_versions
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.evidence import Expectations
from plyscore.strength.fairplay.measures import MEASURES, NETWORK, OF_DIFFICULTY, RESULTS, STYLE
from plyscore.strength.fairplay.move_inputs import OUTCOMES
from plyscore.strength.fairplay.table import swept_sides
from tests.bench.cheats import HELPERS, Habit, Swaps, played_out
from tests.bench.data import analysed_games

_GAMES, _PLAYED_OUT, _USUAL_HISTORY, _SWAPPED_SHARE = 200, 50, 15, 0.5
_WEIGHED = [  # with Stockfish, with embedded scores, with none, and for triage
    ("standard", [*OF_DIFFICULTY, NETWORK, STYLE]),
    ("standard", ["hard_moves", "strength", NETWORK, STYLE]),
    ("off", [NETWORK, STYLE]),
    ("off", [NETWORK, STYLE, RESULTS]),
]


def baseline_for(engine):
    scoring = Scoring.of(engine)
    return Baseline.of(shipped_versions(), scoring.setting, scoring.model.file.version)


def _helped_chances(swaps, careers):
    """Return the power, and then the log factors, that best give the helper's outcomes."""
    moves = swaps.helped_moves(careers, Habit(share_of_moves=_SWAPPED_SHARE))
    found = Expectations.of(swaps.games, moves._replace(facts=swaps.moves.facts))
    was_swapped = np.isin(np.flatnonzero(moves.judged), list(swaps.swaps))
    found = Expectations._make(part[was_swapped] for part in found)

    def loss(terms):
        odds = terms[0] * np.log(found.chances) + np.append(0, terms[1:])
        return -found.observed(log_softmax(odds, 1)).mean()

    return minimize(loss, np.zeros(OUTCOMES), bounds=[(0, 1)] + [(-5, 0)] * (OUTCOMES - 1)).x


def _best_weights(effects, covariances, names):
    """Return the weights, none negative, that best show these effects in a usual history."""
    within, between = covariances
    used = [MEASURES.index(name) for name in names]
    root = cholesky((between + (within - between) / _USUAL_HISTORY)[np.ix_(used, used)])
    weights = nnls(root, solve_triangular(root.T, effects[used], lower=True))[0]
    return dict(zip(names, (weights / weights.sum()).round(2).tolist(), strict=True))


def _mean_z(sides, engine):
    return np.nanmean(baseline_for(engine).z_scores(sides, "lichess")[0].values, 0)


def swapped_effects(games, search):
    """Return the rise in each z-score for help in every move, and the fit of the helped chances."""
    swaps = Swaps(games, BUDGETS["standard"], search)
    one_side_each = [[(row, row % 2) for row in range(len(games))]]
    helped, honest = (
        _mean_z(swaps.measured(one_side_each, habit), "standard")
        for habit in (Habit(share_of_moves=_SWAPPED_SHARE), None)
    )
    return (helped - honest) / _SWAPPED_SHARE, _helped_chances(swaps, one_side_each)


def played_out_effects(games, search):
    """Return the mean z-scores of games that the helper plays out, for each engine setting."""
    text, effects = played_out(games, [(row, 0) for row in range(_PLAYED_OUT)], search), {}
    for engine in dict(_WEIGHED):
        sides = swept_sides(score_games(text, engine=engine, pool="lichess"))
        effects[engine] = _mean_z(sides.filter(np.array(sides["colour"]) == "white"), engine)
    return effects


def fitted(games):
    """`games` are of Lichess, and scored at `standard`."""
    swapped, blatant = [], []
    for name, start in HELPERS.items():
        with start() as search:
            effects, chances = swapped_effects(games, search)
            swapped.append(effects)
            blatant.append(played_out_effects(games, search))
        yield f"With {name}'s help: {chances.round(2)}"
    for engine, names in _WEIGHED:
        # Swapped moves show best what subtle help does to the scores, but not to the networks.
        of_networks = np.mean([each[engine] for each in blatant], 0)
        effects = np.where(np.isin(MEASURES, OF_DIFFICULTY), np.mean(swapped, 0), of_networks)
        shown = {name: round(float(effects[MEASURES.index(name)]), 2) for name in names}
        best = _best_weights(effects, baseline_for(engine).covariances("lichess"), names)
        yield f"{engine}: effects {shown}, weights {best}"


def weights(_folder):
    return fitted(score_games("".join(analysed_games(_GAMES)), engine="standard", pool="lichess"))
