"""The page of `generate`."""

from functools import partial

from trinity_sim.report import odds, words
from trinity_sim.report.html import risks
from trinity_sim.report.html.parts import Card, Page, Rows, Section
from trinity_sim.report.plots.generation import context_memory, first_token, token_rate
from trinity_sim.report.text import generation as text
from trinity_sim.report.words import BOUNDS, number, percent, size
from trinity_sim.results.generation import Generation


def generation_page(result: Generation) -> Page:
    at_least, at_most = words.at_least(result.lower_bound), words.at_most(result.lower_bound)
    first = result.first_token_s, result.first_token_range_s
    rate = result.tokens_per_s, result.tokens_per_s_range
    total, pool = result.dram_footprint_bytes, result.hardware.number("dram.pool")
    prefill, decode = (f"bound by {BOUNDS[x.bound]}" for x in (result.prefill, result.decode))
    sureness = Section(
        "How sure this is",
        risks.explanation(result.uncertainty),
        tables=[risks.unknown_rows(result.uncertainty)],
    )
    return Page(
        text.title(result),
        f"The first token takes {at_least}{odds.with_range(*first)}, and later ones come at "
        f"{at_most}{number(rate[0])} a second{odds.aside(rate[1], number)}.",
        "plain" if result.fits_pool else "fail",
        "" if result.fits_pool else "Over the pool",
        cards=[
            risks.range_card("First token", at_least, *first, prefill),
            risks.range_card("Tokens a second", at_most, *rate, decode, number),
            Card("Memory", size(total), f"{percent(total, pool)} of the pool"),
            Card("Power", f"{number(result.energy_j / result.total_s)} W", "during a reply"),
        ],
        notes=[result.assumption, text.SCOPE],
        warnings=result.warnings,
        sections=[
            *[sureness] * bool(result.uncertainty),
            Section(
                "Where the time and the memory go",
                tables=[Rows(text.OPERATOR_HEADINGS, text.operator_rows(result))],
                facts=[*text.phase_facts(result), *text.memory_facts(result)],
            ),
            Section(
                "Against the length of the context",
                "Each point is a simulation of a prompt, and of the token after it.",
                [partial(plot, result) for plot in (first_token, token_rate, context_memory)],
            ),
        ],
        hardware=[result.hardware],
        models=[result.model],
    )
