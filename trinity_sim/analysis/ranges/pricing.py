"""A model's time under each draw, from a few schedules that are priced again and again."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trinity_sim.analysis.execution import Execution, compile_for
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.ranges.draws import SCHEDULE_KEYS, SIZE_KEYS, Draw
from trinity_sim.analysis.ranges.spread import Vector
from trinity_sim.compiler import Compilation
from trinity_sim.compiler.repricing import RATE_KEYS, Repricer
from trinity_sim.errors import CompileError
from trinity_sim.graph import Graph
from trinity_sim.graph.rules.transformer import Attention
from trinity_sim.hardware import Hardware, Value, target_of
from trinity_sim.machine import time_group
from trinity_sim.program import Body, Group, Repeat, Stripe
from trinity_sim.work import Unit

_NEGLIGIBLE = 0.1  # Of the traffic, or of the time.
# Past either of these, the schedule at hand may be far from the best for some draws.
_MUCH_SPILLED, _FAR_QUICKER = 0.4, 0.5
# A schedule that was chosen for a quick array is good for a slow one too, but not the reverse.
_QUICK_ARRAY: Draw = {"dla.pack_taps": True, "dla.depthwise": "taps"}

_PORT, _FLOW_KEYS = "dla.single_port", ("dla.dataflow", "dla.fold_overlap")
_COSTLY_FLOW = 1.5
_ALIKE = 0.05  # In time, for a rolled graph to stand for the whole.

Settings = frozenset[tuple[str, Value]]


@dataclass(frozen=True, eq=False)
class _Schedule:
    repricer: Repricer
    cycles: float
    has_chains: bool
    stops: Vector  # For each group, how often it can give way to another request.
    stretch_cycles: float  # The longest time between two of those.

    @classmethod
    def of(cls, compilation: Compilation, group_cycles: Sequence[float]) -> "_Schedule":
        groups = zip(compilation.program.groups, group_cycles, strict=True)
        chained = sum(cycles for group, cycles in groups if len(group.layers) > 1)
        cycles = sum(group_cycles)
        stops = np.array([max(1, _stripes(group.body)) for group in compilation.program.groups])
        repricer, stretch = Repricer([compilation], group_cycles), max(group_cycles / stops)
        return cls(repricer, cycles, chained > _NEGLIGIBLE * cycles, stops, stretch)


class Pricing:
    def __init__(
        self, nominal: Execution, options: Options, graph: Graph, rolled: Graph | None
    ) -> None:
        self._options, self._nominal, self._hardware = (
            options,
            nominal,
            nominal.compilation.hardware,
        )
        self._has_attention = _has_attention(nominal)
        self._schedule_keys = _keys_that_matter(nominal)
        # Tensors pass between a loop's trips through DRAM, which a small model would notice.
        draft = rolled and _draft(rolled, self._hardware, options)
        if rolled and draft and math.isclose(draft.cycles, nominal.cycles, rel_tol=_ALIKE):
            self._graph, self._as_is = rolled, draft
        else:
            cycles = [timing.cycles for timing in nominal.timings]
            self._graph, self._as_is = graph, _Schedule.of(nominal.compilation, cycles)
        self._schedules: dict[Settings, _Schedule] = {frozenset(): self._as_is}

    def slowdowns(self, draws: Sequence[Draw]) -> tuple[Vector, Vector]:
        """Of the whole time, and of the longest stretch that cannot be interrupted."""
        hardware, nominal_cycles = self._hardware, self._as_is.cycles
        designs = list(map(hardware.with_values, draws))
        times_s, stretches_s = found = np.full((2, len(draws)), np.inf)

        def offer(schedule: _Schedule, places: list[int]) -> None:
            own = [designs[place] for place in places]
            groups_s = schedule.repricer.by_group(own) / [[design.clock] for design in own]
            priced = np.array([groups_s.sum(axis=1), (groups_s / schedule.stops).max(axis=1)])
            found[:, places] = np.where(priced[0] < times_s[places], priced, found[:, places])

        quick, may_improve = self._quick_array(draws)
        alike: dict[Settings, list[int]] = defaultdict(list)
        for place, draw in enumerate(draws):
            alike[frozenset(self._limits(draw).items())].append(place)
        for limits, places in alike.items():
            for settings in [dict(limits) | quick] if limits else [{}, quick][: 1 + may_improve]:
                for schedule, own in self._by_port(settings, places, designs).items():
                    offer(schedule, own)
        # The slowest draws make the high end, and are furthest from what was compiled for.
        slowest = np.argsort(times_s)[-len(draws) // 10 :].tolist()
        for limits, places in alike.items():
            if len(slow := [place for place in slowest if place in places]) > len(slowest) / 3:
                rates = self._rates_and_dataflow(draws[slow[-1]])
                offer(self._schedule(dict(limits) | quick | rates), places)
        for place, draw in enumerate(draws):
            for key, size in _changes(draw, SIZE_KEYS, hardware).items():
                found[:, place] *= self._schedule({key: size}).cycles / nominal_cycles
        return (
            times_s * hardware.clock / nominal_cycles,
            stretches_s * hardware.clock / self._as_is.stretch_cycles,
        )

    def _quick_array(self, draws: Sequence[Draw]) -> tuple[dict[str, Value], bool]:
        """The choices that would hasten this model, and whether they call for a new schedule."""
        quick = {
            key: value
            for key, value in _QUICK_ARRAY.items()
            if self._hardware.value(key) != value and any(draw.get(key) == value for draw in draws)
        }
        share = (
            self._as_is.repricer([self._hardware.with_values(quick)]).item() / self._as_is.cycles
        )
        fused = self._nominal.compilation.workload.fused
        may_improve = share < _FAR_QUICKER or (
            fused and _spilled_share(self._nominal) > _MUCH_SPILLED
        )
        return (quick, may_improve) if share < 1 - _NEGLIGIBLE else ({}, False)

    def _limits(self, draw: Draw) -> dict[str, Value]:
        """How it differs in what can stay on chip."""
        changes = _changes(draw, self._schedule_keys, self._hardware)
        if draw.get("dla.keeps", self._hardware.dla.keeps) != "results" and not self._has_attention:
            changes.pop("dsp.link", None)  # Nothing stays on chip for it to carry.
        return changes

    def _rates_and_dataflow(self, draw: Draw) -> dict[str, Value]:
        """Another dataflow takes new tables of tiles, so it counts only where it costs much."""
        rates, flow = (_changes(draw, keys, self._hardware) for keys in (RATE_KEYS, _FLOW_KEYS))
        designs = [self._hardware.with_values(each) for each in (rates, rates | flow)]
        (plain,), (flowing,) = self._as_is.repricer(designs)
        return rates | flow if flowing > _COSTLY_FLOW * plain else rates

    def _by_port(
        self, settings: Draw, places: Sequence[int], designs: Sequence[Hardware]
    ) -> dict[_Schedule, list[int]]:
        plain, found = self._schedule(settings), defaultdict(list)
        for place in places:
            port = _changes({_PORT: designs[place].dla.single_port}, [_PORT], self._hardware)
            found[self._schedule({**settings, **port}) if plain.has_chains else plain].append(place)
        return found

    def _schedule(self, settings: Draw) -> _Schedule:
        if (key := frozenset(settings.items())) not in self._schedules:
            try:
                design = self._hardware.with_values(settings)
                self._schedules[key] = _draft(self._graph, design, self._options)
            except CompileError:  # The chip is taken to be one that can run the model.
                self._schedules[key] = self._as_is
        return self._schedules[key]


def _draft(graph: Graph, design: Hardware, options: Options) -> _Schedule:
    """Only chains at a single port are simulated: no estimate sees their loads wait for stores."""
    target = target_of(design)

    def measure(group: Group) -> int | None:
        is_doubtful = design.dla.single_port and len(group.layers) > 1
        return time_group(group, target).cycles if is_doubtful else None

    compilation = compile_for(graph, design, options, measure)
    groups = zip(compilation.program.groups, compilation.estimates, strict=True)
    return _Schedule.of(compilation, [measure(group) or guess for group, guess in groups])


def _stripes(body: Body) -> int:
    return sum(
        node.times * _stripes(node.body) if isinstance(node, Repeat) else isinstance(node, Stripe)
        for node in body
    )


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
