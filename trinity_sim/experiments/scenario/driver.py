"""The driver: command slots, the choice of the next request, preemption and timeouts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from simpy.core import Environment
from simpy.events import NORMAL, Event, EventPriority

from trinity_sim.experiments.scenario.board import Board
from trinity_sim.experiments.scenario.description import Scenario
from trinity_sim.experiments.scenario.profiles import Stop
from trinity_sim.experiments.scenario.requests import Queue, Rank, Request, Turn
from trinity_sim.experiments.scenario.runners import Runner
from trinity_sim.machine import Process

_BY_RANK = attrgetter("rank")
_BY_DISPENSABILITY = attrgetter("cancelled", "rank")


class Observer:
    """Is told what the driver does."""

    def released(self, turn: Turn) -> None:
        """A request has left its device."""

    def finished(self, request: Request | None, cycle: int) -> None:
        """None for one that was dropped."""

    def decided(self) -> None:
        """Every device that can work has its request."""


class _EndOfCycle(Event):
    """Happens after all other events of the present cycle."""

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._ok, self._value = True, None
        env.schedule(self, EventPriority(NORMAL + 1))


class _Cancelled(Exception):
    """Ends a request's run at a stop."""


@dataclass(slots=True)
class _Context:
    """A request that has started."""

    runner: Runner
    device: int = 0
    since_cycle: int = 0
    from_cycle: int = 0  # How far its runner had come by then.
    copied_bytes: int = 0  # Since then.
    saved_bytes: int = 0
    resume: Event | None = None


