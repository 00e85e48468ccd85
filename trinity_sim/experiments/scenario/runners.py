"""Two ways to run a request: replay its profile, or issue every command again."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter

from simpy.events import Process as SimProcess
from simpy.exceptions import Interrupt

from trinity_sim.experiments.scenario.board import Board
from trinity_sim.experiments.scenario.profiles import Stop
from trinity_sim.experiments.scenario.requests import Request
from trinity_sim.hardware import target_of
from trinity_sim.machine import Device, Process


class Runner(ABC):
    def __init__(
        self, board: Board, request: Request, pause: Callable[[Request, Stop], Process]
    ) -> None:
        """For the request's next step. `pause` is run at the first stop once it must yield."""
        self._board = board
        self._request = request
        self.profile = request.queue.plan.steps[len(request.step_ends)]
        self._pause = pause
        # How far it has come, in the cycles of a run alone.
        self.cycle, request.head_start_cycles = request.head_start_cycles, 0

    @abstractmethod
    def run(self) -> Process: ...

    @abstractmethod
    def notify(self) -> None:
        """It must yield now, or another device has begun to use DRAM."""

    def _reached(self, stop: Stop) -> Process:
        self.cycle = stop.cycle
        if self._request.must_yield and stop.cycle < self.profile.cycles:
            yield from self._pause(self._request, stop)


class Exact(Runner):
    def run(self) -> Process:
        board, stops = self._board, iter(self.profile.stops)
        device = Device(board.env, board.dram, board.host, target_of(board.hardware))

        def at_stripe() -> Process:
            stop = next(stops)
            if self._request.must_yield:
                yield device.drained()
                yield from self._reached(stop)

        for group in self.profile.groups:
            yield from device.run(group, exact=True, at_stripe=at_stripe)
            yield from self._reached(next(stops))
        if not self.profile.groups:
            yield board.env.timeout(self.profile.cycles)

    def notify(self) -> None:
        """Commands meet on DRAM by themselves, and every stop is checked."""


class Replay(Runner):
    _sleeper: SimProcess | None = None

    def run(self) -> Process:
        for start, end in self.profile.host_spans:
            if end <= self.cycle:
                continue
            yield from self._run_until(start)
            with self._board.host.request() as turn:
                yield turn
                while self.cycle < end:
                    yield from self._advance(end)
        yield from self._run_until(self.profile.cycles)

    def notify(self) -> None:
        if sleeper := self._sleeper:
            self._sleeper = None
            sleeper.interrupt()

    def _run_until(self, end: int) -> Process:
        """`end` is a group's end, and so a stop."""
        request, is_last = self._request, end == self.profile.cycles
        while self.cycle < end or (request.must_yield and self.cycle == end and not is_last):
            if request.must_yield:
                yield from self._stop_at(self.profile.next_stop(self.cycle))
            else:
                yield from self._advance(end)

    def _stop_at(self, stop: Stop) -> Process:
        while self.cycle < stop.cycle:
            yield from self._advance(stop.cycle)
        yield from self._reached(stop)
        yield self._board.env.timeout(stop.refill_cycles)

    def _advance(self, end: int) -> Process:
        """Some way towards `end`: all of it if DRAM is its own, or else one phase as a flow."""
        board, flow = self._board, None
        if board.busy_devices > 1:
            phases = self.profile.phases
            phase = phases[bisect_right(phases, self.cycle, key=attrgetter("end_cycle"))]
            end, rate = min(end, phase.end_cycle), phase.bytes_per_cycle
            if rate:
                done = board.env.event()
                flow = board.dram.start(done.succeed, rate * (end - self.cycle), rate, phase.weight)
        began, self._sleeper = board.cycle, board.env.active_process
        try:
            yield done if flow else board.env.timeout(end - self.cycle)
            self.cycle = end
        except Interrupt:
            if flow:
                self.cycle = max(self.cycle, end - round(board.dram.stop(flow) / rate))
            else:
                self.cycle += board.cycle - began
        self._sleeper = None
