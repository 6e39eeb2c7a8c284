"""Drawing a seeded sample of sides, stratified by rating band and time class.

Whole players are drawn, up to a cap, so that the sample shows what a player's games have in common.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_in_each_group, floats, numbered, ranks, with_columns
from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.strength.sides import in_input_order

BAND_WIDTH = 200
_STRATUM = ["pool", "time_class", "band"]


class SampleDesign(NamedTuple):
    """The seed of a sample, and the most sides that it takes from one player and one stratum."""

    seed: int = 0
    per_player: int = 20  # in each time class
    per_stratum: int = 5_000


class Drawn(NamedTuple):
    """The sides drawn from one group of players, and the size of each stratum in that group."""

    sides: pa.Table
    sizes: Counter[tuple[Any, ...]]


def with_anonymous_ids(sides: pa.Table) -> pa.Table:
    """Return the sides, with a `player_id` of its own for each side that has no name."""
    stand_ins = pc.binary_join_element_wise(sides["game_id"], sides["colour"], "\n")
    return with_columns(sides, {"player_id": pc.coalesce(sides["player_id"], stand_ins)})


def player_numbers(sides: pa.Table) -> Array:
    """Return a number for each side that stands for its player and time class."""
    return numbered(sides["player_id"], sides["time_class"])


def _draws(names: pa.Array, seed: int) -> Array:
    """Return a pseudo-random number for each name.

    Similar names have similar keys, so the keys are mixed as in SplitMix64.
    """
    mixed = name_keys(names).astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def _first_of_each(sides: pa.Table, groups: Array, most: int) -> pa.Table:
    order = np.lexsort([ranks(sides["colour"]), sides["game_draw"], sides["player_draw"], groups])
    return sides.take(first_in_each_group(order, groups, most))


def _strata(sides: pa.Table) -> Array:
    return numbered(*sides.select(_STRATUM).columns)


def _sizes(sides: pa.Table) -> Counter[tuple[Any, ...]]:
    counts = sides.group_by(_STRATUM, use_threads=False).aggregate([([], "count_all")])
    return Counter(
        {tuple(row[name] for name in _STRATUM): row["count_all"] for row in counts.to_pylist()}
    )


def draw(sides: pa.Table, design: SampleDesign, groups: int = 1) -> Drawn:
    """Draw from one of `groups` tables, which must hold different players."""
    sides = in_input_order(sides)
    draws = {
        "band": pa.array(floats(sides["elo"]) // BAND_WIDTH * BAND_WIDTH, pa.int16()),
        "player_draw": _draws(sides["player_id"], design.seed),
        "game_draw": _draws(sides["game_id"], design.seed),
    }
    capped = _first_of_each(with_columns(sides, draws), player_numbers(sides), design.per_player)
    # Keep far more than this group's share, so that the sample does not depend on the grouping.
    enough = min(2 * design.per_stratum // groups + 25 * design.per_player, design.per_stratum)
    return Drawn(_first_of_each(capped, _strata(capped), enough), _sizes(capped))


def joined(groups: Iterable[Drawn], design: SampleDesign) -> pa.Table:
    """Join the groups into the sample. `weight` is the number of sides that a row stands for."""
    held, sizes = list[pa.Table](), Counter[tuple[Any, ...]]()
    for group in groups:
        sizes += group.sizes
        sides = pa.concat_tables([*held, group.sides])
        held = [_first_of_each(sides, _strata(sides), design.per_stratum)]
    strata = _strata(sample := held[0])
    keys = sample.select(_STRATUM).take(np.unique(strata, return_index=True)[1]).to_pylist()
    weights = np.array([sizes[tuple(key.values())] for key in keys]) / np.bincount(strata)
    order = [(name, "ascending") for name in ("player_draw", "game_draw", "colour", "game_id")]
    sample = with_columns(sample, {"weight": weights[strata]}).sort_by(order)
    return sample.drop_columns(["player_draw", "game_draw", "between_people"])
