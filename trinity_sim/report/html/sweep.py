"""The page of `sweep`."""

import math
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any

from trinity_sim.report import odds
from trinity_sim.report.html import decision, risks
from trinity_sim.report.html.parts import NAME_WIDTH, OPEN_ROWS, Judged, Page, Rows, Section
from trinity_sim.report.html.scenario import stream_sections
from trinity_sim.report.plots import designs
from trinity_sim.report.words import BOUNDS, duration, energy, number, shorten, size
from trinity_sim.results.sweep import Sweep, SweepPoint

# Each with the field that it shows. One that no point has is left out.
_COLUMNS: tuple[tuple[str, str, Callable[[Any], str]], ...] = (
    (">chance", "pass_probability", odds.chance),
    (">headroom", "headroom", designs.headroom),
    (">mm\u00b2", "area_mm2", number),
    (">W", "power_w", number),
    (">latency", "latency_s", duration),
    (">fps", "fps", number),
    (">tokens/s", "tokens_per_s", number),
    (">missed", "missed", "{:,}".format),
    (">energy", "energy_j", energy),
    (">DRAM", "dram_footprint_bytes", size),
    ("front", "pareto", lambda is_on_it: "yes" * is_on_it),
    ("bound by", "bound", BOUNDS.__getitem__),
    ("why it cannot run", "error", str),
)


def sweep_page(sweep: Sweep) -> Page:
    verdict = sweep.verdict
    said, tone, ruling = decision.decision(sweep)
    sections: list[Section] = []
    for scenario in verdict.scenarios if verdict else ():
        where = (
            f" of {scenario.name}" * (len(sweep.models) > 1)
            + f" on the {designs.role(sweep)} design"
        )
        sections += stream_sections(scenario, tone, where)
    return Page(
        _title(sweep),
        said,
        tone,
        ruling,
        cards=list(decision.cards(sweep, verdict, tone)) if verdict else (),
        facts=list(decision.facts(sweep, verdict)) if verdict else (),
        notes=[sweep.assumption, sweep.caveat],
        warnings=sweep.warnings,
        sections=[
            *sections,
            *_watts(sweep),
            _designs(sweep),
            *risks.sections(
                verdict.uncertainty if verdict else None,
                sweep.warnings,
                verdict.break_even if verdict else (),
            ),
        ],
        hardware=sweep.base_hardware,
        sources=[
            *(("Model", f"{name}, SHA-256 {sha256}") for name, sha256 in sweep.sha256.items()),
            ("Varied", "; ".join(f"{key}: {', '.join(x)}" for key, x in sweep.varied.items())),
        ],
    )


def _title(sweep: Sweep) -> str:
    count = len(sweep.points) // len(sweep.models)
    bases = " or ".join(base.title for base in sweep.base_hardware)
    return f"{', '.join(sweep.models)} on {count:,} design{'s' * (count > 1)} based on {bases}"


def _watts(sweep: Sweep) -> Iterator[Section]:
    if not any(point.power_w for point in sweep.points):
        return
    lead = "Power is that while a model runs, so a faster design takes more for a shorter time."
    if _is_scenario(sweep):
        lead = "Power is the mean over the scenario. A design that drops requests saves their work."
    passing = [point for point in sweep.points if point.meets_target and point.power_w]
    if passing and len(sweep.models) == 1:
        least = min(passing, key=lambda point: point.power_w or 0)
        lead += (
            f" Of those that pass as assumed, {designs.settings(sweep, least)} takes the least: "
            f"{number(least.power_w or 0)} W on {number(least.area_mm2 or 0)} mm\u00b2."
        )
    yield Section("Watts", lead, [partial(designs.watts, sweep)])


def _designs(sweep: Sweep) -> Section:
    failing = {_design(point) for point in sweep.points if point.meets_target is False}
    points = sorted(sweep.points, key=partial(_rank, sweep, failing))
    columns = [c for c in _COLUMNS if any(getattr(point, c[1]) is not None for point in points)]
    time = ">slowest" if _is_scenario(sweep) else ">first token" if sweep.generates else ">latency"
    has_models = len(sweep.models) > 1
    rows = Rows(
        [
            "result",
            *["model"] * has_models,
            *sweep.varied,
            *(time if heading == ">latency" else heading for heading, *_ in columns),
        ],
        [
            [
                _result(sweep, failing, point),
                *[shorten(point.model, NAME_WIDTH)] * has_models,
                *point.labels.values(),
                *(
                    "" if (v := getattr(point, key)) is None else write(v)
                    for _, key, write in columns
                ),
            ]
            for point in points
        ],
        folded_as="Every design" * (len(points) > OPEN_ROWS),
    )
    has_odds = any(point.pass_probability is not None for point in points)
    return Section(
        "The designs",
        "A line follows the fastest design up to each area. On the Pareto front, no other design "
        "is better in time, energy and area together."
        + " Only designs that could be the answer have their odds worked out."
        * has_odds,
        [partial(designs.margins if _is_scenario(sweep) else designs.pareto, sweep)],
        [rows],
    )


def _rank(
    sweep: Sweep, failing: Container[str], point: SweepPoint
) -> tuple[bool, bool, float, str]:
    """A long table is cut short, so what could be chosen comes first."""
    is_out = not point.pareto if point.meets_target is None else _design(point) in failing
    area_mm2 = point.area_mm2 or math.inf
    return not _is_chosen(sweep, point), is_out, area_mm2, _design(point)


def _result(sweep: Sweep, failing: Container[str], point: SweepPoint) -> Judged:
    said, tone = designs.outcome(sweep, point) or "runs", designs.standing(sweep, point)
    if point.meets_target and _design(point) in failing:  # Another model fails on it.
        said, tone = "passes alone", "plain"
    if _is_chosen(sweep, point):
        is_sound = tone == "pass" and sweep.recommended is not None
        said = "recommended" if is_sound else f"{said}, {designs.role(sweep)}"
    return Judged(said, tone)


def _design(point: SweepPoint) -> str:
    return repr(point.labels)


def _is_chosen(sweep: Sweep, point: SweepPoint) -> bool:
    return sweep.verdict is not None and point.settings == sweep.verdict.settings


def _is_scenario(sweep: Sweep) -> bool:
    return any(point.missed is not None for point in sweep.points)
