"""The page of `run`."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.report import odds, words
from trinity_sim.report.html import risks
from trinity_sim.report.html.footprint import (
    advice_sections,
    memory_cards,
    memory_sections,
    memory_verdict,
)
from trinity_sim.report.html.parts import NAME_WIDTH, Card, Page, Rows, Section, Tone
from trinity_sim.report.plots import timing, trust
from trinity_sim.report.plots.roofline import roofline
from trinity_sim.report.plots.timeline import timeline
from trinity_sim.report.text.run import (
    LAYER_COST_HEADINGS,
    SCOPE,
    layer_cost_cells,
    timing_facts,
    title,
)
from trinity_sim.report.words import BOUNDS, duration, percent
from trinity_sim.results.run import Run

_SAID_ABOVE = ("Latency", "Verdict")


def run_page(run: Run) -> Page:
    totals, batch = run.totals, run.model.batch
    at_least, at_most = words.at_least(totals.lower_bound), words.at_most(totals.lower_bound)
    tone, ruling, against_target = _judged(run)
    speed = f"{at_most}{words.number(totals.fps)} frames a second"
    return Page(
        title(run),
        f"One inference{f' of a batch of {batch}' * (batch > 1)} takes {at_least}"
        f"{odds.latency(totals)}, bound mostly by "
        f"{BOUNDS[totals.bound]}.{against_target} It {memory_verdict(run)}.",
        tone,
        ruling,
        cards=[
            *risks.chance_cards(
                totals.pass_probability,
                tone if totals.fits_pool and not run.is_over_budget else "plain",
            ),
            risks.range_card("Latency", at_least, totals.latency_s, totals.latency_range_s, speed),
            *memory_cards(run),
            Card("MAC use", at_most + percent(totals.mac_utilization), "of the array"),
            Card(
                "Power",
                f"{words.number(totals.power_w)} W",
                f"{at_least}{words.energy(totals.energy_j)} an inference",
            ),
        ],
        notes=[run.assumption, SCOPE],
        warnings=run.warnings,
        sections=[*_range(run), *advice_sections(run), *_time_sections(run), *memory_sections(run)],
        hardware=[run.hardware],
        models=[run.model],
    )


def _judged(run: Run) -> tuple[Tone, str, str]:
    """The tone, the ruling, and what is said of the rate and the budget."""
    totals, allowed_s = run.totals, run.allowed_s
    tone: Tone = "plain"
    ruling = said = ""
    if allowed_s and totals.latency_s <= allowed_s and totals.lower_bound:
        tone, ruling = "fail", "Unknown"
        said = f" A lower bound cannot show that it stays within the {duration(allowed_s)} allowed."
    elif allowed_s:
        tone = odds.standing(totals.latency_s <= allowed_s, totals.pass_probability)
        ruling, fit = risks.RULINGS[tone], "over" if tone == "fail" else "within"
        said = f" With the figures as assumed, that is {fit} the {duration(allowed_s)} allowed."
        said += risks.chance_sentence(totals.pass_probability, tone)
    if run.rate and run.rate.load > 1:
        return (
            "fail",
            "Overloaded",
            f" One device cannot keep up with {run.rate.rate_hz:g} Hz.{said}",
        )
    if run.is_over_budget:
        return "fail", "Over the budget", said
    return (tone, ruling, said) if totals.fits_pool else ("fail", "Over the pool", said)


def _range(run: Run) -> Iterator[Section]:
    if bounds := run.totals.latency_range_s:
        yield Section(
            "How sure this is",
            risks.explanation(run.uncertainty),
            [partial(trust.latency_range, run.totals.latency_s, bounds, run.allowed_s)],
            [risks.unknown_rows(run.uncertainty)],
        )


def _time_sections(run: Run) -> Iterator[Section]:
    facts = [fact for fact in timing_facts(run) if fact[0] not in _SAID_ABOVE]
    if run.has_only_ports:
        yield Section("Where the time goes", facts=facts)
        return
    whole = run.totals.cycles
    kinds = {
        f"{op} ({unit})": sum(layer.cycles for layer in layers)
        for (op, unit), layers in timing.by_operator(run).items()
    }
    for label, parts in (("Operators", kinds), ("Causes", timing.cycles_by_cause(run.layers))):
        largest = sorted(parts.items(), key=lambda part: -part[1])
        shares = (f"{name} {percent(n, whole)}" for name, n in largest if n >= whole / 100)
        facts.append((label, ", ".join(shares)))
    yield Section(
        "Time by kind of operator", charts=[partial(timing.operator_time, run)], facts=facts
    )
    yield Section(
        "Time by layer",
        "Fused layers run at once, so each has its share of their time.",
        [partial(timing.layer_time, run)],
        [_layers(run)],
    )
    yield Section("Timeline", "A lane is filled as far as it is busy.", [partial(timeline, run)])
    if any(layer.unit == "dla" and layer.macs for layer in run.layers):
        yield Section(
            "Roofline",
            "Each point is a group of layers that run together. On the slope DRAM is the limit; "
            "far below the line, the layers do not fill the array.",
            [partial(roofline, run)],
        )


def _layers(run: Run) -> Rows:
    return Rows(
        ["layer", "op", "unit", "output", *LAYER_COST_HEADINGS],
        [
            [
                words.shorten(layer.name, NAME_WIDTH),
                layer.op,
                layer.unit,
                words.shape(layer.output_shape),
                *layer_cost_cells(layer, run),
            ]
            for layer in run.layers
        ],
        folded_as="Every layer",
    )
