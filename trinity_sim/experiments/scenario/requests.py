"""A request, and the queue and the counts of each stream. Times are in cycles."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from trinity_sim.experiments.scenario.description import PRIORITIES, Scenario, Stream
from trinity_sim.experiments.scenario.plans import Plan
from trinity_sim.experiments.scenario.profiles import Profile
from trinity_sim.hardware import Hardware
from trinity_sim.hardware.costs import to_cycles
from trinity_sim.results.scenario import Epoch

Rank: TypeAlias = tuple[float, int, int, int]  # The least goes first.


@dataclass(slots=True, eq=False)
class Request:
    """One that has a command slot."""

    queue: "Queue"
    rank: Rank
    submitted_cycle: int
    chain_cycle: int  # When the first request of its chain was submitted.
    number: int = 0  # From 1, in the order in which its stream's requests start.
    started: bool = False
    cancelled: bool = False
    was_late: bool = False
    must_yield: bool = False  # Another should have its device.
    running_cycles: int = 0  # With a device, so far.
    first_running_cycles: int = 0  # The part of that until its first step was done.
    step_ends: list[int] = field(default_factory=list)
    head_start_cycles: int = 0  # Of its first step, which were run before the simulation began.


class Part(IntEnum):
    """What is timed of a request. For an inference, the first step is the whole."""

    FIRST = 0  # From its submission to its first token.
    TOKEN = 1  # From one token to the next.
    WHOLE = 2


def parts_of(stream: Stream) -> list[Part]:
    parts = [Part.FIRST]
    if stream.generation and stream.generation.new_tokens > 1:
        parts.append(Part.TOKEN)
    if stream.generation and stream.timeout_s:
        parts.append(Part.WHOLE)
    return parts


class Span(NamedTuple):
    cycles: int
    start_cycle: int
    request: Request | None  # None if it never got a slot.

    @property
    def end_cycle(self) -> int:
        return self.start_cycle + self.cycles


class Turn(NamedTuple):
    """A stretch in which one request holds a device."""

    request: Request
    device: int
    start_cycle: int
    end_cycle: int
    profile: Profile
    from_cycle: int  # These two say how far it had come, in the cycles of a run alone.
    to_cycle: int
    copied_bytes: int  # Saved and restored.


class Queue:
    """A stream while it runs. A request that awaits a slot, or is done, is only a number."""

    def __init__(
        self, stream: Stream, index: int, plan: Plan, hardware: Hardware, policy: str
    ) -> None:
        self.stream = stream
        self.plan = plan
        self.deadline_cycles, self.token_deadline_cycles, self.timeout_cycles = (
            math.inf if seconds is None else to_cycles(seconds, hardware)
            for seconds in (stream.deadline_s, stream.token_deadline_s, stream.timeout_s)
        )
        self.followers: list[Queue] = []
        self.epochs: list[Epoch] = []
        self.on_finish: Callable[[bool], object] | None = None  # Hears whether it completed.
        self.backlog: deque[int] = deque()  # When each request without a slot was submitted.
        self.started = self.first_submitted_cycle = self.dropped_cycle = 0
        self.slowest = [Span(0, 0, None)] * len(Part)  # This and the next two are by Part.
        self.counts = [0] * len(Part)
        self.slowest_counts = [0] * len(Part)  # The count when the slowest was seen.
        self.head_start: tuple[int, int] | None = None  # The step and cycle of its first request.
        self.submitted = self.missed = self.cancelled = self.dropped = self.preemptions = 0
        self.running_cycles = self.preemption_cycles = self.last_finish_cycle = 0
        self.first_running_cycles = self.late_first = self.late_tokens = 0
        self.was_shut_out = False  # A request could have preempted, but for a slot.
        self.latencies, self.chain_latencies = array("d"), array("d")
        self.token_gaps, self.reply_latencies = array("d"), array("d")
        self._chain_cycles: deque[int] = deque()  # Beside `backlog`, in a follower.
        self._index = index
        self._priority = PRIORITIES.index(stream.priority)
        self._is_by_deadline = policy == "deadline"

    @property
    def cycles_per_request(self) -> float:
        """With a device, in the mean."""
        return self.running_cycles / len(self.latencies) if self.latencies else self.plan.cycles

    def push(self, cycle: int, chain_cycle: int) -> None:
        if self.head_start and not self.submitted:
            cycle -= self.plan.cycles_until(*self.head_start)
        if not self.submitted:
            self.first_submitted_cycle = cycle
        self.submitted += 1
        self.backlog.append(cycle)
        if self.stream.after:
            self._chain_cycles.append(chain_cycle)

    def next_rank(self) -> Rank:
        return self._rank(self.backlog[0])

    def pop(self, *, newest: bool = False) -> Request:
        take = deque.pop if newest else deque.popleft
        cycle = take(self.backlog)
        chain_cycle = take(self._chain_cycles) if self.stream.after else cycle
        request = Request(self, self._rank(cycle), cycle, chain_cycle)
        if self.head_start and not newest:
            (step, request.head_start_cycles), self.head_start = self.head_start, None
            request.step_ends += (cycle + self.plan.cycles_until(n + 1, 0) for n in range(step))
            if step:
                request.rank = self.next_token_rank(request)
                self.counts[Part.FIRST] += 1
        return request

    def ended(self, part: Part) -> int:
        """How often that part was done, or its request lost."""
        return self.counts[part] + self.cancelled + self.dropped

    def has_pending(self, part: Part) -> bool:
        return self.ended(part) < self.submitted

    def allowed_cycles(self, part: Part) -> float:
        if part is Part.FIRST and not self.stream.generation:
            return min(self.deadline_cycles, self.timeout_cycles)
        return (self.deadline_cycles, self.token_deadline_cycles, self.timeout_cycles)[part]

    def note(self, part: Part, start_cycle: int, end_cycle: int, request: Request | None) -> None:
        if end_cycle - start_cycle > self.slowest[part].cycles:
            self.slowest[part] = Span(end_cycle - start_cycle, start_cycle, request)
            self.slowest_counts[part] = self.counts[part]

    def count_step(self, request: Request, cycle: int) -> None:
        ends = request.step_ends
        part = Part.TOKEN if ends else Part.FIRST
        self.counts[part] += 1
        self.note(part, ends[-1] if ends else request.submitted_cycle, cycle, request)
        ends.append(cycle)

    def count_cancelled(self, request: Request) -> None:
        self.cancelled += 1
        start, part = request.submitted_cycle, Part.WHOLE if self.stream.generation else Part.FIRST
        self.note(part, start, start + int(self.timeout_cycles) + 1, request)

    def next_token_rank(self, request: Request) -> Rank:
        """That of a request which is submitted as the last token comes out."""
        cycle = request.step_ends[-1]
        left_cycles = request.submitted_cycle + self.timeout_cycles - cycle
        return self._ranked(cycle, min(self.token_deadline_cycles, left_cycles))

    def count_completed(self, request: Request) -> None:
        first_cycle = request.step_ends[0]
        self.counts[Part.WHOLE] += 1
        self.note(Part.WHOLE, request.submitted_cycle, request.step_ends[-1], request)
        is_late = first_cycle - request.submitted_cycle > self.deadline_cycles
        self.latencies.append(first_cycle - request.submitted_cycle)
        self.late_first += is_late
        request.was_late = is_late | bool(self.stream.generation and self._count_tokens(request))
        self.missed += request.was_late
        self.running_cycles += request.running_cycles
        self.first_running_cycles += request.first_running_cycles
        if self.stream.after:
            self.chain_latencies.append(first_cycle - request.chain_cycle)

    def _count_tokens(self, request: Request) -> int:
        """Returns how many of those after the first were late."""
        gaps = [end - start for start, end in pairwise(request.step_ends)]
        late = sum(gap > self.token_deadline_cycles for gap in gaps)
        self.token_gaps.extend(gaps)
        self.reply_latencies.append(request.step_ends[-1] - request.submitted_cycle)
        self.late_tokens += late
        return late

    def _rank(self, submitted_cycle: int) -> Rank:
        return self._ranked(submitted_cycle, min(self.deadline_cycles, self.timeout_cycles))

    def _ranked(self, cycle: int, allowed_cycles: float) -> Rank:
        """When it is due, if the policy cares; then priority, age and the file's order."""
        due_cycle = cycle + allowed_cycles if self._is_by_deadline else math.inf
        return due_cycle, self._priority, cycle, self._index


def queues_of(
    scenario: Scenario, plans: Sequence[Plan], hardware: Hardware, ties: Sequence[int]
) -> list[Queue]:
    """`ties` has the streams in the order in which requests go that are otherwise equal."""
    queues = [
        Queue(stream, ties.index(index), plan, hardware, scenario.policy)
        for index, (stream, plan) in enumerate(zip(scenario.streams, plans, strict=True))
    ]
    for queue in queues:
        queue.followers = [other for other in queues if other.stream.after == queue.stream.name]
    return queues
