"""Several models on a few designs, summed up for each design."""

from collections.abc import Sequence
from statistics import geometric_mean

from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.verdict import judge
from trinity_sim.results.sweep import ChipColumn
from trinity_sim.study.sweep.candidates import Candidate
from trinity_sim.study.sweep.grid import Design

_MOST_DESIGNS = 12  # Each point's range takes further compiles, and each design a column.


def is_by_chips(models: int, designs: Sequence[Design]) -> bool:
    only_chips = designs[0].settings.keys() == {"hardware"}
    return models > 1 and (only_chips or len(designs) <= _MOST_DESIGNS)


def column_of(models: Sequence[str], candidate: Candidate, demands: Demands) -> ChipColumn:
    design, every = candidate.design, candidate.outcomes
    outcomes = dict(zip(models, every, strict=True))
    return ChipColumn(
        **vars(judge(every, demands)),
        settings=design.settings,
        labels=design.labels,
        area_mm2=design.area_mm2,
        latency_s={name: each.latency_s for name, each in outcomes.items()},
        latency_range_s={name: each.latency_range_s for name, each in outcomes.items()},
        geometric_mean_latency_s=_mean([each.latency_s for each in every]),
        geometric_mean_tokens_per_s=_mean([each.tokens_per_s for each in every]),
    )


def _mean(values: Sequence[float | None]) -> float | None:
    """None if a model is missing, since a mean of the others would flatter the design."""
    known = [value for value in values if value]
    return geometric_mean(known) if len(known) == len(values) else None
