"""`generate`."""

from typing import Any

import click

from trinity_sim.cli.formats import Paths, answer
from trinity_sim.cli.options import (
    MEASUREMENTS,
    batch_option,
    confidence_option,
    dim_option,
    exact_option,
    graph_options,
    hardware_options,
    max_memory_option,
    output_options,
    ranges_option,
    token_options,
)
from trinity_sim.experiments.generation import api


@click.command()
@click.argument("model")
@hardware_options
@token_options
@batch_option
@dim_option
@graph_options
@exact_option
@ranges_option
@click.option("--target-tokens", metavar="N", help="Say whether it makes so many tokens a second.")
@max_memory_option
@confidence_option
@output_options(
    json="the whole result as JSON",
    csv="the simulated steps as CSV",
    html="a report",
    measurements=MEASUREMENTS,
)
def generate(paths: Paths, **request: Any) -> None:
    """The first token, tokens a second and memory of a language or speech MODEL.

    MODEL is a Hugging Face config.json, its folder, hf:OWNER/NAME, a built-in name, or an ONNX
    decoder with past keys and values.
    """
    result = api.generate(**request)
    answer(result, paths, result.steps, gate=request["max_memory"] is not None)
