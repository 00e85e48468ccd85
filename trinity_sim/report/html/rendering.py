"""Fills the templates. Whatever is not a plot is escaped."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from trinity_sim.report.html.records import hardware_rows
from trinity_sim.report.plots.svg import to_svg
from trinity_sim.report.words import printable
from trinity_sim.version import __version__


def _visible(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **values: object) -> str:
    numbers = itertools.count()

    def svg(draw: Callable[[Any], Any]) -> Markup:
        return Markup(to_svg(draw, f"plot {next(numbers)}"))

    return _TEMPLATES.get_template(template).render(
        values, svg=svg, hardware_rows=hardware_rows, version=__version__
    )
