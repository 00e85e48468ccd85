"""`generate` in the terminal: the two phases, what bounds each, and the memory."""

from collections.abc import Iterator

from trinity_sim.report import odds, words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.report.text.uncertainty import uncertainty_text
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.generation import Generation
from trinity_sim.results.run import PHYSICAL_CAVEAT, Totals

SCOPE = (
    "Times run from the tokens to their logits in DRAM, without tokenising, sampling or the "
    "driver. The prompt is assumed to run in one pass, and steps between the simulated ones are "
    "interpolated."
)
OPERATOR_HEADINGS = ("op", "unit", ">first token", ">share", ">next token", ">share")
_COSTLIEST_OPERATORS = 6


def generation_text(result: Generation) -> str:
    return sections(
        paragraph(title(result)),
        facts([*phase_facts(result), *memory_facts(result)]),
        table(OPERATOR_HEADINGS, operator_rows(result)[:_COSTLIEST_OPERATORS]),
        uncertainty_text(result.uncertainty),
        "\n".join(map(paragraph, (result.assumption, SCOPE))),
    )


def title(result: Generation) -> str:
    batch = f", in a batch of {result.model.batch:,}" if result.model.batch > 1 else ""
    return (
        f"{result.model.name} on {result.hardware.title}: {result.prompt_tokens:,} + "
        f"{result.new_tokens:,} tokens{batch}"
    )


def phase_facts(result: Generation) -> Iterator[tuple[str, str]]:
    at_least, at_most = words.at_least(result.lower_bound), words.at_most(result.lower_bound)
    encoder = f", {duration(result.encoder_s)} of it in the encoder" if result.encoder_s else ""
    first_token = odds.with_range(result.first_token_s, result.first_token_range_s)
    yield "First token", f"{at_least}{first_token}{encoder}"
    yield "", _reasons(result.prefill)
    first, last = result.steps[0], result.steps[-1]
    pace = f"{duration(first.latency_s)} a step with {first.past_tokens:,} tokens in the cache"
    if last is not first:
        pace += f", {duration(last.latency_s)} with {last.past_tokens:,}"
    together = " over the whole batch" if result.model.batch > 1 else ""
    likely = odds.aside(result.tokens_per_s_range, words.number)
    speed = f"{words.number(result.tokens_per_s)} tokens a second{together}{likely}"
    yield "Then", f"{at_most}{speed}: {pace}"
    yield "", _reasons(result.decode)
    yield (
        "Reply",
        f"{at_least}{odds.with_range(result.total_s, result.total_range_s)} and "
        f"{words.energy(result.energy_j)}, or {words.number(result.energy_j / result.total_s)} W. "
        f"{PHYSICAL_CAVEAT}",
    )


def memory_facts(result: Generation) -> Iterator[tuple[str, str]]:
    total, pool = result.dram_footprint_bytes, result.hardware.number("dram.pool")
    bits = words.number(8 * result.weight_bytes / max(1, result.parameters))
    yield "Weights", f"{size(result.weight_bytes)}: {result.parameters:,} at {bits} bits each"
    yield "Cache", f"{size(result.cache_bytes)} of {result.cache_dtype} keys and values at the end"
    yield (
        "Memory",
        f"{size(total)} of DRAM; {'in' if result.fits_pool else 'OVER'} the pool of {size(pool)} "
        f"({percent(total, pool)})",
    )
    yield "", ", ".join(f"{part} {size(n)}" for part, n in result.dram_footprint.items())


def operator_rows(result: Generation) -> list[list[str]]:
    return [
        [
            each.op,
            each.unit,
            duration(each.prefill_s),
            percent(each.prefill_s, result.prefill.latency_s),
            duration(each.decode_s),
            percent(each.decode_s, result.decode.latency_s),
        ]
        for each in result.operators
    ]


def _reasons(totals: Totals) -> str:
    shares = ", ".join(
        f"{BOUNDS[bound]} {percent(cycles, totals.cycles)}"
        for bound, cycles in totals.cycles_by_bound.items()
        if cycles >= totals.cycles / 50
    )
    return (
        f"bound by {shares}; {percent(totals.mac_utilization)} MAC use, "
        f"{size(totals.dram_read_bytes + totals.dram_write_bytes)} of traffic"
    )
