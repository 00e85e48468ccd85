"""An alignment of the streams, and what it does to one of their limits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trinity_sim.experiments.scenario.requests import Part, Queue, Span, Turn
from trinity_sim.experiments.scenario.worst_case.locks import Opening


class Limit(NamedTuple):
    """A time that a stream must keep."""

    stream: int
    part: Part


class Position(NamedTuple):
    """Of a request that is already running when the busy period begins."""

    stream: int
    step: int
    cycle: int


class Start(NamedTuple):
    """Where a group of locked streams lies."""

    opening: Opening
    cycle: int  # When the opening is due. With jitter, that can be before the start.
    focus_cycles: tuple[int, ...]  # For each head: with jitter, it arrives as near as it can.
    running: Position | None = None  # Only in a group with one head, whose `cycle` it decides.
    ends_epoch: bool = False  # A trainer's first sample is the last of an epoch.
    jitter_seed: int = 0  # If set, arrivals that cannot reach their focus are late at random.


class Alignment(NamedTuple):
    starts: tuple[Start, ...]  # For each group.
    ties: tuple[int, ...]  # The streams, in the order in which those that arrive together go.
    is_coarse: bool = False  # Each request's DRAM traffic is a few even flows, which is quicker.


class Witness(NamedTuple):
    """A run, seen from one limit."""

    limit: Limit
    queues: Sequence[Queue]
    turns: Sequence[Turn]
    alignment: Alignment | None = None  # This and the rest are not of a scenario as it is written.
    allowance_cycles: float = 0  # For what a search may have missed.
    peak_bytes: int = 0
    events: int = 0

    @property
    def queue(self) -> Queue:
        return self.queues[self.limit.stream]

    @property
    def span(self) -> Span:
        """The slowest."""
        return self.queue.slowest[self.limit.part]

    @property
    def worst_cycles(self) -> float:
        return self.span.cycles + self.allowance_cycles

    @property
    def usage(self) -> float:
        """Time taken / time allowed."""
        return self.worst_cycles / max(1, self.queue.allowed_cycles(self.limit.part))

    @property
    def loss(self) -> str | None:
        if self.limit.part is Part.FIRST and self.queue.dropped:
            return "dropped at its queue limit"
        has_timeout = self.limit.part is (
            Part.WHOLE if self.queue.stream.generation else Part.FIRST
        )
        return "cancelled by its timeout" if has_timeout and self.queue.cancelled else None

    @property
    def decisive_span(self) -> Span:
        """For a dropped request, the time in which the queue before it filled."""
        queue = self.queue
        if not (self.limit.part is Part.FIRST and queue.dropped):
            return self.span
        cycles = (
            max(1, min(self.span.cycles, queue.dropped_cycle)) if queue.stream.queue_limit else 1
        )
        return Span(cycles, queue.dropped_cycle + 1 - cycles, None)

    @property
    def can_break(self) -> bool:
        has_limit = self.queue.allowed_cycles(self.limit.part) < math.inf
        return has_limit or self.queue.stream.queue_limit is not None

    @property
    def is_broken(self) -> bool:
        return self.usage > 1 or bool(self.loss)

    @property
    def severity(self) -> float:
        return max(self.usage, 1 if self.loss else 0)
