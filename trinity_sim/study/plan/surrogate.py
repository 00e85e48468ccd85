"""The surrogate model of a search: the designs in view, and what each is expected to give."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from trinity_sim.experiments.experiment import Experiment
from trinity_sim.study.plan.estimate import Estimates, Estimator, power_w, tightness
from trinity_sim.study.plan.forecast import Forecast, corrected, features_of, schedule_costs
from trinity_sim.study.plan.goal import EVEN_CHANCE, Changes, Goal, Measure, Tried
from trinity_sim.study.plan.space import Point, Space
from trinity_sim.uncertainty.distribution import Vector

_EXACT = 1e-3  # The deviation of what is known.
_SLOPE = 0.2  # The deviation of how far the time follows its estimate.
_RELAXED = 0.04  # The deviation of what relaxing a scenario does, beyond its estimate.
_WORST_ERROR = 1.5  # In logarithms, from the median. A hopeless design says little of the others.


class Surrogate:
    """Every array has a row for each point that has been estimated."""

    def __init__(self, experiments: Sequence[Experiment[Any]], space: Space) -> None:
        self._space = space
        self._estimator = Estimator(experiments, space)
        self.rows = {space.start: 0}
        self._expanded: set[Point] = set()
        self.estimates = self._estimator.estimates([space.start])
        self._features = features_of(space, [space.start])
        self._costs = schedule_costs(space, [space.start])

    def climb(self, scores: Callable[[], Vector]) -> tuple[Point, float]:
        """Through a large space, estimating the neighbours of each design on its way."""
        while True:
            found = scores()
            point = list(self.rows)[int(found.argmax())]
            if not self.expand(point):
                return point, found.max()

    def expand(self, point: Point) -> bool:
        if point in self._expanded or len(self.rows) == self._space.size:
            return False
        self._expanded.add(point)
        self.add(list(self._space.neighbours(point)))
        return True

    def add(self, points: Sequence[Point]) -> None:
        if new := [point for point in points if point not in self.rows]:
            self.rows.update(zip(new, itertools.count(len(self.rows))))
            pairs = zip(self.estimates, self._estimator.estimates(new), strict=True)
            self.estimates = Estimates(*map(np.concatenate, pairs))
            self._features = np.vstack([self._features, features_of(self._space, new)])
            self._costs = np.concatenate([self._costs, schedule_costs(self._space, new)])

    def forecast(self, which: Measure, goal: Goal, tried: Iterable[Tried]) -> Forecast:
        estimates = self._estimated(which, goal, goal.changes)
        known = [each for each in tried if each.design.hardware]
        known = [each for each in known if which == "time" or not each.error]
        if which == "area" or not known:
            return Forecast(estimates, np.full_like(estimates, _EXACT if which == "area" else 1))
        variants = list(dict.fromkeys([(), goal.changes, *(each.changes for each in known)]))
        by_variant = {each: self._estimated(which, goal, each) for each in variants}

        def features(rows: Sequence[int] | slice, changes: Changes) -> Vector:
            own = by_variant[changes][rows, None]
            shifts = [_RELAXED * (changes == each) for each in variants[1:]]
            slope = _SLOPE * (own - by_variant[()][0])
            return np.hstack([self._features[rows], slope, np.tile(shifts, (len(own), 1))])

        rows = [(self.rows[each.point], each.changes) for each in known]
        errors = np.log([max(each.measure(which, goal.demands), 1e-9) for each in known])
        errors -= [by_variant[changes][row] for row, changes in rows]
        ran = [error for error, each in zip(errors, known, strict=True) if not each.error]
        errors = errors.clip(max=min(np.median(ran or [0]), _WORST_ERROR) + _WORST_ERROR)
        known_features = np.vstack([features([row], changes) for row, changes in rows])
        return corrected(estimates, features(slice(None), goal.changes), known_features, errors)

    def _estimated(self, which: Measure, goal: Goal, changes: Changes) -> Vector:
        estimates, usages = self.estimates, self._estimator.usages(goal.demands.speed, changes)
        if which == "area":
            return np.log(estimates.area_mm2)
        if which == "memory":
            return np.zeros_like(estimates.area_mm2)
        if which == "time":
            needs_slow_draws = (goal.demands.confidence or 0) > EVEN_CHANCE
            times_s = estimates.slow_s if needs_slow_draws else estimates.times_s
            return np.log(tightness(times_s, estimates.devices, usages)) + self._costs
        return np.log(power_w(estimates, usages, peak=which == "peak_power"))
