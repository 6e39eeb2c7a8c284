"""From a side's average scaled error (ASE) to a strength in rating points."""

import json
import math
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from games.columns import distinct
from games.jit import Array

FORMAT_VERSION = 1
ANY_CLASS = "any"
CENTRE = 1500  # the rating at which a class's ASE is stated
DEEP_NODES = 250_000  # a site's own evaluations count as this budget
_FARTHEST_BUDGET = 4  # times more or fewer nodes than a fit was made with


class CalibrationError(Exception):
    """A calibration cannot be read, or does not suit the run."""


class Evidence(NamedTuple):
    """Arrays of games by colours."""

    ase: Array
    ase_sd: Array
    eligible_plies: Array
    centipawn_scale: Array | float = 1.0


def on_todays_scale(ase: Array, centipawn_scale: Array | float) -> Array:
    """Losses are capped and logged, so ASE grows more slowly than the centipawn."""
    return ase / centipawn_scale**0.47


def _rounded(values: Array) -> Array:
    return np.floor(values + 0.5)  # halves go up, as in the JavaScript of the source


class Pawnbook:
    """pawnbook's line, to the digit. It came from two bot games, and is wrong for people."""

    version = "pawnbook"

    def estimate(self, evidence: Evidence, time_classes: pa.Array) -> tuple[Array, Array]:
        strength = np.clip(1600 - 6500 * (evidence.ase - 0.2638), 600, 2900)
        error = 6500 * evidence.ase_sd / np.sqrt(evidence.eligible_plies)
        return _rounded(strength), _rounded(error)


class TimeClassFit(NamedTuple):
    ase_at_centre: float
    mean_rating: float
    rating_sd: float


@dataclass(frozen=True)
class Fitted:
    """ASE is normal around a line in the rating, and ratings are normal in each time class."""

    version: str
    pool: str
    engine: str
    nodes: int | None  # None for embedded evaluations
    sides: int
    ase_per_point: float
    game_variance: float
    ply_variance: float
    time_classes: dict[str, TimeClassFit]

    def estimate(self, evidence: Evidence, time_classes: pa.Array) -> tuple[Array, Array]:
        names, places = distinct(time_classes)
        fits = [self.time_classes.get(name, self.time_classes[ANY_CLASS]) for name in names]
        at_centre, mean, sd = np.reshape(fits, (-1, 3))[places].T[..., None]
        # The game's own sd plays no part: a clean game has a small one by luck.
        variance = self.game_variance + self.ply_variance / np.maximum(evidence.eligible_plies, 1)
        precision = self.ase_per_point**2 / variance
        ase = on_todays_scale(evidence.ase, evidence.centipawn_scale)
        unshrunk = CENTRE + (ase - at_centre) / self.ase_per_point
        combined = precision + sd**-2
        strength = mean + (unshrunk - mean) * precision / combined
        return _rounded(strength), _rounded(np.where(np.isnan(strength), np.nan, combined**-0.5))


Calibration = Pawnbook | Fitted


def calibration_json(versions: list[Fitted]) -> str:
    records = [
        asdict(fit) | {"time_classes": {name: c._asdict() for name, c in fit.time_classes.items()}}
        for fit in versions
    ]
    return json.dumps({"format_version": FORMAT_VERSION, "versions": records}, indent=2) + "\n"


def _read_version(record: dict[str, Any]) -> Fitted:
    classes = {name: TimeClassFit(**fit) for name, fit in record["time_classes"].items()}
    fit = replace(Fitted(**record), time_classes=classes)
    positive = [-fit.ase_per_point, fit.game_variance + fit.ply_variance, fit.nodes or 1]
    positive += [value for name in {ANY_CLASS, *classes} for value in classes[name]]
    if not all(0 < value < math.inf for value in positive):
        raise ValueError
    return fit


def read_calibrations(data: bytes) -> list[Fitted]:
    try:
        document = json.loads(data)
        if document["format_version"] > FORMAT_VERSION:
            raise CalibrationError("it was written by a later plyscore: upgrade this one")
        return [_read_version(record) for record in document["versions"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CalibrationError("it is not a strength-model.json") from None


def _distance(fit: Fitted, nodes: int | None) -> float:
    first, second = (min(budget or DEEP_NODES, DEEP_NODES) for budget in (fit.nodes, nodes))
    return max(first / second, second / first)


def _nearest(versions: list[Fitted], nodes: int | None) -> Fitted:
    return min(reversed(versions), key=lambda fit: _distance(fit, nodes))


def for_budget(versions: list[Fitted], nodes: int | None) -> Fitted:
    """The latest of the versions that were fitted nearest to this budget."""
    near = [fit for fit in versions if _distance(fit, nodes) <= _FARTHEST_BUDGET]
    if not near:
        raise CalibrationError("none of its versions was fitted near this engine setting")
    return _nearest(near, nodes)


def default_calibration(nodes: int | None) -> Fitted:
    versions = read_calibrations((files("strength") / "strength-model.json").read_bytes())
    return _nearest(versions, nodes)
