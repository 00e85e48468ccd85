"""Changes to an alignment that may make its victim wait longer.

A delay changes by jumps, where two events change places. So most moves make two events meet.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinity_sim.experiments.scenario.requests import Span, Turn
from trinity_sim.experiments.scenario.worst_case.bench import Bench
from trinity_sim.experiments.scenario.worst_case.instants import (
    blocking_positions,
    may_be_running,
    shifted,
    together,
    with_start,
)
from trinity_sim.experiments.scenario.worst_case.witness import Alignment, Position, Start, Witness

_EARLIER_ARRIVALS = 3
_TURNS_TO_PREEMPT = 3
_FOLLOWING_SHARE = 0.3


class _Event(NamedTuple):
    cycle: int
    group: int
    head: int  # The first stream of its request's chain.
    head_cycle: int  # When that stream's request arrived.


def earlier_arrivals(bench: Bench, witness: Witness) -> Iterator[Alignment]:
    """A victim waits longer by coming earlier, so long as the same requests are ahead of it."""
    assert witness.alignment
    own, start_cycle = bench.group_of(witness.limit.stream), witness.span.start_cycle
    events = _events(bench, witness)
    before = {e.cycle for e in events if e.group != own and e.cycle < start_cycle - 1}
    for cycle in sorted(before)[-_EARLIER_ARRIVALS:]:
        yield shifted(bench, witness.alignment, own, cycle + 1 - start_cycle)


def more_preemptions(bench: Bench, witness: Witness) -> Iterator[Alignment]:
    """Requests that come together share one save and restore. Coming apart, each costs its own."""
    assert witness.alignment
    by_group: dict[int, list[Turn]] = {}
    for turn in witness.turns:
        group = bench.group_of(witness.queues.index(turn.request.queue))
        by_group.setdefault(group, []).append(turn)
    preemptible = [
        turn
        for turn in witness.turns
        if len(turn.profile.stops) > 1 and turn.start_cycle < witness.span.end_cycle
    ]
    preemptible.sort(key=lambda turn: turn.start_cycle - turn.end_cycle)
    for turn in preemptible[:_TURNS_TO_PREEMPT] if bench.scenario.preemption else ():
        for group, (first, *later) in by_group.items():
            if turn not in (first, *later):
                # Without that request before it, the turn comes so much sooner.
                cycles = (turn.start_cycle + turn.end_cycle) // 2 - first.request.submitted_cycle
                if first.end_cycle <= turn.start_cycle:
                    cycles -= first.end_cycle - first.start_cycle
                yield shifted(bench, witness.alignment, group, cycles)


def scattered(bench: Bench, witness: Witness, chance: random.Random) -> Alignment:
    """Every group anywhere, within about the time that the streams can keep each other busy."""
    assert witness.alignment
    alignment, streams = witness.alignment, bench.written.streams
    busy_cycles = sum(plan.cycles for plan in bench.plans) + sum(
        bench.cycles(stream.training.wait_s) for stream in streams if stream.training
    )
    width_cycles = round(2 * busy_cycles * 10 ** -chance.random())
    for group in range(len(bench.groups)):
        alignment = _anywhere(bench, alignment, group, width_cycles, chance)
    return alignment


def moved(bench: Bench, witness: Witness, chance: random.Random) -> Alignment:
    """By one random move, or a few."""
    assert witness.alignment
    if witness.turns and chance.random() < _FOLLOWING_SHARE:
        return _one_after_another(bench, witness, chance)
    events = _events(bench, witness)
    alignment = _moved_once(bench, witness.alignment, witness.span, events, chance)
    while chance.random() < 0.35:
        alignment = _moved_once(bench, alignment, witness.span, events, chance)
    return alignment


def _one_after_another(bench: Bench, witness: Witness, chance: random.Random) -> Alignment:
    """A request comes just after a near one. Mostly it is any of the victim's, slowest or not."""
    assert witness.alignment
    heads = dict(zip(witness.queues, bench.heads, strict=True))
    requests = list(dict.fromkeys(turn.request for turn in witness.turns))
    own = [each for each in requests if each.queue is witness.queue]
    second = chance.choice(own if own and chance.random() < 0.7 else requests)
    rivals = [each for each in requests if heads[each.queue] != heads[second.queue]]
    rivals.sort(key=lambda each: abs(each.submitted_cycle - second.submitted_cycle))
    if not rivals:
        return scattered(bench, witness, chance)
    first = chance.choice(rivals[:3])
    cycles = first.submitted_cycle + 1 - second.submitted_cycle
    request, cycles = chance.choice([(second, cycles), (first, -cycles)])
    head = heads[request.queue]
    if bench.group_of(heads[first.queue]) == bench.group_of(heads[second.queue]):
        return _focused(bench, witness.alignment, head, request.chain_cycle + cycles)
    return shifted(bench, witness.alignment, bench.group_of(head), cycles)


def _focused(bench: Bench, alignment: Alignment, head: int, cycle: int) -> Alignment:
    """The stream arrives as near to that cycle as its jitter allows."""
    group = bench.group_of(head)
    start, heads = alignment.starts[group], bench.groups[group].heads
    cycles = dict(zip(heads, start.focus_cycles, strict=True)) | {head: cycle}
    return with_start(alignment, group, start._replace(focus_cycles=tuple(cycles.values())))


