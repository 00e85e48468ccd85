"""A rough idea of many designs' time and power, from one compile of each model.

It only steers the search. Every number that a plan reports comes from a simulation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trinity_sim.analysis.area import area_breakdown_mm2
from trinity_sim.analysis.energy import idle_power_w, on_chip_scale, sram_byte_j
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.runs import run_model
from trinity_sim.compiler.repricing import Designs, Repricer, count_of, needs_compile
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.generation.api import TextGeneration
from trinity_sim.experiments.inference import Inference
from trinity_sim.experiments.scenario.description import PRIORITIES, Scenario, Stream
from trinity_sim.experiments.scenario.product import Product
from trinity_sim.graph import Graph
from trinity_sim.hardware import PARAMETERS, Hardware, Stage
from trinity_sim.study.plan.goal import Changes, relaxed
from trinity_sim.study.plan.space import Point, Space
from trinity_sim.uncertainty.distribution import Vector
from trinity_sim.uncertainty.draws import DRAWS, designs_of
from trinity_sim.uncertainty.schedules import Schedule

_PEAK_WINDOW_S = 0.1
_TINY = 1e-9
_OF_A_CORE = ("dla.pixels", "dma.bytes_per_cycle")  # More cores are taken as more of these.


class _Step:
    """One inference, prompt or later token, as it was compiled for the starting design."""

    def __init__(self, model: Model, hardware: Hardware, options: Options) -> None:
        if not isinstance(model.content, Graph):
            raise TrinitySimError("metadata has no schedule")
        run = execute(model.content, hardware, options)
        schedule = Schedule.of(run)
        self.reprice = Repricer([run.compilation], schedule.group_cycles)
        longest_cycles = max(schedule.group_cycles / schedule.stops)
        self.uninterruptible_share = longest_cycles / max(1, run.cycles)
        parts_j = run_model(model, hardware, options, run, brief=True).totals.energy_breakdown_j
        # The joules off chip, then what a design's voltage and its cost of a byte make joules of.
        self.work = [
            parts_j["dram"] + parts_j["host"],
            parts_j["compute"] / on_chip_scale(hardware),
            parts_j["sram"] / max(sram_byte_j(hardware), 1e-30),
        ]


class Estimates(NamedTuple):
    """Each has a row for each point."""

    area_mm2: Vector  # Exact, as the next is.
    idle_w: Vector
    devices: Vector
    times_s: Vector  # This and the next two have a column for each step.
    slow_s: Vector  # On a draw that is about as slow as the confidence must allow for.
    energies_j: Vector


class Usage(NamedTuple):
    """What one experiment asks of the steps. Each array has an entry for each step."""

    rates_hz: Vector | None  # None for a model, whose power is that while it runs.
    limits: Sequence[Vector]  # Times the steps' seconds, each is the share used of one limit.


class Estimator:
    def __init__(self, experiments: Sequence[Experiment[Any]], space: Space) -> None:
        self._experiments, self._space = experiments, space
        start = space.design(space.start)
        self._hardware, self._options = start.hardware or space.base, start.options
        self._steps: dict[tuple[int, str, bool], _Step] = {}
        self._times_s: dict[tuple[object, ...], Vector] = {}
        try:
            for index, experiment in enumerate(experiments):
                for name, is_later, model, options in _models(experiment, start.options):
                    self._steps[index, name, is_later] = _Step(model, self._hardware, options)
        except TrinitySimError:  # The simulations will say why, and steer the search alone.
            self._steps = {}
        self._slow_draw = self._typical_slow_draw(experiments[0].demands)

    def _typical_slow_draw(self, demands: Demands) -> dict[str, float]:
        """A design must pass on all but the slowest draws, so it is estimated on one like them."""
        if not (demands.confidence and self._steps):
            return {}
        draws = designs_of(self._hardware)
        draws = {k: v for k, v in draws.items() if _is_repriced(k) and PARAMETERS[k].is_numeric}
        if not draws:
            return {}
        usages = self.usages(demands.speed, ())
        used = tightness(self._repriced_s(draws), np.ones(DRAWS), usages)
        slowest = used >= np.quantile(used, max(0, 2 * demands.confidence - 1))
        return {key: float(np.median(values[slowest])) for key, values in draws.items()}

    def estimates(self, points: Sequence[Point]) -> Estimates:
        area_mm2, idle_w, devices, cores = np.empty((4, len(points)))
        scales = np.ones((len(points), 3))
        keys = [*filter(_is_repriced, self._space.values), *_OF_A_CORE]
        columns = {key: np.empty(len(points), object) for key in keys}
        for rows, alike, numbers in self._space.stacked(points):
            stacked = alike.with_values(numbers)
            area_mm2[rows] = sum(area_breakdown_mm2(stacked).values())
            idle_w[rows] = idle_power_w(stacked)
            scales[rows, 1], scales[rows, 2] = on_chip_scale(stacked), sram_byte_j(stacked)
            devices[rows], cores[rows] = stacked.devices, stacked.dla.cores
            for key, column in columns.items():
                column[rows] = stacked.value(key)
        energies_j = scales @ np.reshape([step.work for step in self._steps.values()], (-1, 3)).T
        slow = {key: np.full(len(points), value) for key, value in self._slow_draw.items()}
        times_s, slow_s = (self._cached_times_s(each, cores) for each in (columns, columns | slow))
        return Estimates(area_mm2, idle_w, devices, times_s, slow_s, energies_j)

    def _cached_times_s(self, columns: Designs, cores: Vector) -> Vector:
        """Designs that differ only in what takes a compile are repriced once."""
        of_all = {key: columns[key] * cores / self._hardware.dla.cores for key in _OF_A_CORE}
        columns = {**columns, **of_all}
        designs = list(zip(*columns.values(), strict=True))
        if new := [design for design in dict.fromkeys(designs) if design not in self._times_s]:
            by_key = dict(zip(columns, map(np.array, zip(*new, strict=True)), strict=True))
            self._times_s.update(zip(new, self._repriced_s(by_key), strict=True))
        return np.array([self._times_s[design] for design in designs])

    def _repriced_s(self, designs: Designs) -> Vector:
        cycles = np.empty((count_of(designs), len(self._steps)))
        with np.errstate(all="ignore"):  # A design may leave the NPU no bandwidth.
            for column, step in enumerate(self._steps.values()):
                cycles[:, column] = step.reprice(designs)[:, 0]
        clocks_hz = np.reshape(designs.get("clock", self._hardware.clock), (-1, 1))
        times_s: Vector = np.nan_to_num(cycles / clocks_hz, nan=1).clip(_TINY, 1 / _TINY)
        return times_s

    def usages(self, speed: float | None, changes: Changes) -> list[Usage]:
        """For a model's target `speed`, or for a scenario with these changes."""
        usages = []
        for index, experiment in enumerate(self._experiments if self._steps else ()):
            if isinstance(experiment, Product):
                scenario = replace(experiment, options=relaxed(self._options, changes)).scenario
                usages.append(self._scenario_usage(index, scenario))
            else:
                usages.append(Usage(None, [self._one_hot(index, "") * (speed or 1)]))
        return usages

    def _one_hot(self, index: int, name: str, is_later: bool = False) -> Vector:
        return np.array([key == (index, name, is_later) for key in self._steps], float)

    def _scenario_usage(self, index: int, scenario: Scenario) -> Usage:
        """A request waits for the streams that are as urgent, and for one other to give way."""
        uninterruptible = np.array([step.uninterruptible_share for step in self._steps.values()])

        def rates_hz(stream: Stream) -> Vector:
            later = stream.generation.new_tokens - 1 if stream.generation else 0
            steps = self._one_hot(index, stream.name) + later * self._one_hot(
                index, stream.name, True
            )
            return steps * (scenario.head_of(stream).rate_hz or 0)

        def limits(stream: Stream, allowed_s: float, is_later: bool) -> list[Vector]:
            preempts = scenario.policy == "deadline" or stream.priority == "high"
            shares, blockers = self._one_hot(index, stream.name, is_later) / allowed_s, []
            for other in (each for each in scenario.streams if each is not stream):
                once = self._one_hot(index, other.name) / allowed_s
                if _urgency(other, scenario) <= _urgency(stream, scenario):
                    shares += np.maximum(rates_hz(other), once)
                else:
                    blockers.append(
                        once * uninterruptible if preempts and scenario.preemption else once
                    )
            return [shares, *(shares + each for each in blockers)]

        load = np.sum([rates_hz(stream) for stream in scenario.streams], axis=0)
        found = [load]
        for stream in scenario.streams:
            for allowed_s, is_later in ((stream.due_s, False), (stream.token_deadline_s, True)):
                if allowed_s:
                    found += limits(stream, allowed_s, is_later)
        return Usage(load, found)


