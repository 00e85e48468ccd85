"""`plan`: a proposal. The design comes first, then why it, and what could go wrong."""

from collections.abc import Iterator, Mapping
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Lead, Metric, Note, Section
from trinity_sim.document.levels import FULL, PAGE, SUMMARY
from trinity_sim.document.table import Column, Excerpt, Judged, Table, Tone
from trinity_sim.document.words import duration, number, optional, percent, size
from trinity_sim.report import scenario, verdict
from trinity_sim.report.charts import plan as charts
from trinity_sim.report.hardware import sources
from trinity_sim.report.points import headroom
from trinity_sim.results.plan import Alternative, Plan, Relaxation

_NEAREST = 5
_FEW_KEYS = 8  # More would only repeat the parts of the design.
_RULINGS = {"pass": "passes", "doubtful": "doubtful", "fail": "fails", None: ""}


def document(plan: Plan) -> Document:
    fixed = ", ".join(f"{key}={value}" for key, value in plan.fixed.items())
    base = f"{plan.base} with {fixed}" if 0 < len(plan.fixed) <= _FEW_KEYS else plan.base
    return Document(
        f"A chip for {', '.join(plan.models)}, based on {base}",
        [_lead(plan), *_metrics(plan)],
        [
            _design(plan),
            *_needs(plan),
            *_alternatives(plan),
            *_relaxations(plan),
            *_chances(plan),
            _risks(plan),
        ],
        [Note(plan.assumption), Note(plan.caveat)],
        plan.warnings,
        [
            *(Fact("Model", f"{name}, SHA-256 {digest}") for name, digest in plan.sha256.items()),
            *(Fact("DRAM", f"{each.name}: {each.source}") for each in [plan.verdict.dram] if each),
            Fact("Designs", "; ".join(f"{k}: {', '.join(v)}" for k, v in plan.varied.items())),
            *sources([], plan.hardware),
        ],
    )


def _lead(plan: Plan) -> Lead:
    if not plan.passed:
        why, *faults = plan.failures
        said = f"{why} The closest is {_in_short(plan)}. {' '.join(faults)}"
        return Lead(said, "No design", plan.standing)
    goal = "every deadline"
    if speed := plan.target_fps or plan.target_tokens:
        goal = f"{speed:,.10g} {'frames' if plan.target_fps else 'tokens'} a second"
    if plan.confidence and plan.pass_probability is not None:
        goal += f" with a chance of at least {verdict.confidence(plan.confidence)}"
    caps = {"mm2": plan.max_area_mm2, "W": plan.max_power_w}
    if within := " and ".join(f"{cap:,.10g} {unit}" for unit, cap in caps.items() if cap):
        goal += f", within {within}"
    least = "the smallest design" if plan.minimize == "area" else "the design of least power"
    said = f"It is {least}{'' if plan.exhaustive else ' found'} that meets {goal}."
    summary = _in_short(plan)
    return Lead(
        f"{summary[0].upper()}{summary[1:]}. {said}{verdict.proviso(plan)}", "Recommended", "pass"
    )


def _in_short(plan: Plan) -> str:
    text, dram = partial(_text, plan), plan.verdict.dram
    array = f"{text('dla.rows')} x {text('dla.columns')} x {text('dla.pixels')} MACs"
    buffer = f"a buffer of {text('dla.buffer')}"
    if _cores(plan) == 1:
        array = f"an array of {array}"
    else:
        array, buffer = f"{_cores(plan)} cores of {array}", f"{buffer} each"
    memory = dram.name if dram else f"{text('dram.bandwidth')} of DRAM"
    return f"{array} at {text('clock')}, with {buffer}, and {memory}"


def _text(plan: Plan, key: str) -> str:
    return plan.hardware.parameters[key].text


def _cores(plan: Plan) -> int:
    return int(plan.hardware.number("dla.cores"))


