"""From outcomes to a sweep's points, its chosen design and its warnings."""

import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from trinity_sim.analysis.area import area_mm2
from trinity_sim.analysis.warnings import OVER_THE_POOL
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import could_pass, holds, judge, time_ratio
from trinity_sim.results.record import Verdict
from trinity_sim.results.sweep import ChosenDesign, SweepPoint
from trinity_sim.study.sweep.candidates import Candidate
from trinity_sim.study.sweep.grid import Design


def point_of(model: str, design: Design, outcome: Outcome, demands: Demands) -> SweepPoint:
    lacks_ranges = demands.confidence and not outcome.uncertainty and could_pass(outcome, demands)
    verdict = Verdict() if lacks_ranges else judge([outcome], demands)
    return SweepPoint(
        model=model,
        settings=design.settings,
        labels=design.labels,
        latency_s=outcome.latency_s,
        fps=outcome.fps,
        tokens_per_s=outcome.tokens_per_s,
        energy_j=outcome.energy_j,
        area_mm2=design.area_mm2,
        dram_footprint_bytes=outcome.dram_footprint_bytes,
        fits_pool=outcome.fits_pool,
        bound=outcome.bound,
        lower_bound=outcome.lower_bound,
        headroom=headroom_of(outcome, demands),
        missed=outcome.missed,
        meets_target=holds(outcome, demands) if demands else None,
        pareto=False,
        error=outcome.error,
        power_w=outcome.power_w,
        overloaded=outcome.overloaded,
        pass_probability=verdict.pass_probability,
        passed=verdict.passed,
        standing=verdict.standing,
        peak_power_w=outcome.peak_power_w,
        latency_range_s=outcome.latency_range_s,
        tokens_per_s_range=outcome.tokens_per_s_range,
    )


def with_pareto_front(points: Sequence[SweepPoint]) -> list[SweepPoint]:
    """Marks it among one model's points. Equal points share their mark."""
    costs: list[tuple[Any, ...]] = [
        (p.latency_s, -(p.tokens_per_s or 0), p.energy_j, p.area_mm2) for p in points
    ]
    front: set[tuple[float, ...]] = set()
    for cost in sorted({cost for cost in costs if None not in cost}):
        # Whatever beats a point sorts before it, and is on the front or beaten from there.
        if not any(all(map(operator.le, other, cost)) for other in front):
            front.add(cost)
    return [replace(p, pareto=cost in front) for p, cost in zip(points, costs, strict=True)]


def chosen_design(models: Sequence[str], chosen: Candidate, demands: Demands) -> ChosenDesign:
    def tightness(outcome: Outcome) -> tuple[bool, float]:
        headroom = headroom_of(outcome, demands)
        return holds(outcome, demands), math.inf if headroom is None else headroom

    outcomes = chosen.outcomes
    limiting = min(outcomes, key=tightness)
    least_likely = min(outcomes, key=lambda each: judge([each], demands).pass_probability or 0)
    of_first_token = None if demands.speed else least_likely.first_token_uncertainty
    loads = [demands.speed / each.speed for each in outcomes if demands.speed and each.speed]
    return ChosenDesign(
        **vars(judge(outcomes, demands)),
        met=all(holds(outcome, demands) for outcome in outcomes),
        settings=chosen.design.settings,
        labels=chosen.design.labels,
        area_mm2=area_mm2(chosen.hardware),
        headroom=headroom_of(limiting, demands),
        limiting_model=models[outcomes.index(limiting)],
        bound=limiting.bound,
        fits_pool=all(outcome.fits_pool for outcome in outcomes),
        summed_load=sum(loads) if loads else None,
        summed_footprint_bytes=sum(outcome.dram_footprint_bytes or 0 for outcome in outcomes),
        power_w=max(outcome.power_w or 0 for outcome in outcomes),
        overloaded=any(outcome.overloaded for outcome in outcomes),
        lower_bound=chosen.lower_bound,
        latency_range_s=limiting.latency_range_s,
        tokens_per_s_range=limiting.tokens_per_s_range,
        uncertainty=of_first_token or least_likely.uncertainty,
    )


def diagnostics_of(model: str, outcomes: Sequence[Outcome]) -> Iterator[Diagnostic]:
    """Each once. Where designs give it other values, the first stands for all."""
    ran = [outcome for outcome in outcomes if not outcome.error]
    alike: dict[Hashable, list[Diagnostic]] = {}
    for outcome in ran:
        seen: Counter[Hashable] = Counter()
        for each in dict.fromkeys(outcome.diagnostics):
            if each.template != OVER_THE_POOL:  # Every point tells that itself.
                seen[kind := (each.template, each.subjects, each.places)] += 1
                alike.setdefault((kind, seen[kind]), []).append(each)
    for first, *others in alike.values():
        if any(other != first for other in others):
            first = replace(first, template=f"{first.template} The values differ between designs.")
        yield first.within(model if len(others) + 1 == len(ran) else f"{model} on some designs")


def headroom_of(outcome: Outcome, demands: Demands) -> float | None:
    ratio = time_ratio(outcome, demands)
    return None if ratio is None else ratio - 1
