"""The whole line from a model to the record of its run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from trinity_sim.analysis.area import area_breakdown_mm2, area_mm2
from trinity_sim.analysis.blocks import block_timings
from trinity_sim.analysis.energy import energy_breakdown_j
from trinity_sim.analysis.execution import (
    Execution,
    compile_for,
    cycles_by_bound,
    execute,
    main_bound,
)
from trinity_sim.analysis.footprints import graph_footprint
from trinity_sim.analysis.layers import activities, group_spans, layer_timing, layer_timings
from trinity_sim.analysis.metadata import metadata_footprint, unavoidable_work
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.compiler.lower.workload import PlacedOp
from trinity_sim.diagnostics import warning
from trinity_sim.graph import Metadata, Op
from trinity_sim.hardware import Hardware
from trinity_sim.hardware.link import Link
from trinity_sim.machine import run_alone
from trinity_sim.program import Group, GroupTiming, Program
from trinity_sim.program.listing import listing
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.record import Table
from trinity_sim.results.run import LayerTiming, Run, Totals
from trinity_sim.work import Unit

_LOWER_BOUND = warning("Only metadata was given, so the time and the memory are lower bounds.")
_PRECISION_IGNORED = warning("Metadata keeps its declared types, so the precision changes nothing.")
_ONE_DEVICE = warning(
    "An inference is assumed to run on one device, whatever its batch, so further devices add only "
    "area and idle energy here. Raise dla.cores to split it, or use them in a scenario."
)
EXTRAPOLATED = warning(
    "A long loop never repeated exactly, and was continued at its average pace; "
    "--exact runs all of it."
)


def footprint_of(model: Model, hardware: Hardware, options: Options) -> Footprint:
    """The arena depends on the schedule, so a graph is compiled just as for a run."""
    if isinstance(model.content, Metadata):
        footprint = metadata_footprint(model, model.content, hardware)
        retypes = options.precision or options.weights or options.layer_precisions
        ignored = (_PRECISION_IGNORED,) if retypes else ()
        return replace(footprint, diagnostics=(*ignored, *footprint.diagnostics))
    return graph_footprint(model, compile_for(model.content, hardware, options))


def run_model(
    model: Model,
    hardware: Hardware,
    options: Options,
    execution: Execution | None = None,
    *,
    brief: bool = False,
) -> Run:
    """A `brief` run is for its totals: it lacks the timeline and the buffers on chip."""
    if isinstance(model.content, Metadata):
        footprint = footprint_of(model, hardware, options)
        footprint = replace(footprint, diagnostics=(_LOWER_BOUND, *footprint.diagnostics))
        resident_bytes = min(footprint.totals.weight_bytes, hardware.weights.resident)
        groups: Sequence[Group] = [unavoidable_work(footprint, hardware)]
        timings: Sequence[GroupTiming] = [run_alone(groups[0], hardware)]
        whole = PlacedOp(
            Op(model.content.name, "metadata", (), (), macs=model.content.macs), Unit.DLA
        )
        spans = group_spans(groups, timings)
        layers: Sequence[LayerTiming] = [
            layer_timing(whole, None, timings[0].layers[0], spans[0], 0, None, hardware)
        ]
    else:
        execution = execution or execute(model.content, hardware, options)
        footprint = graph_footprint(model, execution.compilation, brief=brief)
        groups, timings = execution.compilation.program.groups, execution.timings
        resident_bytes = execution.compilation.workload.resident_bytes
        spans = group_spans(groups, timings)
        layers = layer_timings(execution, spans)
    totals = _totals(footprint, layers, groups, timings, resident_bytes, hardware)
    diagnostics = footprint.diagnostics
    if totals.extrapolated:
        diagnostics += (EXTRAPOLATED,)
    if hardware.devices > 1:
        diagnostics += (_ONE_DEVICE,)
    return Run(
        **vars(replace(footprint, totals=totals, diagnostics=diagnostics)),
        schedule=options.schedule,
        options=options.given,
        layers=Table(layers),
        blocks=Table(block_timings(layers)),
        groups=Table(spans),
        rate=None,
        assumption=footprint.hardware.assumption,
        timeline=Table(() if brief else activities(groups, timings)),
        _listing=partial(listing, Program(tuple(groups)), [layer.name for layer in layers]),
    )


def _totals(
    footprint: Footprint,
    layers: Sequence[LayerTiming],
    groups: Sequence[Group],
    timings: Sequence[GroupTiming],
    resident_bytes: int,
    hardware: Hardware,
) -> Totals:
    cycles = max(1, sum(timing.cycles for timing in timings))
    latency_s = cycles / hardware.clock
    loading_s = resident_bytes / Link.of_weights(hardware).bytes_per_cycle / hardware.clock
    array_macs = sum(layer.executed_macs for layer in layers if layer.unit == "dla")
    energy_j = energy_breakdown_j(layers, groups, latency_s, hardware)
    return Totals(
        **vars(footprint.totals),
        executed_macs=sum(layer.executed_macs for layer in layers),
        cycles=cycles,
        latency_s=latency_s,
        first_latency_s=latency_s + loading_s,
        fps=footprint.model.batch / latency_s,
        mac_utilization=array_macs / (cycles * hardware.peak_macs_per_cycle),
        bound=main_bound(timings),
        cycles_by_bound=cycles_by_bound(timings),
        dram_read_bytes=sum(layer.dram_read_bytes for layer in layers),
        dram_write_bytes=sum(layer.dram_write_bytes for layer in layers),
        energy_j=sum(energy_j.values()),
        power_w=sum(energy_j.values()) / latency_s,
        energy_breakdown_j=energy_j,
        area_mm2=area_mm2(hardware),
        area_breakdown_mm2=area_breakdown_mm2(hardware),
        extrapolated=any(timing.extrapolated for timing in timings),
    )
