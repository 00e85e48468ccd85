"""An engine runs its commands in order, each when the slots that it needs are ready."""

from collections import deque
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import simpy

from trinity_sim.machine.memory import Dram, Flow
from trinity_sim.machine.steps import INPUT_STALL, ISSUE_STALL, OUTPUT_STALL, Step

Process: TypeAlias = Generator[simpy.Event, Any, None]


@dataclass(slots=True, eq=False)
class Job:
    """One issued command."""

    step: Step
    ordinal: int  # Its place in the order of issue.
    waits: list["Job"] = field(default_factory=list)
    finished: bool = False
    event: simpy.Event | None = None  # Made only if something waits, since events are slow.

    def finish_event(self, env: simpy.Environment) -> simpy.Event:
        self.event = self.event or env.event()
        return self.event


class Engine:
    def __init__(
        self, env: simpy.Environment, dram: Dram, report: Callable[[Step, int, int], None]
    ) -> None:
        """`report` hears of each finished step, its cycles, and why it started no sooner."""
        self.queue: deque[Job] = deque()  # The first is in progress.
        self._env = env
        self._dram = dram
        self._report = report
        self._wake: simpy.Event | None = None
        self._due_cycle: float | None = None
        self._flow: Flow | None = None
        env.process(self._serve())

    def submit(self, job: Job) -> None:
        self.queue.append(job)
        if self._wake:
            self._wake.succeed()
            self._wake = None

    def state(self, next_ordinal: int) -> tuple[int, Hashable]:
        """How many commands ago its oldest was issued, and how far that one has come."""
        age = next_ordinal - self.queue[0].ordinal if self.queue else 0
        if self._flow:
            return age, ("bytes", round(self._dram.remaining_bytes(self._flow), 3))
        return age, None if self._due_cycle is None else self._due_cycle - self._env.now

    def _serve(self) -> Process:
        env = self._env
        while True:
            if not self.queue:
                self._wake = env.event()
                yield self._wake
            job, cause = self.queue[0], ISSUE_STALL
            for other in job.waits:
                if not other.finished:
                    cause = INPUT_STALL if other.step.writes else OUTPUT_STALL
                    yield other.finish_event(env)
            step, start = job.step, env.now
            delay = step.setup_cycles + (0 if step.port_bytes else step.cycles)
            self._due_cycle = start + delay
            yield env.timeout(delay)
            if step.port_bytes:
                self._flow = self._dram.start(step.port_bytes, step.port_bytes / step.cycles)
                yield self._flow.done
            self._due_cycle = self._flow = None
            self.queue.popleft()
            job.finished = True
            job.waits.clear()  # Otherwise each job would keep all earlier ones alive.
            self._report(step, int(env.now - start), cause)
            if job.event:
                job.event.succeed()
