"""A model's time under each draw, from a few schedules that are priced again and again."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from trinity_sim.analysis.execution import Execution, execute
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.ranges.draws import SCHEDULE_KEYS, SIZE_KEYS, Draw
from trinity_sim.analysis.ranges.spread import Vector
from trinity_sim.compiler.repricing import Repricer
from trinity_sim.errors import CompileError
from trinity_sim.graph import Graph
from trinity_sim.graph.rules.transformer import Attention
from trinity_sim.hardware import Hardware, Value
from trinity_sim.work import Unit

_NEGLIGIBLE = 0.1  # Of the traffic.
_MUCH_SPILLED = 0.4
# A schedule that was chosen for a quick array is good for a slow one too, but not the reverse.
_QUICK_ARRAY = {"dla.pack_taps": True, "dla.depthwise": "taps"}

Settings = frozenset[tuple[str, Value]]


def slowdowns_of(
    graph: Graph, options: Options, nominal: Execution, draws: Sequence[Draw]
) -> Vector:
    hardware = nominal.compilation.hardware
    schedule_keys = _keys_that_matter(nominal)
    quick = {
        key: value
        for key, value in _QUICK_ARRAY.items()
        if hardware.value(key) != value and any(draw.get(key) == value for draw in draws)
    }
    spills = nominal.compilation.workload.fused and _spilled_share(nominal) > _MUCH_SPILLED

    @cache
    def run(settings: Settings) -> Execution:
        try:
            design = hardware.with_values(dict(settings))
            return execute(graph, design, options) if settings else nominal
        except CompileError:  # The chip is taken to be one that can run the model.
            return nominal

    @cache
    def repricer(settings: Settings) -> Repricer:
        compilation, timings = run(settings)
        return Repricer([compilation], [timing.cycles for timing in timings])

    def slowdown(draw: Draw) -> float:
        design, changes = hardware.with_values(draw), _changes(draw, schedule_keys, hardware)
        if changes.get("dla.keeps", "results") != "results" and not _has_attention(nominal):
            changes.pop("dsp.link", None)  # Nothing stays on chip for it to carry.
        schedules = [{**changes, **quick}] if changes else [{}, quick][: 1 + spills]
        cycles = min(float(repricer(frozenset(each.items()))(design)[0]) for each in schedules)
        for size in _changes(draw, SIZE_KEYS, hardware).items():
            cycles *= run(frozenset([size])).cycles / nominal.cycles
        return cycles / design.clock / (nominal.cycles / hardware.clock)

    return np.array(list(map(slowdown, draws)))


def _changes(draw: Draw, keys: Sequence[str], hardware: Hardware) -> dict[str, Value]:
    return {key: draw[key] for key in keys if key in draw and draw[key] != hardware.value(key)}


def _keys_that_matter(run: Execution) -> Sequence[str]:
    """Both decide only whether tensors between layers stay on chip."""
    workload = run.compilation.workload
    if 2 * _inner_bytes(run) < _NEGLIGIBLE * _traffic_bytes(run) and not _has_attention(run):
        return ()
    on_dsp = any(layer.unit is Unit.DSP for layer in workload.layers)
    return SCHEDULE_KEYS if on_dsp or _has_attention(run) else ("dla.keeps",)


def _has_attention(run: Execution) -> bool:
    """With many queries, whose scores are large and are no tensor of the graph."""
    ops = run.compilation.workload.graph.ops
    return any(op.kind == "attention" and Attention.of(op).queries > 1 for op in ops)


def _inner_bytes(run: Execution) -> float:
    workload = run.compilation.workload
    return workload.items * sum(
        usage.size_bytes * workload.tasks[usage.writers[0]].trips
        for usage in workload.usage.values()
        if usage.writers and not (usage.is_input or usage.is_output)
    )


def _traffic_bytes(run: Execution) -> float:
    counters = (layer for timing in run.timings for layer in timing.layers)
    return sum(layer.dram_read_bytes + layer.dram_write_bytes for layer in counters)


def _spilled_share(run: Execution) -> float:
    """Of the traffic, what a better schedule might avoid."""
    workload = run.compilation.workload
    ports = (usage for usage in workload.usage.values() if usage.is_input or usage.is_output)
    needed = sum(usage.size_bytes for usage in ports) + sum(workload.constant_bytes.values())
    return 1 - needed / max(1, _traffic_bytes(run))
