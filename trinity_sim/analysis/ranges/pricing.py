"""A model's time under each draw, from a few schedules that are priced again and again."""

from collections import defaultdict
from collections.abc import Sequence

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
# Past either of these, the schedule at hand may be far from the best for some draws.
_MUCH_SPILLED, _FAR_QUICKER = 0.4, 0.5
# A schedule that was chosen for a quick array is good for a slow one too, but not the reverse.
_QUICK_ARRAY: Draw = {"dla.pack_taps": True, "dla.depthwise": "taps"}

Settings = frozenset[tuple[str, Value]]


class Pricing:
    def __init__(self, graph: Graph, options: Options, nominal: Execution) -> None:
        self._graph, self._options, self._nominal = graph, options, nominal
        self._hardware = nominal.compilation.hardware
        self._has_attention = _has_attention(nominal)
        self._schedule_keys = _keys_that_matter(nominal)
        self._runs: dict[Settings, Execution] = {frozenset(): nominal}
        self._repricers: dict[Settings, Repricer] = {}

    def slowdowns(self, draws: Sequence[Draw]) -> Vector:
        hardware, nominal = self._hardware, self._nominal
        quick = {
            key: value
            for key, value in _QUICK_ARRAY.items()
            if hardware.value(key) != value and any(draw.get(key) == value for draw in draws)
        }
        may_improve = (
            nominal.compilation.workload.fused and _spilled_share(nominal) > _MUCH_SPILLED
        ) or self._repricer({})(
            [hardware.with_values(quick)]
        ).item() < _FAR_QUICKER * nominal.cycles
        designs = list(map(hardware.with_values, draws))
        places: dict[Settings, list[int]] = defaultdict(list)
        for place, draw in enumerate(draws):
            for schedule in self._schedules(draw, quick, may_improve):
                places[frozenset(schedule.items())].append(place)
        cycles = np.full(len(draws), np.inf)
        for settings, own in places.items():
            priced = self._repricer(dict(settings))([designs[place] for place in own])
            cycles[own] = np.minimum(cycles[own], priced[:, 0])
        for place, draw in enumerate(draws):
            for key, size in _changes(draw, SIZE_KEYS, hardware).items():
                cycles[place] *= self._run({key: size}).cycles / nominal.cycles
        slowdowns: Vector = cycles / [design.clock for design in designs]
        return slowdowns / (nominal.cycles / hardware.clock)

    def _schedules(self, draw: Draw, quick: Draw, may_improve: bool) -> list[Draw]:
        """The settings to compile for, of which the quickest counts."""
        changes = _changes(draw, self._schedule_keys, self._hardware)
        if draw.get("dla.keeps", self._hardware.dla.keeps) != "results" and not self._has_attention:
            changes.pop("dsp.link", None)  # Nothing stays on chip for it to carry.
        schedules = [{**changes, **quick}] if changes else [{}, quick][: 1 + may_improve]
        # A load that takes turns with the array also waits for stores, which no estimate sees.
        port = _changes(draw, ["dla.single_port"], self._hardware)
        return [{**each, **port} for each in schedules]

    def _repricer(self, settings: Draw) -> Repricer:
        if (key := frozenset(settings.items())) not in self._repricers:
            compilation, timings = self._run(settings)
            self._repricers[key] = Repricer([compilation], [timing.cycles for timing in timings])
        return self._repricers[key]

    def _run(self, settings: Draw) -> Execution:
        if (key := frozenset(settings.items())) not in self._runs:
            try:
                design = self._hardware.with_values(settings)
                self._runs[key] = execute(self._graph, design, self._options)
            except CompileError:  # The chip is taken to be one that can run the model.
                self._runs[key] = self._nominal
        return self._runs[key]


def _changes(draw: Draw, keys: Sequence[str], hardware: Hardware) -> dict[str, Value]:
    return {key: draw[key] for key in keys if key in draw and draw[key] != hardware.value(key)}


def _keys_that_matter(run: Execution) -> Sequence[str]:
    """Both decide only whether tensors between layers stay on chip."""
    if _has_attention(run):
        return SCHEDULE_KEYS
    least_bytes = _NEGLIGIBLE * _traffic_bytes(run)
    units = {"dla.keeps": set(Unit), "dsp.link": {Unit.DSP}}
    return [key for key in SCHEDULE_KEYS if _inner_traffic_bytes(run, units[key]) > least_bytes]


def _has_attention(run: Execution) -> bool:
    """With many queries, whose scores are large and are no tensor of the graph."""
    ops = run.compilation.workload.graph.ops
    return any(op.kind == "attention" and Attention.of(op).queries > 1 for op in ops)


def _inner_traffic_bytes(run: Execution, units: set[Unit]) -> float:
    """If each tensor that these units exchange with other layers were written and read once."""
    workload = run.compilation.workload
    size_bytes = 0
    for usage in workload.usage.values():
        tasks = [workload.tasks[index] for index in (*usage.writers, *usage.readers)]
        if usage.writers and usage.readers and any(task.kernel.unit in units for task in tasks):
            size_bytes += usage.size_bytes * tasks[0].trips
    return 2 * size_bytes * workload.items


def _traffic_bytes(run: Execution) -> float:
    counters = (layer for timing in run.timings for layer in timing.layers)
    return sum(layer.dram_read_bytes + layer.dram_write_bytes for layer in counters)


def _spilled_share(run: Execution) -> float:
    """Of the traffic, what a better schedule might avoid."""
    workload = run.compilation.workload
    ports = (usage for usage in workload.usage.values() if usage.is_input or usage.is_output)
    needed = sum(usage.size_bytes for usage in ports) + sum(workload.constant_bytes.values())
    return 1 - needed / max(1, _traffic_bytes(run))
