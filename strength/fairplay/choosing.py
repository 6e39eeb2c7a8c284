"""Choosing who goes on to a deeper search, within a budget. Costs are in Stockfish's nodes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_in_each_group, floats, mask_of, numbered
from plyscore.games.jit import Array
from plyscore.strength.engine.judge import JUDGE_NODES
from plyscore.strength.fairplay.field import COHORT
from plyscore.strength.fairplay.search import MOST_GAMES, searchable_positions
from plyscore.strength.fairplay.table import CAREER
from plyscore.strength.fairplay.verdicts import LEAST_MOVES_PLAYED, STRONGER, Verdicts

# Budgets are counted in nodes and not timed, so that a sweep gives the same result anywhere.
NODES_A_CORE_HOUR = 1_000_000_000  # on the machine of the manual's timings
NODES_OF_A_STANDARD_GAME = 180_000
# A position costs a short search, and on average only part of the deep one, as some are skipped.
_SHORT_SEARCH_NODES = 3_000
_SHARE_OF_THE_NODES = 0.85
_SURE_MARGIN = 2.0  # a score so far above the threshold leaves no doubt
_SIDES_FOR_A_FIELD = 200
# A glance is a search of a few games of many players, to choose among them.
GAMES_IN_A_GLANCE = 2
_GLANCE_WEIGHT = 2  # where the earlier priority has 1


def depths(deepest: int) -> list[int]:
    """Return the nodes of each stage that searches."""
    return [*(nodes for nodes in JUDGE_NODES if STRONGER * nodes <= deepest), deepest]


def cost(positions: Array, nodes: int) -> Array:
    """Return the nodes that it takes to judge so many positions at a depth of `nodes`."""
    return positions * (_SHORT_SEARCH_NODES + _SHARE_OF_THE_NODES * nodes)


def may_go_on(verdicts: Verdicts, nodes: int) -> Array:
    """Return whether each player has moves to search, and a last judge weaker than this one."""
    players = verdicts.players
    return (floats(players["positions"]) > 0) & (STRONGER * floats(players["depth"]) <= nodes)


def in_doubt(verdicts: Verdicts) -> Array:
    """Return whether a deeper search might change each player's status.

    That is so for anyone who is halfway to the threshold, or whom no strong enough engine has
    judged, unless they have too few moves or their flag is sure.
    """
    players = verdicts.players
    threshold = verdicts.threshold.score
    is_suspect = floats(players["priority"]) >= threshold / 2
    is_sure = floats(players["score"]) >= threshold + _SURE_MARGIN
    # A search of only some of their games could not take back a flag that rests on all of them.
    is_sure |= floats(players["judged_games"]) > MOST_GAMES
    can_be_judged = verdicts.is_candidate & ~verdicts.was_searched_in_vain
    can_be_judged &= floats(players["positions"]) >= LEAST_MOVES_PLAYED
    is_open = is_suspect | ~verdicts.was_judged_well_enough
    return can_be_judged & is_open & ~(verdicts.is_flagged & is_sure)


def due_at(verdicts: Verdicts, nodes: int, all_depths: Sequence[int]) -> Array:
    """Return whether this is the next depth for each player."""
    is_due = may_go_on(verdicts, nodes)
    for shallower in all_depths[: all_depths.index(nodes)]:
        is_due &= ~may_go_on(verdicts, shallower)
    return is_due


def most_suspect_first(verdicts: Verdicts, is_wanted: Array) -> pa.Table:
    players = verdicts.players.select([*CAREER, "priority", "games", "positions"]).filter(is_wanted)
    ties_broken = [(name, "ascending") for name in CAREER]
    return players.sort_by([("priority", "descending"), *ties_broken])


def affordable(rows: pa.Table, costs: Array, allowance: float) -> pa.Table:
    """Return the first rows that fit the allowance, passing over any that alone would not."""
    fits = costs <= allowance
    return rows.filter(fits & (np.cumsum(costs * fits) <= allowance))


def sides_for_fields(sample: pa.Table, verdicts: Verdicts) -> pa.Table:
    """Return some sides of each field of these players' pools, in a random order.

    The `sample` is stratified, so its sides are drawn in proportion to their weights.
    """
    is_of_their_pools = mask_of(pc.is_in(sample["pool"], verdicts.players["pool"].unique()))
    sample = sample.filter(is_of_their_pools & (searchable_positions(sample) > 0))
    # Sorting by exponential draws over the weights is weighted sampling without replacement.
    draws = np.random.default_rng(0).exponential(size=len(sample)) / floats(sample["weight"])
    sample = sample.take(np.argsort(draws))
    cohorts = numbered(*sample.select(COHORT).columns)
    by_cohort = np.argsort(cohorts, kind="stable")
    return sample.take(np.sort(first_in_each_group(by_cohort, cohorts, _SIDES_FOR_A_FIELD)))


def most_promising(sides: pa.Table) -> pa.Table:
    """Return each player's games that are likeliest to show help, such as unexpected wins."""
    sides = sides.filter(searchable_positions(sides) > 0)
    careers = numbered(*sides.select(CAREER).columns)
    order = np.lexsort([-floats(sides["promise"]), careers])
    return sides.take(first_in_each_group(order, careers, GAMES_IN_A_GLANCE))


def priority_after_glance(earlier: Array, level: Array) -> Array:
    """Combine the earlier priority with the level in the games tried, by Stouffer's method."""
    return (earlier + _GLANCE_WEIGHT * np.nan_to_num(level)) / np.hypot(1, _GLANCE_WEIGHT)
