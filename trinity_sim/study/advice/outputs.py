"""Return an output before the last rearrangements multiply its padding.

conv -> 540x960x4 -> depth_to_space -> 1080x1920x1      becomes      conv -> 540x960x4
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trinity_sim.document.words import counted, percent, shape, shorten
from trinity_sim.graph import OPERATORS, Family, Op
from trinity_sim.passes.remove_dead_nodes import remove_dead_nodes
from trinity_sim.results.run import Run
from trinity_sim.study.advice.proposal import Proposal, Variant

_LIGHT_WORK = (Family.MOVEMENT, Family.VIEW, Family.ELEMENTWISE)


def earlier_outputs(variant: Variant, run: Run) -> Iterator[Proposal]:
    graph = variant.graph
    producers = {name: op for op in graph.ops for name in op.outputs}
    tails = {name: tail for name in graph.outputs if (tail := _tail(name, producers, variant))}
    if not tails:
        return
    sources = {name: tail[0].inputs[0] for name, tail in tails.items()}
    outputs = tuple(dict.fromkeys(sources.get(name, name) for name in graph.outputs))
    ports = dict(zip(graph.outputs, run.outputs, strict=True))
    worst = max(tails, key=lambda name: ports[name].padded_bytes)
    port, source = ports[worst], graph.tensors[sources[worst]]
    steps = " and ".join(dict.fromkeys(op.kind for op in tails[worst]))
    others = f", and {counted(len(tails) - 1, 'more output')} likewise" if len(tails) > 1 else ""
    yield Proposal(
        "output",
        f'Return "{shorten(port.name, 40)}" as {shape(source.shape)}, before its {steps}{others}.',
        f"It is {percent(port.padding_bytes, port.padded_bytes)} padding: {port.padding_reason}. "
        "The application then takes over that work, and its time is not counted.",
        variant._replace(graph=remove_dead_nodes(replace(graph, outputs=outputs))),
    )


def _tail(output: str, producers: Mapping[str, Op], variant: Variant) -> list[Op]:
    """The last operators, back to where the result is smallest on the device."""
    tensors = variant.graph.tensors

    def padded_elements(name: str) -> int:
        *pixels, depth = tensors[name].nhwc
        return math.prod(pixels) * variant.hardware.layout.padded_depth(depth)

    chain: list[Op] = []
    best: list[Op] = []
    name, least = output, padded_elements(output)
    while (op := producers.get(name)) and OPERATORS[op.kind].family in _LIGHT_WORK:
        name = op.inputs[0]
        if name not in producers or not all(tensors[n].is_constant for n in op.inputs[1:]):
            break
        chain.insert(0, op)
        if padded_elements(name) < least:
            best, least = list(chain), padded_elements(name)
    return best
