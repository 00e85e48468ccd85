"""Fills the templates. Everything but our own scripts and styles is escaped."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from trinity_sim.report.html.layout import Layout
from trinity_sim.report.html.records import hardware_rows
from trinity_sim.report.html.warnings import merged
from trinity_sim.report.words import printable
from trinity_sim.version import __version__

_FOLDER = Path(__file__).with_name("templates")
_SCRIPTS = ("tables.js", "tips.js", "zoom.js")


def _visible(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value), keep="\n") if is_text else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals.update(
    layout_of=Layout, hardware_rows=hardware_rows, merged=merged, version=__version__
)
_TEMPLATES.filters["kind"] = lambda value: type(value).__name__


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def scripts() -> dict[str, Markup]:
    """By their hashes, with which a page forbids every other script."""
    texts = [(_FOLDER / name).read_text("utf-8") for name in _SCRIPTS]
    return {
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(): Markup(text)
        for text in texts
    }
