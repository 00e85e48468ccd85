"""One NPU: a control processor that issues a group's commands, in order, to its engines."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from simpy.core import Environment
from simpy.events import Event
from simpy.resources.resource import Resource

from trinity_sim.hardware import Target
from trinity_sim.hardware.costs import overhead_cycles
from trinity_sim.machine.counters import Meter
from trinity_sim.machine.engine import Engine, Job, Process
from trinity_sim.machine.fast_forward import Mark, PeriodFinder
from trinity_sim.machine.memory import Dram
from trinity_sim.machine.rings import RingHazards
from trinity_sim.machine.steps import RUNS, Loop, Step, Steps, steps_of
from trinity_sim.program import Body, Fence, Group, GroupTiming, Repeat, Stripe


class _Run(NamedTuple):
    meter: Meter
    rings: list[RingHazards]
    exact: bool
    at_stripe: Callable[[], Process] | None


class Device:
    """It owns neither the clock, nor DRAM, nor the host, so several devices can share them."""

    def __init__(self, env: Environment, dram: Dram, host: Resource, target: Target) -> None:
        self._env = env
        self._dram = dram
        self._host = host
        self._hardware, self._target = target.hardware, target
        self._engines: dict[str, Engine] = {}
        self._issued = 0
        self._run: _Run

    def run(
        self, group: Group, *, exact: bool, at_stripe: Callable[[], Process] | None = None
    ) -> Generator[Event, Any, GroupTiming]:
        """Run one group until its engines drain. Only a device alone on DRAM may skip periods.

        The control processor waits for `at_stripe` before it issues each stripe. The host,
        which others may be waiting for, never stops halfway.
        """
        hardware = self._hardware
        body, steps = steps_of(_every_trip(group), self._target, group.cores)
        meter = Meter(self._env, steps)
        on_host = any(step.lane == "host" for step in steps)
        rings = [RingHazards(ring) for ring in group.rings]
        self._run = _Run(meter, rings, exact, None if on_host else at_stripe)
        self._engines = {}
        for lane in sorted({step.lane for step in steps}):
            takes_turns = lane == "dla.in" and hardware.dla.single_port
            shared = self._engines.get("dla") if takes_turns else None
            client = id(self), lane.partition(".")[0]
            self._engines[lane] = shared or Engine(self._env, self._dram, client, meter.record)
        host = self._host.request() if on_host else None
        if host:
            yield host
        overhead = overhead_cycles(
            hardware,
            layers=len(group.layers),
            trips=group.trips,
            on_host=on_host,
            starts_inference=group.starts_inference,
            io_bytes=group.io_bytes,
        )
        yield self._env.timeout(overhead)
        yield from self._issue(body)
        yield from self._drain()
        if group.cores > 1:
            yield self._env.timeout(hardware.cp.barrier_cycles * group.trips)
        if host:
            self._host.release(host)
        del self._run  # `at_stripe` refers to the device, and a cycle is slow to free.
        return meter.summary(group, self._target, overhead)

    def last_jobs(self) -> list[Job]:
        """Once these have finished, so has every command issued so far."""
        return [engine.queue[-1] for engine in self._engines.values() if engine.queue]

    def drained(self) -> Event:
        return self._env.all_of([job.finish_event(self._env) for job in self.last_jobs()])

    @property
    def progress(self) -> tuple[int, int]:
        """The stripes that the running group has begun, and its cycles, skipped ones included."""
        return self._run.meter.counters[-1], self._run.meter.cycle

    def unfinished(self) -> list[str]:
        return [
            f"{lane}: {e.queue[0].step.command}" for lane, e in self._engines.items() if e.queue
        ]

    def _issue(self, body: Steps) -> Process:
        env, cp, run = self._env, self._hardware.cp, self._run
        for node in body:
            if isinstance(node, Step):
                yield env.timeout(node.issue_cycles)
                engine = self._engines[node.lane]
                if len(engine.queue) >= cp.queue_depth:
                    yield engine.queue[0].finish_event(env)
                job = Job(node, self._issued)
                for ring, count in node.reads:
                    run.rings[ring].read(job, count)
                for ring, count in node.writes:
                    run.rings[ring].write(job, count)
                engine.submit(job)
                self._issued += 1
                run.meter.counters[node.first_counter + RUNS] += 1
            elif isinstance(node, Loop):
                yield from self._loop(node)
            elif isinstance(node, Fence):
                yield from self._drain()
            else:
                run.meter.counters[-1] += 1
                if run.at_stripe:
                    yield from run.at_stripe()

    def _loop(self, loop: Loop) -> Process:
        finder = None if self._run.exact else PeriodFinder()
        first_ordinal, iteration = self._issued, 0
        while iteration < loop.times:
            left = loop.times - iteration
            if finder and (skipped := self._skip(finder, iteration, left, first_ordinal)):
                iteration += skipped
                finder = None
            else:
                yield from self._issue(loop.body)
                iteration += 1

    def _skip(self, finder: PeriodFinder, iteration: int, left: int, first_ordinal: int) -> int:
        """Skip whole periods if the loop has settled, and say how many iterations those were.

        Issue is in order, so the age of each engine's oldest command fixes every queued
        command and its hazards, provided that all of them belong to this loop.
        """
        meter, issued = self._run.meter, self._issued - first_ordinal
        state = tuple([engine.state(self._issued) for engine in self._engines.values()])
        if any(age > issued for age, _ in state):
            return 0
        since = finder.recurrence(state, Mark(iteration, meter.cycle, meter.counters[:]))
        if not since and (since := finder.stand_in(issued, left)):
            meter.extrapolated = True
        if not since or not (periods := left // (iteration - since.iteration)):
            return 0
        for step, runs in meter.skip(periods, since).items():
            for ring, count in step.writes:
                self._run.rings[ring].skip(runs * count)
        return periods * (iteration - since.iteration)

    def _drain(self) -> Process:
        for engine in self._engines.values():
            if engine.queue:
                yield engine.queue[-1].finish_event(self._env)


def _every_trip(group: Group) -> Body:
    """Groups drain, so a loop takes as long if each of its groups runs all its trips at once."""
    body = group.body
    if group.trips > 1:
        body = (Repeat(group.trips, (Stripe(), *body, Fence())),)
    return (*group.setup, Fence(), *body) if group.setup else body
