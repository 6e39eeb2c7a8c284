"""Render HTML pages that need no other file and no network."""

import base64
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from plyscore.jobs.compiling import cache_folder
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.estimates import MEANINGS
from plyscore.jobs.views.marks import MISTAKES

_TEMPLATES = Environment(
    loader=PackageLoader("plyscore.jobs.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def signed(number: float) -> str:
    """Return a whole number with its sign. One that rounds to zero has none."""
    whole = round(number)
    return f"{whole:+}" if whole else "0"


_TEMPLATES.filters["signed"] = signed
_TEMPLATES.filters["grouped"] = "{:,}".format


def render(template: str, **values: Any) -> bytes:
    """Return the page that a template makes of the values, which are escaped."""
    return _TEMPLATES.get_template(template).render(values).encode()


@cache
def vega_script() -> str:
    """Return Vega-Lite as one script. It is kept on disk, since making it takes two seconds."""
    file = Location.of(cache_folder() / f"vega-{version('vl-convert-python')}.js")
    if not file.info():
        import vl_convert

        file.write(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode())
    return file.read().decode()


@cache
def _chessground() -> dict[str, str]:
    """Return Lichess's board as a module's address and a style sheet. Its files are unchanged."""
    folder = files(__package__) / "templates"
    script = (folder / "chessground.min.js").read_bytes()
    styles = (folder / f"chessground.{name}.css" for name in ("base", "brown", "cburnett"))
    return {
        "module": f"data:text/javascript;base64,{base64.b64encode(script).decode()}",
        "style": "".join(file.read_text("utf-8") for file in styles),
    }


def render_with_charts(template: str, data: object, **values: Any) -> bytes:
    """Return a page whose scripts draw `data` as boards and Vega-Lite charts."""
    libraries = {"vega": vega_script(), "chessground": _chessground()}
    meanings = MEANINGS | {mark.plural: mark.meaning for mark in MISTAKES}
    return render(template, data=data, meanings=meanings, **libraries, **values)
