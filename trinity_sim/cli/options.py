"""Options that several commands share. Their names are those of the functions' arguments."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from trinity_sim.analysis.options import AIMS, PRECISIONS, SCHEDULES
from trinity_sim.cli.output import check_paths
from trinity_sim.errors import TrinitySimError
from trinity_sim.hardware import DEFAULT_HARDWARE
from trinity_sim.units import is_bare

_DOUBTFUL_S = 0.1  # From here, a bare budget is as likely meant in ms.

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def pairs(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """A repeated KEY=VALUE option. A tensor's name may itself hold an equals sign."""
    found = {}
    for text in texts:
        key, _, value = text.rpartition("=")
        if not key.strip():
            raise TrinitySimError(f'{param.opts[0]} "{text}" has no key. Write {param.metavar}.')
        found[key.strip()] = value.strip()
    return found


def time_budget(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """From 1 up, a number without a unit is refused where it is read."""
    if text and is_bare(text) and _DOUBTFUL_S <= float(text) < 1:
        click.echo(f"Warning: {param.opts[0]} {text} has no unit, so it is in seconds.", err=True)
    return text


set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=pairs,
    help="Override one hardware parameter, as in dla.buffer=1MiB. Repeatable.",
)
hardware_options = together(
    click.option(
        "--hardware",
        default=DEFAULT_HARDWARE,
        show_default=True,
        metavar="NAME|FILE",
        help="A preset or a hardware file.",
    ),
    set_option,
)
dim_option = click.option(
    "--dim",
    "dims",
    multiple=True,
    metavar="NAME=N",
    callback=pairs,
    help="Give a named dimension its size. Repeatable.",
)
batch_option = click.option("--batch", type=int, metavar="N", help="Items in one inference.")
compiler_options = together(
    click.option(
        "--weights",
        metavar="int8|int4|int4/BLOCK",
        help="How weights are stored. With BLOCK, each so many share a 16-bit scale.",
    ),
    click.option(
        "--schedule",
        type=click.Choice(SCHEDULES, case_sensitive=False),
        default="fused",
        show_default=True,
        help="layerwise sends every layer's result through DRAM.",
    ),
    click.option(
        "--optimize",
        type=click.Choice(AIMS, case_sensitive=False),
        default="latency",
        show_default=True,
        help="What the schedule is chosen for.",
    ),
)
graph_options = together(
    click.option(
        "--precision",
        type=click.Choice(PRECISIONS, case_sensitive=False),
        help="What floats become; int8 by default. It retypes quantised tensors too.",
    ),
    click.option(
        "--layer-precision",
        "layer_precisions",
        multiple=True,
        metavar="PATTERN=int16",
        callback=pairs,
        help="The precision of the layers whose module or name matches a glob. Repeatable.",
    ),
    compiler_options,
    click.option(
        "--no-pass",
        "skip_passes",
        multiple=True,
        metavar="NAME",
        help="Leave out a graph rewrite, to see what it is worth. Repeatable.",
    ),
)
token_options = together(
    click.option("--prompt-tokens", type=int, metavar="N", help="The prompt; 128 by default."),
    click.option("--new-tokens", type=int, metavar="N", help="Tokens to generate; 64 by default."),
    click.option(
        "--cache-precision",
        type=click.Choice(PRECISIONS, case_sensitive=False),
        help="The type of keys and values; by default that of the activations.",
    ),
)
model_options = together(
    click.option(
        "--shape",
        "shapes",
        multiple=True,
        metavar="INPUT=1x3x320x320",
        callback=pairs,
        help="Resize an input, in the model's own axis order. Repeatable.",
    ),
    dim_option,
    batch_option,
    click.option("--signature", metavar="NAME", help="Which signature of a TFLite file to read."),
    click.option(
        "--trips", type=int, metavar="N", help="How often the loops run that depend on the data."
    ),
    click.option(
        "--depth-axis",
        "depth_axes",
        multiple=True,
        metavar="TENSOR=AXIS",
        callback=pairs,
        help="Say which axis of an input or output is its depth, from 0. Repeatable.",
    ),
    graph_options,
)
exact_option = click.option(
    "--exact", is_flag=True, help="Run every command, with no steady-state shortcut."
)
ranges_option = together(
    click.option(
        "--ranges/--no-ranges", "check_ranges", default=True, show_default=True,
        help="Give each time's range over the assumed parameters, and the chance of passing.",
    ),
    click.option(
        "--as-designed", is_flag=True,
        help="The chip is your own design: its array, clock, memories, layout and mapping are "
        "not in doubt.",
    ),
)  # fmt: skip
confidence_option = click.option(
    "--confidence", metavar="P", help="The least chance of passing that passes; 0.9 by default."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
jobs_option = click.option(
    "--jobs", type=int, metavar="N", help="Processes to use; by default one a core."
)
max_latency_option = click.option(
    "--max-latency", metavar="TIME", callback=time_budget,
    help="A budget for the latency, as in 16ms.",
)  # fmt: skip
max_memory_option = click.option(
    "--max-memory", metavar="SIZE", help="A budget for the DRAM footprint, as in 16MiB."
)
MEASUREMENTS = "a .csv of cases to time, which would narrow the range, and each as an ONNX file"


def output_options(**formats: str) -> Callable[[F], F]:
    """`--json PATH` and its like, from each format's name and what it holds.

    The command gets those that were given as `paths`, by format.
    """

    def collect(ctx: click.Context, param: click.Parameter, path: str | None) -> None:
        paths = ctx.params.setdefault("paths", {})
        if path is not None:
            paths[param.name] = path
            check_paths(paths.values())

    return together(
        *(
            click.option(
                f"--{name}",
                metavar="PATH",
                callback=collect,
                expose_value=False,
                help=f"Write {holds}; - is standard output.",
            )
            for name, holds in formats.items()
        )
    )
