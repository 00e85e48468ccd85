"""Simulates the steps of a generation that stand for all the others."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

from trinity_sim.analysis.execution import Execution, execute
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.runs import run_model
from trinity_sim.experiments.generation.memory import unrolled_memory
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware
from trinity_sim.results.run import Run

_ALIKE = 0.01  # In the first step's time, for a rolled graph to stand for the whole.


class Sample(NamedTuple):
    model: Model
    execution: Execution
    run: Run


def samples_of(
    model: LanguageModel, spec: GenerationSpec, hardware: Hardware, options: Options
) -> Iterator[Sample]:
    """The prompt, then the step at each of the sampled cache lengths.

    A longer cache changes all blocks of a kind alike, so one of each tells what a later step adds.
    """

    def sample(step: Model) -> Sample:
        execution = execute(cast(Graph, step.content), hardware, options)
        return Sample(step, execution, run_model(step, hardware, options, execution, brief=True))

    def rolled(cache_length: int) -> Sample | None:
        is_whole = options.exact or options.layer_precisions  # The latter may tell blocks apart.
        graph = None if is_whole else model.rolled_decode(spec, cache_length)
        return sample(Model(graph)) if graph else None

    first_length, *later_lengths = model.sampled_cache_lengths(spec)
    yield sample(model.prefill(spec))
    yield (first := sample(model.decode(spec, first_length)))
    base = rolled(first_length) if later_lengths else None
    if base and not math.isclose(base.execution.cycles, first.execution.cycles, rel_tol=_ALIKE):
        base = None
    for cache_length in later_lengths:
        if base and (later := rolled(cache_length)):
            graph = cast(Graph, later.model.content)
            run = unrolled_memory(model.decoder, graph, later.run, first.run)
            yield later._replace(run=_shifted(run, base.run, first.run))
        else:
            yield sample(model.decode(spec, cache_length))


def _shifted(run: Run, rolled: Run, whole: Run) -> Run:
    """Its time and energy, with what the rolled form of another step lacked of the whole."""
    latency_s = run.totals.latency_s + whole.totals.latency_s - rolled.totals.latency_s
    energy_j = run.totals.energy_j + whole.totals.energy_j - rolled.totals.energy_j
    return replace(run, totals=replace(run.totals, latency_s=latency_s, energy_j=energy_j))
