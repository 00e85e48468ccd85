"""The page of `generate`."""

from functools import partial

from trinity_sim.report import words
from trinity_sim.report.html.parts import Card, Page, Rows, Section
from trinity_sim.report.plots.generation import context_memory, first_token, token_rate
from trinity_sim.report.text import generation as text
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.generation import Generation


def generation_page(result: Generation) -> Page:
    first = words.at_least(result.lower_bound) + duration(result.first_token_s)
    rate = words.at_most(result.lower_bound) + words.number(result.tokens_per_s)
    total, pool = result.dram_footprint_bytes, result.hardware.number("dram.pool")
    over = "" if result.fits_pool else " It does not fit the pool."
    return Page(
        text.title(result),
        f"The first token takes {first}, and later ones come at {rate} a second.{over}",
        "plain" if result.fits_pool else "bad",
        cards=[
            Card("First token", first, f"bound by {BOUNDS[result.prefill.bound]}"),
            Card("Tokens a second", rate, f"bound by {BOUNDS[result.decode.bound]}"),
            Card("Memory", size(total), f"{percent(total, pool)} of the pool"),
        ],
        facts=[*text.phase_facts(result), *text.memory_facts(result)],
        notes=[result.assumption, text.SCOPE],
        warnings=result.warnings,
        sections=[
            Section(
                "Against the length of the context",
                "Each point is a simulation of a prompt, and of the token after it.",
                [partial(plot, result) for plot in (first_token, token_rate, context_memory)],
            ),
            Section(
                "Where the time goes",
                tables=[Rows(text.OPERATOR_HEADINGS, text.operator_rows(result))],
            ),
        ],
        hardware=[result.hardware],
        models=[result.model],
    )
