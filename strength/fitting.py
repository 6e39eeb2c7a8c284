"""Fitting a calibration to scored games of rated people."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import nnls

from games.columns import floats, mask_of, with_columns
from games.jit import Array
from games.replay import has_flag
from games.schema import COLOURS
from games.scores import centipawn_scale
from games.time_control import TIME_CLASSES
from strength.calibration import ANY_CLASS, CENTRE, Fitted, TimeClassFit, on_todays_scale

_LEAST_OF_A_CLASS = 100  # sides of the population; a rarer class takes the figures of all games
_SIDES_OF_DOUBT = 50  # with this many, a class is halfway between its own ASE and that of all


def _sides(games: pa.Table, *names: str) -> tuple[Array, ...]:
    """The time class and the named columns, for each side of rated people that has them all."""
    games = games.filter(~has_flag(games, "bot") & ~has_flag(games, "unrated"))
    classes = np.stack([mask_of(pc.equal(games["time_class"], c)) for c in TIME_CLASSES], 1)
    columns = [np.concatenate([floats(games[f"{c}_{name}"]) for c in COLOURS]) for name in names]
    known = ~np.isnan(columns).any(0)
    return np.tile(classes, (2, 1))[known], *(column[known] for column in columns)


def fit_calibration(games: pa.Table, population: pa.Table, version: str, engine: str) -> Fitted:
    """ASE is fitted given the rating, so `games` may be skewed. `population` must be unselected."""
    scale = centipawn_scale(games)
    comparable = {f"{c}_ase": on_todays_scale(floats(games[f"{c}_ase"]), scale) for c in COLOURS}
    classes, ase, rating, plies = _sides(
        with_columns(games, comparable), "ase", "elo", "eligible_plies"
    )
    everyone_classes, everyone = _sides(population, "elo")
    common = everyone_classes.sum(0) >= _LEAST_OF_A_CLASS
    design = np.column_stack([rating - CENTRE, classes[:, common], ~classes[:, common].any(1)])

    weights = np.ones(len(ase))
    for _ in range(3):
        slope, *intercepts = line = np.linalg.lstsq(design * weights[:, None], ase * weights)[0]
        spread = np.column_stack([np.ones(len(ase)), 1 / plies])
        variances = nnls(spread, (ase - design @ line) ** 2)[0]
        weights = (spread @ variances) ** -0.5

    def class_fit(intercept: float, ratings: Array) -> TimeClassFit:
        return TimeClassFit(round(float(intercept), 5), round(ratings.mean()), round(ratings.std()))

    fits = {
        ANY_CLASS: class_fit(np.average(ase - slope * design[:, 0], weights=weights**2), everyone)
    }
    for intercept, place in zip(intercepts[:-1], np.flatnonzero(common), strict=True):
        sides, overall = classes[:, place].sum(), fits[ANY_CLASS].ase_at_centre
        shrunk = overall + (intercept - overall) * sides / (sides + _SIDES_OF_DOUBT)
        fits[TIME_CLASSES[place]] = class_fit(shrunk, everyone[everyone_classes[:, place]])
    slope, per_game, per_ply = (float(f"{value:.5g}") for value in (slope, *variances))
    pool, nodes = (pc.max(games[name]).as_py() for name in ("pool", "engine_nodes"))
    return Fitted(version, pool, engine, nodes, len(ase), slope, per_game, per_ply, fits)
