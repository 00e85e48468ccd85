"""How many trips a loop makes, where its constants decide that."""

import math

from trinity_sim.graph.builder import GraphBuilder
from trinity_sim.graph.limits import MAX_TRIPS, MAX_UNROLLED_NODES
from trinity_sim.graph.loops.probing import LoopSpec, Prober, truth


def count_trips(builder: GraphBuilder, spec: LoopSpec, prober: Prober) -> int | None:
    """Given that there is a first trip. None if the count cannot be told."""
    if prober.first.trip.again is None:
        return spec.limit
    if prober.first.again is False or spec.limit == 1:
        return 1
    return _solve(spec, prober) or _step(builder.trial(), spec)


def _solve(spec: LoopSpec, prober: Prober) -> int | None:
    """Counters move in straight lines, so a loop can end only where two of them cross."""
    second = prober.probe(1)
    starts, nexts = prober.first.margins, second.margins if second else None
    if starts is None or nexts is None or len(starts) != len(nexts):
        return None
    lines = [(a, b - a) for a, b in zip(starts, nexts, strict=True)]
    zeros = [-start // slope for start, slope in lines if slope]
    crossings = {int(zero) + after for zero in filter(math.isfinite, zeros) for after in (-1, 0, 1)}
    last = (spec.limit or MAX_TRIPS) - 1
    for number in sorted(n for n in {0, 1, last, *crossings} if 0 <= n <= last):
        probe = prober.probe(number)
        if probe is None or probe.again is None or not prober.is_regular(number):
            return None
        if probe.margins != [start + number * slope for start, slope in lines]:
            return None
        if not probe.again:
            before = prober.probe(number - 1)
            return number + 1 if before and before.again else None
    return spec.limit


def _step(trial: GraphBuilder, spec: LoopSpec) -> int | None:
    """Go through the trips one by one, as far as a loop could be unrolled."""
    carried, trips = spec.initial, 0
    while trial.nodes <= MAX_UNROLLED_NODES:
        carried, _, condition = spec.add_trip(trial, trips, carried)
        trips += 1
        again = trips != spec.limit and truth(trial, condition)
        if not again:
            return None if again is None else trips
    return None
