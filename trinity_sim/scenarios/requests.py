"""A request, and the queue and the counts of each stream. Times are in cycles."""

import math
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from trinity_sim.hardware import Hardware
from trinity_sim.hardware.costs import to_cycles
from trinity_sim.results.scenario import Epoch
from trinity_sim.scenarios.description import PRIORITIES, Stream
from trinity_sim.scenarios.profiles import Profile

Rank: TypeAlias = tuple[float, int, int, int]  # The least goes first.


@dataclass(slots=True, eq=False)
class Request:
    """One that has a command slot."""

    queue: "Queue"
    rank: Rank
    submitted_cycle: int
    chain_cycle: int  # When the first request of its chain was submitted.
    started: bool = False
    cancelled: bool = False
    must_yield: bool = False  # Another should have its device.
    running_cycles: int = 0  # With a device, so far.


class Queue:
    """A stream while it runs. A request that awaits a slot, or is done, is only a number."""

    def __init__(
        self, stream: Stream, index: int, profile: Profile, hardware: Hardware, policy: str
    ) -> None:
        self.stream = stream
        self.profile = profile
        self.deadline_cycles, self.timeout_cycles = (
            math.inf if seconds is None else to_cycles(seconds, hardware)
            for seconds in (stream.deadline_s, stream.timeout_s)
        )
        parts = profile.footprint.totals.dram_footprint
        self.resident_bytes = parts["program"] + parts["weights"]
        self.port_buffer_bytes = parts["inputs"] + parts["outputs"]
        self.arena_bytes = parts["arena"]
        self.followers: list[Queue] = []
        self.epochs: list[Epoch] = []
        self.on_finish: Callable[[bool], object] | None = None  # Hears whether it completed.
        self.backlog: deque[int] = deque()  # When each request without a slot was submitted.
        self.submitted = self.missed = self.cancelled = self.dropped = self.preemptions = 0
        self.running_cycles = self.preemption_cycles = self.last_finish_cycle = 0
        self.was_shut_out = False  # A request could have preempted, but for a slot.
        self.latencies, self.chain_latencies = array("d"), array("d")
        self._chain_cycles: deque[int] = deque()  # Beside `backlog`, in a follower.
        self._index = index
        self._priority = PRIORITIES.index(stream.priority)
        soonest = min(self.deadline_cycles, self.timeout_cycles)
        self._allowed_cycles = soonest if policy == "deadline" else math.inf

    def push(self, cycle: int, chain_cycle: int) -> None:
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
        return Request(self, self._rank(cycle), cycle, chain_cycle)

    def count_completed(self, request: Request, cycle: int) -> None:
        latency = cycle - request.submitted_cycle
        self.latencies.append(latency)
        self.missed += latency > self.deadline_cycles
        self.running_cycles += request.running_cycles
        if self.stream.after:
            self.chain_latencies.append(cycle - request.chain_cycle)

    def _rank(self, submitted_cycle: int) -> Rank:
        """When it is due, if the policy cares; then priority, age and the file's order."""
        return submitted_cycle + self._allowed_cycles, self._priority, submitted_cycle, self._index
