"""Runs a scenario as it is written, until every request is finished."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from trinity_sim.analysis.options import Options
from trinity_sim.experiments.scenario.board import Board
from trinity_sim.experiments.scenario.description import Scenario
from trinity_sim.experiments.scenario.driver import Driver, Observer
from trinity_sim.experiments.scenario.meter import Meter
from trinity_sim.experiments.scenario.plans import Plan, generation_plan, inference_plan
from trinity_sim.experiments.scenario.references import within
from trinity_sim.experiments.scenario.requests import Queue, Request, Turn, queues_of
from trinity_sim.experiments.scenario.runners import Replay, Runner
from trinity_sim.experiments.scenario.sources import arrival_times_s, arrive, train
from trinity_sim.experiments.scenario.timeline import Timeline
from trinity_sim.hardware import Hardware
from trinity_sim.hardware.costs import to_cycles

Progress: TypeAlias = Callable[[int, int], object]  # Requests finished, and about how many in all.
_PROGRESS_STEPS = 100


class Simulation(NamedTuple):
    board: Board
    driver: Driver
    queues: Sequence[Queue]

    @property
    def resident_bytes(self) -> int:
        return sum(queue.plan.resident_bytes for queue in self.queues)

    @property
    def peak_bytes(self) -> int:
        return self.resident_bytes + self.driver.peak_in_flight_bytes


class Recorder(Observer):
    """Keeps what a report shows of the run."""

    def __init__(self, scenario: Scenario, hardware: Hardware, progress: Progress | None) -> None:
        self.timeline, self.meter = Timeline(), Meter(hardware)
        self._progress, self._finished = progress, 0
        self._expected = math.ceil(sum(map(scenario.expected_requests, scenario.streams)))

    def released(self, turn: Turn) -> None:
        self.timeline.add(turn)
        self.meter.add(turn)

    def finished(self, request: Request | None, cycle: int) -> None:
        if request and (request.was_late or request.cancelled):
            self.timeline.mark_late(request, cycle)
        self._finished += 1
        if self._progress and self._finished % max(1, self._expected // _PROGRESS_STEPS) == 0:
            self._progress(self._finished, max(self._finished, self._expected))


def start(
    scenario: Scenario,
    plans: Sequence[Plan],
    hardware: Hardware,
    observer: Observer,
    runner: type[Runner] = Replay,
) -> Simulation:
    """Nothing happens until its board is run."""
    queues = queues_of(scenario, plans, hardware, range(len(plans)))
    board = Board(hardware)
    driver = Driver(board, queues, scenario, runner, observer)
    duration_s = scenario.duration_s or math.inf
    for index, queue in enumerate(queues):
        stream = queue.stream
        if stream.rate_hz:
            # Each has its own generator, so that a change to one leaves the others' arrivals alone.
            seed = f"{scenario.seed}/{index}"
            times_s = arrival_times_s(stream, stream.rate_hz, seed, duration_s)
            cycles = (to_cycles(time_s, hardware) for time_s in times_s)
            board.env.process(arrive(board, driver, queue, cycles))
        elif stream.training:
            cycle = to_cycles(stream.offset_s, hardware)
            board.env.process(train(board, driver, queue, stream.training, cycle, duration_s))
    return Simulation(board, driver, queues)


def plans_of(scenario: Scenario, hardware: Hardware, options: Options) -> list[Plan]:
    plans = []
    for stream in scenario.streams:
        own = stream.options(options)
        with within(scenario.file, stream.name):
            if stream.generation:
                plan = generation_plan(stream.model.language, stream.generation, hardware, own)
            else:
                plan = inference_plan(stream.model.parsed, hardware, own)
        plans.append(plan.split(to_cycles(stream.split_s, hardware)) if stream.split_s else plan)
    return plans
