"""From simulated designs to the records of a plan."""

import math
from collections.abc import Iterator, Mapping, Sequence

from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.verdict import judge
from trinity_sim.results.plan import Alternative, Need, Relaxation
from trinity_sim.results.record import Result
from trinity_sim.results.scenario import ScenarioResult
from trinity_sim.study.plan.goal import Goal, Tried
from trinity_sim.units import format_quantity


def alternatives_of(tried: Sequence[Tried], chosen: Tried, goal: Goal) -> Iterator[Alternative]:
    """The nearest first: those that differ least, then those whose area does."""

    def distance(other: Tried) -> tuple[int, float]:
        return len(_differences(other, chosen)), abs(other.area_mm2 - chosen.area_mm2)

    for other in sorted((each for each in tried if each.point != chosen.point), key=distance):
        verdict, ran = other.verdict(goal), not other.error
        ratio = other.time_ratio(goal.demands)
        yield Alternative(
            **vars(verdict),
            settings=other.design.settings,
            labels=_differences(other, chosen),
            area_mm2=other.design.area_mm2,
            power_w=other.power_w if ran else None,
            peak_power_w=other.peak_power_w if ran else None,
            headroom=ratio - 1 if math.isfinite(ratio) else None,
            reason=" ".join(verdict.failures[:2]) or _costlier(other, chosen, goal),
        )


def _costlier(other: Tried, chosen: Tried, goal: Goal) -> str:
    own, least = (each.measure(goal.objective, goal.demands) for each in (other, chosen))
    if own == least:
        return f"It passes with the same {goal.objective}, and is no better in the other."
    return f"It passes, but takes {_percent(own / least - 1)} more {goal.objective}."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{max(share, 0.001):.1%}"


def _differences(other: Tried, chosen: Tried) -> dict[str, str]:
    own = chosen.design.labels
    return {key: text for key, text in other.design.labels.items() if text != own.get(key)}


def relaxation_of(demand: str, change: str, best: Tried, chosen: Tried, goal: Goal) -> Relaxation:
    own, least = (each.measure(goal.objective, goal.demands) for each in (best, chosen))
    return Relaxation(
        name=demand,
        change=change,
        settings=best.design.settings,
        labels=_differences(best, chosen),
        area_mm2=best.area_mm2,
        power_w=best.power_w,
        saving=1 - own / least,
    )


def needs_of(results: Mapping[str, Result], chosen: Tried, demands: Demands) -> Iterator[Need]:
    for (name, result), outcome in zip(results.items(), chosen.outcomes, strict=True):
        if isinstance(result, ScenarioResult):
            prefix = f"{name}: " if len(results) > 1 else ""
            for each in (deadline for stream in result.streams for deadline in stream.deadlines):
                slack_s = each.allowed_s - each.taken_s
                yield Need(prefix + each.name, each.allowed_s, each.taken_s, slack_s)
        elif demands.speed and outcome.speed:
            allowed_s, taken_s = 1 / demands.speed, 1 / outcome.speed
            yield Need(name, allowed_s, taken_s, allowed_s - taken_s)


def binding_of(chosen: Tried, goal: Goal, needs: Sequence[Need]) -> tuple[str, str]:
    """What stands in the way where nothing passes: a name for programs, and words for people."""
    caps, outcomes = goal.caps, chosen.outcomes
    if judge(outcomes, goal.demands).passed:
        if caps.area_mm2 and chosen.area_mm2 > caps.area_mm2:
            return "max_area", f"the area cap of {caps.area_mm2:,.10g} mm2"
        return "max_power", f"the power cap of {caps.power_w:,.10g} W"
    if chosen.lower_bound:
        return "lower_bound", "a model whose work cannot all be counted"
    if any(each.fits_pool is False and not each.overloaded for each in outcomes):
        return "dram.pool", f"the pool of {format_quantity(outcomes[0].pool_bytes, 'size')}"
    if not needs:
        return "load", "the streams' load"
    tightest = max(needs, key=lambda need: need.taken_s / need.allowed_s)
    if speed := goal.demands.speed:
        return tightest.name, f'the target of {speed:,.10g} a second for "{tightest.name}"'
    allowed = format_quantity(tightest.allowed_s, "time")
    return tightest.name, f'the deadline of {allowed} for "{tightest.name}"'
