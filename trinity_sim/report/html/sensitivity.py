"""The page of `sensitivity`."""

from functools import partial

from trinity_sim.report import words
from trinity_sim.report.html.parts import Page, Rows, Section
from trinity_sim.report.plots import trust
from trinity_sim.report.text import sensitivity as text
from trinity_sim.report.words import duration
from trinity_sim.results.sensitivity import Sensitivity


def sensitivity_page(result: Sensitivity) -> Page:
    latency = result.latency_s
    felt = [figure for figure in result.figures if figure.latency_effect or figure.memory_effect]
    foremost = f" {felt[0].key} matters most." if felt else ""
    facts = {
        "Independent of all": text.invariants(result),
        "No effect alone": ", ".join(f.key for f in result.figures if f not in felt),
    }
    return Page(
        f"{result.model.name} on {result.hardware.title}",
        f"The assumed figures can move the latency of {words.at_least(result.lower_bound)}"
        f"{duration(latency.nominal)} to between {duration(latency.low)} and "
        f"{duration(latency.high)}.{foremost}",
        facts=[fact for fact in facts.items() if fact[1]],
        notes=[text.MEANING, result.assumption],
        warnings=result.warnings,
        summary=Rows(text.RANGE_HEADINGS, text.range_rows(result)),
        sections=[
            Section(
                "What matters most",
                "Each figure moves over its plausible range, with the others as they are.",
                [partial(trust.sensitivity_ranking, result)],
                [Rows(text.FIGURE_HEADINGS, [text.figure_row(figure) for figure in felt])],
            )
        ],
        hardware=[result.hardware],
        models=[result.model],
    )
