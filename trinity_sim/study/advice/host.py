"""Keep an operator that falls back to the host on the device."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from trinity_sim.document.words import counted, percent
from trinity_sim.graph import Op, Opcode
from trinity_sim.results.run import Run
from trinity_sim.study.advice.proposal import Proposal, Variant
from trinity_sim.work import Unit

_MOST_KINDS = 2


def device_operators(variant: Variant, run: Run) -> Iterator[Proposal]:
    if variant.hardware.unit_for(Opcode.MOVE) is Unit.HOST:
        return
    # A copy is no fair stand-in for a layer with MACs.
    on_host = [layer for layer in run.layers if layer.unit == "host" and not layer.macs]
    cycles: Counter[str] = Counter()
    for layer in on_host:
        cycles[layer.op] += layer.cycles
    for kind, kind_cycles in cycles.most_common(_MOST_KINDS):
        layers = [layer for layer in on_host if layer.op == kind]
        names, graph = {layer.name for layer in layers}, variant.graph
        ops = tuple(_copy(op) if op.name in names else op for op in graph.ops)
        yield Proposal(
            "host",
            f"Replace {kind} ({counted(len(layers), 'layer')}) by operators of the device.",
            f"It falls back to the host, since {layers[0].host_reason}, and takes "
            f"{percent(kind_cycles, run.totals.cycles)} of the time. The saving is for a "
            "replacement that costs only a copy of its operands on the device.",
            variant._replace(graph=replace(graph, ops=ops)),
        )


def _copy(op: Op) -> Op:
    """Reads all of the operator's inputs and writes its results, whatever their shapes."""
    return Op(op.name, "expand", op.inputs, op.outputs) if op.inputs else op
