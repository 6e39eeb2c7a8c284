"""Drawing a seeded sample of sides, stratified by pool, time class and rating band.

Every player and every game gets a pseudo-random number, its *draw*. Sides are put in the order of
their players' draws and then of their games' draws. Each player keeps their first few sides, and
each stratum then keeps its first few thousand. So whole players are drawn, and the sample shows
what a player's games have in common.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_in_each_group, first_rows, floats, numbered, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import name_keys

BAND_WIDTH = 200
_STRATUM = ["pool", "time_class", "band"]
_DRAW_ORDER = [(name, "ascending") for name in ("player_draw", "game_draw", "colour", "game_id")]
_SPARE_PLAYERS = 25  # whom a group keeps in each stratum, beyond twice its share

Stratum = tuple[Any, ...]  # the values of the _STRATUM columns


class SampleDesign(NamedTuple):
    """The seed of a sample, and the most sides that it takes from one player and one stratum."""

    seed: int = 0
    per_player: int = 20  # in each time class
    per_stratum: int = 5_000


class Drawn(NamedTuple):
    """The sides drawn from one group of players, and the size of each stratum in that group."""

    sides: pa.Table
    sizes: Counter[Stratum]


def with_anonymous_ids(sides: pa.Table) -> pa.Table:
    """Return the sides, with a `player_id` of its own for each side that has no name."""
    if not sides["player_id"].null_count:
        return sides
    stand_ins = pc.binary_join_element_wise(sides["game_id"], sides["colour"], "\n")
    return with_columns(sides, {"player_id": pc.coalesce(sides["player_id"], stand_ins)})


def player_numbers(sides: pa.Table) -> Array:
    """Return a number for each side that stands for its player and time class."""
    return numbered(sides["player_id"], sides["time_class"])


def _draws(names: pa.Array, seed: int) -> Array:
    """Return a pseudo-random number for each name.

    Similar names have similar keys, so the keys are mixed by SplitMix64, whose constants these are.
    """
    increment = (seed + 1) * 0x9E3779B97F4A7C15 % 2**64
    mixed = name_keys(names).astype(np.uint64) + np.uint64(increment)
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def _first_of_each(sides: pa.Table, groups: Array, most: int) -> pa.Table:
    """Return the first `most` sides of each group, in the order that they have."""
    by_group = np.argsort(groups, kind="stable")
    kept = first_in_each_group(by_group, groups, most)
    return sides.take(np.sort(kept))


def _stratum_numbers(sides: pa.Table) -> Array:
    return numbered(*sides.select(_STRATUM).columns)


def _strata(sides: pa.Table) -> list[Stratum]:
    """Return the strata of the sides, in the order of their `_stratum_numbers`."""
    firsts = first_rows(_stratum_numbers(sides))
    rows = sides.select(_STRATUM).take(firsts).to_pylist()
    return [tuple(row.values()) for row in rows]


def _stratum_sizes(sides: pa.Table) -> Counter[Stratum]:
    sizes = np.bincount(_stratum_numbers(sides)).tolist()
    return Counter(dict(zip(_strata(sides), sizes, strict=True)))


def draw(sides: pa.Table, design: SampleDesign, groups: int = 1) -> Drawn:
    """Draw from one of `groups` tables, which must hold different players."""
    bands = floats(sides["elo"]) // BAND_WIDTH * BAND_WIDTH
    added = {
        "band": pa.array(bands, pa.int16()),
        "player_draw": _draws(sides["player_id"], design.seed),
        "game_draw": _draws(sides["game_id"], design.seed),
    }
    sides = with_columns(sides, added).sort_by(_DRAW_ORDER)
    capped = _first_of_each(sides, player_numbers(sides), design.per_player)

    # Keep far more than this group's share, so that the sample does not depend on the grouping.
    twice_the_share = 2 * design.per_stratum // groups
    enough = min(twice_the_share + _SPARE_PLAYERS * design.per_player, design.per_stratum)
    candidates = _first_of_each(capped, _stratum_numbers(capped), enough)
    return Drawn(candidates, _stratum_sizes(capped))


def joined(groups: Iterable[Drawn], design: SampleDesign) -> pa.Table:
    """Join one or more groups into the sample.

    A side's `weight` is the number of sides that it stands for: the size of its stratum over the
    number that were drawn from it.
    """
    sizes = Counter[Stratum]()
    sample = None
    for group in groups:
        sizes += group.sizes
        sides = group.sides if sample is None else pa.concat_tables([sample, group.sides])
        sides = sides.sort_by(_DRAW_ORDER)
        sample = _first_of_each(sides, _stratum_numbers(sides), design.per_stratum)
    assert sample is not None

    stratum_numbers = _stratum_numbers(sample)
    stratum_sizes = np.array([sizes[stratum] for stratum in _strata(sample)])
    stratum_weights = stratum_sizes / np.bincount(stratum_numbers)
    sample = with_columns(sample, {"weight": stratum_weights[stratum_numbers]})
    return sample.drop_columns(["player_draw", "game_draw", "between_people"])


def commonest_pool(sample: pa.Table) -> str | None:
    """Return the pool that most of the sides which the sample stands for are in."""
    totals = sample.group_by("pool").aggregate([("weight", "sum")]).to_pylist()
    if not totals:
        return None
    largest = max(totals, key=lambda row: (row["weight_sum"], row["pool"] or ""))
    return largest["pool"]


def in_pool(sides: pa.Table, pool: str | None) -> pa.Table:
    """Return the sides of one pool. None stands for the games whose pool is unknown."""
    return sides.filter(pc.is_in(sides["pool"], pa.array([pool], pa.string())))
