"""`plan`."""

import sys
from typing import Any

import click

import trinity_sim
from trinity_sim.cli.formats import Paths, answer
from trinity_sim.cli.options import (
    MEASUREMENTS,
    confidence_option,
    exact_option,
    hardware_options,
    jobs_option,
    max_latency_option,
    max_memory_option,
    model_options,
    output_options,
    scheduler_option,
    token_options,
)
from trinity_sim.cli.output import check_paths
from trinity_sim.cli.progress import progress_bars, saying_how_to_resume
from trinity_sim.cli.sweep import axes
from trinity_sim.errors import TrinitySimError
from trinity_sim.results.maximize import LargestModel
from trinity_sim.study.runner import Progress


@click.command()
@click.argument("models", metavar="SCENARIO|MODEL...", nargs=-1, required=True)
@click.option("--target-fps", metavar="N", help="How fast each model must be.")
@click.option("--target-tokens", metavar="N", help="The same in tokens a second.")
@click.option("--max-area", metavar="AREA", help="A cap on the area, as in 12mm2.")
@click.option("--max-power", metavar="POWER", help="A cap on the peak power, as in 2.5W.")
@click.option(
    "--minimize", type=click.Choice(("area", "power"), case_sensitive=False), default="area",
    show_default=True, help="What the design takes least of. Power is the mean.",
)  # fmt: skip
@click.option(
    "--vary", multiple=True, metavar="KEY=A,B,C", callback=axes,
    help="Choose from these in place of the built-in designs; written as for sweep. Repeatable.",
)  # fmt: skip
@click.option(
    "--maximize", multiple=True, metavar="KEY=A,B,C", callback=axes,
    help="Keep the chip, and find the largest of these sizes that passes, as in dim.width=8..64:4. "
    "KEY may also be shape.INPUT, batch, prompt_tokens or streams.NAME.KEY.",
)  # fmt: skip
@max_latency_option
@max_memory_option
@confidence_option
@click.option(
    "--ranges/--no-ranges", "check_ranges", default=True, show_default=True,
    help="Without ranges, the single time decides.",
)  # fmt: skip
@click.option("--as-designed", is_flag=True, expose_value=False, help="A plan always is.")
@hardware_options
@model_options
@token_options
@exact_option
@jobs_option
@scheduler_option
@click.option("--store", metavar="DIR", help="Keep simulated designs here, and reuse them.")
@click.option("--all", "full", is_flag=True, help="Show every design that was tried.")
@click.option("--output", metavar="PATH", help="Write the design as a hardware file, if it passes.")
@output_options(
    json="the whole result as JSON",
    csv="the alternatives as CSV",
    html="the proposal",
    measurements=MEASUREMENTS,
)
def plan(
    output: str | None, maximize: dict[str, str], full: bool, paths: Paths, **request: Any
) -> None:
    """Find the smallest chip for a SCENARIO or each MODEL, or the largest model for a chip."""
    if maximize and output is not None:
        raise TrinitySimError("--maximize designs no chip to write. Leave out --output.")
    chip = [] if output is None else [output]
    steps: list[Progress] = []
    with progress_bars() as draw:

        def report(progress: Progress) -> None:
            if not progress.done:  # All is read by now, and nothing has run.
                check_paths([*chip, *paths.values()], generated=chip)
            steps.append(progress)
            draw(progress.stage.capitalize(), progress.done, progress.total)

        with saying_how_to_resume(request["store"]):
            result = trinity_sim.plan(**request, maximize=maximize or None, progress=report)
    if isinstance(result, LargestModel):
        answer(result, paths, result.sizes, full=full, gate=True)
        return
    if stored := steps[-1].stored:
        click.echo(f"Found {stored:,} of {steps[-1].done:,} trials in the store.", file=sys.stderr)
    files, note = [], ""
    if output is not None and result.toml:
        files.append((output, result.toml))
        note = f"Wrote {output}; pass it as --hardware, with --as-designed."
    elif output is not None:
        note = f"{output} was not written, since no design passes."
    answer(result, paths, result.alternatives, full=full, gate=True, other_files=files, note=note)
