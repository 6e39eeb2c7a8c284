"""The page of plots that `calibrate` writes."""

import base64

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plyscore.games.columns import floats
from plyscore.games.jit import Array
from plyscore.jobs.views.pages import render
from plyscore.jobs.views.plots import png, predicted_against_true
from plyscore.strength.calibration.sampling import BAND_WIDTH
from plyscore.strength.calibration.trend import Classes
from plyscore.strength.calibration.versions import Version
from plyscore.strength.fairplay.reference import Reference, observed

_LEAST_OF_A_POINT = 10


def _by_band(axes: Axes, ratings: Array, values: Array, label: str | None = None) -> None:
    """Means with their standard errors."""
    known = np.isfinite(values)
    ratings, values = ratings[known], values[known]
    bands = [ratings // BAND_WIDTH == band for band in np.unique(ratings // BAND_WIDTH)]
    points = [
        (ratings[rows].mean(), values[rows].mean(), values[rows].std() / rows.sum() ** 0.5)
        for rows in bands
        if rows.sum() >= _LEAST_OF_A_POINT
    ]
    if points:
        axes.errorbar(*np.transpose(points), marker="o", markersize=3, label=label)


def _ase_by_rating(sample: pa.Table) -> bytes:
    figure = Figure((5.6, 4.6), layout="constrained")
    axes, ratings, ase = figure.subplots(), floats(sample["elo"]), floats(sample["ase"])
    classes = Classes.of(sample["time_class"]).common() or {"all": np.ones(len(sample), bool)}
    for name, rows in classes.items():
        _by_band(axes, ratings[rows], ase[rows], name)
    axes.set(xlabel="Rating", ylabel="Mean ASE")
    if axes.containers:
        axes.legend()
    return png(figure)


def _residuals(reference: Reference, sample: pa.Table) -> bytes:
    figure = Figure((5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, norm in reference.norms.items():
        _by_band(axes, floats(sample["elo"]), norm.trend.z_scores(observed(sample, name)), name)
    axes.axhline(0, color="grey", linestyle="--")
    axes.set(xlabel="Rating", ylabel="Mean z-score of a game", ylim=(-1, 1))
    axes.legend(ncols=3, fontsize="small")
    return png(figure)


def calibration_page(versions: list[Version], sample: pa.Table, estimates: Array | None) -> bytes:
    plots, rated = {}, sample.filter(sample["ase"].is_valid())
    if estimates is not None:
        plots["ASE by rating, in the sample"] = _ase_by_rating(rated)
        plots["One game's strength, for held-out players"] = predicted_against_true(
            floats(rated["elo"]), estimates[0]
        )
    if reference := versions[-1].reference:
        plots["The sweep's reference: a good one is flat at 0"] = _residuals(reference, sample)
    encoded = {title: base64.b64encode(picture).decode() for title, picture in plots.items()}
    return render("calibration.html", versions=versions, plots=encoded)
