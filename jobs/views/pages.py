"""Render HTML pages that need no other file and no network."""

from importlib.metadata import version
from typing import Any

import chess
import chess.svg
from jinja2 import Environment, PackageLoader, StrictUndefined

from plyscore.jobs.compiling import cache_folder
from plyscore.jobs.storage.locations import Location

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


def vega_script() -> str:
    """Return Vega-Lite as one script. It is kept on disk, since making it takes two seconds."""
    file = Location.of(cache_folder() / f"vega-{version('vl-convert-python')}.js")
    if not file.info():
        import vl_convert

        file.write(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode())
    return file.read().decode()


def render_with_charts(template: str, data: object, **values: Any) -> bytes:
    """Return a page whose scripts draw `data` as boards and Vega-Lite charts."""
    pieces = {symbol: chess.svg.piece(chess.Piece.from_symbol(symbol)) for symbol in "PNBRQKpnbrqk"}
    return render(template, data=data, vega=vega_script(), pieces=pieces, **values)
