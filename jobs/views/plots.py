"""Draw plots as PNG images from Vega-Lite specifications."""

from typing import Any

import numpy as np

from plyscore.games.jit import Array

Spec = dict[str, Any]  # A Vega-Lite specification, or a part of one.

GUIDE: Spec = {"type": "rule", "color": "grey", "strokeDash": [6, 4], "strokeWidth": 1.5}

_CELLS_ACROSS = 50
_STYLE: Spec = {
    "font": "Liberation Sans",  # vl-convert ships this font, so the machine needs none.
    "padding": 12,
    "locale": {"number": {"decimal": ".", "thousands": "", "grouping": [3], "currency": ["", ""]}},
    "view": {"continuousWidth": 400, "continuousHeight": 320},
    "axis": {
        "gridColor": "#e9ecef",
        "labelFlush": False,
        "labelFontSize": 12,
        "tickCount": 7,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "legend": {
        "labelFontSize": 12,
        "labelLimit": 0,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
    },
}


def png(spec: Spec) -> bytes:
    """Return the PNG image of a specification whose data is inline."""
    import vl_convert

    return vl_convert.vegalite_to_png(spec | {"config": _STYLE}, scale=2, allowed_base_urls=[])


def axis(field: str, title: str, **scale: Any) -> Spec:
    """Return the encoding that puts a numeric field on a titled axis."""
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}


def error_by_ply(errors: dict[int, float], error_of_mean: float, scale: str) -> bytes:
    """Return a PNG of the model's error by plies seen, beside that of guessing the mean."""
    model = "the model, in games that long"
    guess = "guessing the mean, in all games"
    points = [{"ply": ply, "error": error, "of": model} for ply, error in errors.items()]
    line = {
        "data": {"values": points},
        "mark": {"type": "line", "point": {"size": 50}},
        "encoding": {"x": axis("ply", "Plies seen", zero=True)},
    }
    level = {"data": {"values": [{"error": error_of_mean, "of": guess}]}, "mark": GUIDE}
    colour = {
        "field": "of",
        "scale": {"domain": [model, guess], "range": ["#1d4ed8", "grey"]},
        "legend": {"title": None, "orient": "top", "symbolType": "stroke"},
    }
    encoding = {"y": axis("error", f"Mean absolute error ({scale})"), "color": colour}
    return png({"width": 480, "layer": [line, level], "encoding": encoding})


def predicted_against_true(truth: Array, ratings: Array, scale: str) -> bytes:
    """Return a PNG heat map of predicted ratings against true ones."""
    low = float(min(truth.min(), ratings.min())) - 50
    high = float(max(truth.max(), ratings.max())) + 50
    # The input can hold millions of games, so the library is given only the counts.
    edges = np.linspace(low, high, _CELLS_ACROSS + 1)
    counts, _, _ = np.histogram2d(truth.ravel(), ratings.ravel(), (edges, edges))
    cells = [
        {"x": edges[x], "x2": edges[x + 1], "y": edges[y], "y2": edges[y + 1], "n": counts[x, y]}
        for x, y in np.argwhere(counts)
    ]
    colour = {
        "field": "n",
        "type": "quantitative",
        "scale": {"scheme": "viridis", "zero": True},
        "legend": {"title": "Count", "format": "d", "tickMinStep": 1, "gradientLength": 300},
    }
    # The cells overlap a little, because smoothing would leave pale seams between them.
    heat = {
        "data": {"values": cells},
        "mark": {"type": "rect", "x2Offset": 0.5, "y2Offset": -0.5},
        "encoding": {"color": colour},
    }
    diagonal = {"data": {"values": [{"x": low, "x2": high, "y": low, "y2": high}]}, "mark": GUIDE}
    bounds = {"domain": [low, high], "nice": False, "zero": False}
    encoding = {
        "x": axis("x", f"True rating ({scale})", **bounds),
        "y": axis("y", f"Predicted rating ({scale})", **bounds),
        "x2": {"field": "x2"},
        "y2": {"field": "y2"},
    }
    return png({"width": 340, "height": 340, "layer": [heat, diagonal], "encoding": encoding})
