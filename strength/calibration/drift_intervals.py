"""Confidence intervals for the unshrunk drift: how much higher a new scale rates the same play.

One game's strength is shrunk towards the prior. So its drift shows only a part of a change in how
a rating plays, and also moves when other people play. The unshrunk drift compares the two scales'
maximum-likelihood ratings instead, in which the prior has no part.

Both scales were fitted to samples, and so both have an error. It is estimated by a delete-a-group
jackknife. The players are dealt into groups, each group is left out of both samples in turn, and
both scales are fitted again. That allows for what a player's games have in common, even when they
are in both samples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import stdtrit

from plyscore.games.columns import first_rows, floats, mask_of, numbered
from plyscore.games.jit import Array
from plyscore.strength.calibration.fitting import fit_pawnbook, fit_scale
from plyscore.strength.calibration.scales import SIDE_COLUMNS, PawnbookScale, Scale

CONFIDENCE = 0.95  # that the intervals of all the time classes hold together
LEAST_PLAYERS = 30  # of a time class, in each sample
_GROUPS = 20
_UNKNOWN_CLASS = "unknown"
_FITTED_COLUMNS = [
    *SIDE_COLUMNS,
    "centipawn_scale",
    "assumed_class",
    "time_class",
    "player_id",
    "elo",
    "weight",
]


class DriftInterval(NamedTuple):
    """One time class's unshrunk drift and its confidence interval, in rating points."""

    unshrunk: float
    low: float
    high: float

    def is_beyond(self, points: float) -> bool:
        """Return whether the drift is surely larger than this, upwards or downwards."""
        return self.low > points or self.high < -points


class FittedTo(NamedTuple):
    """A scale, and the sides that it was fitted to."""

    scale: Scale
    sides: pa.Table

    def without(self, is_left_out: Array) -> "FittedTo":
        """Fit the scale again by the same method, without some of the sides."""
        sides = self.sides.select(_FITTED_COLUMNS).filter(~is_left_out)
        fit = fit_pawnbook if isinstance(self.scale, PawnbookScale) else fit_scale
        return FittedTo(fit(sides), sides)


def _class_names(sides: pa.Table) -> pa.ChunkedArray:
    return sides["assumed_class"].fill_null(_UNKNOWN_CLASS)


def _classes_with_enough_players(sides: pa.Table) -> set[str]:
    rows = pa.table({"name": _class_names(sides), "player": sides["player_id"]})
    counts = rows.group_by("name").aggregate([("player", "count_distinct")]).to_pylist()
    return {row["name"] for row in counts if row["player_count_distinct"] >= LEAST_PLAYERS}


def _unshrunk_ratings(scale: Scale, sides: pa.Table) -> Array:
    evidence = scale.evidence(sides)
    return evidence.most_likely


def _unshrunk_drifts(old: Scale, new: FittedTo, classes: Sequence[str]) -> Array:
    """Return the mean of the new rating minus the old, over the new sides of each time class."""
    changes = _unshrunk_ratings(new.scale, new.sides) - _unshrunk_ratings(old, new.sides)
    weights = floats(new.sides["weight"])
    names = _class_names(new.sides)
    drifts = []
    for name in classes:
        rows = mask_of(pc.equal(names, name))
        drifts.append(np.average(changes[rows], weights=weights[rows]))
    return np.array(drifts)


def _jackknife_standard_errors(old: FittedTo, new: FittedTo, classes: Sequence[str]) -> Array:
    both = pa.concat_tables(each.sides.select(["player_id", "game_id"]) for each in (old, new))
    player_groups = numbered(both["player_id"]) % _GROUPS
    # The two sides of a game are alike too, so a game's second side is also left out with the
    # group of its first. That counts such a side twice, which widens the interval by up to about a
    # quarter.
    games = numbered(both["game_id"])
    first_sides = first_rows(games)
    game_groups = player_groups[first_sides][games]

    replicates = []
    for group in range(_GROUPS):
        is_left_out = (player_groups == group) | (game_groups == group)
        left_out_of_old, left_out_of_new = np.split(is_left_out, [len(old.sides)])
        old_refit = old.without(left_out_of_old)
        new_refit = new.without(left_out_of_new)
        replicates.append(_unshrunk_drifts(old_refit.scale, new_refit, classes))
    variances = (_GROUPS - 1) * np.var(replicates, axis=0)
    return np.sqrt(variances)


def drift_intervals(old: FittedTo, new: FittedTo) -> dict[str, DriftInterval]:
    """Return an interval for each time class that has LEAST_PLAYERS in both samples."""
    classes = sorted(
        _classes_with_enough_players(old.sides) & _classes_with_enough_players(new.sides)
    )
    if not classes:
        return {}
    drifts = _unshrunk_drifts(old.scale, new, classes)
    standard_errors = _jackknife_standard_errors(old, new, classes)

    # Bonferroni's correction shares the chance of a miss among the classes' two tails.
    tail_chance = (1 - CONFIDENCE) / (2 * len(classes))
    t_quantile = stdtrit(_GROUPS - 1, 1 - tail_chance)
    margins = t_quantile * standard_errors

    intervals = {}
    for name, drift, margin in zip(classes, drifts.tolist(), margins.tolist(), strict=True):
        intervals[name] = DriftInterval(
            unshrunk=round(drift, 1),
            low=round(drift - margin, 1),
            high=round(drift + margin, 1),
        )
    return intervals
