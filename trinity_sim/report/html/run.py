"""The pages of `run` and `footprint`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from trinity_sim.report import words
from trinity_sim.report.html.parts import NAME_WIDTH, Card, Page, Rows, Section
from trinity_sim.report.memories import memories
from trinity_sim.report.plots import memory, timing
from trinity_sim.report.text.advice import introduction, saving
from trinity_sim.report.text.run import (
    LAYER_COST_HEADINGS,
    SCOPE,
    layer_cost_cells,
    memory_facts,
    timing_facts,
    title,
)
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.advice import Advised
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.run import Run


def run_page(run: Run) -> Page:
    totals = run.totals
    at_least, at_most = words.at_least(totals.lower_bound), words.at_most(totals.lower_bound)
    overloaded = run.rate is not None and run.rate.load > 1
    too_slow = f" One device cannot keep up with {run.rate.rate_hz:g} Hz." if run.rate else ""
    return Page(
        title(run),
        f"One inference takes {at_least}{duration(totals.latency_s)}, bound mostly by "
        f"{BOUNDS[totals.bound]}. It {_memory_verdict(run)}.{too_slow * overloaded}",
        "bad" if overloaded or not totals.fits_pool else "plain",
        cards=[
            Card(
                "Latency",
                at_least + duration(totals.latency_s),
                f"{at_most}{words.number(totals.fps)} frames a second",
            ),
            *_memory_cards(run),
            Card("MAC use", at_most + percent(totals.mac_utilization), "of the array"),
            Card(
                "Energy",
                at_least + words.energy(totals.energy_j),
                f"an inference, at {words.number(totals.power_w)} W",
            ),
        ],
        facts=[*timing_facts(run), *memory_facts(run)],
        notes=[run.assumption, SCOPE],
        warnings=run.warnings,
        sections=[*_advice(run), *_time_sections(run), *_memory_sections(run)],
        hardware=[run.hardware],
        models=[run.model],
    )


def footprint_page(footprint: Footprint) -> Page:
    totals = footprint.totals
    weights = Card("Weights", size(totals.weight_padded_bytes), "as the device packs them")
    return Page(
        title(footprint),
        f"The model {_memory_verdict(footprint)}.",
        "plain" if totals.fits_pool else "bad",
        cards=[*_memory_cards(footprint), *[weights] * bool(totals.weight_bytes)],
        facts=list(memory_facts(footprint)),
        warnings=footprint.warnings,
        sections=[*_advice(footprint), *_memory_sections(footprint)],
        hardware=[footprint.hardware],
        models=[footprint.model],
    )


def _memory_verdict(result: Footprint) -> str:
    totals, pool = result.totals, size(result.hardware.number("dram.pool"))
    needs = f"needs {words.at_least(totals.lower_bound)}{size(totals.dram_footprint_bytes)}"
    if totals.fits_pool:
        return f"{needs} of the {pool} DRAM pool"
    return f"{needs} of DRAM, which is over the pool of {pool}"


def _memory_cards(result: Footprint) -> list[Card]:
    totals = result.totals
    total, padding = totals.dram_footprint_bytes, totals.dram_padding_bytes
    in_pool = f"{percent(total, result.hardware.number('dram.pool'))} of the pool"
    return [
        Card("DRAM footprint", words.at_least(totals.lower_bound) + size(total), in_pool),
        Card("Padding", size(padding), f"{percent(padding, total)} of the footprint"),
    ]


def _advice(result: Footprint) -> Iterator[Section]:
    if isinstance(result, Advised):
        cells = [[item.change, saving(item), item.reason] for item in result.advice]
        rows = Rows(["change", "effect", "why"], cells)
        yield Section("What to change", introduction(result), tables=[rows])


def _time_sections(run: Run) -> Iterator[Section]:
    if run.has_only_ports:
        return
    causes: Counter[str] = Counter()
    for layer in run.layers:
        causes.update(timing.cycles_by_cause(layer))
    shares = ", ".join(
        f"{cause} {percent(cycles, run.totals.cycles)}"
        for cause, cycles in causes.most_common()
        if cycles >= run.totals.cycles / 100
    )
    yield Section(
        "Where the time goes",
        f"In all: {shares}. Fused layers run at once, so each has its share of their time.",
        [partial(timing.layer_time, run)],
        [_layers(run)],
    )
    yield Section(
        "Timeline", "A lane is filled as far as it is busy.", [partial(timing.timeline, run)]
    )
    if any(layer.unit == "dla" and layer.macs for layer in run.layers):
        yield Section(
            "Roofline",
            "Each point is a group of layers that run together. On the slope DRAM is the limit; "
            "far below the line, the layers do not fill the array.",
            [partial(timing.roofline, run)],
        )


def _memory_sections(result: Footprint) -> Iterator[Section]:
    yield Section(
        "Where the memory goes",
        "Bytes are the application's buffer, and padded bytes the device's.",
        [partial(memory.padding, result)],
        [_ports(result)],
    )
    if not result.has_only_ports:
        shown = [name for name in memories(result) if name in ("dram", "dla.buffer")]
        maps = [partial(memory.memory_map, result, memory=name) for name in shown]
        yield Section("Memory map", plots=maps, tables=[_buffers(result)])


def _ports(result: Footprint) -> Rows:
    return Rows(
        ["", "tensor", "shape", "type", ">bytes", ">padded bytes", ">padding", "why"],
        [
            [
                side,
                words.shorten(port.name, NAME_WIDTH),
                words.shape(port.shape),
                " > ".join(dict.fromkeys((port.dtype, port.device_dtype))),
                f"{port.bytes:,}",
                f"{port.padded_bytes:,}",
                percent(port.padding_bytes, port.padded_bytes),
                port.padding_reason,
            ]
            for side, ports in (("in", result.inputs), ("out", result.outputs))
            for port in ports
        ],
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


def _buffers(result: Footprint) -> Rows:
    return Rows(
        ["buffer", "role", "memory", ">padded bytes", ">allocated", ">offset", ">groups"],
        [
            [
                words.shorten(buffer.name, NAME_WIDTH),
                buffer.role,
                buffer.memory,
                *(f"{n:,}" for n in (buffer.padded_bytes, buffer.allocated_bytes, buffer.offset)),
                f"{buffer.first_group} to {buffer.last_group}",
            ]
            for buffer in result.buffers
        ],
        folded_as="Every buffer",
    )
