"""Self-contained HTML. Everything that a template is given is escaped."""

from importlib.resources import files
from typing import Any

import chess
import chess.svg
from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("plyscore.jobs.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode()


def render_with_charts(template: str, data: object, **values: Any) -> bytes:
    """For a page whose scripts draw `data` with Plotly, on python-chess's pieces."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    pieces = {symbol: chess.svg.piece(chess.Piece.from_symbol(symbol)) for symbol in "PNBRQKpnbrqk"}
    return render(template, data=data, plotly=plotly, pieces=pieces, **values)
