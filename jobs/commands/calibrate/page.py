"""Render the page of figures and plots that `calibrate` writes."""

import base64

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

_LEAST_OF_A_POINT = 10


def _band_means(name: str, ratings: Array, values: Array) -> list[Spec]:
    """Return the mean and standard error of the values in each rating band that has enough."""
    known = np.isfinite(values)
    ratings, values = ratings[known], values[known]
    bands = [ratings // BAND_WIDTH == band for band in np.unique(ratings // BAND_WIDTH)]
    return [
        {
            "name": name,
            "rating": float(ratings[rows].mean()),
            "mean": float(values[rows].mean()),
            "error": float(values[rows].std() / rows.sum() ** 0.5),
        }
        for rows in bands
        if rows.sum() >= _LEAST_OF_A_POINT
    ]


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


def _ase_by_rating(sample: pa.Table) -> bytes:
    """Return a PNG of the mean ASE by rating, for each common time class."""
    ratings, ase = floats(sample["elo"]), floats(sample["ase"])
    classes = TimeClasses.of(sample["time_class"]).common() or {"all": np.ones(len(sample), bool)}
    points = []
    for name, rows in classes.items():
        points += _band_means(name, ratings[rows], ase[rows])
    return png(_lines(points, "Mean ASE"))


def _residuals(reference: Reference, sample: pa.Table) -> bytes:
    """Return a PNG of each signal's mean z-score by rating."""
    ratings, observations, points = floats(sample["elo"]), observed(sample), []
    for name, norm in reference.norms.items():
        points += _band_means(name, ratings, norm.trend.z_scores(observations[name]))
    zero = {"data": {"values": [{}]}, "mark": GUIDE, "encoding": {"y": {"datum": 0}}}
    return png({"layer": [_lines(points, "Mean z-score of a game", domain=[-1, 1]), zero]})


def calibration_page(versions: list[Version], sample: pa.Table, estimates: Array | None) -> bytes:
    """Return a page with every version's figures and the plots of the last one."""
    plots, rated = {}, sample.filter(sample["ase"].is_valid())
    if estimates is not None:
        plots["ASE by rating, in the sample"] = _ase_by_rating(rated)
        plots["One game's strength, for held-out players"] = predicted_against_true(
            todays_ratings(rated, "elo"), estimates[0], versions[-1].pool or "unknown pool"
        )
    if reference := versions[-1].reference:
        plots["The sweep's reference: a good one is flat at 0"] = _residuals(reference, sample)
    encoded = {title: base64.b64encode(picture).decode() for title, picture in plots.items()}
    return render("calibration.html", versions=versions, source_of=scores_source, plots=encoded)
