"""`sensitivity`."""

from typing import Any

import click

from trinity_sim.cli.formats import Paths, rendered
from trinity_sim.cli.options import hardware_options, model_options, output_options
from trinity_sim.cli.output import deliver
from trinity_sim.planning import sensitivity as planning
from trinity_sim.report.text.sensitivity import sensitivity_text


@click.command()
@click.argument("model")
@hardware_options
@model_options
@click.option(
    "--hold", multiple=True, metavar="KEY,...",
    help="Keep these figures as they are, as --set does. Repeatable.",
)  # fmt: skip
@output_options(json="the whole result as JSON", csv="the figures as CSV", html="a report")
def sensitivity(paths: Paths, **request: Any) -> None:
    """How far the assumed figures can move the latency and the memory of MODEL."""
    result = planning.sensitivity(**request)
    deliver(
        sensitivity_text(result),
        rendered(paths, result, result.figures),
        warnings=result.warnings,
    )
