"""The course of a plan: the winner or else the closest design."""

from dataclasses import replace

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Caps
from trinity_sim.study.plan.goal import Goal, Tried
from trinity_sim.study.plan.search import SMALL_SPACE, Search

MOST_TRIALS = 12  # Once a design has passed.
_MOST_FAILURES = 6  # Until then.
_QUICKEST_TRIALS = 2  # After those.
_NEXT_SMALLER = 2
_CAP_TRIALS = 8  # To get under a cap.
_LEAST_SAVING = 0.01  # That a design must be expected to bring, to be worth simulating.
_FAIR_CHANCE, _LEAST_CHANCE = 0.15, 0.01  # Of passing, for a design to be tried first, or at all.


def choose(search: Search, goal: Goal) -> Tried:
    """The least design that passes, or else the closest."""
    aim = goal
    if goal.objective == "area":  # Past the area cap, the smallest that passes is the closest.
        aim = replace(goal, caps=replace(goal.caps, area_mm2=None))
    if aim.caps:
        _find_passing(search, aim, _FAIR_CHANCE)
        _get_under_caps(search, aim)
    else:
        _meet_demands(search, aim)
    for _ in range(MOST_TRIALS):
        if not search.best(aim) or not search.improve([aim], _LEAST_SAVING):
            break
    if search.space.size <= SMALL_SPACE:
        search.exhaust(aim)
        if aim.caps and not search.best(aim):
            search.exhaust(_uncapped(aim))
    elif best := search.best(aim):
        search.try_next_smaller(aim, best, _NEXT_SMALLER, _LEAST_SAVING)
    ran = [each for each in search.results(goal) if not each.error]
    if not ran:
        first = next(iter(search.tried.values()))
        raise TrinitySimError(f"no design that was tried can run it: {first.error}")
    return search.best(aim) or min(ran, key=lambda each: _shortfall(each, goal))


def _find_passing(search: Search, goal: Goal, least_chance: float) -> None:
    for _ in range(_MOST_FAILURES):
        if search.best(goal) or not search.improve([goal], _LEAST_SAVING, least_chance):
            return


def _meet_demands(search: Search, goal: Goal) -> None:
    _find_passing(search, goal, _LEAST_CHANCE)
    for _ in range(_QUICKEST_TRIALS):
        if not search.best(goal):
            search.try_quickest(goal)


def _get_under_caps(search: Search, goal: Goal) -> None:
    """Under a tight cap, it starts from a design that does the work, and lowers what is capped."""
    uncapped = _uncapped(goal)
    if not search.best(goal):
        _meet_demands(search, uncapped)
    for _ in range(_CAP_TRIALS):
        if search.best(goal) or not search.best(uncapped):
            return
        is_lower = search.improve([uncapped], _LEAST_SAVING)
        if not is_lower and not search.improve([goal], _LEAST_SAVING, _LEAST_CHANCE):
            return


def _uncapped(goal: Goal) -> Goal:
    return Goal("peak_power" if goal.caps.power_w else "area", goal.demands, Caps())


def _shortfall(tried: Tried, goal: Goal) -> tuple[float, ...]:
    """A design that does the work is closer than one that only keeps the caps."""
    caps, demands = goal.caps, goal.demands
    if tried.verdict(replace(goal, caps=Caps())).passed:
        pairs = ((tried.area_mm2, caps.area_mm2), (tried.peak_power_w, caps.power_w))
        return 0, max((value / cap for value, cap in pairs if cap), default=0), tried.area_mm2
    worst = max(tried.measure("time", demands), tried.measure("memory", demands))
    return 1, round(worst, 2), tried.area_mm2
