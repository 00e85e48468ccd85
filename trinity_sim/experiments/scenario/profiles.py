"""A model simulated once in detail: where it can stop, and how it loads DRAM and the host."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from trinity_sim.analysis.energy import energy_breakdown_j
from trinity_sim.analysis.execution import execute, main_bound
from trinity_sim.analysis.footprints import graph_footprint
from trinity_sim.analysis.layers import group_spans, layer_timings
from trinity_sim.analysis.metadata import metadata_footprint, unavoidable_work
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.runs import run_model
from trinity_sim.experiments.scenario.phases import Phase, merged, phases_of
from trinity_sim.graph import Metadata
from trinity_sim.hardware import Hardware, Target, target_of
from trinity_sim.machine import run_alone, run_contended, time_group
from trinity_sim.program import Group, GroupTiming, StripeTiming
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.run import LayerTiming
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.forecast import distribution_of

_TYPICAL_BYTES_PER_CYCLE = 10


class Stop(NamedTuple):
    """A place where a request can leave the device. Cycles are those of a run alone."""

    notice_cycle: int  # Later than this, the commands beyond it have been issued.
    cycle: int
    live_bytes: int
    refill_cycles: int = 0  # The overlap of its engines that is lost by stopping here.


@dataclass(frozen=True, eq=False)
class Profile:
    footprint: Footprint
    groups: Sequence[Group]
    cycles: int
    stops: Sequence[Stop]  # Each stripe's start and each group's end, in order.
    phases: Sequence[Phase]
    host_spans: Sequence[tuple[int, int]]
    port_bytes: float
    extrapolated: bool
    work_j: float  # A request's energy, without idling.
    bound: str
    layers: Sequence[LayerTiming]  # Those that take time, in the order in which they run.
    distribution: Callable[[], Distribution]  # Worked out once, and only if it is asked for.

    def next_stop(self, cycle: int) -> Stop:
        return self.stops[bisect_left(self.stops, cycle, key=attrgetter("notice_cycle"))]

    def port_bytes_until(self, cycle: int) -> float:
        return sum(
            phase.bytes_per_cycle * (min(cycle, phase.end_cycle) - phase.start_cycle)
            for phase in self.phases
            if phase.start_cycle < cycle
        )

    @cached_property
    def _stretches(self) -> list[tuple[int, int]]:
        """From just missing one stop until the next is reached."""
        missed = [0, *(stop.notice_cycle for stop in self.stops)]
        return [(since, stop.cycle) for stop, since in zip(self.stops, missed, strict=False)]

    @cached_property
    def uninterruptible_cycles(self) -> int:
        return max(end - start for start, end in self._stretches)

    @cached_property
    def longest_stretch_cycle(self) -> int:
        """Where it holds up an urgent request longest, with a save at about 10 bytes a cycle."""
        waits = [
            end - start + stop.live_bytes / _TYPICAL_BYTES_PER_CYCLE * (end < self.cycles)
            for (start, end), stop in zip(self._stretches, self.stops, strict=True)
        ]
        return self._stretches[waits.index(max(waits))][0]

    @cached_property
    def _layer_starts(self) -> list[int]:
        return list(accumulate((layer.cycles for layer in self.layers), initial=0))

    @cached_property
    def _moved_bytes(self) -> list[int]:
        sizes = (layer.dram_read_bytes + layer.dram_write_bytes for layer in self.layers)
        return list(accumulate(sizes, initial=0))

    @property
    def dram_bytes(self) -> int:
        return self._moved_bytes[-1]

    def dram_bytes_until(self, cycle: float) -> float:
        starts, moved = self._layer_starts, self._moved_bytes
        if (after := bisect_right(starts, cycle)) == len(starts):
            return moved[-1]
        share = (cycle - starts[after - 1]) / (starts[after] - starts[after - 1])
        return moved[after - 1] + share * (moved[after] - moved[after - 1])

    def layer_cycles(self, start: float, end: float) -> Iterator[tuple[str, float]]:
        """What each layer takes of a span. Fused layers are taken to follow each other."""
        for layer, (own_start, own_end) in zip(
            self.layers, pairwise(self._layer_starts), strict=True
        ):
            if (cycles := min(end, own_end) - max(start, own_start)) > 0:
                yield layer.name, cycles

    def split(self, piece_cycles: int) -> "Profile":
        """With further stops within each longer stretch on the device."""
        stops, since = [], 0
        buffer_bytes = max(group.on_chip_bytes for group in self.groups)
        for stop in self.stops:
            pieces = math.ceil((stop.notice_cycle - since) / piece_cycles)
            for piece in range(1, pieces):
                cycle = since + (stop.notice_cycle - since) * piece // pieces
                if not any(start < cycle < end for start, end in self.host_spans):
                    stops.append(Stop(cycle, cycle, buffer_bytes))
            stops.append(stop)
            since = stop.cycle
        return replace(self, stops=stops)


def profile_of(model: Model, hardware: Hardware, options: Options) -> Profile:
    """Advice, and a sweep of the streams, ask for the same again. Ranges depend on origins."""
    origins = repr((hardware.sources, hardware.validity, hardware.held, hardware.as_designed))
    return _profile(model, hardware, options, origins)


@lru_cache(maxsize=32)
def _profile(model: Model, hardware: Hardware, options: Options, origins: str) -> Profile:
    execution = None
    if isinstance(model.content, Metadata):
        footprint = metadata_footprint(model, model.content, hardware)
        groups: Sequence[Group] = [unavoidable_work(footprint, hardware)]
        timings: Sequence[GroupTiming] = [run_alone(groups[0], hardware)]
        layers: Sequence[LayerTiming] = run_model(model, hardware, options).layers
    else:
        execution = execute(model.content, hardware, options)
        footprint = graph_footprint(model, execution.compilation, brief=True)
        groups, timings = execution.compilation.program.groups, execution.timings
        layers = layer_timings(execution, group_spans(groups, timings))
    target = target_of(hardware)
    port_bytes_per_cycle = target.link.port_bytes_per_cycle
    stops: list[Stop] = []
    phases, host_spans = [], []
    starts = list(accumulate((timing.cycles for timing in timings), initial=0))
    for group, timing, start in zip(groups, timings, starts, strict=False):
        stops += _stops(group, timing, start, target)
        if hardware.devices > 1:
            phases += phases_of(timing, run_contended(group, hardware), start, port_bytes_per_cycle)
        elif timing.cycles:  # It has DRAM to itself.
            size_bytes = sum(piece.port_bytes for piece in timing.slices)
            phases.append(Phase(start, start + timing.cycles, size_bytes / timing.cycles, 1))
        if "host" in timing.busy_cycles:
            host_spans.append((start, start + timing.cycles))
    if not starts[-1]:  # A model of views alone takes one cycle, as in `run`.
        stops, phases = [Stop(1, 1, 0)], [Phase(0, 1, 0, 1)]
    return Profile(
        footprint,
        groups,
        stops[-1].cycle,
        stops,
        merged(phases, port_bytes_per_cycle),
        host_spans,
        sum(piece.port_bytes for timing in timings for piece in timing.slices),
        any(timing.extrapolated for timing in timings),
        sum(energy_breakdown_j(layers, groups, 0, hardware).values()),
        main_bound(timings),
        sorted((layer for layer in layers if layer.cycles), key=attrgetter("start_cycle")),
        cache(partial(distribution_of, model, hardware, options, execution)),
    )


def _stops(group: Group, timing: GroupTiming, start: int, target: Target) -> Iterator[Stop]:
    if timing.stripes and (skipping := time_group(group, target)).stripe_timings:
        stripes, cycles = list(skipping.stripe_timings), skipping.cycles
        stopping_cycles = time_group(group, target, stopping=True).cycles
        refill_cycles = max(0, stopping_cycles - cycles) // timing.stripes
        # Skipped stripes are spread evenly. If the last are skipped, they end with the group.
        if stripes[-1].number < timing.stripes - 1:
            drain_cycles = stripes[-1].drain_cycles
            stripes.append(StripeTiming(timing.stripes, cycles - drain_cycles, drain_cycles))
        numbers, *columns = np.array(stripes).T
        issued, draining = (np.interp(np.arange(timing.stripes), numbers, c) for c in columns)
        moments = np.maximum.accumulate([issued, issued + draining], axis=1).clip(0, cycles - 1)
        moments *= timing.cycles / cycles  # Not 1 only where --exact corrects an extrapolation.
        for notice_cycle, cycle in (start + moments.astype(np.int64)).T.tolist():
            yield Stop(notice_cycle, cycle, group.on_chip_bytes, refill_cycles)
    yield Stop(start + timing.cycles, start + timing.cycles, group.live_out_bytes)
