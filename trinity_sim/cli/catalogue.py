"""`models` and `hardware`: what is built in."""

from collections.abc import Mapping

import click

from trinity_sim import catalogue
from trinity_sim.cli.formats import Paths, rendered
from trinity_sim.cli.options import output_options, set_option
from trinity_sim.cli.output import deliver
from trinity_sim.hardware import DEFAULT_HARDWARE, load_hardware, to_toml
from trinity_sim.readers import model_bytes
from trinity_sim.report import to_text
from trinity_sim.report.hardware import catalogue_text
from trinity_sim.results.record import SCHEMA_VERSION

_outputs = output_options(json="the list as JSON", csv="the list as CSV")


@click.command()
@click.option(
    "--toml",
    metavar="NAME",
    type=click.Choice([*catalogue.list_models(), *catalogue.list_models(language=True)]),
    help="Print one model's description or configuration, to copy and edit.",
)
@_outputs
def models(toml: str | None, paths: Paths) -> None:
    """List the built-in models for run, and the language models for generate."""
    lists = {
        "models": catalogue.list_models(),
        "language_models": catalogue.list_models(language=True),
    }
    text = model_bytes(toml)[1].decode().removesuffix("\n") if toml else None
    _deliver_lists(lists, paths, text)


@click.command()
@click.argument("name", required=False)
@set_option
@click.option("--toml", is_flag=True, help="Print a hardware file to edit.")
@_outputs
def hardware(name: str | None, overrides: dict[str, str], toml: bool, paths: Paths) -> None:
    """List the presets, or show each parameter of NAME, a preset or a file, with its origin."""
    if not (name or overrides or toml):
        _deliver_lists({"hardware": catalogue.list_hardware()}, paths)
        return
    design = load_hardware(name or DEFAULT_HARDWARE, overrides)
    info = catalogue.describe_hardware(design)
    rows = (
        {"key": key, "value": p.text, "origin": p.origin, "range": p.range_text, "source": p.source}
        for key, p in info.parameters.items()
    )
    deliver(
        to_toml(design).rstrip() if toml else to_text(info),
        rendered(paths, {"schema_version": SCHEMA_VERSION, **info.to_dict()}, rows),
    )


def _deliver_lists(
    lists: Mapping[str, Mapping[str, str]], paths: Paths, shown: str | None = None
) -> None:
    """CSV holds the first list. `shown` is printed in place of the lists."""
    rows = {
        kind: [{"name": name, "description": text} for name, text in entries.items()]
        for kind, entries in lists.items()
    }
    titled = {kind.replace("_", " "): entries for kind, entries in lists.items()}
    deliver(
        shown or catalogue_text(titled),
        rendered(paths, {"schema_version": SCHEMA_VERSION, **rows}, next(iter(rows.values()))),
    )