def tightness(times_s: Vector, devices: Vector, usages: Sequence[Usage]) -> Vector:
    """The share that is used of the tightest limit."""
    shares = [
        times_s @ limit / (1 if usage.rates_hz is None else devices)
        for usage in usages
        for limit in usage.limits
    ]
    most: Vector = np.max(shares or [np.ones_like(devices)], axis=0)
    return most.clip(_TINY)


def power_w(estimates: Estimates, usages: Sequence[Usage], *, peak: bool) -> Vector:
    """At the peak, the window has a request of every stream, as far as they fit."""
    most_w = np.zeros_like(estimates.idle_w)
    for rates_hz, limits in usages:
        if rates_hz is None:
            busy = np.sign(limits[0]) * np.ones_like(estimates.times_s)
        else:
            if peak:
                rates_hz = np.maximum(rates_hz, np.sign(rates_hz) / _PEAK_WINDOW_S)
            busy = estimates.times_s * rates_hz
            busy /= np.maximum(1, busy.sum(axis=1) / estimates.devices)[:, None]
        most_w = np.maximum(most_w, (busy * estimates.energies_j / estimates.times_s).sum(axis=1))
    return most_w + estimates.idle_w


def _urgency(stream: Stream, scenario: Scenario) -> float:
    if scenario.policy == "deadline":
        return stream.due_s or np.inf
    return PRIORITIES.index(stream.priority)


def _is_repriced(key: str) -> bool:
    return key in PARAMETERS and PARAMETERS[key].stage < Stage.SYSTEM and not needs_compile(key)


def affects_estimate(key: str) -> bool:
    return _is_repriced(key) or key in ("dla.cores", "devices")


def _models(
    experiment: Experiment[Any], options: Options
) -> Iterator[tuple[str, bool, Model, Options]]:
    """Each with its stream's name, and whether it is a later token of a generation."""
    experiment = replace(experiment, options=options)
    if isinstance(experiment, Inference):
        yield "", False, experiment.model, options
    elif isinstance(experiment, TextGeneration):
        language, generation = experiment.workload()
        yield "", False, language.decode(generation, generation.prompt_tokens), options
    elif isinstance(experiment, Product):
        for stream in experiment.scenario.streams:
            own = stream.options(options)
            if not stream.generation:
                yield stream.name, False, stream.model.parsed, own
                continue
            language, generation = stream.model.language, stream.generation
            yield stream.name, False, language.prefill(generation), own
            yield stream.name, True, language.decode(generation, generation.prompt_tokens), own
