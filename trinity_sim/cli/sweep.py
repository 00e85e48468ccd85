"""`sweep`."""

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
    model_options,
    output_options,
    ranges_option,
    scheduler_option,
    token_options,
)
from trinity_sim.cli.output import check_paths
from trinity_sim.cli.progress import progress_bars, saying_how_to_resume
from trinity_sim.errors import TrinitySimError
from trinity_sim.study.runner import Progress
from trinity_sim.study.sweep.axes import OTHER_KEYS


def axes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    axes = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if key in axes:
            raise TrinitySimError(f"{key} is varied twice. Give all its values in one --vary.")
        axes[key] = values
    return axes


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--vary", multiple=True, metavar="KEY=A,B,C", callback=axes,
    help=f"A hardware key, {', '.join(OTHER_KEYS)}, dim.NAME, shape.INPUT or streams.NAME.KEY; "
    "and its values: a list, LOW..HIGH:STEP or LOW..HIGH:x2. KEY+KEY moves two keys together. "
    "Repeatable.",
)  # fmt: skip
@click.option("--target-fps", metavar="N", help="Recommend the smallest design that is this fast.")
@click.option("--target-tokens", metavar="N", help="The same in tokens a second.")
@confidence_option
@ranges_option
@hardware_options
@model_options
@token_options
@exact_option
@jobs_option
@scheduler_option
@click.option("--store", metavar="DIR", help="Keep finished points here, and reuse them.")
@click.option("--all", "all_points", is_flag=True, help="Show every point of a large sweep.")
@output_options(
    json="the whole result as JSON",
    csv="the points as CSV",
    html="a report",
    measurements=MEASUREMENTS,
)
def sweep(all_points: bool, paths: Paths, **request: Any) -> None:
    """Run each MODEL, or each scenario file, on many designs, and find which is enough."""
    with progress_bars() as draw:

        def report(progress: Progress) -> None:
            stage, done, total, stored = progress
            if stage == "points" and done == stored:
                check_paths(paths.values())  # All is read by now, and nothing has run.
                if stored:
                    click.echo(
                        f"Found {stored:,} of {total:,} points in the store.", file=sys.stderr
                    )
            draw(stage.capitalize(), done, total)

        with saying_how_to_resume(request["store"]):
            result = trinity_sim.sweep(**request, progress=report)
    answer(result, paths, result.points, full=all_points)
