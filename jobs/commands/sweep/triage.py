"""Spending a little analysis on games that were scored with no engine, where it matters most.

Stockfish glances at the most unusual games of the players whom the network suspects, and then at a
few more of the likelier ones. Those who still stand out are judged on their latest games, just as
if everything had been analysed.
"""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats, mask_of
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.sweep.analysis import Analysis, EngineStage, count_games
from plyscore.jobs.commands.sweep.cases import Case, cases_of
from plyscore.jobs.commands.sweep.screening import Screening, most_suspect, of_others
from plyscore.strength.fairplay.baseline import Baseline
from plyscore.strength.fairplay.ranking import places_in
from plyscore.strength.fairplay.table import Fields, fit_fields, screen

DEFAULT_SHARE, _LEAST_BUDGET = 0.03, 200  # of the games, and in games
_FIELD_SHARE = 0.08  # of the budget
# Each round's games of one player, and its share of the budget. The rest is for verdicts.
_GLANCES = (2, 0.4), (5, 0.15)


def budget_for(games: int, share: float) -> int:
    return min(max(int(share * games), _LEAST_BUDGET), games)


def most_suspects(budget: int) -> int:
    """Return how many players a budget can glance at, since two of them may share a game."""
    games, share = _GLANCES[0]
    return math.ceil(2 * share * budget / games)


def _joined(like: pa.Table, tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables([like[:0], *tables])


def _random_sides(sample: pa.Table, count: int) -> pa.Table:
    """Draw sides of the whole input, which show the level of its field."""
    draws = np.random.default_rng(0).exponential(size=len(sample)) / floats(sample["weight"])
    return sample.take(np.argsort(draws)[:count])


def _affordable(cases: Sequence[Case], done: set[str], budget: int) -> list[Case]:
    """Return the first cases whose games fit the budget, and add those games to `done`."""
    for count, case in enumerate(cases):
        new = set(case.games["game_id"].to_pylist()) - done
        if len(done) + len(new) > budget:
            return list(cases[:count])
        done |= new
    return list(cases)


def _glance(case: Case, games: int) -> Case:
    """Return the games that are likeliest to show help: unusual ones, and unexpected wins."""
    judged = case.judged
    promise = floats(judged["z_level"]) + np.nan_to_num(floats(judged["z_results"]))
    return Case(judged.take(np.argsort(-promise, kind="stable")[:games]))


def _shortlist(
    suspects: pa.Table,
    cases: list[Case],
    analysis: Analysis,
    baseline: Baseline,
    fields: Fields,
    done: set[str],
    budget: int,
) -> list[Case]:
    """Return the cases that deserve a verdict, after a glance at as many as the budget allows."""
    for games, share in _GLANCES:
        glances = [_glance(case, games) for case in cases]
        if not (glances := _affordable(glances, done, len(done) + int(share * budget))):
            continue
        sides = analysis.sides(pa.concat_tables(each.games for each in glances))
        seen, suspects = screen(sides, baseline, fields).players, suspects[: len(glances)]
        levels = np.nan_to_num(floats(seen["z_level"].take(places_in(seen, suspects))))
        order = np.argsort(-levels - floats(suspects["suspicion"]) / 2, kind="stable")
        suspects, cases = suspects.take(order), [cases[at] for at in order]
    return _affordable(cases, done, budget)


def triage(
    screening: Screening, analysis: Analysis, baseline: Baseline, budget: int, named: Sequence[str]
) -> EngineStage | None:
    """Judge the most suspect players with Stockfish, or all the `named` ones whatever it costs."""
    players = screening.players.brief
    suspects = players if named else players.filter(mask_of(players["not_judged"].is_null()))
    suspects = most_suspect(
        suspects.filter(suspects["z_level"].is_valid()),
        len(players) if named else most_suspects(budget),
    )
    cases = [case.latest for case in cases_of(suspects, screening.leaders_games)]
    wanted = _joined(screening.leaders_games, [case.games for case in cases])
    if not len(wanted):
        return None
    is_complete = (
        len(suspects) == players["not_judged"].null_count and count_games(wanted) <= budget
    )
    if named or is_complete:
        analysis.announce(games := count_games(wanted))
        fields = fit_fields(of_others(analysis.sides(wanted, with_opponents=True), named), baseline)
    else:
        analysis.announce(budget)
        typical = _random_sides(screening.sample, int(_FIELD_SHARE * budget))
        fields = fit_fields(analysis.sides(typical, with_opponents=True), baseline)
        done = set(typical["game_id"].to_pylist())
        chosen = _shortlist(suspects, cases, analysis, baseline, fields, done, budget)
        wanted, games = _joined(wanted, [case.games for case in chosen]), len(done)
    screened = screen(analysis.sides(wanted), baseline, fields, PLACE_COLUMNS)
    return EngineStage(baseline.engine, games, fields, screened)
