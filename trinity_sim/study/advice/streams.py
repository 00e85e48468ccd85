"""What to change in a scenario: first what costs no silicon, and then the hardware."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from trinity_sim.analysis.area import area_mm2
from trinity_sim.errors import HardwareError
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.scenario.description import PRIORITIES, Scenario
from trinity_sim.experiments.scenario.product import Product
from trinity_sim.experiments.verdict import judge
from trinity_sim.hardware import PARAMETERS, Hardware, Value
from trinity_sim.results.advice import Advice
from trinity_sim.results.record import Table
from trinity_sim.results.scenario import Deadline, ScenarioResult
from trinity_sim.study.runner import study_of
from trinity_sim.study.trials import Trial
from trinity_sim.units import format_quantity

_MOST_STREAMS = 3  # Of those that miss, for which priorities are tried.
_WORTH_SPLITTING = 0.05  # Of the deadline.
_PIECES = 8
_OFFSET_ROOM = 1.2  # Times a request's time alone, until the next stream's offset.


class _Change(NamedTuple):
    kind: str
    text: str
    reason: str
    settings: Mapping[str, str]  # As `--vary` takes them.


def scenario_advice(
    product: Product, hardware: Hardware, result: ScenarioResult, jobs: int | None
) -> Table[Advice]:
    """Those that pass come first, the cheapest before the others; then by headroom."""
    changes, trials = [], []
    for change in (*_software_changes(product, result), *_hardware_changes(hardware, result)):
        values = {key: text for key, text in change.settings.items() if key in PARAMETERS}
        try:
            design = hardware.with_parameters(values)
        except HardwareError:  # The parameter is at its limit.
            continue
        others = {key: text for key, text in change.settings.items() if key not in values}
        schedule = others.pop("schedule", product.options.schedule)
        options = replace(product.options, schedule=schedule, scenario_changes=(*others.items(),))
        changes.append(change)
        trials.append(Trial(0, design, options, ranges=bool(product.demands.confidence)))
    with study_of([product], jobs=jobs) as study:
        outcomes = study.outcomes("advice", trials)
    advice = [
        _advice(change, trial.hardware, outcome, product, result)
        for change, trial, outcome in zip(changes, trials, outcomes, strict=True)
        if not outcome.error
    ]

    def rank(each: Advice) -> tuple[float, ...]:
        cost = (each.kind == "hardware", each.area_share, len(each.settings))
        gain = -(each.pass_probability or 0), -(each.headroom or 0)
        return (0, *cost, *gain) if each.meets_target else (1, *gain, *cost)

    return Table(sorted(advice, key=rank))


def _advice(
    change: _Change, design: Hardware, outcome: Outcome, product: Product, result: ScenarioResult
) -> Advice:
    verdict, tightest = judge([outcome], product.demands), result.tightest
    before_s = tightest.taken_s if tightest else 0
    after_s = outcome.longest_s.get(tightest.name, before_s) if tightest else 0
    before_bytes, after_bytes = result.memory.worst_case_bytes, outcome.dram_footprint_bytes or 0
    return Advice(
        kind=change.kind,
        change=change.text,
        reason=change.reason,
        settings=change.settings,
        latency_s=after_s,
        dram_footprint_bytes=after_bytes,
        saved_latency_s=before_s - after_s,
        saved_bytes=before_bytes - after_bytes,
        latency_share=1 - after_s / before_s if before_s else 0,
        memory_share=1 - after_bytes / before_bytes,
        area_share=area_mm2(design) / result.area_mm2 - 1,
        meets_target=verdict.passed,
        pass_probability=verdict.pass_probability,
        headroom=None if outcome.time_ratio is None else outcome.time_ratio - 1,
    )


def _software_changes(product: Product, result: ScenarioResult) -> Iterator[_Change]:
    scenario = product.scenario
    deadlines = sorted((d for s in result.streams for d in s.deadlines), key=lambda d: -d.usage)
    tightest = [each for each in deadlines if each.usage > 1] or deadlines[:1]
    found: dict[str, _Change] = {}
    for deadline in tightest[:_MOST_STREAMS]:
        raised = list(_priorities(scenario, result, deadline))
        splits = list(_splits(scenario, result, deadline))
        together = [_both(first, split) for first in raised[:1] for split in splits]
        found |= {change.text: change for change in (*raised, *splits, *together)}
    yield from found.values()
    if len(scenario.streams) > 1:
        policy = "deadline" if scenario.policy == "priority" else "priority"
        yield _Change(
            "policy",
            f'Schedule by {policy}: policy = "{policy}".',
            "TRIV2's library goes by priorities, and its kernel driver by the time left.",
            {"policy": policy},
        )
        if not scenario.preemption:
            text, reason = "Allow preemption: preemption = true.", "Requests now run to their end."
            yield _Change("policy", text, reason, {"preemption": "true"})
        yield from _offsets(scenario, result)
    schedule = "layerwise" if product.options.schedule == "fused" else "fused"
    yield _Change(
        "schedule",
        f"Compile with --schedule {schedule}.",
        "Fused layers are quicker, but have more to save when they are preempted.",
        {"schedule": schedule},
    )


def _priorities(scenario: Scenario, result: ScenarioResult, late: Deadline) -> Iterator[_Change]:
    if scenario.policy != "priority" or not (blocker := late.blocked_by):
        return
    own, other = (
        PRIORITIES.index(result.streams[n].priority) for n in (late.stream, blocker.stream)
    )
    reason = (
        f'"{late.stream}" waits {format_quantity(blocker.time_s, "time")} for "{blocker.stream}".'
    )
    moves = [(late.stream, "Raise", level) for level in range(own)]
    if blocker.stream != late.stream and other <= own and own + 1 < len(PRIORITIES):
        moves.append((blocker.stream, "Lower", own + 1))
    for name, verb, level in moves:
        text = f'{verb} the priority of "{name}" to {PRIORITIES[level]}.'
        yield _Change("priority", text, reason, {f"streams.{name}.priority": PRIORITIES[level]})


def _splits(scenario: Scenario, result: ScenarioResult, late: Deadline) -> Iterator[_Change]:
    if not scenario.preemption or not late.blocked_by or late.blocked_by.stream == late.stream:
        return
    blocker = result.streams[late.blocked_by.stream]
    if blocker.uninterruptible_s > _WORTH_SPLITTING * late.allowed_s:
        piece_s = min(max(1e-5, float(f"{blocker.uninterruptible_s / _PIECES:.1g}")), 0.1)
        piece, whole = (format_quantity(s, "time") for s in (piece_s, blocker.uninterruptible_s))
        yield _Change(
            "split",
            f'Split the long layers of "{blocker.name}": split = "{piece}".',
            f"It cannot be preempted for up to {whole}.",
            {f"streams.{blocker.name}.split": piece},
        )


def _both(a: _Change, b: _Change) -> _Change:
    return _Change(
        b.kind, f"{a.text} {b.text}", f"{a.reason} {b.reason}", {**a.settings, **b.settings}
    )


def _offsets(scenario: Scenario, result: ScenarioResult) -> Iterator[_Change]:
    """The quickest stream first, and those at whole ratios to it each after the one before."""
    periodic = [s for s in scenario.streams if s.rate_hz and not s.poisson and not s.generation]
    periodic.sort(key=lambda stream: -(stream.rate_hz or 0))
    offsets, offset_s = {}, 0.0
    for stream in periodic:
        ratio = (periodic[0].rate_hz or 1) / (stream.rate_hz or 1)
        if math.isclose(ratio, round(ratio)) and offset_s < (scenario.duration_s or 0):
            offsets[stream.name] = format_quantity(offset_s, "time")
            offset_s += _OFFSET_ROOM * result.streams[stream.name].alone_s + stream.jitter_s
    if len(offsets) > 1:
        listed = ", ".join(f'"{name}" at {text}' for name, text in offsets.items())
        settings = {f"streams.{name}.offset": text for name, text in offsets.items()}
        reason = "Streams that share a clock, at rates in a whole ratio, never drift together."
        yield _Change("offset", f"Lock streams by their offsets: {listed}.", reason, settings)


def _hardware_changes(hardware: Hardware, result: ScenarioResult) -> Iterator[_Change]:
    load = f"The streams take {result.load:.0%} of the NPU's time."
    busy = f"DRAM is busy for {result.utilization.dram:.0%} of the time."
    options: list[tuple[str, str, dict[str, Value]]] = [
        ("Raise the clock by half", load, {"clock": 1.5 * hardware.clock}),
        ("Double the DRAM bandwidth", busy, {"dram.bandwidth": 2 * hardware.dram.bandwidth}),
        ("Double the pixels", load, {"dla.pixels": 2 * hardware.dla.pixels}),
        ("Double the cores", load, {"dla.cores": 2 * hardware.dla.cores}),
        ("Add a device", load, {"devices": hardware.devices + 1}),
    ]
    if not result.memory.fits_pool:
        pool_bytes = 2 ** math.ceil(math.log2(result.memory.worst_case_bytes))
        options.append(("Enlarge the pool", "Memory is over the pool.", {"dram.pool": pool_bytes}))
    for text, reason, values in options:
        settings = {key: PARAMETERS[key].text(value) for key, value in values.items()}
        listed = " and ".join(f"{key} = {value}" for key, value in settings.items())
        yield _Change("hardware", f"{text}: {listed}.", reason, settings)
