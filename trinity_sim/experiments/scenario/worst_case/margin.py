"""How much slower the whole chip may be before a limit breaks, and what then takes the time."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trinity_sim.experiments.scenario.requests import Part
from trinity_sim.experiments.scenario.worst_case.bench import Bench
from trinity_sim.experiments.scenario.worst_case.cases import WorstCases
from trinity_sim.experiments.scenario.worst_case.causes import Mix, mix_of
from trinity_sim.experiments.scenario.worst_case.runs import run_alignment
from trinity_sim.experiments.scenario.worst_case.search import Found
from trinity_sim.experiments.scenario.worst_case.witness import Limit, Witness

REACH = 64  # No range comes near a chip that is so many times slower or quicker.
_PRECISION = 0.004
_SEARCHES_AGAIN = 3
_BEARABLE_LOAD = 0.9


class Margin(NamedTuple):
    """Where one limit breaks."""

    slowdown: float  # Below 1 if it is broken already, and 0 if no speed is enough.
    mix: Mix
    limit: Limit | None = None  # Of the bench, where a search found it.


class Probe(NamedTuple):
    """One alignment, which can be run on a chip of any speed."""

    run: Callable[[float], Witness]
    known: Witness
    slowdown: float  # At which that was found.


def probe_of(bench: Bench, witness: Witness) -> Probe:
    """Its runs end once the limit breaks, or the request that was slowest is past."""
    stream, part = witness.queue.stream, witness.limit.part
    count: float = witness.queue.slowest_counts[part] + (stream.queue_limit or 0)
    if witness.loss:
        count = math.inf
    elif not (stream.generation and part is Part.FIRST):  # Its next is a generation away.
        count += 1

    def run(slowdown: float) -> Witness:
        assert witness.alignment
        allowed_cycles = witness.queue.allowed_cycles(part) * bench.slowdown / slowdown
        return run_alignment(
            bench.at(slowdown),
            witness.alignment,
            witness.limit,
            enough_count=count,
            enough_cycles=allowed_cycles + 1,
        )

    return Probe(run, witness, bench.slowdown)


def margins_of(
    cases: WorstCases, others: Sequence[Probe], load: Margin, within: float
) -> list[Margin]:
    """The least first, with all up to `within` times that. None is beyond the `load`'s."""
    if cases.bench.load > 1:  # Only a chip that can carry the load has worst cases.
        cases = cases.at(_BEARABLE_LOAD / cases.bench.load)
    bench = cases.bench
    probes = [
        probe_of(bench, witness)
        for found in cases.found.values()
        for witness in (*found.by_blockers.values(), *filter(None, [found.loss]))
        if witness.can_break
    ]
    margins = [load]
    for probe in sorted([*others, *probes], key=lambda p: -p.known.severity / p.slowdown):
        most = min(load.slowdown, within * min(each.slowdown for each in margins))
        # A limit's alignments mostly break near each other.
        near = [each.slowdown for each in margins if each.limit == probe.known.limit]
        margins += filter(None, [_margin(probe, most, guess=max(near, default=0))])
    # An alignment that was worst at one speed need not be at another.
    for _ in range(_SEARCHES_AGAIN):
        slowdown, _, limit = min(margins, key=lambda each: each.slowdown)
        just_below = bench.at(slowdown * (1 - 2 * _PRECISION)) if slowdown else None
        if not just_below or (slowdown >= 1 > just_below.slowdown):
            break
        worse = _breaking(just_below, limit) if limit else None
        if not (worse := worse or _met_anew(cases, just_below, limit)):
            break
        floor = 1 if slowdown > 1 else 1 / REACH  # What held at the single time stays so.
        margins += filter(None, [_margin(probe_of(just_below, worse), load.slowdown, floor)])
    return sorted(margins, key=lambda each: each.slowdown)


def _met_anew(cases: WorstCases, bench: Bench, searched: Limit | None) -> Witness | None:
    """Locked streams meet in other ways on a slower chip, so any other limit may break there."""
    if not bench.has_locks:
        return None
    for limit, found in cases.found.items():
        if limit != searched and found.slowest.can_break:
            witness = Found.at_critical_instants(bench, limit).slowest
            if witness.is_broken:
                return witness
    return None


def _breaking(bench: Bench, limit: Limit) -> Witness | None:
    found = Found.at_critical_instants(bench, limit)
    if not bench.is_plain and not found.slowest.is_broken:
        found.improve(bench, limit)
    return found.loss or (found.slowest if found.slowest.is_broken else None)


def _margin(probe: Probe, most: float, least: float = 1 / REACH, guess: float = 0) -> Margin | None:
    """None if the limit still holds at `most`. The search starts at a guess, in steps that grow."""
    run, broken, known = probe
    low, high = (least, known) if broken.is_broken else (known, math.inf)
    if not broken.is_broken and most <= low:
        return None
    guess = guess or known / max(broken.usage, 1 / REACH)  # Latency mostly grows in proportion.
    step = 1 + _PRECISION * 0.9
    middle = guess * math.sqrt(step)
    while high > low * (1 + _PRECISION):
        if high == math.inf:
            middle = min(max(middle, low * step), most)
        elif not low < middle < high:
            middle = math.sqrt(low * high)
        if (witness := run(middle)).is_broken:
            high, broken = middle, witness
            middle = max(middle / step, math.sqrt(low * high))
        elif middle == most and high == math.inf:
            return None
        else:
            low = middle
            middle = min(middle * step, math.sqrt(low * high))
        step = min(step**5, REACH)
    mix = mix_of(broken.decisive_span, broken.turns)
    if not mix.running and not mix.stopping:
        mix = Mix({broken.queue.plan.steps[0]: 1}, {})
    slowdown = 0 if low == 1 / REACH else math.sqrt(low * high)
    return Margin(slowdown, mix, broken.limit if broken.alignment else None)
