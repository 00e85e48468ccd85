"""The errors of measured cases on many designs at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from trinity_sim.analysis.execution import Execution
from trinity_sim.compiler.repricing import Designs, count_of
from trinity_sim.hardware import Hardware, Value
from trinity_sim.study.measurements import Case
from trinity_sim.uncertainty.distribution import Vector
from trinity_sim.uncertainty.draws import ARRAY_KEYS
from trinity_sim.uncertainty.schedules import Schedule, Schedules
from trinity_sim.uncertainty.timer import Timer


class Predictor:
    def __init__(
        self,
        cases: Sequence[Case],
        runs: Sequence[Execution],
        hardware: Hardware,
        designs: Designs,
        exact_keys: Sequence[str],
    ) -> None:
        """`runs` are the cases' on about this hardware, and `designs` are like those to come."""
        self._cases, self._clock = cases, hardware.clock
        boards = defaultdict(list)  # Cases with the same parameters of their own.
        for row, case in enumerate(cases):
            boards[frozenset(case.settings.items())].append(row)
        self._timers = []
        for rows in boards.values():
            first = cases[rows[0]]
            schedules = [Schedules(runs[row], cases[row].graph, cases[row].options) for row in rows]
            drawn = _without(designs, first.settings)
            self._timers.append((rows, Timer(schedules, first.design(hardware), drawn, exact_keys)))

    def adopt(self, runs: Sequence[Execution]) -> None:
        """From now on the errors are exact on these runs' design, and close to it nearby."""
        for rows, timer in self._timers:
            timer.adopt(runs[rows[0]].compilation.hardware, [Schedule.of(runs[r]) for r in rows])

    def log_ratios(self, designs: Designs) -> Vector:
        """Of predicted / measured, by design and case."""
        ratios = np.empty((count_of(designs), len(self._cases)))
        for rows, timer in self._timers:
            cases = [self._cases[row] for row in rows]
            own = _without(designs, cases[0].settings)
            clock = np.c_[own.get("clock", cases[0].settings.get("clock", self._clock))]
            cycles = timer.seconds(own)[0] * clock + [case.setup_cycles for case in cases]
            measured = [case.cycles or 0 for case in cases] + clock * [c.latency_s for c in cases]
            ratios[:, rows] = cycles / measured
        return np.log(ratios)


def _without(designs: Designs, settings: Mapping[str, Value]) -> Designs:
    """An array that is drawn as a whole keeps its TOPS only as a whole."""
    fixed = set(settings)
    if "dla.pixels" in designs and not fixed.isdisjoint(ARRAY_KEYS):
        fixed.update(ARRAY_KEYS)
    return {key: values for key, values in designs.items() if key not in fixed}
