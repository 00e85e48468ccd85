"""`generate`: prefill and decode, what bounds each, and the memory."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.levels import FULL, PAGE
from trinity_sim.document.table import Column, Excerpt, Table
from trinity_sim.document.words import BOUNDS, count, duration, number, percent, size
from trinity_sim.report import verdict
from trinity_sim.report.charts.generation import context_memory, first_token, token_rate
from trinity_sim.report.footprint import memory_metric, parts_fact
from trinity_sim.report.hardware import sources
from trinity_sim.report.run import bound_by
from trinity_sim.results.generation import Generation
from trinity_sim.results.run import PHYSICAL_CAVEAT

_METHOD = "The prompt is assumed to run in one pass, and most decode steps are interpolated."
_SCOPE = (
    "Times run from the tokens to their logits in DRAM, without tokenising, sampling or driver."
)
_OPERATORS_SHOWN = 6


def document(result: Generation) -> Document:
    tokens = f"{result.prompt_tokens:,} + {result.new_tokens:,} tokens"
    if result.model.batch > 1:
        tokens += f", in a batch of {result.model.batch:,}"
    return Document(
        f"{result.model.name} on {result.hardware.title}: {tokens}",
        [*verdict.lead(result, "Every demand is met."), *_metrics(result), *_facts(result)],
        [_contexts(result), _operators(result), *verdict.uncertainty_section(result.uncertainty)],
        [Note(result.assumption), Note(_METHOD), Note(_SCOPE, FULL), Note(PHYSICAL_CAVEAT, FULL)],
        result.warnings,
        list(sources([result.model], result.hardware)),
    )


def _metrics(result: Generation) -> Iterator[Metric]:
    at_least, at_most = words.at_least(result.lower_bound), words.at_most(result.lower_bound)
    yield Metric(
        "First token",
        at_least + duration(result.first_token_s),
        f"{duration(result.encoder_s)} of it in the encoder" if result.encoder_s else "",
        verdict.span(result.first_token_s, result.first_token_range_s),
    )
    yield Metric(
        "Then",
        f"{at_most}{number(result.tokens_per_s)} tokens a second",
        "over the whole batch" if result.model.batch > 1 else "",
        verdict.span(result.tokens_per_s, result.tokens_per_s_range, number),
    )
    yield from verdict.chance(result, result.uncertainty)
    yield Metric(
        "In all",
        at_least + duration(result.total_s),
        f"about {words.energy(result.energy_j)} at {number(result.energy_j / result.total_s)} W",
        verdict.span(result.total_s, result.total_range_s),
    )
    yield memory_metric(
        result.hardware, result.dram_footprint_bytes, result.fits_pool, result.lower_bound
    )


def _facts(result: Generation) -> Iterator[Fact]:
    for phase, totals in (("Prefill", result.prefill), ("Decode", result.decode)):
        yield Fact(phase, f"bound by {bound_by(totals)}; {percent(totals.mac_utilization)} MAC use")
    first, last = result.steps[0], result.steps[-1]
    pace = f"{duration(first.latency_s)} a step with {first.past_tokens:,} tokens in the cache"
    if last is not first:
        pace += f", {duration(last.latency_s)} with {last.past_tokens:,}"
    yield Fact("", pace)
    bits = number(8 * result.weight_bytes / max(1, result.parameters))
    yield Fact("Weights", f"{size(result.weight_bytes)}: {result.parameters:,} at {bits} bits each")
    cache = f"{size(result.cache_bytes)} of {result.cache_dtype} keys and values at the end"
    yield Fact("Cache", cache)
    yield parts_fact(result.dram_footprint)


def _contexts(result: Generation) -> Section:
    pool = result.hardware.number("dram.pool")
    at_least, at_most = words.at_least(result.lower_bound), words.at_most(result.lower_bound)
    table = Table(
        result.by_context,
        [
            Column("context, tokens", lambda each: count(each.context_tokens), "name"),
            Column("first token", lambda each: at_least + duration(each.first_token_s)),
            Column("tokens/s", lambda each: at_most + number(each.tokens_per_s)),
            Column("cache", lambda each: size(each.cache_bytes)),
            Column("memory", lambda each: at_least + size(each.dram_footprint_bytes)),
            Column("of the pool", lambda each: percent(each.dram_footprint_bytes, pool)),
            Column("prefill bound by", lambda each: BOUNDS[each.prefill_bound], "text"),
            Column("decode bound by", lambda each: BOUNDS[each.decode_bound], "text"),
        ],
    )
    note = Note("Each row is a simulation of a prompt of that length, and of the token after it.")
    charts = (Figure(partial(each, result)) for each in (first_token, token_rate, context_memory))
    return Section("Speed and memory by context", [note, table, *charts], PAGE)


def _operators(result: Generation) -> Section:
    costliest = result.operators[:_OPERATORS_SHOWN]
    note = f"The {len(costliest)} costliest of {len(result.operators)} kinds of operator."
    table = Table(
        result.operators,
        [
            Column("op", lambda each: each.op, "name"),
            Column("unit", lambda each: each.unit, "text"),
            Column("prefill", lambda each: duration(each.prefill_s)),
            Column("share", lambda each: percent(each.prefill_s, result.prefill.latency_s)),
            Column("decode step", lambda each: duration(each.decode_s)),
            Column("share", lambda each: percent(each.decode_s, result.decode.latency_s)),
        ],
        Excerpt(costliest, note),
    )
    return Section("Time by kind of operator", [table])
