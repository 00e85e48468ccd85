"""Fits hardware figures to measured cases."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from trinity_sim.errors import CompileError, HardwareError
from trinity_sim.hardware import FIGURES, Hardware, Stage
from trinity_sim.machine import time_program
from trinity_sim.planning.comparison import execute_case
from trinity_sim.planning.measurements import Case
from trinity_sim.program import Program

Vector: TypeAlias = NDArray[np.float64]
Residuals: TypeAlias = Callable[[Vector], Vector]

_PRICES = (Stage.COMPUTE, Stage.TIMING)  # A Program stays valid while their figures move.
_STEP = 0.04  # In the logarithm. Latency is a staircase, which finer steps would trip on.
_OUTLIER = 0.1  # Beyond this error a case pulls no harder, as in a mean absolute error.
_SCAN = np.linspace(0, 1, 5)
_ROUNDS = 3
_DIGITS = 3
_CANNOT_RUN = 10.0  # The residual of a case that does not fit the design.


@dataclass(frozen=True)
class Scale:
    """A figure's range as a logarithmic scale from 0 to 1."""

    key: str
    low: float
    high: float

    @classmethod
    def of(cls, key: str, hardware: Hardware) -> "Scale":
        return cls(key, *cast(tuple[float, float], hardware.provenance(key).plausible))

    @property
    def is_whole(self) -> bool:
        return FIGURES[self.key].kind in ("count", "size")

    @property
    def log_width(self) -> float:
        return math.log((self.high + self._shift) / (self.low + self._shift))

    def value(self, position: float) -> float:
        value = self._unrounded(position)
        value = round(value) if self.is_whole else float(f"{value:.{_DIGITS}g}")
        return min(max(value, self.low), self.high)

    def step(self, position: float) -> float:
        """One that changes even a small whole number, towards the middle of the range."""
        least = 1.5 / (self._unrounded(position) + self._shift) if self.is_whole else 0
        return math.copysign(min(0.5, max(_STEP, least) / self.log_width), 0.5 - position)

    def _unrounded(self, position: float) -> float:
        return (self.low + self._shift) * math.exp(position * self.log_width) - self._shift

    @property
    def _shift(self) -> float:
        """Zero has no logarithm."""
        return 0 if self.low else self.high / 20


class Fitter:
    """Fits any subset of the cases. Simulations that two fits share are run once."""

    def __init__(self, cases: Sequence[Case], hardware: Hardware, scales: Sequence[Scale]) -> None:
        self.rows, self.scales = range(len(cases)), scales
        self._cases, self._hardware = cases, hardware
        self._is_structural = any(FIGURES[scale.key].stage not in _PRICES for scale in scales)
        self._program = lru_cache(maxsize=8 * len(cases))(_program)
        self._log_ratio = cache(self._simulate)

    def design(self, point: Vector) -> Hardware:
        values = {scale.key: scale.value(x) for scale, x in zip(self.scales, point, strict=True)}
        return self._hardware.with_figures(values)

    def fit(self, rows: Sequence[int]) -> Vector:
        """Fit on fixed Programs, compile again, and repeat while that gains.

        It starts in the middle of the ranges, because the present values may have been fitted
        on the very rows that a cross-validation leaves out.
        """
        best = np.full(len(self.scales), 0.5)
        for round_number in range(_ROUNDS if self.scales else 0):
            residuals = partial(self.residuals, rows, compiled_at=best)
            point = self._descend(residuals, best if round_number else _scan(residuals, best))
            if _loss(self.residuals(rows, point)) >= _loss(self.residuals(rows, best)):
                break
            best = point
        return best

    def residuals(
        self, rows: Sequence[int], point: Vector, compiled_at: Vector | None = None
    ) -> Vector:
        """The logarithm of predicted over measured, by default from a fresh compile."""
        try:
            design = compiled_for = self.design(point)
            if compiled_at is not None and not self._is_structural:
                compiled_for = self.design(compiled_at)
        except HardwareError:  # Part of a range may contradict another figure.
            return np.full(len(rows), _CANNOT_RUN)
        return np.array([self._log_ratio(row, design, compiled_for) for row in rows])

    def slopes(self, point: Vector) -> Vector:
        """For each figure and case, how the residual changes along the figure's scale."""
        residuals = partial(self.residuals, self.rows, compiled_at=point)
        return np.array(
            [
                (residuals(point + s) - residuals(point - s)) / (2 * s.sum())
                for s in self._steps(point)
            ]
        )

    def _simulate(self, row: int, design: Hardware, compiled_for: Hardware) -> float:
        case = self._cases[row]
        try:
            program = self._program(case, compiled_for)
        except CompileError:
            return _CANNOT_RUN
        design = case.design(design)
        cycles = case.setup_cycles + sum(timing.cycles for timing in time_program(program, design))
        return math.log(cycles / case.measured_cycles(design.clock))

    def _descend(self, residuals: Residuals, start: Vector) -> Vector:
        # scipy sizes its first step by the start's distance from 0, so the scale is moved to 1..2.
        found = least_squares(
            lambda x: residuals(x - 1),
            start.clip(0.02, 0.98) + 1,
            lambda x: self._jacobian(residuals, x - 1),
            bounds=(1, 2),
            loss="soft_l1",
            f_scale=_OUTLIER,
            ftol=3e-3,
            xtol=1e-3,
            max_nfev=20,
        )
        return min(found.x - 1, start, key=lambda point: _loss(residuals(point)))

    def _jacobian(self, residuals: Residuals, point: Vector) -> Vector:
        here = residuals(point)
        return np.array([(residuals(point + s) - here) / s.sum() for s in self._steps(point)]).T

    def _steps(self, point: Vector) -> Vector:
        return np.diag([scale.step(x) for scale, x in zip(self.scales, point, strict=True)])


class Fit(NamedTuple):
    fitter: Fitter
    point: Vector

    @property
    def design(self) -> Hardware:
        return self.fitter.design(self.point)

    def residuals(self, rows: Sequence[int]) -> Vector:
        return self.fitter.residuals(rows, self.point)


def fitters_for(cases: Sequence[Case], hardware: Hardware, keys: Sequence[str]) -> list[Fitter]:
    """One for each combination of the switches and choices, which have no scale."""
    scales = [Scale.of(key, hardware) for key in keys if FIGURES[key].is_numeric]
    choices = [key for key in keys if not FIGURES[key].is_numeric]
    return [
        Fitter(cases, hardware.with_figures(dict(zip(choices, values, strict=True))), scales)
        for values in itertools.product(*(hardware.provenance(key).plausible for key in choices))
    ]


def best_fit(fitters: Sequence[Fitter], rows: Sequence[int]) -> Fit:
    fits = (Fit(fitter, fitter.fit(rows)) for fitter in fitters)
    return min(fits, key=lambda fit: _loss(fit.residuals(rows)))


def _program(case: Case, hardware: Hardware) -> Program:
    return execute_case(case, hardware).compilation.program


def _scan(residuals: Residuals, point: Vector) -> Vector:
    """One coarse pass along each figure, since one that is not the bottleneck has no slope."""
    for axis in np.eye(len(point), dtype=bool):
        line = [point, *(np.where(axis, position, point) for position in _SCAN)]
        point = min(line, key=lambda candidate: _loss(residuals(candidate)))
    return point


def _loss(residuals: Vector) -> float:
    """What scipy's soft_l1 minimises."""
    return float(np.hypot(residuals, _OUTLIER).sum())
