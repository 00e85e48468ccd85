"""What each demand costs: how much less would do, were it relaxed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.scenario.description import Stream
from trinity_sim.experiments.scenario.product import Product
from trinity_sim.results.plan import Relaxation
from trinity_sim.study.plan.goal import EVEN_CHANCE, Goal, Tried
from trinity_sim.study.plan.records import relaxation_of
from trinity_sim.study.plan.search import Search
from trinity_sim.study.sweep.axes import label

_TRIALS = 2  # For each relaxed demand.
_LEAST_SAVING = 0.03  # That a design must be expected to bring, to be worth simulating.


def relaxations(
    search: Search, goal: Goal, chosen: Tried, experiments: Sequence[Experiment[Any]]
) -> tuple[Tried, list[Relaxation]]:
    """The winner, which one of these trials may have beaten, and the costliest demand first."""
    goals = list(_relaxed_goals(goal, experiments))
    anyway = search.expected_saving(goal)  # Which is not owed to relaxing anything.
    for _ in range(_TRIALS):
        unproven = [each for *_, each in goals if search.best(each) is search.best(goal)]
        search.improve(unproven, _LEAST_SAVING + anyway)
    chosen = search.best(goal) or chosen
    records = [
        relaxation_of(demand, change, search.best(relaxed) or chosen, chosen, goal)
        for demand, change, relaxed in goals
    ]
    return chosen, sorted(records, key=lambda each: -each.saving)


def _relaxed_goals(
    goal: Goal, experiments: Sequence[Experiment[Any]]
) -> Iterator[tuple[str, str, Goal]]:
    """Each with the demand's name, and how it is relaxed."""
    demands, caps, (first, *others) = goal.demands, goal.caps, experiments
    if isinstance(first, Product) and not others:
        for stream in first.scenario.streams:
            changes = _halved(stream)
            if said := ", ".join(f"{key} {value}" for key, value in changes.items()):
                keyed = tuple((f"streams.{stream.name}.{k}", text) for k, text in changes.items())
                yield stream.name, said, replace(goal, changes=keyed)
    if demands.speed:
        slower = replace(demands, speed=demands.speed / 2)
        yield "the target", f"{slower.speed:,.10g} a second", replace(goal, demands=slower)
    if (demands.confidence or 0) > EVEN_CHANCE:
        unsure = replace(demands, confidence=EVEN_CHANCE)
        yield "the confidence", f"{EVEN_CHANCE:.0%}", replace(goal, demands=unsure)
    if caps.power_w and goal.objective == "area":
        cap = f"the cap of {caps.power_w:,.10g} W"
        yield cap, "no cap", replace(goal, caps=replace(caps, power_w=None))
    if caps.area_mm2 and goal.objective != "area":
        cap = f"the cap of {caps.area_mm2:,.10g} mm2"
        yield cap, "no cap", replace(goal, caps=replace(caps, area_mm2=None))


def _halved(stream: Stream) -> dict[str, str]:
    """Half the rate, and twice the time."""
    times_s = {
        "deadline": stream.deadline_s,
        "token_deadline": stream.token_deadline_s,
        "timeout": stream.timeout_s,
    }
    values = {"rate": stream.rate_hz and stream.rate_hz / 2}
    values |= {key: 2 * seconds for key, seconds in times_s.items() if seconds}
    return {key: label(f"streams.x.{key}", value) for key, value in values.items() if value}
