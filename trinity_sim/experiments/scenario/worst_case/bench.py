"""What a search needs to know of a scenario, on a chip of any speed."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trinity_sim.experiments.scenario.description import PRIORITIES, Scenario
from trinity_sim.experiments.scenario.phases import coarsened
from trinity_sim.experiments.scenario.plans import Plan
from trinity_sim.experiments.scenario.worst_case.locks import LockGroup, Opening, lock_groups
from trinity_sim.hardware import Hardware

FIRST_CYCLE = 1  # What is running at cycle 0 has begun just before.


class Bench:
    """A scenario's streams with their plans, in cycles. `slowdown` is that of the whole chip."""

    def __init__(self, scenario: Scenario, plans: Sequence[Plan], hardware: Hardware) -> None:
        self.plans, self.hardware, self.slowdown = plans, hardware, 1.0
        self.written = self.scenario = scenario
        self.groups = lock_groups(scenario, [plan.cycles / hardware.clock for plan in plans])
        streams = scenario.streams
        self.heads = [streams.index(scenario.head_of(stream)) for stream in streams]
        self.loads = [
            (streams[head].rate_hz or 0) * plan.cycles / hardware.clock
            for head, plan in zip(self.heads, plans, strict=True)
        ]
        needs_host = any(profile.host_spans for plan in plans for profile in plan.profiles)
        waiting = [i for i, each in enumerate(streams) if each.training and each.training.wait_s]
        self.host_holders = waiting if needs_host else []
        # Independent streams on one device, as in classical response-time analysis.
        self.is_plain = (
            hardware.devices == 1
            and len(self.groups) == len(streams)
            and not any(stream.jitter_s or stream.training for stream in streams)
        )
        self.coarse_plans = [
            plan.with_profiles(lambda each: replace(each, phases=coarsened(each.phases)))
            for plan in (plans if hardware.devices > 1 else ())
        ]

    def at(self, slowdown: float) -> "Bench":
        bench = copy.copy(self)
        bench.slowdown, bench.scenario = slowdown, self.written.hurried(slowdown)
        return bench

    @property
    def has_locks(self) -> bool:
        """Whether offsets tie some streams together. A chain alone is no such lock."""
        return any(len(group.heads) > 1 for group in self.groups)

    @property
    def load(self) -> float:
        return sum(self.loads) * self.slowdown / self.hardware.devices

    def cycles(self, written_s: float) -> int:
        return round(written_s / self.slowdown * self.hardware.clock)

    def group_of(self, stream: int) -> int:
        return next(index for index, group in enumerate(self.groups) if stream in group.members)

    def jitter_cycles(self, group: LockGroup) -> int:
        return min(self.cycles(self.written.streams[head].jitter_s) for head in group.heads)

    def due_cycles(self, head: int, opening: Opening, opening_cycle: int) -> Iterator[int]:
        """Of a periodic stream's requests from the opening on, without jitter."""
        stream = self.written.streams[head]
        rate_hz, since_s = stream.rate_hz or 1, opening.time_s - stream.offset_s
        for count in itertools.count(max(0, math.ceil(since_s * rate_hz - 1e-6))):
            yield opening_cycle + self.cycles(count / rate_hz - since_s)

    def outranks(self, stream: int, other: int) -> bool:
        """Whether `other` can delay it only by having begun before it."""
        if not self.is_plain or self.scenario.policy != "priority":
            return False
        own, others = (PRIORITIES.index(self.scenario.streams[i].priority) for i in (stream, other))
        return own < others

    def is_exact(self, stream: int) -> bool:
        """Whether the critical instants are its worst.

        They leave out where preemptions strike, and the queue that builds up behind tokens.
        """
        scenario = self.scenario
        rivals = [each for i, each in enumerate(scenario.streams) if not self.outranks(stream, i)]
        can_stop = any(len(profile.stops) > 1 for plan in self.plans for profile in plan.profiles)
        may_be_overtaken = scenario.policy == "deadline" or (
            scenario.streams[stream].priority != "high"
            and any(each.priority == "high" for each in rivals)
        )
        has_preemptions = scenario.preemption and can_stop and may_be_overtaken
        return self.is_plain and not has_preemptions and not any(each.generation for each in rivals)
