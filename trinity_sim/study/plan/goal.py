"""What a search is after, and how a simulated design measures up to it."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from trinity_sim.analysis.area import area_mm2
from trinity_sim.analysis.options import Options
from trinity_sim.experiments.demands import Caps, Demands
from trinity_sim.experiments.verdict import judge, needed_ratio, time_ratio, within_caps
from trinity_sim.results.record import Verdict
from trinity_sim.study.plan.space import Point
from trinity_sim.study.sweep.candidates import Candidate

EVEN_CHANCE = 0.5

Changes: TypeAlias = tuple[tuple[str, str], ...]  # To a scenario, which relax it.
# `time` is the share used of what the confidence allows, and `memory` that of the pool.
Measure: TypeAlias = Literal["area", "power", "peak_power", "time", "memory"]


def relaxed(options: Options, changes: Changes) -> Options:
    return replace(options, scenario_changes=(*options.scenario_changes, *changes))


@dataclass(frozen=True)
class Goal:
    objective: Measure  # What is minimised.
    demands: Demands
    caps: Caps
    changes: Changes = ()


@dataclass(eq=False)
class Tried(Candidate):
    """A design of the space that was simulated."""

    point: Point
    changes: Changes

    @property
    def area_mm2(self) -> float:
        return area_mm2(self.hardware) if self.design.hardware else math.inf

    @property
    def power_w(self) -> float:
        return max(each.power_w or 0 for each in self.outcomes)

    @property
    def peak_power_w(self) -> float:
        """A model's is its power while it runs."""
        return max(each.peak_power_w or each.power_w or 0 for each in self.outcomes)

    @property
    def footprint_bytes(self) -> int:
        return max(each.dram_footprint_bytes or 0 for each in self.outcomes)

    def time_ratio(self, demands: Demands) -> float:
        ratios = (time_ratio(each, demands) for each in self.outcomes)
        return min(math.inf if ratio is None else ratio for ratio in ratios)

    def verdict(self, goal: Goal) -> Verdict:
        verdict = judge(self.outcomes, goal.demands)
        return within_caps(verdict, goal.caps, self.area_mm2, self.peak_power_w)

    def measure(self, which: Measure, demands: Demands) -> float:
        match which:
            case "area":
                return self.area_mm2
            case "power":
                return self.power_w
            case "peak_power":
                return self.peak_power_w
            case "memory":
                return self.footprint_bytes / max(1, self.outcomes[0].pool_bytes)
        return max(
            needed_ratio(each, demands) / max(time_ratio(each, demands) or 0, 1e-9)
            for each in self.outcomes
        )
