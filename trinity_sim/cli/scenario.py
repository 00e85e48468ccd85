"""`scenario`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import click

import trinity_sim
from trinity_sim.analysis.options import PRECISIONS
from trinity_sim.cli.formats import Paths, answer
from trinity_sim.cli.options import (
    MEASUREMENTS,
    compiler_options,
    confidence_option,
    exact_option,
    hardware_options,
    jobs_option,
    output_options,
    ranges_option,
)
from trinity_sim.cli.progress import progress_bars
from trinity_sim.results.scenario import StreamOutcome


@click.command()
@click.argument("file")
@hardware_options
@click.option("--duration", metavar="TIME", help="Replace the file's duration, as in 10min.")
@click.option("--seed", type=int, metavar="N", help="Replace the file's seed.")
@click.option(
    "--precision", type=click.Choice(PRECISIONS, case_sensitive=False),
    help="For the streams that give none.",
)  # fmt: skip
@compiler_options
@exact_option
@ranges_option
@confidence_option
@click.option("--advise", is_flag=True, help="Try some changes, and say which of them pass.")
@jobs_option
@click.option("--all", "full", is_flag=True, help="Also show the counts of requests.")
@click.option("--require-deadlines", is_flag=True, help="Exit with status 1 unless it passes.")
@output_options(
    json="the whole result as JSON",
    csv="the streams as CSV",
    html="a report as HTML",
    measurements=MEASUREMENTS,
)
def scenario(require_deadlines: bool, full: bool, paths: Paths, **request: Any) -> None:
    """Whether the streams in FILE meet their deadlines when they share the NPU."""
    with progress_bars() as draw:
        result = trinity_sim.scenario(**request, progress=partial(draw, "Requests"))
    answer(result, paths, _rows(result.streams), full=full, gate=require_deadlines)


def _rows(streams: Sequence[StreamOutcome]) -> Iterator[dict[str, Any]]:
    """A row has no room for lists."""
    for stream in streams:
        row = stream.to_dict() | {"epochs": len(stream.epochs)}
        yield {key: value for key, value in row.items() if key != "latency_percentiles_s"}
