"""`scenario`."""

from typing import Any

import click

from trinity_sim.analysis.options import PRECISIONS, Options
from trinity_sim.cli.formats import Paths, rendered
from trinity_sim.cli.options import (
    exact_option,
    hardware_options,
    optimize_option,
    output_options,
    schedule_option,
    weights_option,
)
from trinity_sim.cli.output import deliver
from trinity_sim.cli.progress import progress_bar
from trinity_sim.hardware import load_hardware
from trinity_sim.report.text.scenario import scenario_text
from trinity_sim.results.scenario import StreamOutcome
from trinity_sim.scenarios.api import load_scenario, run_scenario


@click.command()
@click.argument("file")
@hardware_options
@click.option("--duration", metavar="TIME", help="Replace the file's duration, as in 10min.")
@click.option("--seed", type=int, metavar="N", help="Replace the file's seed.")
@click.option(
    "--precision", type=click.Choice(PRECISIONS, case_sensitive=False),
    help="For the streams that give none.",
)  # fmt: skip
@weights_option
@schedule_option
@optimize_option
@exact_option
@click.option(
    "--require-deadlines", is_flag=True,
    help="Exit with status 1 if a request is missed, cancelled or dropped, the pool overflows "
    "or the NPU is overloaded.",
)  # fmt: skip
@output_options(json="the whole result as JSON", csv="the streams as CSV", html="a report as HTML")
def scenario(
    file: str,
    hardware: str,
    overrides: dict[str, str],
    duration: str | None,
    seed: int | None,
    require_deadlines: bool,
    paths: Paths,
    **options: Any,
) -> None:
    """Whether the streams in FILE meet their deadlines when they share the NPU."""
    design, workload = load_hardware(hardware, overrides), load_scenario(file, duration, seed)
    with progress_bar("Simulating") as progress:
        result = run_scenario(workload, design, Options(**options), progress)
    deliver(
        scenario_text(result),
        rendered(paths, result, map(_row, result.streams)),
        warnings=result.warnings,
        breaches=result.failures if require_deadlines else (),
    )


def _row(stream: StreamOutcome) -> dict[str, Any]:
    row = stream.to_dict() | {"epochs": len(stream.epochs)}
    del row["latency_percentiles_s"]
    return row
