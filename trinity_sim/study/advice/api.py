"""The public function behind `--advise`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from trinity_sim.analysis.area import area_mm2
from trinity_sim.arguments import public
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.inference import Inference, RunOptions, footprint, inference_of
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import judge
from trinity_sim.graph import Graph
from trinity_sim.hardware import DEFAULT_HARDWARE, HardwareSource, load_hardware
from trinity_sim.readers.sources import ModelSource
from trinity_sim.results.advice import Advice, AdvisedFootprint, AdvisedRun
from trinity_sim.results.record import Table
from trinity_sim.results.run import Run
from trinity_sim.study.advice.channels import narrower_layers
from trinity_sim.study.advice.host import device_operators
from trinity_sim.study.advice.outputs import earlier_outputs
from trinity_sim.study.advice.proposal import Proposal, Variant
from trinity_sim.study.advice.settings import other_hardware, other_options
from trinity_sim.study.runner import study_of
from trinity_sim.study.trials import Trial

_ADVISERS = (earlier_outputs, device_operators, narrower_layers, other_options, other_hardware)
_LEAST_SHARE = 0.01  # Less than this is as likely a quirk of the schedule as a saving.


@public
def advise(
    model: ModelSource,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    check_ranges: bool = True,
    as_designed: bool = False,
    **options: Unpack[RunOptions],
) -> AdvisedRun:
    """As `simulate`, and with `advice`: changes ranked by the time or memory that they save.

    With a rate or a budget, each says whether the run would then pass.
    """
    design = load_hardware(hardware, overrides, as_designed)
    inference = inference_of(model, options, check_ranges)
    run = inference.evaluate(design, ranges=check_ranges)
    proposals: list[Proposal] = []
    if isinstance(graph := inference.model.content, Graph):  # Metadata cannot show a saving.
        variant = Variant(graph, design, inference.options)
        proposals += (proposal for adviser in _ADVISERS for proposal in adviser(variant, run))
    advice = [
        _advice(proposal, run, outcome, inference.demands)
        for proposal, outcome in zip(proposals, _outcomes(inference, proposals), strict=True)
        if not outcome.error  # Such as a stand-in that does not fit the scratchpad.
    ]
    useful = (each for each in advice if max(each.latency_share, each.memory_share) >= _LEAST_SHARE)
    return AdvisedRun(**vars(run), advice=Table(sorted(useful, key=_gain, reverse=True)))


def advise_footprint(**request: Any) -> AdvisedFootprint:
    """As `footprint`, and with the advice that saves memory."""
    result = footprint(**request)
    given = {key: value for key, value in request.items() if value is not None}
    advice = () if result.totals.lower_bound else advise(**given, check_ranges=False).advice
    useful = (each for each in advice if each.memory_share >= _LEAST_SHARE)
    ranked = sorted(useful, key=lambda each: -each.saved_bytes)
    return AdvisedFootprint(**vars(result), advice=Table(ranked))


def _outcomes(inference: Inference, proposals: Sequence[Proposal]) -> list[Outcome]:
    variants = [proposal.variant for proposal in proposals]
    trials = [Trial(index, each.hardware, each.options) for index, each in enumerate(variants)]
    with study_of([replace(inference, graph=each.graph) for each in variants]) as study:
        return study.judged("advice", trials, inference.demands)


def _advice(proposal: Proposal, run: Run, outcome: Outcome, demands: Demands) -> Advice:
    before, latency_s = run.totals, outcome.latency_s or 0
    size_bytes = outcome.dram_footprint_bytes or 0
    saved_s, saved_bytes = before.latency_s - latency_s, before.dram_footprint_bytes - size_bytes
    verdict = judge([outcome], demands)
    return Advice(
        kind=proposal.kind,
        change=proposal.change,
        reason=proposal.reason,
        settings=dict(proposal.settings),
        latency_s=latency_s,
        dram_footprint_bytes=size_bytes,
        saved_latency_s=saved_s,
        saved_bytes=saved_bytes,
        latency_share=saved_s / before.latency_s,
        memory_share=saved_bytes / before.dram_footprint_bytes,
        area_share=area_mm2(proposal.variant.hardware) / before.area_mm2 - 1,
        meets_target=verdict.passed,
        pass_probability=verdict.pass_probability,
    )


def _gain(advice: Advice) -> float:
    """Twice the speed for twice the area gains nothing."""
    for_area = 1 - (1 - advice.latency_share) * (1 + advice.area_share)
    return max(for_area, advice.memory_share) if advice.memory_share >= _LEAST_SHARE else for_area
