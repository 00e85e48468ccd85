"""From the chosen design to the whole result: its full simulation, its pool and its file."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from trinity_sim.analysis.area import area_breakdown_mm2
from trinity_sim.analysis.subjects import hardware_info
from trinity_sim.diagnostics import warning
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.verdict import judge
from trinity_sim.files.replacing import stamped
from trinity_sim.hardware import (
    PARAMETERS,
    Hardware,
    Provenance,
    to_toml,
)
from trinity_sim.results.plan import Plan, PlannedDesign
from trinity_sim.results.record import Result, Table
from trinity_sim.results.run import PHYSICAL_CAVEAT
from trinity_sim.results.scenario import ScenarioResult
from trinity_sim.study.plan.goal import Goal, Tried
from trinity_sim.study.plan.lpddr import dram_choices
from trinity_sim.study.plan.records import alternatives_of, binding_of, needs_of
from trinity_sim.study.plan.search import SMALL_SPACE, Search
from trinity_sim.study.plan.space import CHOSEN, Space
from trinity_sim.study.sweep.axes import label
from trinity_sim.study.sweep.records import chosen_design, diagnostics_of
from trinity_sim.study.sweep.subjects import sha256_of
from trinity_sim.units import format_quantity

_UNBOUNDED_PROMPT = (
    "The target sets no limit on the first token, which takes {time} on this design. A scenario "
    "can give it a deadline."
)
_NOTHING_TO_CHOOSE = warning(
    "Every parameter that plan would choose was written by the user, so one design was tried. "
    "Delete those from the hardware file that may change, or give them with --vary."
)


def plan_of(
    search: Search,
    goal: Goal,
    chosen: Tried,
    experiments: Mapping[str, Experiment[Any]],
    results: Mapping[str, Result],
) -> Plan:
    space, demands = search.space, goal.demands
    others = search.results(goal)
    hardware, verdict = chosen.hardware, chosen.verdict(goal)
    needs = Table(needs_of(results, chosen, demands))
    binding = None
    if not verdict.passed:
        binding, words = binding_of(chosen, goal, needs)
        failures = (f"No design was found that passes: {words} binds.", *verdict.failures)
        verdict = replace(verdict, failures=failures)
    record = chosen_design([*experiments], chosen, demands)
    scenarios = tuple(each for each in results.values() if isinstance(each, ScenarioResult))
    planned = PlannedDesign(
        **vars(replace(record, **vars(verdict), scenarios=scenarios)),
        peak_power_w=chosen.peak_power_w,
        area_breakdown_mm2=area_breakdown_mm2(hardware),
        dram=dram_choices().get(hardware.dram.bandwidth),
        dram_footprint_bytes=chosen.footprint_bytes,
        pool_bytes=hardware.dram.pool,
        needs=needs,
    )
    diagnostics = [_NOTHING_TO_CHOOSE] if space.size == 1 and space.is_built_in else []
    for name, outcome in zip(experiments, chosen.outcomes, strict=True):
        diagnostics += diagnostics_of(name, [outcome])
        if outcome.tokens_per_s and outcome.latency_s:
            first = format_quantity(outcome.latency_s, "time")
            diagnostics.append(warning(_UNBOUNDED_PROMPT, time=first).within(name))
    info = hardware_info(hardware)
    written = [key for key in PARAMETERS if hardware.provenance(key).origin == "user"]
    return Plan(
        **vars(verdict),
        models=tuple(experiments),
        sha256=sha256_of(experiments, chosen.design.options),
        base=space.given_hardware(chosen.point).name,
        max_area_mm2=goal.caps.area_mm2,
        max_power_w=goal.caps.power_w,
        recommended=planned.settings if verdict.passed else None,
        verdict=planned,
        binding=binding,
        alternatives=Table(alternatives_of(others, chosen, goal)),
        varied={
            key: tuple(dict.fromkeys(label(key, value) for value in values))
            for key, (_, values) in space.values.items()
        },
        fixed={key: label(key, hardware.value(key)) for key in written if key not in space.values},
        designs=space.size,
        simulated=sum(1 for each in others if each.design.hardware),
        exhaustive=space.size <= SMALL_SPACE,
        hardware=info,
        toml=stamped(to_toml(hardware)) if verdict.passed else None,
        assumption=info.assumption,
        caveat=PHYSICAL_CAVEAT,
        diagnostics=tuple(diagnostics),
    )


def simulate_in_full(
    chosen: Tried, space: Space, experiments: Mapping[str, Experiment[Any]]
) -> tuple[Tried, dict[str, Result]]:
    """With the pool that it needs, and simulated as `scenario` or `run` would."""
    design, subjects = chosen.design, " and ".join(experiments)
    given_bytes = space.given_hardware(chosen.point).dram.pool
    hardware = replace(
        _with_pool(chosen.hardware, given_bytes, chosen.footprint_bytes),
        name=f"{next(iter(experiments))}-chip",
        description=f"{chosen.hardware.name}, as planned for {subjects}",
    )
    settings = dict(design.settings)
    if hardware.provenance("dram.pool").source == CHOSEN:
        settings["dram.pool"] = hardware.dram.pool
    results, outcomes = {}, []
    for name, each in experiments.items():
        experiment = replace(each, options=design.options)
        ranges = each.demands.confidence is not None
        result, outcome = experiment.run(hardware, ranges=ranges, brief=False)
        results[name] = experiment.with_verdict(result, judge([outcome], each.demands))
        outcomes.append(outcome)
    design = replace(design, settings=settings, hardware=hardware)
    return replace(chosen, design=design, outcomes=outcomes), results


def _with_pool(hardware: Hardware, given_bytes: int, needed_bytes: int) -> Hardware:
    """The base's pool if that is enough or the user's, and else the next round size."""
    known = hardware.provenance("dram.pool")
    if given_bytes >= needed_bytes or known.origin == "user":
        return hardware.with_values({"dram.pool": given_bytes})
    step_bytes = 2 ** max(20, needed_bytes.bit_length() - 3)
    return hardware.with_settings(
        {"dram.pool": math.ceil(needed_bytes / step_bytes) * step_bytes},
        {"dram.pool": Provenance("assumed", CHOSEN, known.plausible)},
    )
