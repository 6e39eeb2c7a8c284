"""Fitting the sweep's constants to simulated help in training games."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from plyscore import score_games
from plyscore.games.facts.moves import move_facts
from plyscore.jobs.scoring.choices import Scoring
from plyscore.strength.calibration.versions import shipped_versions
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.evidence import Expectations
from plyscore.strength.fairplay.measures import MEASURES, NETWORK, OF_DIFFICULTY, STYLE
from plyscore.strength.fairplay.move_inputs import OUTCOMES
from plyscore.strength.fairplay.table import swept_sides
from tests.bench.cheats import HABITS, Swaps, helper, played_out
from tests.bench.data import analysed_games

_GAMES, _PLAYED_OUT, _USUAL_HISTORY = 120, 60, 15


def baseline_for(engine):
    scoring = Scoring.of(engine)
    return Baseline.of(shipped_versions(), scoring.setting, scoring.model.file.version)


def _helped_chances(swaps, moves):
    """Return the power, and then the log factors, that best give the helper's outcomes."""
    found = Expectations.of(swaps.games, moves, move_facts(moves.replay))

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


def fitted(games):
    """`games` are of Lichess, and scored at `standard`."""
    baseline, whole = baseline_for("standard"), HABITS["whole games"]

    def mean_z(sides):
        return np.nanmean(baseline.z_scores(sides, "lichess")[0].values, 0)

    with helper() as search:
        swaps = Swaps(games, BUDGETS["standard"], search)
        everyone = [[(row, colour) for row in range(len(games)) for colour in (0, 1)]]
        yield f"With help: {_helped_chances(swaps, swaps.helped_moves(everyone, whole)).round(2)}"
        text = played_out(games, [(row, 0) for row in range(_PLAYED_OUT)], search)
    subtle = swaps.helped_moves(everyone, HABITS["a fifth of the moves"])
    swapped = mean_z(swept_sides(games, subtle)) - mean_z(swept_sides(games))
    sides = swept_sides(score_games(text, engine="standard", pool="lichess"))
    blatant = mean_z(sides.filter(np.array(sides["colour"]) == "white"))
    # Swapped moves show best what subtle help does to the scores, but the networks miss them.
    effects = np.where(np.isin(MEASURES, OF_DIFFICULTY), swapped, blatant / 5)
    yield f"Effects: {dict(zip(MEASURES, effects.round(2).tolist(), strict=True))}"
    covariances = baseline.covariances("lichess")
    for names in ([*OF_DIFFICULTY, NETWORK, STYLE], [NETWORK, STYLE]):
        yield f"Weights: {_best_weights(effects, covariances, names)}"


def weights(_folder):
    return fitted(score_games("".join(analysed_games(_GAMES)), engine="standard", pool="lichess"))
