"""`sweep`: the design to choose, then every design."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Lead, Metric, Note, Section
from trinity_sim.document.levels import FULL, PAGE, SUMMARY
from trinity_sim.document.table import Column, Excerpt, Judged, Table
from trinity_sim.document.words import BOUNDS, count, duration, number, optional, percent, size
from trinity_sim.report import chips, verdict
from trinity_sim.report.charts import designs as charts
from trinity_sim.report.hardware import sources
from trinity_sim.report.points import goal, headroom, is_chosen, outcome, role, settings
from trinity_sim.results.sweep import ChosenDesign, Sweep, SweepPoint

_ROWS_SHOWN = 32  # For each model.


def document(sweep: Sweep) -> Document:
    designs = words.counted(len(sweep.points) // len(sweep.models), "design")
    bases = " or ".join(hardware.title for hardware in sweep.base_hardware)
    head: list[Block] = [_lead(sweep)]
    if chosen := sweep.verdict:
        head += [*_metrics(sweep, chosen), *_facts(sweep, chosen)]
    varied = "; ".join(f"{key}: {', '.join(labels)}" for key, labels in sweep.varied.items())
    return Document(
        f"{', '.join(sweep.models)} on {designs} based on {bases}",
        head,
        [
            *_tables(sweep),
            *_scenario_sections(sweep),
            *_watts(sweep),
            *verdict.uncertainty_section(sweep.uncertainty),
        ],
        [Note(sweep.assumption), Note(sweep.caveat)],
        sweep.warnings,
        [
            *(Fact("Model", f"{name}, SHA-256 {digest}") for name, digest in sweep.sha256.items()),
            Fact("Varied", varied),
            *sources([], *sweep.base_hardware),
        ],
    )


def _lead(sweep: Sweep) -> Lead:
    if not (target := goal(sweep)):
        front = sum(point.pareto for point in sweep.points)
        on_front = f"{front:,} of {len(sweep.points):,} points are on the Pareto front."
        return Lead(chips.fastest(sweep) + on_front)
    if not (chosen := sweep.verdict):
        return Lead(
            f"None can run all that was given, so none meets {target}.", "No design", "fail"
        )
    points = _chosen_points(sweep)
    design = settings(sweep, points[0])
    if sweep.confidence and chosen.pass_probability is not None:
        target += f" with a chance of at least {verdict.confidence(sweep.confidence)}"
    if sweep.recommended is not None:
        said = f"{design} is the smallest design that fits its pool and meets {target}."
        return Lead(said + verdict.proviso(sweep), "Recommended", sweep.standing)
    faults = dict.fromkeys(outcome(point).text for point in points if not point.passed)
    said = (
        f"None meets {target}. The {role(sweep)} is {design} ({', '.join(faults) or 'doubtful'})."
    )
    return Lead(said, "No design", sweep.standing)


def _metrics(sweep: Sweep, chosen: ChosenDesign) -> Iterator[Metric]:
    points = _chosen_points(sweep)
    limiting = next(point for point in points if point.model == chosen.limiting_model)
    on_model = f" on {limiting.model}" if points[1:] else ""
    yield from verdict.chance(chosen, chosen.uncertainty)
    if spare := headroom(chosen.headroom, chosen.lower_bound):
        against = "against the target" if limiting.speed else "at the tightest limit"
        yield Metric("Headroom", spare, against + on_model)
    if limiting.speed and limiting.latency_s:
        speed = f"{number(limiting.speed)} {'frames' if limiting.fps else 'tokens'} a second"
        if bounds := verdict.span(limiting.tokens_per_s, chosen.tokens_per_s_range, number):
            speed += f" (80% range: {bounds})"
        yield Metric(
            "First token" if sweep.generates else "Latency",
            words.at_least(limiting.lower_bound) + duration(limiting.latency_s),
            words.at_most(limiting.lower_bound) + speed + on_model,
            verdict.span(limiting.latency_s, chosen.latency_range_s),
        )
    yield Metric("Area", f"{number(chosen.area_mm2)} mm2")
    if chosen.power_w:
        when = "on average" if chosen.scenarios else "while it runs"
        yield Metric("Power", f"{number(chosen.power_w)} W", when)
    fit = "in the DRAM pool" if chosen.fits_pool else "OVER the DRAM pool"
    if chosen.overloaded:
        fit = "with its queues growing"
    if points[1:]:
        fit += ", for the largest model"
    most_bytes = max(point.dram_footprint_bytes or 0 for point in points)
    yield Metric("Memory", words.at_least(chosen.lower_bound) + size(most_bytes), fit)


def _facts(sweep: Sweep, chosen: ChosenDesign) -> Iterator[Fact]:
    has_several = len(sweep.models) > 1
    if chosen.standing == "fail":
        yield Fact("Why", " ".join(chosen.failures))
    if chosen.bound:
        on_model = f", on {chosen.limiting_model}" if has_several else ""
        yield Fact("Bound by", BOUNDS[chosen.bound] + on_model)
    if has_several and (load := chosen.summed_load) is not None:
        yield Fact(
            "Together",
            f"Each model was tested alone. Together they ask for {percent(load)} of one device's "
            f"time{', which overloads it,' if load > 1 else ''} and "
            f"{size(chosen.summed_footprint_bytes)} of DRAM. Sweep a scenario to test that.",
        )
    if chosen.break_even:
        yield Fact("Break-even", "At the single time, and with one parameter moved, it:")
        yield from (Fact("", each.sentence) for each in chosen.break_even)


def _tables(sweep: Sweep) -> Iterator[Section]:
    distinct = dict.fromkeys(point.error for point in sweep.points if point.error)
    errors = {error: number for number, error in enumerate(distinct, 1)}
    reasons = [Fact(f"({n})", error, SUMMARY if n <= 3 else FULL) for error, n in errors.items()]
    if not sweep.chips:
        yield _designs(sweep, errors, reasons)
        return
    by_chips = chips.section(sweep, errors)
    yield by_chips._replace(blocks=[*by_chips.blocks, *reasons])
    yield _designs(sweep, errors, [])._replace(level=FULL)


def _designs(sweep: Sweep, errors: dict[str, int], reasons: Sequence[Fact]) -> Section:
    points, has_goal = sweep.points, bool(goal(sweep))
    unpassed = {_design(point) for point in points if point.passed is False}
    failing = {_design(point) for point in points if point.standing == "fail"}

    def rank(point: SweepPoint) -> tuple[bool, int, float, str]:
        design = _design(point)
        faults = (design in unpassed) + (design in failing) if has_goal else not point.pareto
        return not is_chosen(sweep, point), faults, point.area_mm2 or math.inf, design

    def result(point: SweepPoint) -> Judged:
        if point.error:
            return Judged(f"cannot run ({errors[point.error]})", "fail")
        if point.meets_target and point.passed is not False and _design(point) in unpassed:
            return Judged("meets it alone")  # Another model does not pass on this design.
        judged = outcome(point)
        if not is_chosen(sweep, point):
            return judged
        if sweep.recommended is not None:
            return Judged(role(sweep), sweep.standing)
        # Each model may be sure enough where all of them together are not.
        judged = Judged("doubtful", sweep.standing) if point.passed else judged
        return Judged(f"{judged.text}, {role(sweep)}", judged.tone)

    # A long table is cut short, so what could be chosen comes first.
    most = _ROWS_SHOWN * len(sweep.models)
    rows = sorted(points, key=rank) if len(points) > most else points
    left_out = f"The best {most} of {len(points):,} points; --all shows all."
    if broken := sum(1 for point in points if point.error):
        left_out += f" {broken:,} cannot run."
    columns = [
        Column("model", lambda point: point.model if sweep.models[1:] else None, "name"),
        *(Column(key, partial(_label, key), "name") for key in points[0].labels),
        Column("result", result, "text"),
        *_cost_columns(sweep),
    ]
    is_scenario = _is_scenario(points)
    return Section(
        "The designs",
        [
            Figure(partial(charts.margins if is_scenario else charts.pareto, sweep)),
            Table(rows, columns, Excerpt(rows[:most], left_out), folded_as="Every design"),
            *reasons,
            *_legend(sweep),
        ],
    )


def _cost_columns(sweep: Sweep) -> list[Column[SweepPoint]]:
    time = "first token" if sweep.generates else "latency"
    if _is_scenario(sweep.points):
        time = "slowest"
    chance = partial(words.chance, confidence=sweep.confidence)
    finer = PAGE if goal(sweep) else SUMMARY  # The terminal has no room for these beside a chance.
    return [
        Column("chance", lambda point: optional(chance, point.pass_probability)),
        Column("headroom", lambda point: headroom(point.headroom, point.lower_bound), level=PAGE),
        Column(time, lambda point: optional(duration, point.latency_s)),
        Column("80% range", lambda p: verdict.span(p.latency_s, p.latency_range_s), "text", PAGE),
        Column("fps", lambda point: optional(number, point.fps)),
        Column("tokens/s", lambda point: optional(number, point.tokens_per_s)),
        Column("missed", lambda point: optional(count, point.missed)),
        Column("mm2", lambda point: optional(number, point.area_mm2)),
        Column("W", lambda point: optional(number, point.power_w)),
        Column("energy", lambda point: optional(words.energy, point.energy_j), level=finer),
        Column("DRAM", lambda point: optional(size, point.dram_footprint_bytes)),
        Column("Pareto front", lambda point: "yes" if point.pareto else "", "text"),
        Column("bound by", lambda point: BOUNDS.get(point.bound or ""), "text", finer),
    ]


def _legend(sweep: Sweep) -> Iterator[Note]:
    yield Note(
        "A line follows the fastest design up to each area. On the Pareto front, no other design "
        "is better in time, energy and area together.",
        PAGE,
    )
    if any(point.meets_target and point.passed is None for point in sweep.points):
        yield Note(
            'A design that "meets it" does so at the single time. Only designs that could be the '
            "answer have their chance worked out."
        )
    if _is_scenario(sweep.points):
        yield Note("A scenario shows its slowest request and its whole energy.", FULL)


def _scenario_sections(sweep: Sweep) -> Iterator[Section]:
    for each in sweep.verdict.scenarios if sweep.verdict else ():
        from trinity_sim.report import scenario  # A sweep of models does without it.

        where = f"of {each.name} on the {role(sweep)} design"
        for part in (
            scenario.load_section(each, sweep.standing),
            *scenario.worst_case_section(each),
            scenario.timeline_section(each),
        ):
            yield part._replace(title=f"{part.title} {where}", level=PAGE)


def _watts(sweep: Sweep) -> Iterator[Section]:
    if not any(point.power_w for point in sweep.points):
        return
    note = "Power is that while a model runs, so a faster design takes more for a shorter time."
    if _is_scenario(sweep.points):
        note = "Power is the mean over the scenario. A design that drops requests saves their work."
    passing = [
        p for p in sweep.points if p.power_w and (p.meets_target or p.standing == "doubtful")
    ]
    if passing and len(sweep.models) == 1:
        least = min(passing, key=lambda point: point.power_w or 0)
        note += (
            f" Of those that meet the target at the single time, {settings(sweep, least)} takes "
            f"the least: {number(least.power_w or 0)} W on {number(least.area_mm2 or 0)} mm2."
        )
    yield Section("Power", [Note(note), Figure(partial(charts.watts, sweep))], PAGE)


def _chosen_points(sweep: Sweep) -> list[SweepPoint]:
    return [point for point in sweep.points if is_chosen(sweep, point)]


def _label(key: str, point: SweepPoint) -> str:
    return point.labels[key]


def _design(point: SweepPoint) -> str:
    return repr(point.labels)


def _is_scenario(points: Sequence[SweepPoint]) -> bool:
    return any(point.missed is not None for point in points)
