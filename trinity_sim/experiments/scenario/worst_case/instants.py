"""The critical instants of response-time analysis, as alignments to simulate.

In each, all streams arrive together, just after a rival has begun what cannot be interrupted.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from trinity_sim.experiments.scenario.requests import Part
from trinity_sim.experiments.scenario.worst_case.bench import FIRST_CYCLE, Bench
from trinity_sim.experiments.scenario.worst_case.witness import (
    Alignment,
    Limit,
    Position,
    Start,
)

_MOST_BLOCKERS = 6
_MOST_DUE_DATES = 12
_MOST_GATHERINGS = 16


def critical_instants(bench: Bench, limit: Limit) -> Iterator[Alignment]:
    own = bench.group_of(limit.stream)
    base = together(bench)
    for opening in bench.groups[own].openings:
        start = base.starts[own]._replace(opening=opening)
        for lead_in in _lead_ins(bench, limit):
            victim = with_start(base, own, start._replace(running=lead_in))
            for blockers in _blockers(bench, limit, bench.hardware.devices - bool(lead_in)):
                blocked = _with_running(bench, victim, blockers)
                yield blocked
                yield from _late_preemptions(bench, limit, victim, blockers)
                yield from _shared_due_dates(bench, limit, blocked)
    yield from _costly_preemptions(bench, limit, base)
    yield from _ends_of_epochs(bench, own, base)
    for index, group in enumerate(bench.groups):
        for opening in group.openings:
            yield (opened := with_start(base, index, base.starts[index]._replace(opening=opening)))
            yield from _gathered_by_jitter(bench, limit, opened, index)


def together(bench: Bench) -> Alignment:
    starts = (
        Start(
            group.openings[0],
            FIRST_CYCLE - bench.jitter_cycles(group),
            (FIRST_CYCLE,) * len(group.heads),
        )
        for group in bench.groups
    )
    return Alignment(tuple(starts), tuple(range(len(bench.plans))), bench.hardware.devices > 1)


def with_start(alignment: Alignment, group: int, start: Start) -> Alignment:
    starts = alignment.starts
    return alignment._replace(starts=(*starts[:group], start, *starts[group + 1 :]))


def shifted(bench: Bench, alignment: Alignment, group: int, cycles: int) -> Alignment:
    """Nothing arrives before the start, so there the others are moved the other way instead."""
    start = alignment.starts[group]
    excess_cycles = -bench.jitter_cycles(bench.groups[group]) - (start.cycle + cycles)
    if start.running or not 0 < excess_cycles < bench.cycles(start.opening.gap_s) / 2:
        return with_start(alignment, group, _shifted_start(bench, group, start, cycles))
    starts = (
        _shifted_start(bench, index, each, excess_cycles + (cycles if index == group else 0))
        for index, each in enumerate(alignment.starts)
    )
    return alignment._replace(starts=tuple(starts))


def _shifted_start(bench: Bench, group: int, start: Start, cycles: int) -> Start:
    """A periodic stream that is moved by more than its period arrives earlier too."""
    heads, jitter_cycles = bench.groups[group].heads, bench.jitter_cycles(bench.groups[group])
    if running := start.running:
        if cycles <= running.cycle or running.step or running.stream not in heads:
            step_cycles = bench.plans[running.stream].steps[running.step].cycles
            cycle = min(max(0, running.cycle - cycles), step_cycles - 1)
            return start._replace(running=running._replace(cycle=cycle))
        # It has then not begun at the start.
        cycles -= running.cycle
        start = start._replace(cycle=-jitter_cycles, focus_cycles=(0,), running=None)
    gap_cycles = max(1, bench.cycles(start.opening.gap_s))
    cycle = start.cycle + cycles
    if len(heads) == 1 and not -jitter_cycles <= cycle < gap_cycles:
        cycle %= gap_cycles
    cycle = min(max(-jitter_cycles, cycle), gap_cycles - 1)
    focus_cycles = tuple(each + cycles for each in start.focus_cycles)
    return start._replace(cycle=cycle, focus_cycles=focus_cycles)


def blocking_positions(bench: Bench, stream: int) -> list[Position]:
    """The start of its longest step, and of its longest stretch."""
    steps = bench.plans[stream].steps
    longest = steps.index(max(bench.plans[stream].profiles, key=lambda each: each.cycles))
    stubborn = steps.index(
        max(bench.plans[stream].profiles, key=lambda each: each.uninterruptible_cycles)
    )
    found = [(longest, 0), (stubborn, steps[stubborn].longest_stretch_cycle)]
    if bench.hardware.devices > 1 and steps[1:]:  # The token after it may run beside the victim.
        found.append((1, 0))
    if any(each.after == bench.scenario.streams[stream].name for each in bench.scenario.streams):
        found.append((len(steps) - 1, 0))  # What comes after it is then submitted soonest.
    return [Position(stream, *each) for each in dict.fromkeys(found)]


def may_be_running(bench: Bench, stream: int) -> bool:
    """Among locked streams, where a request is follows from the others."""
    follows_trainer = bench.heads[stream] != stream and (
        bench.scenario.streams[bench.heads[stream]].training
    )
    return len(bench.groups[bench.group_of(stream)].heads) == 1 and not follows_trainer


def _lead_ins(bench: Bench, limit: Limit) -> Iterator[Position | None]:
    """What submits the victim is about to end: its leader, or the token before."""
    yield None
    streams = bench.scenario.streams
    stream, steps = limit.stream, bench.plans[limit.stream].steps
    if limit.part is Part.TOKEN:
        before = [steps.index(each, 1) - 1 for each in dict.fromkeys(steps[1:])]
    elif leader := streams[stream].after:
        stream = [each.name for each in streams].index(leader)
        steps = bench.plans[stream].steps
        before = [len(steps) - 1]
    else:
        return
    if may_be_running(bench, stream):
        yield from (Position(stream, step, max(0, steps[step].cycles - 2)) for step in before)


def _blockers(bench: Bench, limit: Limit, devices: int) -> Iterator[Sequence[Position]]:
    """Up to one on each device, of those that can block longest."""
    own = bench.group_of(limit.stream)
    by_priority = bench.is_plain and bench.scenario.policy == "priority"
    rivals = [
        stream
        for stream in range(len(bench.plans))
        if bench.group_of(stream) != own
        and may_be_running(bench, stream)
        # One that is as urgent does more harm by arriving with the victim.
        and (not by_priority or bench.outranks(limit.stream, stream))
    ]
    by_time = sorted(rivals, key=lambda i: -max(p.cycles for p in bench.plans[i].profiles))
    by_stretch = sorted(
        rivals, key=lambda i: -max(p.uninterruptible_cycles for p in bench.plans[i].profiles)
    )
    likely = dict.fromkeys([*by_time[:_MOST_BLOCKERS], *by_stretch[:_MOST_BLOCKERS]])
    positions = [position for stream in likely for position in blocking_positions(bench, stream)]
    yield ()
    if devices:
        yield from ((position,) for position in positions)
    for pair in itertools.combinations(positions[:_MOST_BLOCKERS], 2) if devices > 1 else ():
        if bench.group_of(pair[0].stream) != bench.group_of(pair[1].stream):
            yield pair


def _with_running(bench: Bench, alignment: Alignment, positions: Sequence[Position]) -> Alignment:
    for position in positions:
        group = bench.group_of(position.stream)
        alignment = with_start(alignment, group, alignment.starts[group]._replace(running=position))
    return alignment


def _gathered_by_jitter(
    bench: Bench, limit: Limit, alignment: Alignment, group: int
) -> Iterator[Alignment]:
    """A group's streams gather where one's jitter begins or ends, and the victim comes last."""
    own, victim = bench.group_of(limit.stream), bench.heads[limit.stream]
    heads, start = bench.groups[group].heads, alignment.starts[group]
    streams = bench.written.streams
    if len(heads) == 1 or not any(streams[head].jitter_s for head in heads):
        return

    def windows(head: int) -> list[tuple[int, int]]:
        last_cycle = start.cycle + bench.cycles(start.opening.length_s) + 1
        dues = bench.due_cycles(head, start.opening, start.cycle)
        jitter_cycles = bench.cycles(streams[head].jitter_s)
        return [(c, c + jitter_cycles) for c in itertools.takewhile(last_cycle.__ge__, dues)]

    edges = sorted({cycle for head in heads for window in windows(head) for cycle in window})
    reachable = windows(victim) if group == own else [(-math.inf, math.inf)]
    cycles = (c for c in edges if any(first <= c <= last for first, last in reachable))
    for cycle in itertools.islice(cycles, _MOST_GATHERINGS):
        focus_cycles = tuple(cycle + 1 if head == victim else cycle - 2 for head in heads)
        for lead_cycles in (1, 3):  # Further rivals come just after those, or just before.
            gathered = with_start(alignment, group, start._replace(focus_cycles=focus_cycles))
            for other in set(range(len(bench.groups))) - {group}:
                target = cycle + 1 if other == own else cycle - lead_cycles
                gathered = shifted(bench, gathered, other, target - FIRST_CYCLE)
            yield gathered


def _late_preemptions(
    bench: Bench, limit: Limit, victim: Alignment, blockers: Sequence[Position]
) -> Iterator[Alignment]:
    """What cannot preempt gets in only when an urgent request does, so those come late."""
    scenario = bench.scenario
    taken = {bench.group_of(each) for each in (limit.stream, *(b.stream for b in blockers))}
    urgent = {
        bench.group_of(index) for index, s in enumerate(scenario.streams) if s.priority == "high"
    } - taken
    is_urgent = scenario.streams[limit.stream].priority == "high"
    if scenario.policy != "priority" or not scenario.preemption or is_urgent or not urgent:
        return
    gap_cycles = min(bench.cycles(victim.starts[group].opening.gap_s) for group in urgent)
    busy_cycles = max(bench.plans[bench.groups[group].heads[0]].steps[0].cycles for group in urgent)
    for blocker in blockers[:1]:
        step_cycles = bench.plans[blocker.stream].steps[blocker.step].cycles
        # It ends as they come, or else it then begins its longest stretch.
        for free_cycles in (gap_cycles, gap_cycles - busy_cycles):
            wait = max(0, min(free_cycles, blocker.cycle or step_cycles) - 3)
            earlier = blocker._replace(cycle=max(0, blocker.cycle - wait))
            alignment = _with_running(bench, victim, [earlier, *blockers[1:]])
            for group in urgent:
                alignment = shifted(bench, alignment, group, wait)
            yield alignment


def _costly_preemptions(bench: Bench, limit: Limit, base: Alignment) -> Iterator[Alignment]:
    """The others come once the victim has begun, where it has most to save."""
    stops = bench.plans[limit.stream].steps[0].stops[:-1]
    if stops and bench.scenario.preemption and limit.part is not Part.TOKEN:
        cycle = max(stops, key=lambda stop: (stop.live_bytes, stop.refill_cycles)).notice_cycle
        for group in range(len(bench.groups)):
            if group != bench.group_of(limit.stream):
                base = shifted(bench, base, group, max(1, cycle - 1))
        yield base


def _ends_of_epochs(bench: Bench, own: int, base: Alignment) -> Iterator[Alignment]:
    """A trainer then holds the host, and whatever needs the host holds its device meanwhile."""
    ending = base._replace(starts=tuple(each._replace(ends_epoch=True) for each in base.starts))
    for trainer in bench.host_holders:
        cycle = max(0, bench.plans[trainer].steps[0].cycles - 2)
        yield (ended := _with_running(bench, ending, [Position(trainer, 0, cycle)]))
        if bench.group_of(trainer) != own:
            yield shifted(bench, ended, own, 4)  # Once the others have their devices.


def _shared_due_dates(bench: Bench, limit: Limit, alignment: Alignment) -> Iterator[Alignment]:
    """By deadlines, the victim is last among requests that are due with it (Spuri, 1996)."""
    streams, own = bench.written.streams, bench.group_of(limit.stream)
    victim = streams[limit.stream]
    if bench.scenario.policy != "deadline" or alignment.starts[own].running or not victim.due_s:
        return
    busy_s = sum(plan.cycles for plan in bench.plans) * bench.slowdown / bench.hardware.clock
    busy_s /= max(0.1, 1 - bench.load)
    delays_s = {
        rival.due_s - victim.due_s + count / (rival.rate_hz or 1)
        for index, rival in enumerate(streams)
        if rival.due_s and bench.group_of(index) != own
        for count in range(4 if rival.rate_hz else 1)
    }
    for delay_s in sorted(each for each in delays_s if 0 < each < busy_s)[:_MOST_DUE_DATES]:
        yield shifted(bench, alignment, own, bench.cycles(delay_s) + 1)