def _metrics(plan: Plan) -> Iterator[Metric]:
    design = plan.verdict
    for metric in verdict.chance(design, design.uncertainty):
        needed = f"{verdict.confidence(plan.confidence or 0)} is needed; as designed"
        is_sure = (plan.pass_probability or 0) >= (plan.confidence or 0)
        yield metric._replace(
            remark=needed, tone=None if is_sure and not plan.passed else metric.tone
        )
    cap = f"; the cap is {plan.max_area_mm2:,.10g} mm2" if plan.max_area_mm2 else ""
    tone: Tone = "fail" if plan.binding == "max_area" else None
    yield Metric(
        "Area", f"{number(design.area_mm2)} mm2", f"at {_text(plan, 'process')}{cap}", tone=tone
    )
    remarks = ["while a model runs"]
    if design.scenarios:
        remarks = [f"over the worst 100 ms, and {number(design.power_w or 0)} W in the mean"]
    if plan.max_power_w:
        remarks.append(f"the cap is {plan.max_power_w:,.10g} W")
    tone = "fail" if plan.binding == "max_power" else None
    yield Metric("Peak power", f"{number(design.peak_power_w)} W", "; ".join(remarks), tone=tone)
    fit = "in" if design.fits_pool else "OVER"
    yield Metric(
        "Memory",
        words.at_least(design.lower_bound) + size(design.dram_footprint_bytes),
        f"{fit} a DRAM pool of {size(design.pool_bytes)}",
        tone=None if design.fits_pool else "fail",
    )
    if spare := headroom(design.headroom, design.lower_bound):
        yield Metric("Headroom", spare, "at the single time")


def _design(plan: Plan) -> Section:
    design, hardware = plan.verdict, plan.hardware
    parts = {charts.PARTS[part]: mm2 for part, mm2 in design.area_breakdown_mm2.items()}
    blocks: list[Block] = [*_parts(plan), Fact("Area", words.shares(parts, design.area_mm2))]
    if plan.fixed:
        blocks.append(Fact("As given", _listed(plan.fixed)))
    if design.labels:
        level = SUMMARY if len(design.labels) <= _FEW_KEYS else FULL
        blocks.append(Fact("Chosen", _listed(design.labels), level))
    keys = (*hardware.parameters, "hardware")
    if options := {key: text for key, text in design.labels.items() if key not in keys}:
        blocks.append(Note(f"A hardware file cannot hold {_listed(options)}. Give that beside it."))
    blocks.append(Figure(partial(charts.area, design)))
    return Section("The design" if plan.passed else "The closest design", blocks)


def _parts(plan: Plan) -> Iterator[Fact]:
    hardware, text, dram = plan.hardware, partial(_text, plan), plan.verdict.dram

    def has(key: str, yes: str, no: str) -> str:
        return yes if hardware.parameters[key].value else no

    tops = 2 * hardware.peak_macs_per_cycle * hardware.number("clock") / 1e12
    yield Fact(
        "Array",
        f"rows {text('dla.rows')}, columns {text('dla.columns')}, pixels {text('dla.pixels')}, "
        f"cores {_cores(plan)}: {hardware.peak_macs_per_cycle:,} MACs a cycle, {number(tops)} TOPS",
    )
    yield Fact(
        "Mapping",
        f"granularity {text('layout.granularity')}, depthwise by {text('dla.depthwise')}, "
        f"{has('dla.pack_taps', 'packed', 'unpacked')} taps, "
        f"{has('dla.output_stage', 'an', 'no')} output stage",
    )
    link = has("dsp.link", "linked to the buffer", "with no link to the buffer")
    dsp = f"{text('dsp.lanes')} lanes and a scratchpad of {text('dsp.scratchpad')}, {link}"
    yield Fact("DSP", has("dsp.lanes", dsp, "none"))
    said = words.bandwidth(hardware.number("dram.bandwidth"))
    if background := hardware.number("dram.background_bandwidth"):
        said += f", of which the rest of the SoC takes {words.bandwidth(background)}"
    yield Fact("DRAM", f"{dram.name}: {said}" if dram else said)


