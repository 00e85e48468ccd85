"""The page of `footprint`, whose parts a run's page has too."""

from collections.abc import Iterator
from functools import partial

from trinity_sim.report import words
from trinity_sim.report.html.parts import NAME_WIDTH, Card, Page, Rows, Section
from trinity_sim.report.memories import memories
from trinity_sim.report.plots import memory
from trinity_sim.report.text.advice import introduction, saving
from trinity_sim.report.text.run import memory_facts, title
from trinity_sim.report.words import percent, size
from trinity_sim.results.advice import Advised
from trinity_sim.results.footprint import Footprint


def footprint_page(footprint: Footprint) -> Page:
    totals = footprint.totals
    weights = Card("Weights", size(totals.weight_padded_bytes), "as the device packs them")
    return Page(
        title(footprint),
        f"The model {memory_verdict(footprint)}.",
        "plain" if totals.fits_pool and not footprint.is_over_budget else "fail",
        cards=[*memory_cards(footprint), *[weights] * bool(totals.weight_bytes)],
        warnings=footprint.warnings,
        sections=[*advice_sections(footprint), *memory_sections(footprint)],
        hardware=[footprint.hardware],
        models=[footprint.model],
    )


def memory_verdict(result: Footprint) -> str:
    totals, pool = result.totals, size(result.hardware.number("dram.pool"))
    needs = f"needs {words.at_least(totals.lower_bound)}{size(totals.dram_footprint_bytes)}"
    if result.is_over_budget:
        return f"{needs} of DRAM, which is over the budget of {size(result.max_memory_bytes or 0)}"
    if totals.fits_pool:
        return f"{needs} of the {pool} DRAM pool"
    return f"{needs} of DRAM, which is over the pool of {pool}"


def memory_cards(result: Footprint) -> list[Card]:
    totals = result.totals
    total, padding = totals.dram_footprint_bytes, totals.dram_padding_bytes
    in_pool = f"{percent(total, result.hardware.number('dram.pool'))} of the pool"
    return [
        Card("DRAM footprint", words.at_least(totals.lower_bound) + size(total), in_pool),
        Card("Padding", size(padding), f"{percent(padding, total)} of the footprint"),
    ]


def advice_sections(result: Footprint) -> Iterator[Section]:
    if isinstance(result, Advised):
        cells = [[item.change, saving(item, result), item.reason] for item in result.advice]
        rows = Rows(["change", "effect", "why"], cells, is_prose=True)
        yield Section("What to change", introduction(result), tables=[rows])


def memory_sections(result: Footprint) -> Iterator[Section]:
    yield Section(
        "Where the memory goes",
        "Bytes are the application's buffer, and padded bytes the device's.",
        [partial(memory.padding, result)],
        [_ports(result)],
        list(memory_facts(result)),
    )
    if not result.has_only_ports:
        shown = [name for name in memories(result) if name in ("dram", "dla.buffer")]
        maps = [partial(memory.memory_map, result, memory=name) for name in shown]
        yield Section("Memory map", charts=maps, tables=[_buffers(result)])


def _ports(result: Footprint) -> Rows:
    return Rows(
        ["tensor", "side", "shape", "type", ">bytes", ">padded bytes", ">padding", "why"],
        [
            [
                words.shorten(port.name, NAME_WIDTH),
                side,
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
        is_prose=True,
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
