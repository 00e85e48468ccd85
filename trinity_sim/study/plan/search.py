"""Bayesian optimisation: it simulates next the design that is expected to save most."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trinity_sim.experiments.verdict import needed_ratio
from trinity_sim.study.plan.forecast import Forecast
from trinity_sim.study.plan.goal import Changes, Goal, Measure, Tried, relaxed
from trinity_sim.study.plan.space import Point, Space
from trinity_sim.study.plan.surrogate import Surrogate
from trinity_sim.study.runner import Study
from trinity_sim.study.sweep.candidates import run_designs
from trinity_sim.uncertainty.distribution import Vector

SMALL_SPACE = 2_000  # Designs. Up to here, each one is simulated or ruled out.
_BATCH = 4
_MONOTONE_WITHIN = 1.05  # A design with less of everything may still be so much quicker.
_AREA_WEIGHT = 0.03  # Beside power or time, in choosing what to try.
_CHANCE_EXPONENT = 2  # With few trials, a likely saving is worth more than its expected value.


class Search:
    """It keeps all that it has simulated, so that one goal profits from another's work."""

    def __init__(self, study: Study, space: Space) -> None:
        self.space, self._study = space, study
        self.tried: dict[tuple[Point, Changes], Tried] = {}
        self._surrogate = Surrogate(study.experiments, space)
        if space.size <= SMALL_SPACE:
            self._surrogate.add(list(space.points()))

    def results(self, goal: Goal) -> list[Tried]:
        """What meets the scenario as it is written also meets a relaxed one."""
        return [each for each in self.tried.values() if each.changes in ((), goal.changes)]

    def best(self, goal: Goal) -> Tried | None:
        passing = [each for each in self.results(goal) if each.verdict(goal).passed]
        return min(passing, key=lambda each: _rank(each, goal), default=None)

    def improve(self, goals: Sequence[Goal], least_saving: float, least_chance: float = 0) -> bool:
        """Simulates a design for each goal, if one is expected to save that share.

        Until a design has passed, one must have that chance to. Returns whether any was simulated.
        """
        if not self.tried:
            self.simulate([(self.space.start, ())])
        if self._is_lower_bound():
            return False
        batch = []
        for goal in goals:
            point, score = self._most_promising(goal)
            least = least_saving if self.best(goal) else least_chance**_CHANCE_EXPONENT
            if math.exp(score) > least:
                batch.append((point, goal.changes))
        self.simulate(list(dict.fromkeys(batch)))
        return bool(batch)

    def try_next_smaller(self, goal: Goal, best: Tried, count: int, least_saving: float) -> None:
        """The likeliest designs with one step less of one thing, to show why they lose, or not."""
        self._surrogate.expand(best.point)
        scores, cost = self._scores(goal, best), self._forecast(goal.objective, goal).mean
        rows = {point: self._surrogate.rows[point] for point in self.space.next_to(best.point)}
        most = cost[self._surrogate.rows[best.point]] - least_saving
        smaller = [p for p, row in rows.items() if cost[row] < most and (p, ()) not in self.tried]
        smaller.sort(key=lambda point: -scores[rows[point]])
        self.simulate([(point, ()) for point in smaller[:count]])

    def try_quickest(self, goal: Goal) -> None:
        """For where no design is likely to pass: it may after all, and else it is the closest."""

        def speeds() -> Vector:
            time, area = (self._forecast(which, goal).mean for which in ("time", "area"))
            return -time - _AREA_WEIGHT * area

        if self._is_lower_bound():
            return
        point, _ = self._surrogate.climb(speeds)
        if (point, ()) not in self.tried:
            self.simulate([(point, ())])

    def _is_lower_bound(self) -> bool:
        """Then no chip would pass."""
        return any(each.lower_bound for each in self.tried.values())

    def expected_saving(self, goal: Goal) -> float:
        """Of the next trial."""
        return math.exp(min(0, self._most_promising(goal)[1]))

    def exhaust(self, goal: Goal) -> None:
        """Simulates every design that could still win. The space must be small."""
        while rows := self._open_rows(goal):
            # The quickest first, since each that fails rules out those below it.
            times, batch = self._forecast("time", goal).mean, list[Point]()
            for point in sorted(rows, key=lambda point: times[rows[point]]):
                if len(batch) < _BATCH and not any(self.space.is_below(point, b) for b in batch):
                    batch.append(point)
            self.simulate([(point, ()) for point in batch])

    def _open_rows(self, goal: Goal) -> dict[Point, int]:
        ran, demands = [each for each in self.results(goal) if not each.error], goal.demands
        outcomes = [outcome for each in ran for outcome in each.outcomes]
        if self._is_lower_bound():
            return {}
        # The probability does not always rise with a resource, so only the single time rules out.
        needed = min((needed_ratio(each, demands) for each in outcomes), default=0)
        too_slow = [e.point for e in ran if e.time_ratio(demands) * _MONOTONE_WITHIN < needed]
        most_mm2 = goal.caps.area_mm2 or math.inf
        if goal.objective == "area" and (best := self.best(goal)):
            most_mm2 = best.area_mm2
        return {
            point: row
            for point, row in self._surrogate.rows.items()
            if self._surrogate.estimates.area_mm2[row] <= most_mm2 + 1e-9
            and (point, ()) not in self.tried
            and not any(self.space.is_below(point, each) for each in too_slow)
        }

    def simulate(self, batch: Sequence[tuple[Point, Changes]]) -> None:
        designs = []
        for point, changes in batch:
            design = self.space.design(point)
            designs.append(replace(design, options=relaxed(design.options, changes)))
        ranges = self._study.experiments[0].demands.confidence is not None
        found = run_designs(self._study, "designs", designs, ranges=ranges)
        for (point, changes), each in zip(batch, found, strict=True):
            self.tried[point, changes] = Tried(each.design, each.outcomes, point, changes)

    def _most_promising(self, goal: Goal) -> tuple[Point, float]:
        if best := self.best(goal):
            self._surrogate.expand(best.point)
        return self._surrogate.climb(lambda: self._scores(goal, best))

    def _scores(self, goal: Goal, best: Tried | None) -> Vector:
        """The logarithm of each point's expected saving, or of its chance while none has passed."""
        limits: dict[Measure, float | None] = {
            "time": 1,
            "area": goal.caps.area_mm2,
            "peak_power": goal.caps.power_w,
            "memory": 1 if self._is_short_of_memory() else None,
        }
        scores = np.zeros(len(self._surrogate.rows))
        for which, limit in limits.items():
            if limit:
                scores += self._forecast(which, goal).log_chance_below(limit)
        scores *= _CHANCE_EXPONENT
        cost = self._forecast(goal.objective, goal)
        # Bandwidth draws no power, so without this any amount would do.
        if goal.objective != "area":
            area = self._forecast("area", goal).mean - math.log(best.area_mm2 if best else 1)
            cost = cost._replace(mean=cost.mean + _AREA_WEIGHT * area)
        done = [self._surrogate.rows[p] for p, changes in self.tried if changes == goal.changes]
        scores[done] = -np.inf
        if best:
            return scores + cost.log_saving(best.measure(goal.objective, goal.demands))
        # By the chance for each unit of cost, so that it does not leap to the largest design.
        for_cost = scores - cost.mean
        ranked: Vector = for_cost + cost.mean[for_cost.argmax()]
        return ranked

    def _forecast(self, which: Measure, goal: Goal) -> Forecast:
        return self._surrogate.forecast(which, goal, self.tried.values())

    def _is_short_of_memory(self) -> bool:
        outcomes = (outcome for each in self.tried.values() for outcome in each.outcomes)
        return any(each.fits_pool is False and not each.overloaded for each in outcomes)


def _rank(tried: Tried, goal: Goal) -> tuple[float, ...]:
    """Among designs that pass, the least wins, then the slowest clock, then the surest."""
    cost = tried.measure(goal.objective, goal.demands)
    probability = tried.verdict(goal).pass_probability or 0
    return cost, tried.area_mm2, tried.hardware.clock, -probability, tried.power_w
