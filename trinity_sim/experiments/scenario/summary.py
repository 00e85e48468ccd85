"""From a finished simulation to its record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trinity_sim.analysis.area import area_mm2
from trinity_sim.analysis.energy import idle_power_w
from trinity_sim.analysis.subjects import hardware_info
from trinity_sim.experiments.scenario import findings
from trinity_sim.experiments.scenario.description import Scenario
from trinity_sim.experiments.scenario.requests import Part, Queue, Turn
from trinity_sim.experiments.scenario.simulation import Recorder, Simulation
from trinity_sim.experiments.scenario.worst_case.assessment import Assessment
from trinity_sim.experiments.scenario.worst_case.causes import blocker_of
from trinity_sim.results.record import Table
from trinity_sim.results.scenario import (
    DeviceSpan,
    Latency,
    ProductMemory,
    ScenarioResult,
    StreamOutcome,
    Tokens,
    Utilization,
)

_MOST_WORST_CASE_TURNS = 500


def result_of(
    scenario: Scenario,
    simulation: Simulation,
    recorder: Recorder,
    assessment: Assessment,
    *,
    exact: bool,
) -> ScenarioResult:
    board, driver, queues = simulation
    hardware, info = board.hardware, hardware_info(board.hardware)
    end_cycle = max(queue.last_finish_cycle for queue in queues)
    cycles = max(1, end_cycle, (scenario.duration_s or 0) * hardware.clock)
    run_s, peaks = cycles / hardware.clock, recorder.meter.peaks(cycles)
    streams = Table(
        replace(
            _with_worst_case(_stream(queue, scenario, simulation), assessment, hardware.clock),
            dram_bytes_per_s=recorder.meter.total_bytes[queue] / run_s,
            peak_dram_bytes_per_s=peaks[queue],
        )
        for queue in queues
    )
    memory = ProductMemory(
        simulation.peak_bytes,
        {"resident": simulation.resident_bytes, "in_flight": driver.peak_in_flight_bytes},
        hardware.dram.pool,
        assessment.peak_bytes <= hardware.dram.pool,
        assessment.peak_bytes,
    )
    load = sum(stream.load for stream in streams)
    work_j = sum(len(queue.latencies) * queue.plan.work_j for queue in queues)
    names = [stream.name for stream in streams]
    return ScenarioResult(
        name=scenario.name,
        sha256=scenario.sha256,
        overloaded=load > 1,
        load=load,
        lower_bound=any(stream.lower_bound for stream in streams),
        worst_latency_s=max((s.latency_s.max for s in streams if s.latency_s.max), default=None),
        streams=streams,
        utilization=Utilization(
            tuple(busy / cycles for busy in driver.busy_cycles),
            min(1, board.port_bytes / (board.link.port_bytes_per_cycle * cycles)),
            board.host.busy_cycles / cycles,
        ),
        memory=memory,
        duration_s=scenario.duration_s,
        end_s=end_cycle / hardware.clock,
        policy=scenario.policy,
        preemption=scenario.preemption,
        seed=scenario.seed,
        exact=exact,
        hardware=info,
        assumption=info.assumption,
        diagnostics=(*scenario.diagnostics, *findings.warnings(queues, hardware)),
        power_w=work_j / run_s + idle_power_w(hardware),
        peak_power_w=peaks["joules"] + idle_power_w(hardware),
        dram_bytes_per_s=sum(stream.dram_bytes_per_s for stream in streams),
        peak_dram_bytes_per_s=peaks["bytes"],
        area_mm2=area_mm2(hardware),
        headroom=None
        if any(map(findings.is_untested, streams))
        else assessment.margins[0].slowdown - 1,
        worst_case_timeline=Table(_worst_case_timeline(assessment, names, hardware.clock)),
        timeline=Table(_span(turn, names, hardware.clock) for turn in recorder.timeline.turns()),
        timeline_windows_s=tuple(
            (start / hardware.clock, end / hardware.clock)
            for start, end in recorder.timeline.windows()
        ),
    )


def _span(turn: Turn, names: Sequence[str], clock_hz: float) -> DeviceSpan:
    request = turn.request
    return DeviceSpan(
        names.index(request.queue.stream.name),
        request.number,
        turn.device,
        turn.start_cycle / clock_hz,
        turn.end_cycle / clock_hz,
        max(0, request.submitted_cycle) / clock_hz,
        request.was_late or request.cancelled,
    )


def _worst_case_timeline(
    assessment: Assessment, names: Sequence[str], clock_hz: float
) -> Iterator[DeviceSpan]:
    witness = max(assessment.slowest.values(), key=lambda each: (each.usage, each.span.cycles))
    for turn in witness.turns[:_MOST_WORST_CASE_TURNS] if witness.alignment else ():
        is_late = turn.request is witness.span.request and witness.usage > 1
        yield _span(turn, names, clock_hz)._replace(is_late=is_late)


def _with_worst_case(
    stream: StreamOutcome, assessment: Assessment, clock_hz: float
) -> StreamOutcome:
    def worst_case(part: Part) -> dict[str, Any]:
        witness = assessment.slowest[stream.name, part]
        return {
            "worst_case_s": witness.worst_cycles / clock_hz if is_bounded else None,
            "blocked_by": blocker_of(witness.span, witness.turns, clock_hz),
        }

    is_bounded, tokens = stream.name in assessment.bounded, stream.tokens
    if tokens and (stream.name, Part.TOKEN) in assessment.slowest:
        tokens = replace(tokens, **worst_case(Part.TOKEN))
    own = [each for (name, _), each in assessment.slowest.items() if name == stream.name]
    holds = stream.name not in assessment.losses and not any(each.is_broken for each in own)
    return replace(stream, tokens=tokens, holds=holds, **worst_case(Part.FIRST))


def _stream(queue: Queue, scenario: Scenario, simulation: Simulation) -> StreamOutcome:
    stream, plan, clock = queue.stream, queue.plan, simulation.board.hardware.clock
    completed, running_cycles = len(queue.latencies), queue.first_running_cycles
    percentiles_s = _percentiles_s(queue.latencies, clock)
    waiting_cycles = sum(queue.latencies) - running_cycles
    rate_hz, devices = scenario.head_of(stream).rate_hz, simulation.board.hardware.devices
    spare_s = [
        deadline_s - max(taken) / clock
        for deadline_s, taken in (
            (stream.deadline_s, queue.latencies),
            (stream.token_deadline_s, queue.token_gaps),
        )
        if deadline_s and taken
    ]
    return StreamOutcome(
        name=stream.name,
        model=plan.steps[0].footprint.model,
        priority=stream.priority,
        rate_hz=rate_hz,
        achieved_rate_hz=completed / _active_s(queue, scenario, simulation) if completed else 0,
        deadline_s=stream.deadline_s,
        submitted=queue.submitted,
        completed=completed,
        missed=queue.missed,
        cancelled=queue.cancelled,
        dropped=queue.dropped,
        latency_s=_latency(queue.latencies, clock),
        waiting_s=waiting_cycles / completed / clock if completed else None,
        running_s=running_cycles / completed / clock if completed else None,
        alone_s=plan.steps[0].cycles / clock,
        uninterruptible_s=max(each.uninterruptible_cycles for each in plan.profiles) / clock,
        preemptions=queue.preemptions,
        preemption_s=queue.preemption_cycles / clock,
        after=stream.after,
        chain_latency_s=_latency(queue.chain_latencies, clock) if stream.after else None,
        lower_bound=any(each.footprint.totals.lower_bound for each in plan.profiles),
        epochs=Table(queue.epochs),
        latency_percentiles_s=percentiles_s,
        tokens=_tokens(queue, clock),
        load=(rate_hz or 0) * queue.cycles_per_request / clock / devices,
        slack_s=min(spare_s, default=None),
    )


def _tokens(queue: Queue, clock: float) -> Tokens | None:
    if not (generation := queue.stream.generation):
        return None
    gaps_s = _latency(queue.token_gaps, clock)
    return Tokens(
        prompt_tokens=generation.prompt_tokens,
        new_tokens=generation.new_tokens,
        late_first=queue.late_first,
        later=len(queue.token_gaps),
        late_later=queue.late_tokens,
        deadline_s=queue.stream.token_deadline_s,
        latency_s=gaps_s,
        tokens_per_s=generation.batch / gaps_s.mean if gaps_s.mean else None,
        reply_s=_latency(queue.reply_latencies, clock),
    )


def _active_s(queue: Queue, scenario: Scenario, simulation: Simulation) -> float:
    """The time over which its requests were offered, or worked off if that took longer."""
    head, clock = scenario.head_of(queue.stream), simulation.board.hardware.clock
    offered_s = 0.0
    if head.poisson:
        offered_s = (scenario.duration_s or 0) - head.offset_s
    elif head.rate_hz:  # Whole periods, so that a stream that keeps up achieves just its rate.
        offered_s = simulation.queues[scenario.streams.index(head)].submitted / head.rate_hz
    return max(offered_s, queue.last_finish_cycle / clock - head.offset_s, 1 / clock)


def _latency(cycles: Sequence[float], clock: float) -> Latency:
    if not (percentiles_s := _percentiles_s(cycles, clock)):
        return Latency(None, None, None, None, None)
    mean_s = sum(cycles) / len(cycles) / clock
    return Latency(mean_s, *(percentiles_s[percent] for percent in (50, 95, 99, 100)))


def _percentiles_s(cycles: Sequence[float], clock: float) -> tuple[float, ...]:
    """By nearest rank, so that each is a latency that some request had."""
    if not cycles:
        return ()
    ranks = np.maximum(1, -(-np.arange(101) * len(cycles) // 100))
    return tuple((np.sort(cycles)[ranks - 1] / clock).tolist())
