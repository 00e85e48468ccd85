"""`run`: the answer first, then its reasons."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.document import colours, words
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.chart import Boxes, Chart, Point, Points, bar, upright
from trinity_sim.document.levels import FULL, PAGE
from trinity_sim.document.table import Column, Excerpt, Table
from trinity_sim.document.words import BOUNDS, count, duration, number, percent, shares, size
from trinity_sim.report import footprint, verdict
from trinity_sim.report.advice import advice_section
from trinity_sim.report.blocks import blocks_section
from trinity_sim.report.charts import timing
from trinity_sim.report.charts.roofline import roofline
from trinity_sim.report.charts.timeline import timeline
from trinity_sim.report.hardware import sources
from trinity_sim.results.ranges import Range
from trinity_sim.results.run import PHYSICAL_CAVEAT, Run, Totals

_SCOPE = (
    "Latency runs from padded inputs in DRAM to padded outputs in DRAM. It includes host "
    "fallback, and not the application's packing or the driver."
)
_SPELT = {"sram": "SRAM", "dram": "DRAM"}
_LAYERS_SHOWN = 5
_NOTABLE_SHARE = 0.05
_PORTS_SHOWN = 3


def document(run: Run) -> Document:
    bounds = run.totals.latency_range_s
    range_charts = [Figure(partial(_latency_range, run, bounds))] if bounds else []
    return Document(
        footprint.title(run),
        [*verdict.lead(run, _why_it_passes(run)), *_metrics(run), *_facts(run)],
        [
            *advice_section(run),
            *blocks_section(run),
            *_time_sections(run),
            footprint.ports_section(run, _PORTS_SHOWN),
            *footprint.buffer_sections(run, PAGE),
            *verdict.uncertainty_section(run.uncertainty, *range_charts),
        ],
        [Note(run.assumption), Note(_SCOPE, FULL), Note(PHYSICAL_CAVEAT, FULL)],
        run.warnings,
        list(sources([run.model], run.hardware)),
    )


def bound_by(totals: Totals) -> str:
    cycles = {BOUNDS[bound]: cycles for bound, cycles in totals.cycles_by_bound.items()}
    traffic = size(totals.dram_read_bytes + totals.dram_write_bytes)
    return f"{shares(cycles, totals.cycles)} of the time, with {traffic} of DRAM traffic"


def _why_it_passes(run: Run) -> str:
    limits = [f"the {duration(run.allowed_s)} allowed"] if run.allowed_s else []
    if run.max_memory_bytes is not None:
        limits.append(footprint.memory_budget(run))
    verb = "is" if run.pass_probability is None else "is likely enough to stay"
    return f"It {verb} within {' and '.join(limits)}."


def _metrics(run: Run) -> Iterator[Metric]:
    totals, at_least = run.totals, words.at_least(run.totals.lower_bound)
    speed = f"{words.at_most(totals.lower_bound)}{number(totals.fps)} frames a second"
    if run.model.batch > 1:
        speed = f"for a batch of {run.model.batch:,}: {speed}"
    bounds = verdict.span(totals.latency_s, totals.latency_range_s)
    if bounds and totals.lower_bound:
        bounds += ", of that bound"  # The true time has no upper end.
    yield Metric("Latency", at_least + duration(totals.latency_s), speed, bounds)
    yield from verdict.chance(run, run.uncertainty)
    yield footprint.memory_metric(
        run.hardware, totals.dram_footprint_bytes, totals.fits_pool, totals.lower_bound
    )
    yield Metric(
        "Energy",
        at_least + words.energy(totals.energy_j),
        f"{number(totals.power_w)} W while it runs, on {number(totals.area_mm2)} mm2 "
        "(rough estimates)",
    )


def _facts(run: Run) -> Iterator[Fact]:
    totals, peak = run.totals, run.hardware.peak_macs_per_cycle
    if rate := run.rate:
        load = words.at_least(totals.lower_bound) + percent(rate.load)
        text = f"{load} load and {words.bandwidth(rate.dram_bytes_per_s)} of DRAM bandwidth"
        if run.model.batch > 1:
            text += f" for {rate.rate_hz:g} batches a second"
        if rate.load > 1:
            text += ", which one device cannot keep up with"
        yield Fact(f"At {rate.rate_hz:g} Hz", text)
    yield Fact("Bound by", bound_by(totals))
    use = f"{percent(totals.mac_utilization)} of {peak:,} MAC units"
    yield Fact("Work", f"{totals.macs:,} MACs in {totals.cycles:,} cycles: {use}")
    if on_host := [layer for layer in run.layers if layer.unit == "host"]:
        share = percent(sum(layer.cycles for layer in on_host), totals.cycles)
        operators = ", ".join(dict.fromkeys(layer.op for layer in on_host))
        yield Fact("On host", f"{share} of the time: {operators}")
    padding = percent(totals.dram_padding_bytes, totals.dram_footprint_bytes)
    yield footprint.parts_fact(totals.dram_footprint, f"; {padding} is padding")
    yield from footprint.memory_facts(run, FULL)
    traffic = f"{size(totals.dram_read_bytes)} read, {size(totals.dram_write_bytes)} written"
    yield Fact("Traffic", traffic, FULL)
    parts_j = {_SPELT.get(part, part): j for part, j in totals.energy_breakdown_j.items()}
    yield Fact("Energy in", shares(parts_j, totals.energy_j), FULL)


def _time_sections(run: Run) -> Iterator[Section]:
    if run.has_only_ports:
        return
    whole, clock_hz = run.totals.cycles, run.hardware.number("clock")
    costliest = sorted(run.layers, key=lambda layer: -layer.cycles)[:_LAYERS_SHOWN]
    note = f"The {len(costliest)} costliest of {len(run.layers):,} layers; --layers shows all."
    layers = Table(
        run.layers,
        [
            Column("layer", lambda layer: layer.name, "name"),
            Column("module", lambda layer: layer.module, "text", PAGE),
            Column("op", lambda layer: layer.op, "text"),
            Column("unit", lambda layer: layer.unit, "text"),
            Column("output", lambda layer: words.shape(layer.output_shape), "text", PAGE),
            Column("MACs", lambda layer: count(layer.macs)),
            Column("cycles", lambda layer: count(layer.cycles), level=PAGE),
            Column("ms", lambda layer: _milliseconds(layer.cycles / clock_hz, run.totals)),
            Column("share", lambda layer: percent(layer.cycles, whole)),
            Column("MAC use", lambda layer: percent(layer.mac_utilization)),
            Column("bound by", lambda layer: BOUNDS[layer.bound], "text"),
        ],
        Excerpt(costliest, note),
        folded_as="Every layer",
    )
    fused = Note("Fused layers run at once, so each has its share of their time.", PAGE)
    figure = Figure(partial(timing.layer_time, run))
    yield Section("Time by layer", [fused, figure, layers, *_fixed_cost(run)])
    kinds = {kind: sum(x.cycles for x in own) for kind, own in timing.by_operator(run).items()}
    by_kind: list[Block] = [
        Figure(partial(timing.operator_time, run)),
        Fact("Operators", shares(kinds, whole)),
        Fact("Causes", shares(timing.cycles_by_cause(run.layers), whole)),
        Note('Causes split the time of a group, where "bound by" gives it all to one resource.'),
    ]
    yield Section("Time by kind of operator", by_kind, FULL)
    busy = Note("A lane is filled as far as it is busy.")
    yield Section("Timeline", [busy, Figure(partial(timeline, run))], PAGE)
    if any(layer.unit == "dla" and layer.macs for layer in run.layers):
        reading = Note(
            "Each point is a group of layers that run together. On the slope DRAM is the limit; "
            "far below the line, the layers do not fill the array."
        )
        yield Section("Roofline", [reading, Figure(partial(roofline, run))], PAGE)


def _fixed_cost(run: Run) -> Iterator[Note]:
    """Or the first layer would seem worth improving."""
    fixed_s = run.hardware.number("cp.inference_overhead")
    first = next((layer for layer in run.layers if layer.cycles and not layer.start_cycle), None)
    if first and fixed_s > _NOTABLE_SHARE * run.totals.latency_s:
        yield Note(f"{first.name} includes the inference's fixed cost, {words.duration(fixed_s)}.")


def _milliseconds(seconds: float, totals: Totals) -> str:
    decimals = 3 if totals.latency_s >= 0.5e-3 else 6
    return f"{1e3 * seconds:,.{decimals}f}"


def _latency_range(run: Run, bounds: Range) -> Chart:
    latency_s, y = run.totals.latency_s, Axis.of_rows([("Latency", "")])
    tip = f"{duration(latency_s)}\n80% range: {verdict.span(latency_s, bounds)}"
    limits_s = [run.allowed_s] if run.allowed_s else []
    return Chart(
        Axis.linear("Time", [latency_s, bounds.high, *limits_s]).in_units(TIME_UNITS),
        y,
        [
            Boxes("80% range", colours.SKY, [bar(0, bounds.low, bounds.high, tip, 0.5)]),
            Points("as assumed", colours.BLACK, [Point(latency_s, 0, tip)], "diamond"),
            *(upright(f"allowed: {duration(s)}", colours.RED, s, y) for s in limits_s),
        ],
    )
