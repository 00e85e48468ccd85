"""`footprint`. A run's report has its parts too."""

from collections.abc import Iterator, Mapping
from functools import partial

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.levels import FULL, PAGE, SUMMARY, Level
from trinity_sim.document.table import Column, Excerpt, Table
from trinity_sim.document.words import count, percent, size
from trinity_sim.report import verdict
from trinity_sim.report.advice import advice_section
from trinity_sim.report.charts import memory as charts
from trinity_sim.report.hardware import sources
from trinity_sim.report.memories import memories
from trinity_sim.results.footprint import BufferFootprint, Footprint, TensorFootprint
from trinity_sim.results.subjects import HardwareInfo


def document(result: Footprint) -> Document:
    totals = result.totals
    total, padding = totals.dram_footprint_bytes, totals.dram_padding_bytes
    return Document(
        title(result),
        [
            *verdict.lead(result, f"It is within {memory_budget(result)}."),
            memory_metric(result.hardware, total, totals.fits_pool, totals.lower_bound),
            Metric("Padding", size(padding), f"{percent(padding, total)} of the memory"),
            parts_fact(totals.dram_footprint),
            *memory_facts(result, SUMMARY),
        ],
        [*advice_section(result), ports_section(result), *buffer_sections(result, FULL)],
        warnings=result.warnings,
        sources=list(sources([result.model], result.hardware)),
    )


def title(result: Footprint) -> str:
    return f"{result.model.name} on {result.hardware.title}"


def memory_budget(result: Footprint) -> str:
    return f"the budget of {size(result.max_memory_bytes or 0)}"


def memory_metric(
    hardware: HardwareInfo, total_bytes: int, fits_pool: bool, is_lower_bound: bool
) -> Metric:
    pool = hardware.number("dram.pool")
    return Metric(
        "Memory",
        words.at_least(is_lower_bound) + size(total_bytes),
        f"{'in' if fits_pool else 'OVER'} the DRAM pool of {size(pool)} "
        f"({percent(total_bytes, pool)})",
        tone=None if fits_pool else "fail",
    )


def parts_fact(parts_bytes: Mapping[str, int], remark: str = "") -> Fact:
    parts = ", ".join(f"{part} {size(n)}" for part, n in parts_bytes.items() if n)
    return Fact("In DRAM", parts + remark)


def memory_facts(result: Footprint, peak_level: Level) -> Iterator[Fact]:
    if not result.has_only_ports:
        activations, buffer = (
            result.totals.activation_peak_bytes,
            result.totals.dla_buffer_peak_bytes,
        )
        peaks = f"{size(activations)} of activations, {size(buffer)} of the DLA buffer"
        yield Fact("At peak", peaks, peak_level)
    if result.passes:
        yield Fact("Passes", ", ".join(result.passes))


def ports_section(result: Footprint, most: int | None = None) -> Section:
    """A summary shows at `most` so many inputs, and as many outputs."""
    sides = {"in": result.inputs, "out": result.outputs}
    ports = [(side, port) for side, own in sides.items() for port in own]
    first = [(side, port) for side, own in sides.items() for port in own[:most]]
    blocks: list[Block] = [
        Table(
            ports,
            [
                Column("tensor", lambda row: row[1].name, "name"),
                Column("side", lambda row: row[0], "text"),
                Column("shape", lambda row: words.shape(row[1].shape), "text"),
                Column("type", lambda row: _types(row[1]), "text"),
                Column("elements", lambda row: count(row[1].elements)),
                Column("bytes", lambda row: count(row[1].bytes)),
                Column("padded bytes", lambda row: count(row[1].padded_bytes)),
                Column("padding", lambda row: percent(row[1].padding_bytes, row[1].padded_bytes)),
                Column("why", lambda row: _reason(row[1]), "prose"),
            ],
            Excerpt(first, f"{len(first)} of {len(ports):,} tensors; --layers shows all."),
            folded_as="Every input and output",
        )
    ]
    if any(port.dtype != port.device_dtype for _, port in ports):
        blocks.append(
            Note("Bytes are the application's; padded bytes the device's, in the type after the >.")
        )
    return Section("Inputs and outputs", blocks)


def buffer_sections(result: Footprint, level: Level) -> Iterator[Section]:
    def held(segment: int) -> str:
        ports = (port for port in (*result.inputs, *result.outputs) if port.segment == segment)
        return ", ".join(f"{port.name} fits ({port.padded_bytes:,})" for port in ports)

    if result.segments:
        segments = Table(
            range(len(result.segments)),
            [
                Column("segment", str),
                Column("bytes", lambda index: count(result.segments[index])),
                Column("holds", held, "text"),
            ],
        )
        yield Section("Segments", [segments], PAGE if level == PAGE else SUMMARY)
    buffers = Table(
        result.buffers,
        [
            Column("buffer", lambda each: each.name, "name"),
            Column("role", lambda each: each.role, "text"),
            Column("memory", lambda each: each.memory, "text"),
            Column("padded bytes", lambda each: count(each.padded_bytes)),
            Column("padding", _padding),
            Column("allocated", lambda each: size(each.allocated_bytes)),
            Column("offset", lambda each: count(each.offset)),
            Column("groups", lambda each: f"{each.first_group}-{each.last_group}"),
        ],
        folded_as="Every buffer",
    )
    note = Note(
        "Padded bytes and padding are of the whole tensor. Less is allocated where only some of "
        "its lines are held, and nothing for a view."
    )
    yield Section("Buffers", [note, Figure(partial(charts.padding, result)), buffers], level)
    if not result.has_only_ports:
        names = [name for name in memories(result) if name in ("dram", "dla.buffer")]
        maps = [Figure(partial(charts.memory_map, result, name)) for name in names]
        yield Section("Memory map", maps, PAGE)


def _padding(buffer: BufferFootprint) -> str:
    """Blank for the room that tiles pass through, whose padding is not counted."""
    is_room = buffer.role in ("tiles", "prefetch")
    return "" if is_room else size(buffer.padded_bytes - buffer.device_bytes)


def _types(port: TensorFootprint) -> str:
    return ">".join(dict.fromkeys((port.dtype, port.device_dtype)))


def _reason(port: TensorFootprint) -> str:
    return port.padding_reason if port.padding_bytes else ""
