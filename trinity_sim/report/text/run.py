"""`run` and `footprint` in the terminal: the answer first, then its reasons."""

from collections.abc import Iterator, Sequence

from trinity_sim.report import odds, words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.report.text.uncertainty import uncertainty_text
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.footprint import Footprint, TensorFootprint
from trinity_sim.results.run import PHYSICAL_CAVEAT, LayerTiming, Run

SCOPE = (
    "Latency runs from padded inputs in DRAM to padded outputs in DRAM. It includes host "
    "fallback, and not the application's packing or the driver."
)
LAYER_COST_HEADINGS = (">MACs", ">cycles", ">time", ">MAC use", "bound by")
_COSTLIEST_LAYERS = 6
_PORTS_SHOWN = 8


def run_text(run: Run, *, all_layers: bool = False) -> str:
    return sections(
        paragraph(title(run)),
        facts([*timing_facts(run), *memory_facts(run)]),
        _ports(run, None if all_layers else _PORTS_SHOWN),
        "" if run.has_only_ports else _layers(run, all_layers),
        uncertainty_text(run.uncertainty),
        "\n".join(map(paragraph, (run.assumption, SCOPE))),
    )


def footprint_text(footprint: Footprint, *, all_buffers: bool = False) -> str:
    return sections(
        paragraph(title(footprint)),
        facts(memory_facts(footprint)),
        _ports(footprint, None),
        _segments(footprint),
        _buffers(footprint) if all_buffers else "",
    )


def title(result: Footprint) -> str:
    return f"{result.model.name} on {result.hardware.title}"


def timing_facts(run: Run) -> Iterator[tuple[str, str]]:
    totals, batch = run.totals, run.model.batch
    at_least, at_most = words.at_least(totals.lower_bound), words.at_most(totals.lower_bound)
    per_batch = f" for a batch of {batch}" if batch > 1 else ""
    yield (
        "Latency",
        f"{at_least}{odds.latency(totals)}{per_batch}, "
        f"{at_most}{words.number(totals.fps)} frames a second",
    )
    if run.allowed_s:
        yield "Verdict", verdict(run, run.allowed_s)
    shares = [
        f"{BOUNDS[bound]} {percent(cycles, totals.cycles)}"
        for bound, cycles in totals.cycles_by_bound.items()
        if cycles >= totals.cycles / 200
    ]
    yield "Bound by", f"{', '.join(shares)} of the time"
    peak = run.hardware.peak_macs_per_cycle
    yield (
        "Work",
        f"{totals.macs:,} MACs in {totals.cycles:,} cycles: "
        f"{percent(totals.mac_utilization)} of {peak:,} MAC units",
    )
    yield (
        "Traffic",
        f"{size(totals.dram_read_bytes)} read from DRAM, {size(totals.dram_write_bytes)} written",
    )
    parts = ", ".join(
        f"{part.upper() if part.endswith('ram') else part} {percent(part_j, totals.energy_j)}"
        for part, part_j in totals.energy_breakdown_j.items()
        if part_j
    )
    yield (
        "Energy",
        f"{at_least}{words.energy(totals.energy_j)} ({parts}), "
        f"or {words.number(totals.power_w)} W while it runs, on "
        f"{words.number(totals.area_mm2)} mm2. {PHYSICAL_CAVEAT}",
    )
    if on_host := [layer for layer in run.layers if layer.unit == "host"]:
        share = percent(sum(layer.cycles for layer in on_host), totals.cycles)
        yield (
            "On host",
            f"{share} of the time: {', '.join(dict.fromkeys(layer.op for layer in on_host))}",
        )
    if rate := run.rate:
        overload = ", which one device cannot keep up with" if rate.load > 1 else ""
        batches = f" for {rate.rate_hz:g} batches a second" if batch > 1 else ""
        yield (
            f"At {rate.rate_hz:g} Hz",
            f"{at_least}{percent(rate.load)} load and "
            f"{words.bandwidth(rate.dram_bytes_per_s)} of DRAM bandwidth{batches}{overload}",
        )


def verdict(run: Run, allowed_s: float) -> str:
    totals, allowed = run.totals, duration(allowed_s)
    if totals.latency_s <= allowed_s and totals.lower_bound:
        return f"Unknown: a lower bound cannot show that {allowed} is met."
    if totals.latency_s <= allowed_s and (run.is_over_budget or not totals.fits_pool):
        limit = "budget" if run.is_over_budget else "pool"
        return f"Fail: within {allowed} with the figures as they are, but over the memory {limit}."
    probability = totals.pass_probability
    standing = odds.standing(totals.latency_s <= allowed_s, probability)
    fit = "over" if standing == "fail" else "within"
    chance = "" if probability is None else f" The chance of passing is {odds.chance(probability)}."
    return f"{standing.capitalize()}: {fit} {allowed} with the figures as they are.{chance}"


