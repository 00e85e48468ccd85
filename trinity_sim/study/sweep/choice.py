"""Which design to recommend: the smallest that passes, the likeliest, or the closest."""

import math
from collections.abc import Sequence

from trinity_sim.analysis.area import area_mm2
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import judge, time_ratio
from trinity_sim.study.runner import Study
from trinity_sim.study.sweep.candidates import Candidate, add_ranges, growing_batches

_FIRST_BATCH = 4


def choose(study: Study, candidates: Sequence[Candidate], demands: Demands) -> Candidate:
    """Ranges are worked out in order of area, until a design has passed."""
    by_size = sorted(candidates, key=_size)
    hopeful = [each for each in by_size if each.could_pass(demands)]
    hopeful = hopeful or [min(by_size, key=lambda each: _shortfall(each, demands))]
    if not demands.confidence or hopeful[0].lower_bound:
        return hopeful[0]

    def probability(candidate: Candidate) -> float:
        return judge(candidate.outcomes, demands).pass_probability or 0

    for batch in growing_batches(hopeful, _FIRST_BATCH):
        add_ranges(study, [each for each in batch if not each.outcomes[0].uncertainty])
        if passing := [each for each in batch if judge(each.outcomes, demands).passed]:
            ties = (each for each in passing if _size(each)[:2] == _size(passing[0])[:2])
            return max(ties, key=probability)
    return max(hopeful, key=probability)


def _size(candidate: Candidate) -> tuple[float, ...]:
    energy_j = sum(outcome.energy_j or 0 for outcome in candidate.outcomes)
    return area_mm2(candidate.hardware), candidate.hardware.clock, energy_j


def _shortfall(candidate: Candidate, demands: Demands) -> tuple[float, ...]:
    """Requests lost, then the largest share by which speed or the pool falls short."""
    missed = sum(outcome.missed or 0 for outcome in candidate.outcomes)
    return missed, -min(1, *(margin(outcome, demands) for outcome in candidate.outcomes))


def margin(outcome: Outcome, demands: Demands) -> float:
    """Allowed / taken, in time or in memory, whichever is tighter."""
    if outcome.error:
        return 0
    allowed_bytes = min(outcome.pool_bytes, demands.max_memory_bytes or math.inf)
    in_time = time_ratio(outcome, demands)
    in_memory = allowed_bytes / (outcome.dram_footprint_bytes or 1)
    return in_memory if in_time is None else min(in_time, in_memory)
