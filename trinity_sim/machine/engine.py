"""An engine runs its commands in order, each when the slots that it needs are ready.

A run is mostly engines, so they use SimPy's callbacks, which take half the events of processes.
"""

from collections import deque
from collections.abc import Callable, Generator, Hashable
from typing import Any, TypeAlias

from simpy.core import Environment
from simpy.events import Event

from trinity_sim.machine.memory import Dram, Flow
from trinity_sim.machine.steps import INPUT_STALL, ISSUE_STALL, OUTPUT_STALL, Step

Process: TypeAlias = Generator[Event, Any, None]


class Job:
    """One issued command."""

    __slots__ = ("end_cycle", "finished", "on_finish", "ordinal", "step", "waits")

    def __init__(self, step: Step, ordinal: int) -> None:
        self.step = step
        self.ordinal = ordinal  # Its place in the order of issue.
        self.waits: list[Job] = []
        self.on_finish: list[Callable[[], object]] = []
        self.finished = False
        self.end_cycle: float = 0

    def finish_event(self, env: Environment) -> Event:
        event = env.event()
        self.on_finish.append(event.succeed)
        return event


class Engine:
    def __init__(
        self,
        env: Environment,
        dram: Dram,
        client: Hashable,
        report: Callable[[Step, int, int], None],
    ) -> None:
        """`report` hears of each finished step, its cycles, and why it started no sooner."""
        self.queue: deque[Job] = deque()  # The first is in progress.
        self._env = env
        self._dram = dram
        self._client = client
        self._report = report
        self._stall_cause = ISSUE_STALL
        self._start_cycle: float = 0
        self._due_cycle: float | None = None
        self._flow: Flow | None = None

    def submit(self, job: Job) -> None:
        self.queue.append(job)
        if len(self.queue) == 1:
            self._start_when_ready()

    def state(self, next_ordinal: int) -> tuple[int, Hashable]:
        """How many commands ago its oldest was issued, and how far that one has come."""
        age = next_ordinal - self.queue[0].ordinal if self.queue else 0
        if flow := self._flow:
            return age, (round(self._dram.remaining_bytes(flow), 3), flow.bytes_per_cycle)
        return age, None if self._due_cycle is None else self._due_cycle - self._env.now

    def _start_when_ready(self) -> None:
        job = self.queue[0]
        for other in job.waits:
            if not other.finished:
                self._stall_cause = INPUT_STALL if other.step.writes else OUTPUT_STALL
                other.on_finish.append(self._start_when_ready)
                return
        step, self._start_cycle = job.step, self._env.now
        delay = step.setup_cycles + (0 if step.port_bytes else step.cycles)
        self._due_cycle = self._start_cycle + delay
        self._env.timeout(delay).callbacks.append(self._move if step.port_bytes else self._finish)

    def _move(self, _: Event) -> None:
        step = self.queue[0].step
        rate = step.port_bytes / step.cycles
        self._flow = self._dram.start(
            self._finish, step.port_bytes, rate, step.cores, self._client, step.gives_way
        )

    def _finish(self, _: Event | None = None) -> None:
        job = self.queue.popleft()
        job.finished, job.end_cycle = True, self._env.now
        job.waits.clear()  # Otherwise each job would keep all earlier ones alive.
        self._report(job.step, int(job.end_cycle - self._start_cycle), self._stall_cause)
        self._due_cycle, self._flow, self._stall_cause = None, None, ISSUE_STALL
        if self.queue:
            self._start_when_ready()
        for callback in job.on_finish:
            callback()
