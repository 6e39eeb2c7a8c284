"""Render HTML pages that need no other file and no network."""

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
    """Return the page that a template makes of the values, which are escaped."""
    return _TEMPLATES.get_template(template).render(values).encode()


def render_with_charts(template: str, data: object, **values: Any) -> bytes:
    """Return a page whose scripts draw `data` as boards and Vega-Lite charts."""
    import vl_convert

    vega = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    pieces = {symbol: chess.svg.piece(chess.Piece.from_symbol(symbol)) for symbol in "PNBRQKpnbrqk"}
    return render(template, data=data, vega=vega, pieces=pieces, **values)