def _moved_once(
    bench: Bench, alignment: Alignment, span: Span, events: Sequence[_Event], chance: random.Random
) -> Alignment:
    index = chance.randrange(len(bench.groups))
    group, start = bench.groups[index], alignment.starts[index]
    jittery = [head for head in group.heads if bench.scenario.streams[head].jitter_s]
    target = _target(span, [e.cycle for e in events if e.group != index], chance)
    weights = {"jitter": 5 * len(jittery), "redraw": 2 * bool(jittery), "ties": 1}
    if len(bench.groups) > 1:
        weights |= {"meet": 6, "arrive": 3, "nudge": 4, "anywhere": 2, "run": 3}
    else:
        weights["anywhere"] = 2
    match chance.choices([*weights], [*weights.values()])[0]:
        case "meet":
            own = [e.cycle for e in events if e.group == index] or [start.cycle]
            near = sorted(set(own), key=lambda cycle: abs(cycle - target))[:4]
            return shifted(bench, alignment, index, target - chance.choice(near))
        case "arrive":
            fresh = together(bench).starts[index]._replace(opening=chance.choice(group.openings))
            return shifted(bench, with_start(alignment, index, fresh), index, target - 1)
        case "nudge":
            cycles = round(max(1, span.cycles) * chance.gauss(0, 1) * 30 ** -chance.random())
            for each in range(len(bench.groups)):
                if each == index or chance.random() < 0.3:
                    alignment = shifted(bench, alignment, each, cycles)
            return alignment
        case "anywhere":
            return _anywhere(bench, alignment, index, 2 * span.end_cycle, chance)
        case "run":
            return _with_other_running(bench, alignment, index, chance)
        case "jitter":
            head = chance.choice(jittery)
            target = _target(span, [e.cycle for e in events if e.head != head], chance)
            near_events = sorted(
                (e for e in events if e.head == head), key=lambda e: abs(e.cycle - target)
            )
            if near_events and chance.random() < 0.7:
                event = chance.choice(near_events[:5])
                target += event.head_cycle - event.cycle
            if chance.random() < 0.3:
                target += round(span.cycles * chance.gauss(0, 1) * 30 ** -chance.random())
            return _focused(bench, alignment, head, target)
        case "redraw":
            return with_start(alignment, index, start._replace(jitter_seed=chance.getrandbits(32)))
        case _:
            ties = chance.sample(alignment.ties, len(alignment.ties))
            return alignment._replace(ties=tuple(ties))


def _target(span: Span, cycles: Sequence[int], chance: random.Random) -> int:
    """Beside one of these events, mostly a late one, or beside an end of the victim's span."""
    before = [cycle for cycle in cycles if cycle <= span.end_cycle]
    target = chance.choice([span.start_cycle, span.start_cycle, span.end_cycle, *before[-6:]])
    if cycles and chance.random() < 0.3:
        target = chance.choice(cycles)
    return target + chance.choice((-2, -2, -1, 0, 1, 2))


def _events(bench: Bench, witness: Witness) -> list[_Event]:
    """What happens until well after the victim's end."""
    places = {
        queue: (bench.group_of(index), bench.heads[index])
        for index, queue in enumerate(witness.queues)
    }
    return [
        _Event(cycle, *places[turn.request.queue], turn.request.chain_cycle)
        for turn in witness.turns
        if turn.start_cycle <= 2 * witness.span.end_cycle
        for cycle in _moments(turn)
        if cycle >= 0
    ]


def _moments(turn: Turn) -> Iterator[int]:
    yield from (turn.request.submitted_cycle, turn.start_cycle, turn.end_cycle)
    profile = turn.profile
    for cycle in (profile.longest_stretch_cycle, *(start for start, _ in profile.host_spans[:2])):
        if turn.from_cycle < cycle < turn.to_cycle:
            yield turn.start_cycle + cycle - turn.from_cycle


def _anywhere(
    bench: Bench, alignment: Alignment, group: int, width_cycles: int, chance: random.Random
) -> Alignment:
    heads, opening = bench.groups[group].heads, chance.choice(bench.groups[group].openings)
    jitter_cycles = bench.jitter_cycles(bench.groups[group])
    cycle = chance.randint(-jitter_cycles, max(1, min(bench.cycles(opening.gap_s), width_cycles)))
    last_cycle = max(cycle, 1) + max(bench.cycles(opening.length_s), jitter_cycles)
    start = Start(
        opening,
        cycle,
        tuple(chance.randint(cycle, last_cycle) for _ in heads),
        ends_epoch=chance.random() < 0.5,
        jitter_seed=chance.choice((0, chance.getrandbits(32))),
    )
    return with_start(alignment, group, start)


def _with_other_running(
    bench: Bench, alignment: Alignment, group: int, chance: random.Random
) -> Alignment:
    stream = chance.choice(bench.groups[group].members)
    if not may_be_running(bench, stream):
        return alignment
    steps = bench.plans[stream].steps
    step = chance.randrange(len(steps))
    anywhere = Position(stream, step, chance.randrange(steps[step].cycles))
    position = chance.choice([anywhere, *blocking_positions(bench, stream)])
    running = [i for i, start in enumerate(alignment.starts) if start.running and i != group]
    if len(running) >= bench.hardware.devices:
        displaced = chance.choice(running)
        alignment = with_start(alignment, displaced, together(bench).starts[displaced])
    return with_start(alignment, group, alignment.starts[group]._replace(running=position))
