"""The public function behind `plan`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from trinity_sim.analysis.options import AnyOptions, Options
from trinity_sim.arguments import public
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.experiments.demands import Caps, Quantity
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    HardwareSource,
    load_hardware,
    parse_parameters,
)
from trinity_sim.readers.sources import ModelSource
from trinity_sim.results.maximize import LargestModel
from trinity_sim.results.plan import Plan, Relaxation
from trinity_sim.results.record import Table
from trinity_sim.study.plan.choice import MOST_TRIALS, choose
from trinity_sim.study.plan.goal import Goal
from trinity_sim.study.plan.maximize import largest_model
from trinity_sim.study.plan.proposal import plan_of, simulate_in_full
from trinity_sim.study.plan.relaxing import relaxations
from trinity_sim.study.plan.search import SMALL_SPACE, Search
from trinity_sim.study.plan.space import Space
from trinity_sim.study.runner import Progress, study_of
from trinity_sim.study.sweep.axes import Vary, parse_axes
from trinity_sim.study.sweep.candidates import with_running_total
from trinity_sim.study.sweep.grid import check_grid
from trinity_sim.study.sweep.subjects import Targets, load_experiments, sources_of

AIMS = ("area", "power")


@public
def plan(
    models: ModelSource | Iterable[ModelSource],
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    example_inputs: object = None,
    vary: Vary | None = None,
    target_fps: Quantity = None,
    target_tokens: Quantity = None,
    max_area: Quantity = None,
    max_power: Quantity = None,
    minimize: str = "area",
    maximize: Vary | str | None = None,
    max_latency: Quantity = None,
    max_memory: Quantity = None,
    confidence: Quantity = None,
    check_ranges: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[AnyOptions],
) -> Plan | LargestModel:
    """The design of least area or power for a scenario file, or for models with a target.

    It passes with the `confidence`, by default 0.9, and within `max_area` and the peak
    `max_power`. `vary` replaces the built-in design space, and is written as for `sweep`.
    `overrides`, and what the user wrote in the `hardware` file, stay fixed.

    With `maximize`, as in {"dim.width": "8..64:4"}, the chip is given, and the result is the
    largest of those sizes that passes. `max_latency` and `max_memory` are then demands too.
    """
    sources, how = sources_of(models, example_inputs), Options.of(options)
    targets = Targets(target_fps, target_tokens, confidence, check_ranges, max_latency, max_memory)
    start_study = partial(study_of, jobs=jobs, scheduler=scheduler, store=store, progress=progress)
    if maximize is not None:
        if vary or max_area is not None or max_power is not None or minimize != "area":
            raise TrinitySimError(
                "--maximize takes the chip as it is given. Leave out --vary, --max-area, "
                "--max-power and --minimize."
            )
        chip = load_hardware(hardware, overrides, as_designed=True)
        return largest_model(sources, maximize, chip, how, targets, start_study)
    if max_latency is not None or max_memory is not None:
        raise TrinitySimError(
            "--max-latency and --max-memory go with --maximize. To plan a chip, give --target-fps "
            "or a scenario's deadline, and --set dram.pool=SIZE."
        )
    if minimize not in AIMS:
        raise TrinitySimError(f'--minimize "{minimize}" is unknown. {suggest(minimize, AIMS)}')
    fixed, axes = parse_parameters(overrides or {}), parse_axes(vary or {})
    check_grid(axes, 1, how, fixed, hardware)
    caps = Caps.of(max_area=max_area, max_power=max_power)
    space = Space.of(axes, load_hardware(hardware, as_designed=True), how, fixed)
    experiments, demands = load_experiments(sources, [space.design(space.start)], targets)
    if not demands:
        raise TrinitySimError(
            "there is nothing to plan for. Give a model --target-fps or --target-tokens, or give "
            "a scenario file."
        )
    goal = Goal("area" if minimize == "area" else "power", demands, caps)

    if jobs is None and len(experiments) == 1 and space.size > SMALL_SPACE:
        jobs = 1  # Its batches are small, and trials here reuse what the estimate has compiled.
    with start_study([*experiments.values()], jobs=jobs) as study:
        counted = with_running_total(study, MOST_TRIALS)  # Only a guess.
        counted.report(Progress("designs", 0, 0, 0))
        search = Search(counted, space)
        result = _confirmed_plan(search, goal, experiments)
    return replace(
        result,
        minimize=minimize,
        target_fps=demands.speed if target_fps else None,
        target_tokens=demands.speed if target_tokens else None,
        diagnostics=(*result.diagnostics, *(study.store.diagnostics if study.store else ())),
    )


def _confirmed_plan(search: Search, goal: Goal, experiments: Mapping[str, Experiment[Any]]) -> Plan:
    """Should the winner fail when it is simulated in full, the search goes on without it."""
    while True:
        chosen = choose(search, goal)
        costs: list[Relaxation] = []
        if has_passed := chosen.verdict(goal).passed:
            as_chosen = [replace(e, options=chosen.design.options) for e in experiments.values()]
            chosen, costs = relaxations(search, goal, chosen, as_chosen)
        final, results = simulate_in_full(chosen, search.space, experiments)
        if not has_passed or final.verdict(goal).passed:
            plan = plan_of(search, goal, final, experiments, results)
            return replace(plan, relaxations=Table(costs))
        search.tried[chosen.point, ()] = replace(chosen, outcomes=final.outcomes)
