"""What a generation keeps in DRAM, and what is left to say of its steps' warnings."""

from collections.abc import Sequence
from dataclasses import replace

from trinity_sim.analysis.warnings import OF_PORTS_AND_SIZE
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.graph import Graph
from trinity_sim.readers.language.decoder import Decoder, cache_ports
from trinity_sim.results.footprint import Footprint, TensorFootprint
from trinity_sim.results.record import Table
from trinity_sim.results.run import Run


def cache_of(decoder: Decoder, step: Footprint) -> list[TensorFootprint]:
    inputs, outputs = ([port.name for port in ports] for ports in (step.inputs, step.outputs))
    names = cache_ports(decoder, inputs, outputs)
    return [port for port in (*step.inputs, *step.outputs) if port.name in names]


def dram_footprint(decoder: Decoder, steps: Sequence[Footprint]) -> dict[str, int]:
    """`steps` run from the prompt to a full cache, which has its whole size from the start."""
    prefill, last = steps[0].totals.dram_footprint, steps[-1].totals.dram_footprint
    return {
        "program": prefill["program"] + last["program"],
        "weights": max(prefill["weights"], last["weights"]),
        "cache": _cache_bytes(decoder, steps[-1]),
        "working": max(_working_bytes(decoder, step) for step in steps),
    }


def unrolled_memory(decoder: Decoder, graph: Graph, step: Run, whole: Run) -> Run:
    """A rolled step with a cache for every block, and the weights and program of a `whole` one."""
    trips = {name: op.trips for op in graph.ops for name in (*op.inputs, *op.outputs)}
    inputs, outputs = (
        Table(port for port in ports for _ in range(trips.get(port.name, 1)))
        for ports in (step.inputs, step.outputs)
    )
    unrolled = replace(step, inputs=inputs, outputs=outputs, diagnostics=())
    parts = dict(step.totals.dram_footprint)
    parts["outputs"] += _cache_bytes(decoder, unrolled) - _cache_bytes(decoder, step)
    parts |= {part: whole.totals.dram_footprint[part] for part in ("program", "weights")}
    return replace(unrolled, totals=replace(step.totals, dram_footprint=parts))


def shared_warnings(steps: Sequence[Footprint]) -> list[Diagnostic]:
    """Each as the first step has it, and none about one step's ports and size."""
    found: list[Diagnostic] = []
    for step in steps:
        said = {(each.template, each.subjects) for each in found}
        kept = (each for each in step.diagnostics if each.template not in OF_PORTS_AND_SIZE)
        found += (each for each in kept if (each.template, each.subjects) not in said)
    return found


def _cache_bytes(decoder: Decoder, step: Footprint) -> int:
    return sum(port.padded_bytes for port in cache_of(decoder, step))


def _working_bytes(decoder: Decoder, step: Footprint) -> int:
    """With a second copy of any cache that does not grow in place."""
    parts = step.totals.dram_footprint
    return max(0, parts["inputs"] + parts["outputs"] - _cache_bytes(decoder, step)) + parts["arena"]