def _listed(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={text}" for key, text in labels.items())


def _needs(plan: Plan) -> Iterator[Section]:
    design = plan.verdict
    for each in design.scenarios:
        of = f" of {each.name}" if design.scenarios[1:] else ""
        section = scenario.load_section(each, each.standing)
        yield section._replace(title=f"What each stream{of} needs, and its slack")
    if not design.scenarios:
        table = Table(
            design.needs,
            [
                Column("model", lambda need: need.name, "name"),
                Column("allowed", lambda need: duration(need.allowed_s)),
                Column("takes", lambda need: duration(need.taken_s)),
                Column("slack", lambda need: duration(need.slack_s)),
            ],
        )
        note = f"For one {'frame' if plan.target_fps else 'token'}, with the chip to itself."
        yield Section("What each model needs, and its slack", [Note(note), table])


def _alternatives(plan: Plan) -> Iterator[Section]:
    if not (rows := plan.alternatives):
        return
    extent = f"The search simulated {plan.simulated:,} of {plan.designs:,} designs. "
    if plan.exhaustive:
        extent += "Each of the others is too large, or has less than one that is too slow."
    else:
        extent += "An estimate passed over the others, so a slightly better one may exist."
    chance = partial(words.chance, confidence=plan.confidence)
    columns: list[Column[Alternative]] = [
        Column("differs in", lambda each: _listed(each.labels), "prose"),
        Column("result", lambda each: Judged(_RULINGS[each.standing], each.standing), "text"),
        Column("mm2", lambda each: optional(number, each.area_mm2)),
        Column("peak W", lambda each: optional(number, each.peak_power_w)),
        Column("chance", lambda each: optional(chance, each.pass_probability)),
        Column("headroom", lambda each: headroom(each.headroom, plan.verdict.lower_bound)),
        Column("why it lost", lambda each: each.reason, "prose"),
    ]
    left_out = f"The nearest {_NEAREST} of {len(rows):,}; --all shows all."
    table = Table(rows, columns, Excerpt(rows[:_NEAREST], left_out), "Every design tried")
    title = "Why this design" if plan.passed else "What else was tried"
    yield Section(title, [Note(extent), table])


def _relaxations(plan: Plan) -> Iterator[Section]:
    if not plan.relaxations:
        return

    def saving(each: Relaxation) -> str:
        return percent(each.saving) if each.saving > 0 else "none found"

    table = Table(
        plan.relaxations,
        [
            Column("demand", lambda each: each.name, "name"),
            Column("relaxed to", lambda each: each.change, "text"),
            Column(f"{plan.minimize} saved", saving),
            Column("mm2", lambda each: number(each.area_mm2)),
            Column("W", lambda each: number(each.power_w) if plan.minimize == "power" else ""),
            Column("with", lambda each: _listed(each.labels), "prose", FULL),
        ],
    )
    note = (
        "Each demand was relaxed on its own, and each saving is that of a design that then passed. "
        "These searches are short, so more may be saved."
    )
    yield Section("What each demand costs", [Note(note), table])


def _chances(plan: Plan) -> Iterator[Section]:
    if plan.pass_probability is not None and plan.alternatives:
        note = (
            "The simulated designs of up to twice this one's area. One that is sure enough may "
            "still break a cap."
        )
        blocks: list[Block] = [Note(note), Figure(partial(charts.chances, plan))]
        yield Section("Area against probability", blocks, PAGE)


def _risks(plan: Plan) -> Section:
    design, blocks = plan.verdict, list[Block]()
    for section in verdict.uncertainty_section(design.uncertainty):
        blocks += section.blocks
    caps = {"Area": (design.area_mm2, plan.max_area_mm2)}
    caps["Peak power"] = design.peak_power_w, plan.max_power_w
    for name, (value, cap) in caps.items():
        if cap and value <= cap:
            blocks.append(
                Note(
                    f"{name} is {percent(1 - value / cap)} under its cap. The chance does not "
                    "cover that estimate; a synthesis of the design would settle it."
                )
            )
    if not design.uncertainty:
        blocks.append(Note("No ranges were worked out, so the risk of a slower chip is unknown."))
    return Section("Risks, and what would settle them", blocks)
