"""What a design that was not simulated is likely to give: its estimate, corrected.

The estimate's error is a Gaussian process over the designs, fitted to those that were simulated.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trinity_sim.study.plan.estimate import affects_estimate
from trinity_sim.study.plan.space import Point, Space
from trinity_sim.uncertainty.distribution import Vector

# Standard deviations of the error's logarithm. The first three are for doubling a parameter, or
# for another choice.
_IN_ESTIMATE, _NOT_IN_ESTIMATE = 0.03, 0.1
_DEVIATIONS = {
    "dla.cores": 0.08,
    "dla.buffer": 0.06,
    "dsp.scratchpad": 0.03,
    "dsp.link": 0.05,
    "dla.output_stage": 0.05,
}
_OFFSET = 0.5
_NONLINEAR = 0.05  # What no straight line explains.
_NOISE = 0.01
_PESSIMISM = 1
_LENGTH_SCALE = 0.15  # Of the nonlinear part, in the units of the first three.
# What halving a memory and doubling the padding are expected to add to a time's logarithm.
_COSTS = {"dla.buffer": -0.04, "dsp.scratchpad": -0.01, "layout.granularity": 0.04}


class Forecast(NamedTuple):
    """Of a logarithm, for each point."""

    mean: Vector
    deviation: Vector

    def log_chance_below(self, limit: float) -> Vector:
        """A logistic curve stands for the normal distribution's, and is less sure in its tails."""
        chances: Vector = -np.logaddexp(0, -1.7 * (math.log(limit) - self.mean) / self.deviation)
        return chances

    def log_saving(self, best: float) -> Vector:
        """Of the share by which it is expected to be under `best`."""
        scale = self.deviation / 1.7
        below = (math.log(best) - self.mean) / scale
        savings: Vector = np.log(scale) + np.where(
            below < -30, below, np.log(np.logaddexp(0, below.clip(-30)))
        )
        return savings


def features_of(space: Space, points: Sequence[Point]) -> Vector:
    """A row for each point. Rows are as far apart as their errors are expected to be."""
    steps = np.array(points).reshape(len(points), len(space.axes))
    columns = [np.zeros((len(points), 0))]
    for key, (axis, values) in space.values.items():
        if all(type(value) in (int, float) and value > 0 for value in values):
            table = np.log2(np.array(values) / values[space.start[axis]])[:, None]
        else:
            table = np.eye(len(values)) / math.sqrt(2)
        deviation = _DEVIATIONS.get(
            key, _IN_ESTIMATE if affects_estimate(key) else _NOT_IN_ESTIMATE
        )
        columns.append(table[steps[:, axis]] * deviation)
    return np.hstack(columns)


def schedule_costs(space: Space, points: Sequence[Point]) -> Vector:
    """What the estimate cannot see. Each step for the worse costs more than the one before."""
    steps, costs = np.array(points).reshape(len(points), len(space.axes)), np.zeros(len(points))
    for key in filter(space.values.__contains__, _COSTS):
        axis, values = space.values[key]
        worse = np.sign(_COSTS[key]) * np.log2(np.array(values) / values[space.start[axis]])
        costs += (abs(_COSTS[key]) * (2 ** (worse / 2) - 1) * 2)[steps[:, axis]]
    return costs


def corrected(estimates: Vector, features: Vector, known: Vector, errors: Vector) -> Forecast:
    """`known` are the features of the simulated designs, and `errors` what the estimate lacked."""
    between = _covariance(features, known)
    inverse = np.linalg.inv(_covariance(known, known) + _NOISE**2 * np.eye(len(known)))
    variance = _OFFSET**2 + _NONLINEAR**2 + _NOISE**2 + (features**2).sum(axis=1)
    variance -= ((between @ inverse) * between).sum(axis=1)
    # Far from what was simulated, most surprises are bad ones.
    mean = estimates + between @ (inverse @ errors) + _PESSIMISM * variance
    return Forecast(mean, np.sqrt(variance.clip(_NOISE**2)))


def _covariance(rows: Vector, others: Vector) -> Vector:
    products = rows @ others.T
    squares = (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * products
    covariance: Vector = _NONLINEAR**2 * np.exp(-np.sqrt(squares.clip(0)) / _LENGTH_SCALE)
    return covariance + products + _OFFSET**2