class Driver:
    def __init__(
        self,
        board: Board,
        queues: Sequence[Queue],
        scenario: Scenario,
        runner: type[Runner],
        observer: Observer,
    ) -> None:
        devices = board.hardware.devices
        self.busy_cycles = [0] * devices
        self.peak_in_flight_bytes = 0
        self._board, self._env = board, board.env
        self._queues = queues
        self._limited = [queue for queue in queues if queue.stream.queue_limit is not None]
        self._scenario = scenario
        self._runner = runner
        self._observer = observer
        self._slots = board.hardware.cp.request_slots * devices
        self._idle_devices = list(range(devices))
        self._waiting: list[Request] = []  # With a slot but no device, the best first.
        self._running: list[Request] = []
        self._contexts: dict[Request, _Context] = {}
        self._watched: set[Queue] = set()
        self._in_flight_bytes = 0
        self._decision_due = False

    def submit(self, queue: Queue, chain_cycle: int = 0) -> None:
        queue.push(self._board.cycle, chain_cycle)
        self._in_flight_bytes += queue.plan.port_bytes
        if len(self._waiting) + len(self._running) == self._slots and not queue.was_shut_out:
            queue.was_shut_out = self._lacks_only_a_slot(queue)
        if queue.timeout_cycles < math.inf and queue not in self._watched:
            self._watched.add(queue)
            self._env.process(self._watch(queue))
        self._decide_soon()

    def _lacks_only_a_slot(self, queue: Queue) -> bool:
        """Whether its next request would take a device at once, if it had a slot."""
        rank = queue.next_rank()
        ahead = sum(each.rank <= rank for each in (*self._waiting, *self._running))
        return (
            self._scenario.preemption
            and ahead < self._board.hardware.devices
            and any(self._preempts(queue, rank, request) for request in self._running)
        )

    def _decide_soon(self) -> None:
        if not self._decision_due:
            self._decision_due = True
            # Last in its cycle, so that requests that arrive together compete fairly.
            _EndOfCycle(self._env).callbacks.append(self._decide)

    def _decide(self, _: Event) -> None:
        self._decision_due = False
        self._fill_slots()
        while self._idle_devices and self._waiting:
            self._dispatch(self._waiting.pop(0))
        for queue in self._limited:
            self._drop_excess(queue)
        self._choose_who_yields()
        self.peak_in_flight_bytes = max(self.peak_in_flight_bytes, self._in_flight_bytes)
        self._observer.decided()

    def _fill_slots(self) -> None:
        ready = [queue for queue in self._queues if queue.backlog]
        while ready and len(self._waiting) + len(self._running) < self._slots:
            queue = min(ready, key=Queue.next_rank) if ready[1:] else ready[0]
            self._waiting.append(queue.pop())
            if not queue.backlog:
                ready.remove(queue)
        self._waiting.sort(key=_BY_RANK)

    def _dispatch(self, request: Request) -> None:
        if not request.started:
            request.queue.started += 1
            request.started, request.number = True, request.queue.started
            self._contexts[request] = _Context(self._runner(self._board, request, self._pause))
            self._in_flight_bytes += request.queue.plan.working_bytes
            self._env.process(self._serve(request))
        context = self._contexts[request]
        context.device, context.since_cycle = self._idle_devices.pop(0), self._board.cycle
        context.from_cycle, context.copied_bytes = context.runner.cycle, 0
        if context.resume:
            context.resume.succeed()
        if len(self._running) == 1:  # It has had DRAM to itself.
            self._contexts[self._running[0]].runner.notify()
        self._running.append(request)
        self._board.busy_devices += 1

    def _release(self, request: Request) -> None:
        context = self._contexts[request]
        cycles = self._board.cycle - context.since_cycle
        request.running_cycles += cycles
        self.busy_cycles[context.device] += cycles
        self._observer.released(
            Turn(
                request,
                context.device,
                context.since_cycle,
                self._board.cycle,
                context.runner.profile,
                context.from_cycle,
                context.runner.cycle,
                context.copied_bytes,
            )
        )
        self._idle_devices = sorted([*self._idle_devices, context.device])
        self._running.remove(request)
        self._board.busy_devices -= 1
        self._decide_soon()

    def _choose_who_yields(self) -> None:
        """The best that wait take the devices of those that leave anyway, then of the worst."""
        rivals = iter(self._waiting if self._scenario.preemption else ())
        for request in sorted(self._running, key=_BY_DISPENSABILITY, reverse=True):
            rival, was_told = next(rivals, None), request.must_yield
            request.must_yield = request.cancelled or bool(
                rival and self._preempts(rival.queue, rival.rank, request)
            )
            if request.must_yield and not was_told:
                self._contexts[request].runner.notify()

    def _preempts(self, rival: Queue, rival_rank: Rank, request: Request) -> bool:
        if self._scenario.policy == "deadline":
            return rival_rank[0] < request.rank[0]
        return rival.stream.priority == "high" and request.queue.stream.priority != "high"

    def _serve(self, request: Request) -> Process:
        context, queue = self._contexts[request], request.queue
        try:
            yield from self._run_step(request)
            while len(request.step_ends) < len(queue.plan.steps):
                yield from self._await_next_token(request)
                yield from self._run_step(request)
        except _Cancelled:
            if request in self._running:
                self._release(request)
        del self._contexts[request]
        self._in_flight_bytes -= queue.plan.working_bytes + context.saved_bytes
        if request.cancelled or self._board.cycle - request.submitted_cycle > queue.timeout_cycles:
            request.cancelled = True
            queue.count_cancelled(request)
            self._finish(queue, request)
        else:
            queue.count_completed(request)
            self._finish(queue, request)
            for follower in queue.followers:
                self.submit(follower, request.chain_cycle)

    def _run_step(self, request: Request) -> Process:
        runner = self._contexts[request].runner
        yield from runner.run()
        self._board.port_bytes += runner.profile.port_bytes
        self._release(request)
        if not request.step_ends:
            request.first_running_cycles = request.running_cycles
        request.queue.count_step(request, self._board.cycle)

    def _await_next_token(self, request: Request) -> Process:
        """Each token competes for a device afresh. The request keeps its slot and its cache."""
        if not request.cancelled:
            request.rank = request.queue.next_token_rank(request)
            self._contexts[request].runner = self._runner(self._board, request, self._pause)
            yield self._wait(request)
        if request.cancelled:
            raise _Cancelled

    def _wait(self, request: Request) -> Event:
        """Happens when it has a device again, or is cancelled."""
        self._waiting.append(request)
        request.must_yield = False
        resume = self._contexts[request].resume = self._env.event()
        return resume

    def _pause(self, request: Request, stop: Stop) -> Process:
        """Save what is live, let the others run, and restore it."""
        context, queue = self._contexts[request], request.queue
        if not request.cancelled:
            queue.preemptions += 1
            context.saved_bytes = stop.live_bytes
            self._in_flight_bytes += stop.live_bytes
            yield from self._copy(request, stop.live_bytes)
        while not request.cancelled:
            self._release(request)
            yield self._wait(request)
            if not request.cancelled:
                yield from self._copy(request, stop.live_bytes)
            if not request.must_yield:  # Otherwise it leaves again, and its saved copy still holds.
                break
        if request.cancelled:
            self._board.port_bytes += context.runner.profile.port_bytes_until(stop.cycle)
            raise _Cancelled
        self._in_flight_bytes -= context.saved_bytes
        context.saved_bytes = 0

    def _copy(self, request: Request, size_bytes: int) -> Process:
        began = self._board.cycle
        yield from self._board.copy(size_bytes)
        request.queue.preemption_cycles += self._board.cycle - began
        self._contexts[request].copied_bytes += size_bytes

    def _finish(self, queue: Queue, request: Request | None) -> None:
        self._in_flight_bytes -= queue.plan.port_bytes
        queue.last_finish_cycle = self._board.cycle
        if queue.on_finish:
            queue.on_finish(bool(request and not request.cancelled))
        self._observer.finished(request, self._board.cycle)
        self._decide_soon()

    def _drop_excess(self, queue: Queue) -> None:
        """The newest go first, and never one that has started."""
        slotted = [each for each in self._waiting if each.queue is queue and not each.started]
        while len(slotted) + len(queue.backlog) > (queue.stream.queue_limit or 0):
            if queue.backlog:
                queue.pop(newest=True)
            else:
                self._waiting.remove(slotted.pop())
            queue.dropped += 1
            queue.dropped_cycle = self._board.cycle
            self._finish(queue, None)

    def _watch(self, queue: Queue) -> Process:
        """Cancel the stream's oldest request when its time is up, for as long as it has any."""
        while True:
            slotted = [
                each
                for each in (*self._running, *self._waiting)
                if each.queue is queue and not each.cancelled
            ]
            if not slotted and not queue.backlog:
                self._watched.remove(queue)
                return
            oldest = min(slotted, key=attrgetter("submitted_cycle"), default=None)
            age = self._board.cycle - (oldest.submitted_cycle if oldest else queue.backlog[0])
            if age <= queue.timeout_cycles:
                yield self._env.timeout(queue.timeout_cycles - age + 1)
            else:
                self._cancel(oldest or queue.pop())

    def _cancel(self, request: Request) -> None:
        request.cancelled = True
        self._decide_soon()
        if request in self._waiting:
            self._waiting.remove(request)
            if request.started and (resume := self._contexts[request].resume):
                resume.succeed()
        if not request.started:
            request.queue.count_cancelled(request)
            self._finish(request.queue, request)
