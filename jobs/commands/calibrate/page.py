"""Render the page of figures and plots that `calibrate` writes."""

import base64
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.games.pools import todays_ratings
from plyscore.jobs.views.annotations import scores_source
from plyscore.jobs.views.pages import render
from plyscore.jobs.views.plots import GUIDE, Spec, axis, png, predicted_against_true
from plyscore.strength.calibration.references import Reference
from plyscore.strength.calibration.sampling import BAND_WIDTH
from plyscore.strength.calibration.trend import TimeClasses
from plyscore.strength.calibration.versions import Version
from plyscore.strength.fairplay.reference import observed

_LEAST_OF_A_POINT = 10  # sides
_LARGEST_MEAN_Z = 1  # the reference's plot ends here


class _Words(NamedTuple):
    name: str
    meaning: str


_MEASURES = {
    "hard_moves": _Words("Hard moves", "finding the engine's move where it is hard to find"),
    "network": _Words("Own rating", "the rating that the side's own moves suggest"),
    "engine_style": _Words("Engine style", "how much the moves look like an engine's"),
    "results": _Words(
        "Results", "the points scored, beyond what the two ratings lead one to expect"
    ),
    "even_times": _Words("Even times", "how little the time spent varies from move to move"),
    "blind_times": _Words("Blind times", "taking as long over easy moves as over the others"),
}


class _Plot(NamedTuple):
    title: str
    explanation: str
    picture: bytes  # a PNG
    key: Mapping[str, str] = {}  # the meaning of each name in the legend

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.picture).decode()}"


def _band_means(name: str, ratings: Array, values: Array) -> list[Spec]:
    """Return the mean and standard error of the values in each rating band that has enough."""
    bands = ratings // BAND_WIDTH
    points = []
    for band in np.unique(bands):
        rows = (bands == band) & np.isfinite(values)
        if rows.sum() >= _LEAST_OF_A_POINT:
            point = {
                "name": name,
                "rating": float(ratings[rows].mean()),
                "mean": float(values[rows].mean()),
                "error": float(values[rows].std() / np.sqrt(rows.sum())),
            }
            points.append(point)
    return points


def _lines(points: list[Spec], title: str, **scale: object) -> Spec:
    """Return a chart of band means, with a line for each name and a bar for each error."""
    scheme = "tableau10" if len({point["name"] for point in points}) <= 10 else "category20"
    # A small sample can fill no band, and an empty legend makes the library fail.
    legend = {"title": None} if points else None
    return {
        "data": {"values": points},
        "encoding": {
            "x": axis("rating", "Rating", zero=False),
            "y": axis("mean", title, zero=False, **scale),
            "color": {"field": "name", "legend": legend, "sort": None, "scale": {"scheme": scheme}},
        },
        "layer": [
            {
                "mark": {"type": "errorbar", "clip": True},
                "encoding": {"yError": {"field": "error"}},
            },
            {"mark": {"type": "line", "clip": True, "point": {"clip": True}}},
        ],
    }


def _about_the_points(points: list[Spec]) -> str:
    if not points:
        return (
            f"The plot is empty, as no band of {BAND_WIDTH} rating points has "
            f"{_LEAST_OF_A_POINT} sides."
        )
    return (
        f"Each point is the mean of the sides in a band of {BAND_WIDTH} rating points, and its bar "
        "is one standard error each way."
    )


def _errors_plot(sample: pa.Table) -> _Plot:
    ratings = floats(sample["elo"])
    ase = floats(sample["ase"])
    classes = TimeClasses.of(sample["time_class"]).common() or {"all": np.ones(len(sample), bool)}
    points = []
    for name, rows in classes.items():
        points += _band_means(name, ratings[rows], ase[rows])
    return _Plot(
        "Do better players make smaller errors?",
        "ASE, the average scaled error, is the usual size of a side's errors as the engine sees "
        f"them. {_about_the_points(points)} Each line should fall from left to right. The "
        "steeper it is, the more one game says about a rating.",
        png(_lines(points, "Mean ASE")),
    )


def _strengths_plot(sample: pa.Table, strengths: Array, pool: str | None) -> _Plot:
    return _Plot(
        "How near is one game's strength to the true rating?",
        "Each side is placed by its player's rating, and by the strength that a fit without that "
        "player gave it. Lighter cells hold more sides. Perfect estimates would lie on the dashed "
        "line. One game says little, so expect a wide cloud that rises less steeply than the "
        "line. A level cloud would mean that the strength says nothing.",
        predicted_against_true(todays_ratings(sample, "elo"), strengths, pool or "unknown pool"),
    )


def _reference_plot(reference: Reference, sample: pa.Table) -> _Plot:
    ratings = floats(sample["elo"])
    observations = observed(sample)
    points = []
    for measure, norm in reference.norms.items():
        z_scores = norm.trend.z_scores(observations[measure])
        points += _band_means(_MEASURES[measure].name, ratings, z_scores)
    lines = _lines(points, "Mean z-score of a game", domain=[-_LARGEST_MEAN_Z, _LARGEST_MEAN_Z])
    zero = {"data": {"values": [{}]}, "mark": GUIDE, "encoding": {"y": {"datum": 0}}}
    return _Plot(
        "Is the sweep's reference fair at every rating?",
        "The sweep turns each measure of a game into a z-score: how many standard deviations it "
        f"is above the reference for that rating. {_about_the_points(points)} Every line should "
        "stay near 0, within about two bars. Where one is clearly above, honest players of that "
        "rating look more suspicious than they should. Where it is below, help is easier to miss.",
        png({"layer": [lines, zero]}),
        key=dict(_MEASURES[measure] for measure in reference.norms),
    )


def calibration_page(versions: list[Version], sample: pa.Table, estimates: Array | None) -> bytes:
    """Return a page with every version's figures and the plots of the last one.

    `estimates` are those of `held_out_estimates`, for the sides of the sample that have an ASE.
    """
    latest = versions[-1]
    plots = []
    if estimates is not None:
        with_ase = sample.filter(sample["ase"].is_valid())
        plots.append(_errors_plot(with_ase))
        plots.append(_strengths_plot(with_ase, estimates[0], latest.pool))
    if latest.reference:
        plots.append(_reference_plot(latest.reference, sample))
    return render("calibration.html", versions=versions, source_of=scores_source, plots=plots)
