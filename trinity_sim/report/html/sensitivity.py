"""The page of `sensitivity`."""

from functools import partial

from trinity_sim.report import odds
from trinity_sim.report.html import risks
from trinity_sim.report.html.parts import Page, Rows, Section, Tone
from trinity_sim.report.plots import trust
from trinity_sim.report.text import sensitivity as text
from trinity_sim.results.sensitivity import Sensitivity


def sensitivity_page(result: Sensitivity) -> Page:
    felt = [figure for figure in result.figures if figure.latency_effect or figure.memory_effect]
    facts = list(text.answer_facts(result))
    tone: Tone = "plain"
    if result.passed is None:
        answer = "{}: {}.".format(*facts.pop(0))
    else:
        tone, answer = odds.standing(result.passed, result.pass_probability), text.verdict(result)
    facts += [
        ("Independent of all", text.invariants(result)),
        ("No effect alone", ", ".join(f.key for f in result.figures if f not in felt)),
    ]
    return Page(
        f"{result.model.name} on {result.hardware.title}",
        answer,
        tone,
        risks.RULINGS[tone],
        facts=[fact for fact in facts if fact[1]],
        notes=[text.MEANING, result.assumption],
        warnings=result.warnings,
        summary=Rows(text.RANGE_HEADINGS, text.range_rows(result)),
        sections=[
            Section(
                "What matters most",
                "Each figure moves over its plausible range, with the others as they are.",
                [partial(trust.sensitivity_ranking, result)],
                [Rows(*text.figure_table(result, felt))],
            ),
            *risks.sections(result.uncertainty, result.warnings),
        ],
        hardware=[result.hardware],
        models=[result.model],
    )