def memory_facts(result: Footprint) -> Iterator[tuple[str, str]]:
    totals, pool = result.totals, result.hardware.number("dram.pool")
    total = totals.dram_footprint_bytes
    fit = "in" if totals.fits_pool else "OVER"
    yield (
        "Memory",
        f"{words.at_least(totals.lower_bound)}{size(total)} of DRAM, "
        f"{percent(totals.dram_padding_bytes, total)} "
        f"of it padding; {fit} the pool of {size(pool)} ({percent(total, pool)})",
    )
    yield (
        "",
        ", ".join(
            f"{part} {size(part_bytes)}"
            for part, part_bytes in totals.dram_footprint.items()
            if part_bytes
        ),
    )
    if not result.has_only_ports:
        yield (
            "At peak",
            f"{size(totals.activation_peak_bytes)} of activations, "
            f"{size(totals.dla_buffer_peak_bytes)} of the DLA buffer",
        )
    if result.passes:
        yield "Passes", ", ".join(result.passes)


def _ports(result: Footprint, most: int | None) -> str:
    ports = [("in", port) for port in result.inputs[:most]] + [
        ("out", port) for port in result.outputs[:most]
    ]
    headings = ["", "tensor", "shape", "type", ">elements", ">bytes", ">padded bytes", ">padding"]
    lines = [table(headings, (_port_row(side, port) for side, port in ports))]
    if hidden := len(result.inputs) + len(result.outputs) - len(ports):
        lines.append(f"{hidden} more inputs and outputs; --layers shows all.")
    if any(port.dtype != port.device_dtype for _, port in ports):
        lines.append(
            "Bytes are the application's buffer; padded bytes are the "
            "device's, in the type after the >."
        )
    padded = sorted(
        (port for _, port in ports if port.padding_bytes), key=lambda port: -port.padding_bytes
    )
    lines += [
        paragraph(f"{words.shorten(port.name, 40)}: {port.padding_reason}.") for port in padded[:3]
    ]
    return "\n".join(lines)


def _port_row(side: str, port: TensorFootprint) -> list[str]:
    dtype = port.dtype if port.dtype == port.device_dtype else f"{port.dtype}>{port.device_dtype}"
    sizes = (f"{count:,}" for count in (port.elements, port.bytes, port.padded_bytes))
    return [
        side,
        words.shorten(port.name, 20),
        words.shape(port.shape),
        dtype,
        *sizes,
        percent(port.padding_bytes, port.padded_bytes),
    ]


def _segments(result: Footprint) -> str:
    rows = []
    for index, segment_bytes in enumerate(result.segments):
        held = [port for port in (*result.inputs, *result.outputs) if port.segment == index]
        rows.append(
            [
                str(index),
                f"{segment_bytes:,}",
                ", ".join(f"{port.name} fits ({port.padded_bytes:,})" for port in held),
            ]
        )
    return table([">segment", ">bytes", "holds"], rows) if rows else ""


def _buffers(result: Footprint) -> str:
    return table(
        ["buffer", "role", "memory", ">padded", ">allocated", ">offset", ">groups"],
        (
            [
                words.shorten(buffer.name, 26),
                buffer.role,
                buffer.memory,
                size(buffer.padded_bytes),
                size(buffer.allocated_bytes),
                f"{buffer.offset:,}",
                f"{buffer.first_group}-{buffer.last_group}",
            ]
            for buffer in result.buffers
        ),
    )


def _layers(run: Run, all_layers: bool) -> str:
    layers: Sequence[LayerTiming] = run.layers
    note = ""
    if not all_layers and len(layers) > _COSTLIEST_LAYERS:
        layers = sorted(layers, key=lambda layer: -layer.cycles)[:_COSTLIEST_LAYERS]
        note = f"\nThe {len(layers)} costliest of {len(run.layers)} layers; --layers shows all."
    rows = (
        [words.shorten(layer.name, 24), layer.op, layer.unit, *layer_cost_cells(layer, run)]
        for layer in layers
    )
    return table(["layer", "op", "unit", *LAYER_COST_HEADINGS], rows) + note


def layer_cost_cells(layer: LayerTiming, run: Run) -> list[str]:
    return [
        f"{layer.macs:,}",
        f"{layer.cycles:,}",
        percent(layer.cycles, run.totals.cycles),
        percent(layer.mac_utilization),
        BOUNDS[layer.bound],
    ]
