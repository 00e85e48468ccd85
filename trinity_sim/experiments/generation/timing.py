"""A generation's totals, interpolated between the steps that were simulated."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from trinity_sim.analysis.options import Options
from trinity_sim.analysis.warnings import size_warnings
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.generation.memory import cache_of, dram_footprint, shared_warnings
from trinity_sim.experiments.generation.samples import Sample, samples_of
from trinity_sim.experiments.generation.workload import MAX_TOKENS, GenerationSpec, LanguageModel
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware
from trinity_sim.results.generation import ContextPoint, Generation, OperatorTime, TokenStep
from trinity_sim.results.record import Table
from trinity_sim.results.run import Run, Totals

_SURVEYED_TOKENS = (16, 64, 256, 1_000, 4_000)


def generation_of(
    model: LanguageModel,
    spec: GenerationSpec,
    hardware: Hardware,
    options: Options,
    samples: Sequence[Sample],
) -> Generation:
    runs = [sample.run for sample in samples]
    (one_pass, *steps), lengths = runs, model.sampled_cache_lengths(spec)
    passes = model.prefill_passes(spec)
    prefill = replace(one_pass, totals=_repeated(one_pass.totals, passes))

    def per_token(values: Sequence[float]) -> float:
        """The mean over the later tokens. Without any, that of the step that would come next."""
        return float(np.interp(spec.cache_lengths or lengths[:1], lengths, values).mean())

    token_s = per_token([step.totals.latency_s for step in steps])
    token_j = per_token([step.totals.energy_j for step in steps])
    later = len(spec.cache_lengths)
    graph, parts = model.prefill(spec).content, dram_footprint(model.decoder, runs)
    assert isinstance(graph, Graph)
    total_bytes, kept = sum(parts.values()), cache_of(model.decoder, steps[-1])
    return Generation(
        model=prefill.model,
        hardware=prefill.hardware,
        prompt_tokens=spec.prompt_tokens,
        new_tokens=spec.new_tokens,
        first_token_s=prefill.totals.latency_s,
        encoder_s=_encoder_s(prefill),
        tokens_per_s=spec.batch / token_s,
        total_s=prefill.totals.latency_s + later * token_s,
        energy_j=prefill.totals.energy_j + later * token_j,
        parameters=model.decoder.parameters or count_parameters(graph),
        weight_bytes=parts["weights"],
        cache_bytes=sum(port.device_bytes for port in kept),
        cache_dtype=kept[0].device_dtype,
        dram_footprint_bytes=total_bytes,
        dram_footprint=parts,
        fits_pool=total_bytes <= hardware.dram.pool,
        lower_bound=any(run.totals.lower_bound for run in runs),
        prefill=prefill.totals,
        decode=steps[0].totals,
        steps=Table(
            TokenStep(cache_length, step.totals.latency_s, step.totals.bound)
            for cache_length, step in zip(lengths, steps, strict=True)
        ),
        operators=Table(_operator_times(one_pass, passes, steps[0])),
        assumption=prefill.assumption,
        diagnostics=(
            *model.check(spec),
            *shared_warnings(runs),
            *size_warnings({}, total_bytes, hardware),
        ),
        _survey=partial(_survey, model, spec, hardware, options),
    )


def _repeated(totals: Totals, passes: int) -> Totals:
    latency_s = passes * totals.latency_s
    return replace(
        totals,
        macs=passes * totals.macs,
        executed_macs=passes * totals.executed_macs,
        cycles=passes * totals.cycles,
        latency_s=latency_s,
        first_latency_s=totals.first_latency_s + (latency_s - totals.latency_s),
        fps=totals.fps / passes,
        cycles_by_bound={key: passes * n for key, n in totals.cycles_by_bound.items()},
        dram_read_bytes=passes * totals.dram_read_bytes,
        dram_write_bytes=passes * totals.dram_write_bytes,
        energy_j=passes * totals.energy_j,
        energy_breakdown_j={key: passes * j for key, j in totals.energy_breakdown_j.items()},
    )


@lru_cache(maxsize=2)  # Each of a report's plots asks for it.
def _survey(
    model: LanguageModel, spec: GenerationSpec, hardware: Hardware, options: Options
) -> tuple[ContextPoint, ...]:
    points = []
    asked = (spec.prompt_tokens, min(MAX_TOKENS, spec.context_tokens - 1))
    for tokens in sorted({*_SURVEYED_TOKENS, *asked}):
        one_token = GenerationSpec(tokens, 1, spec.batch, spec.cache_precision)
        with suppress(TrinitySimError):  # A context that the model cannot take has no point.
            model.check(one_token)
            samples = list(samples_of(model, one_token, hardware, options))
            found = generation_of(model, one_token, hardware, options, samples)
            points.append(
                ContextPoint(
                    tokens,
                    found.first_token_s,
                    found.prefill.bound,
                    found.tokens_per_s,
                    found.decode.bound,
                    found.cache_bytes,
                    found.dram_footprint_bytes,
                )
            )
    return tuple(points)


def count_parameters(graph: Graph) -> int:
    """Each weight once, however many forms it has."""
    elements: Counter[Hashable] = Counter()
    for tensor in graph.tensors.values():
        if tensor.is_constant:
            elements[tensor.stored_as] = max(elements[tensor.stored_as], tensor.elements)
    return elements.total()


def _encoder_s(prefill: Run) -> float | None:
    cycles = sum(layer.cycles for layer in prefill.layers if layer.name.startswith("encoder."))
    return cycles / prefill.hardware.number("clock") or None


def _operator_times(prefill: Run, passes: int, decode: Run) -> Iterator[OperatorTime]:
    """The costliest first, by their shares of the two phases."""
    first, later = _seconds_by_operator(prefill), _seconds_by_operator(decode)
    times = [
        OperatorTime(*key, passes * first.get(key, 0), later.get(key, 0)) for key in first | later
    ]
    first_s, later_s = passes * prefill.totals.latency_s, decode.totals.latency_s
    yield from sorted(times, key=lambda t: -t.prefill_s / first_s - t.decode_s / later_s)


def _seconds_by_operator(run: Run) -> dict[tuple[str, str], float]:
    cycles: Counter[tuple[str, str]] = Counter()
    for layer in run.layers:
        cycles[layer.op, layer.unit] += layer.cycles
    return {key: count / run.hardware.number("clock") for key, count in cycles.items() if count}
