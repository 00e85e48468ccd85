"""One design in the middle of many draws, whose single times then describe a likely chip."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from trinity_sim.analysis.models import load_model
from trinity_sim.analysis.options import Options, sizes_of
from trinity_sim.compiler.repricing import Designs
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware
from trinity_sim.uncertainty.distribution import Vector
from trinity_sim.uncertainty.schedules import runnable
from trinity_sim.uncertainty.timer import Timer

Logs = Callable[[Vector], Vector]  # From scores by draw, to logarithms of times by draw and model.

# Whole networks, since a sum of layers at their medians is quicker than the median of their sums.
_NETWORKS = ("keyword-spotter", "mobilenet-v1", "mobilenet-v2", "resnet-18", "detector-v8", "espcn")
_SCORE_WEIGHT = 0.1  # Of a parameter's squared distance from its own median.
_CASE_TOLERANCE, _PANEL_TOLERANCE = 0.015, 0.04
_STEPS, _TRIES = 30, 48


class Panel:
    """Kinds of network on which the design is to be in the middle too, measured or not."""

    def __init__(self, hardware: Hardware, designs: Designs) -> None:
        self._hardware, self._designs = hardware, designs

    def log_times(self, designs: Designs) -> Vector:
        return np.log(self._timer.seconds(designs)[0])

    @cached_property
    def _timer(self) -> Timer:
        graphs = (load_model(name, sizes_of()).content for name in _NETWORKS)
        cases = [(graph, Options()) for graph in graphs if isinstance(graph, Graph)]
        return Timer([*runnable(cases, self._hardware).values()], self._hardware, self._designs)


def middle_of(scores: Vector, cases: Logs, panel: Logs | None) -> Vector:
    """Scores that give the draws' median times, and are otherwise near the draws' median scores."""
    aims = [(cases, _CASE_TOLERANCE)]
    if panel:
        aims.append((panel, _PANEL_TOLERANCE))
    medians = [np.median(logs(scores), axis=0) for logs, _ in aims]
    centre, deviation = np.median(scores, axis=0), scores.std(axis=0) + 1e-6

    def nearest(candidates: Vector) -> Vector:
        distances = _SCORE_WEIGHT * (((candidates - centre) / deviation) ** 2).sum(axis=1)
        for (logs, tolerance), median in zip(aims, medians, strict=True):
            distances += (((logs(candidates) - median) / tolerance) ** 2).mean(axis=1)
        best: Vector = candidates[distances.argmin()]
        return best

    random, best = np.random.default_rng(0), nearest(np.vstack([scores, centre]))
    for _ in range(_STEPS):
        others = np.vstack([scores[random.choice(len(scores), _TRIES)], [centre] * (_TRIES // 4)])
        moves = random.random(others.shape) < random.choice([0.1, 0.3, 1], (len(others), 1))
        reach = random.choice([0.2, 0.5, 1], (len(others), 1))
        best = nearest(np.vstack([best, best + moves * reach * (others - best)]))
    return best
