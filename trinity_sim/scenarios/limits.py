"""What a scenario must stay within, how near it came, and whose speed that depends on."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from trinity_sim.scenarios.description import Scenario
from trinity_sim.scenarios.profiles import Profile
from trinity_sim.scenarios.requests import Queue
from trinity_sim.scenarios.simulation import Simulation

Mix = Mapping[Profile, float]  # Cycles, of which only the ratios matter.


class Limit(NamedTuple):
    mix: Mix
    is_broken: bool
    usage: float = 0  # Time taken / time allowed; 0 for what is not a time.
    usage_alone: float = 0  # If no request waited for another or slowed it.


def limits_of(scenario: Scenario, simulation: Simulation) -> list[Limit]:
    """The pool, the load and each stream's own, in the same order for every simulation of it."""
    hardware, queues = simulation.board.hardware, simulation.queues
    rates = {q: (scenario.head_of(q.stream).rate_hz or 0) / hardware.clock for q in queues}
    load = sum(rates[queue] * queue.cycles_per_request for queue in queues) / hardware.devices
    load_alone = sum(rates[queue] * queue.plan.cycles for queue in queues) / hardware.devices
    busy = _mix({queue: max(1, queue.submitted) * queue.plan.cycles for queue in queues})
    asked = _mix({queue: rates[queue] * queue.plan.cycles for queue in queues})
    return [
        Limit(busy, simulation.peak_bytes > hardware.dram.pool),
        Limit(asked, load > 1, load, load_alone),
        *(limit for queue in queues for limit in _stream_limits(queue, rates, scenario)),
    ]


def _stream_limits(
    queue: Queue, rates: Mapping[Queue, float], scenario: Scenario
) -> Iterator[Limit]:
    """`rates` are in requests a cycle."""
    steps, whole = queue.plan.steps, queue.reply_latencies or queue.latencies

    def limit(own: Sequence[Profile], taken: Sequence[float], allowed: float, lost: int) -> Limit:
        own_cycles = sum(step.cycles for step in own)
        longest = max(own_cycles, max(taken, default=0))
        ahead = _work_ahead(queue, longest, rates, scenario)
        waiting = (longest - own_cycles) / (sum(ahead.values()) or 1)
        mix = _mix({rival: cycles * waiting for rival, cycles in ahead.items()})
        for step, count in Counter(own).items():
            mix[step] += count * step.cycles
        allowed = max(1, allowed) if own and queue.submitted else math.inf
        return Limit(mix, bool(lost), longest / allowed, own_cycles / allowed)

    yield limit(steps[:1], queue.latencies, queue.deadline_cycles, queue.late_first)
    yield limit(steps[1:][-1:], queue.token_gaps, queue.token_deadline_cycles, queue.late_tokens)
    yield limit(steps, whole, queue.timeout_cycles, queue.cancelled)
    yield limit(steps, whole, math.inf, queue.dropped)


def _work_ahead(
    queue: Queue, cycles: float, rates: Mapping[Queue, float], scenario: Scenario
) -> dict[Queue, float]:
    """What it may wait for in so many cycles: a request of each rival, and all that arrive."""
    is_high = queue.stream.priority == "high"
    preempts = is_high and scenario.preemption and scenario.policy == "priority"
    return {
        rival: min(cycles, rival.plan.cycles * ((rival is not queue) + rate * cycles))
        for rival, rate in rates.items()
        if not preempts or rival.stream.priority == "high"
    }


def _mix(work: Mapping[Queue, float]) -> defaultdict[Profile, float]:
    """Each stream's cycles, shared out among its steps."""
    mix = defaultdict[Profile, float](float)
    for queue, cycles in work.items():
        share = cycles / queue.plan.cycles
        for step, count in Counter(queue.plan.steps).items():
            mix[step] += share * count * step.cycles
    return mix
