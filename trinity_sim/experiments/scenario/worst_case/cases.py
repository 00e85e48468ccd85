"""The worst case of every limit in a scenario."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trinity_sim.experiments.scenario.description import Scenario
from trinity_sim.experiments.scenario.plans import Plan
from trinity_sim.experiments.scenario.requests import Part, parts_of
from trinity_sim.experiments.scenario.worst_case.bench import Bench
from trinity_sim.experiments.scenario.worst_case.locks import unbounded_streams
from trinity_sim.experiments.scenario.worst_case.search import Found
from trinity_sim.experiments.scenario.worst_case.witness import Limit, Witness
from trinity_sim.hardware import Hardware

# Of its limit. Moves do not raise a critical instant from there to the limit.
_FAR_WITHIN_IF_EXACT, _FAR_WITHIN_IF_PLAIN, _FAR_WITHIN = 0.85, 0.5, 0.1
_QUICKER_CHIPS = [0.92**step for step in range(1, 17)]


@dataclass(frozen=True)
class WorstCases:
    bench: Bench  # Its streams are in the order of their names, so the file's does not matter.
    unbounded: set[str]  # The streams that Poisson arrivals can hold up without end.
    found: dict[Limit, Found]  # Empty if the NPU is overloaded.

    def of(self, name: str, part: Part) -> Found | None:
        names = [stream.name for stream in self.bench.scenario.streams]
        return self.found.get(Limit(names.index(name), part))

    def at(self, slowdown: float) -> "WorstCases":
        return _search(self.bench.at(slowdown), brief=True)

    @property
    def peak_bytes(self) -> int:
        return max((each.peak_bytes for each in self.found.values()), default=0)


def worst_cases(
    scenario: Scenario, plans: Sequence[Plan], hardware: Hardware, *, brief: bool
) -> WorstCases:
    """If `brief`, a limit that is far from deciding anything is searched less."""
    order = sorted(range(len(plans)), key=lambda index: scenario.streams[index].name)
    scenario = replace(scenario, streams=tuple(scenario.streams[index] for index in order))
    plans = [plans[index] for index in order]
    return _search(Bench(scenario, plans, hardware), brief=brief)


def _search(bench: Bench, *, brief: bool) -> WorstCases:
    streams, unbounded, found = bench.scenario.streams, unbounded_streams(bench.scenario), {}
    for index, stream in enumerate(streams):
        far_within = _FAR_WITHIN_IF_PLAIN if bench.is_plain else _FAR_WITHIN
        if bench.is_exact(index):
            far_within = _FAR_WITHIN_IF_EXACT
        for part in parts_of(stream) if bench.load <= 1 and index not in unbounded else ():
            limit = Limit(index, part)
            found[limit] = own = Found.at_critical_instants(bench, limit)
            is_far = max(own.slowest.usage, _queue_usage(bench, own.slowest)) < far_within
            if not (brief and is_far):
                own.improve(bench, limit)
    return WorstCases(bench, {streams[index].name for index in unbounded}, found)


def _queue_usage(bench: Bench, witness: Witness) -> float:
    """Latency / the time in which the stream's queue fills. That is known only without bunching."""
    stream = witness.queue.stream
    if stream.queue_limit is None:
        return 0
    if not (bench.is_plain and stream.queue_limit and stream.rate_hz) or stream.generation:
        return math.inf
    return witness.worst_cycles / bench.hardware.clock * stream.rate_hz / stream.queue_limit


def anomaly_of(cases: WorstCases) -> tuple[float, Witness] | None:
    """A quicker chip on which a limit breaks, since a locked rival then starts just before it.

    Times vary from request to request, so a verdict must not depend on their being long enough.
    """
    bench = cases.bench
    if not bench.has_locks:
        return None
    all_cycles = sum(plan.cycles for plan in bench.plans)
    for limit, found in cases.found.items():
        allowed_cycles = found.slowest.queue.allowed_cycles(limit.part)
        for slowdown in _QUICKER_CHIPS:
            if 2 * all_cycles * slowdown < allowed_cycles:
                break
            witness = Found.at_critical_instants(bench.at(slowdown), limit).slowest
            if witness.is_broken:
                return slowdown, witness
    return None
