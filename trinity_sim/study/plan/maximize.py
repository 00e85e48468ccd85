"""The largest size of a model that passes on a given chip.

Padding and tiling can make a larger model quicker than a smaller one, so halving the range could
miss the answer. Sizes are tried from the largest down, and the first that passes is the answer.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from trinity_sim.analysis.options import Options
from trinity_sim.analysis.subjects import hardware_info
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import judge
from trinity_sim.hardware import Hardware
from trinity_sim.readers.sources import ModelSource
from trinity_sim.results.maximize import LargestModel, TriedSize
from trinity_sim.results.record import Table
from trinity_sim.study.runner import Study
from trinity_sim.study.sweep.axes import Axis, Vary, is_size, parse_axes
from trinity_sim.study.sweep.candidates import (
    Candidate,
    add_ranges,
    growing_batches,
    run_designs,
    with_running_total,
)
from trinity_sim.study.sweep.choice import margin
from trinity_sim.study.sweep.grid import Design, check_grid, designs_of
from trinity_sim.study.sweep.records import chosen_design, diagnostics_of, headroom_of
from trinity_sim.study.sweep.subjects import Targets, load_experiments, sha256_of

_FIRST_BATCH = 2


def largest_model(
    sources: Sequence[ModelSource],
    maximize: Vary | str,
    chip: Hardware,
    options: Options,
    targets: Targets,
    start_study: Callable[[Sequence[Experiment[Any]]], AbstractContextManager[Study]],
) -> LargestModel:
    """`maximize` is one key with its values, as in {"dim.width": "8..64:4"}."""
    axis = _ascending(maximize)
    check_grid([axis], len(sources), options)
    designs = designs_of([axis], chip, options, {})
    experiments, demands = load_experiments(sources, designs, targets)
    names = list(experiments)
    _check_demands(demands, experiments[names[0]].kind)

    with start_study([*experiments.values()]) as study:
        tried = _search(study, designs[::-1], demands)
    running = [each for each in tried if not each.error]
    best = max(running, key=lambda each: _merit(each.outcomes, demands), default=None)
    chosen = chosen_design(names, best, demands) if best else None
    verdict = judge((best or tried[-1]).outcomes, demands)
    info, labels = hardware_info(chip), [design.labels for design in designs]
    diagnostics = [
        diagnostic
        for name, outcome in zip(names, best.outcomes if best else (), strict=False)
        for diagnostic in diagnostics_of(name, [outcome])
    ]
    return LargestModel(
        **vars(verdict),
        models=tuple(names),
        sha256=sha256_of(experiments, options),
        hardware=info,
        varied={key: tuple(each[key] for each in labels) for key in axis.keys},
        target_fps=demands.speed if targets.target_fps else None,
        target_tokens=demands.speed if targets.target_tokens else None,
        max_latency_s=demands.max_latency_s,
        max_memory_bytes=demands.max_memory_bytes,
        recommended=chosen.settings if chosen and chosen.passed else None,
        verdict=chosen,
        chosen=_record(best, demands) if best else None,
        alternatives=Table(_record(each, demands) for each in tried[::-1] if each is not best),
        assumption=info.assumption,
        diagnostics=(*diagnostics, *(study.store.diagnostics if study.store else ())),
    )


def _ascending(maximize: Vary | str) -> Axis:
    """Shapes, and keys that move together, are in order of their product."""
    if isinstance(maximize, str):
        key, _, values = maximize.partition("=")
        maximize = {key: values}
    if len(maximize) != 1:
        raise TrinitySimError(
            f"--maximize takes one size, and {len(maximize)} were given. Keys can move together, "
            "as in dim.height+dim.width=64..512:32."
        )
    try:
        (axis,) = parse_axes(maximize)
    except TrinitySimError as error:
        raise TrinitySimError(str(error).replace("--vary", "--maximize")) from None
    if others := [key for key in axis.keys if not is_size(key)]:
        raise TrinitySimError(
            f"--maximize: {others[0]} is not a size of the work. Give dim.NAME, shape.INPUT, "
            "batch, prompt_tokens, new_tokens, or a number of a stream, such as streams.NAME.rate."
        )

    def order(step: tuple[Any, ...]) -> tuple[float, tuple[Any, ...]]:
        return math.prod(math.prod(v) if isinstance(v, tuple) else v for v in step), step

    return axis._replace(steps=tuple(sorted(axis.steps, key=order)))


def _check_demands(demands: Demands, kind: str) -> None:
    if not demands:
        speed = "--target-tokens" if kind == "language model" else "--target-fps"
        raise TrinitySimError(
            f"--maximize needs a demand to meet. Give {speed}, --max-latency or --max-memory."
        )
    if demands.deadlines and (demands.max_latency_s or demands.max_memory_bytes):
        raise TrinitySimError(
            "a scenario's deadlines and the pool are its limits. Leave out --max-latency and "
            "--max-memory; --set dram.pool=SIZE limits its memory."
        )


def _search(study: Study, designs: Sequence[Design], demands: Demands) -> list[Candidate]:
    """The designs in order, up to the first that passes."""
    counted = with_running_total(study, len(designs) * len(study.experiments))
    quiet = replace(study, report=lambda _: None)
    tried: list[Candidate] = []
    for batch in growing_batches(designs, _FIRST_BATCH):
        candidates = run_designs(counted, "sizes", batch)
        hopeful = [each for each in candidates if each.could_pass(demands)]
        tried += candidates
        for few in growing_batches(hopeful, _FIRST_BATCH):
            if demands.confidence and demands.is_timed:
                add_ranges(quiet, few)
            if passing := [each for each in few if judge(each.outcomes, demands).passed]:
                return tried[: tried.index(passing[0]) + 1]
    return tried


def _merit(outcomes: Sequence[Outcome], demands: Demands) -> tuple[bool, float, float]:
    """What passes comes first, then the likeliest, then the closest."""
    verdict = judge(outcomes, demands)
    least_margin = min(margin(outcome, demands) for outcome in outcomes)
    return bool(verdict.passed), verdict.pass_probability or 0, least_margin


def _record(candidate: Candidate, demands: Demands) -> TriedSize:
    verdict = judge(candidate.outcomes, demands)
    tightest = min(candidate.outcomes, key=lambda outcome: margin(outcome, demands))
    return TriedSize(
        **vars(verdict),
        settings=candidate.design.settings,
        labels=candidate.design.labels,
        latency_s=tightest.latency_s,
        latency_range_s=tightest.latency_range_s,
        fps=tightest.fps,
        tokens_per_s=tightest.tokens_per_s,
        headroom=headroom_of(tightest, demands),
        dram_footprint_bytes=tightest.dram_footprint_bytes,
        lower_bound=candidate.lower_bound,
        reason=" ".join(verdict.failures) or None,
    )
