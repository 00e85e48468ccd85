"""`compare` and `calibrate`."""

from functools import partial
from typing import Any

import click

import trinity_sim
from trinity_sim.cli.formats import Paths, answer
from trinity_sim.cli.options import hardware_options, output_options, ranges_option
from trinity_sim.cli.output import check_paths
from trinity_sim.cli.progress import progress_bars
from trinity_sim.errors import TrinitySimError


@click.command()
@click.argument("measurements")
@hardware_options
@ranges_option
@output_options(json="the whole result as JSON", csv="the cases as CSV", html="a report")
def compare(paths: Paths, **request: Any) -> None:
    """Predicted times beside those in MEASUREMENTS, a CSV file."""
    result = trinity_sim.compare(**request)
    answer(result, paths, result.cases)


@click.command()
@click.argument("measurements")
@click.argument("more_keys", nargs=-1, metavar="[--fit KEY...] --output FILE")
@click.option(
    "--fit", multiple=True, metavar="KEY...",
    help="The parameters to fit, as in dram.bandwidth cp.layer_overhead. "
    "By default, all that are assumed.",
)  # fmt: skip
@click.option("--output", required=True, metavar="FILE", help="The hardware file to write.")
@click.option("--folds", default=5, show_default=True, metavar="N", help="For cross-validation.")
@hardware_options
@output_options(json="the whole result as JSON", csv="the cases as CSV")
def calibrate(
    fit: tuple[str, ...],
    more_keys: tuple[str, ...],
    output: str,
    paths: Paths,
    **request: Any,
) -> None:
    """Fit hardware parameters to MEASUREMENTS, and write a hardware file."""
    if more_keys and not fit:
        raise TrinitySimError(
            f'"{more_keys[0]}" is one argument too many. Give one file, and parameters after --fit.'
        )
    check_paths([output, *paths.values()], generated=[output])
    with progress_bars() as draw:
        progress = partial(draw, "Calibrating")
        result = trinity_sim.calibrate(fit=fit + more_keys or None, progress=progress, **request)
    note = f"Wrote {output}; pass it as --hardware."
    answer(result, paths, result.cases, other_files=[(output, result.toml)], note=note)
