"""`diff`: which is faster, whether that is sure, and what explains it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from trinity_sim.document import colours, words
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.blocks import Document, Fact, Figure, Lead, Note, Section
from trinity_sim.document.chart import MOST_ROWS, Blank, Boxes, Chart, bar
from trinity_sim.document.levels import FULL
from trinity_sim.document.table import Column, Excerpt, Table
from trinity_sim.document.words import BOUNDS, duration, number, percent, signed, size
from trinity_sim.report import verdict
from trinity_sim.report.hardware import sources
from trinity_sim.results.diff import Diff, LayerChange, MemoryChange, Side
from trinity_sim.results.run import Totals

_LAYERS_SHOWN = 8
_Write = Callable[[float], str]
_TOTALS: tuple[tuple[str, Callable[[Totals], float], _Write], ...] = (
    ("Latency", lambda totals: totals.latency_s, duration),
    ("DRAM footprint", lambda totals: totals.dram_footprint_bytes, size),
    ("Padding in it", lambda totals: totals.dram_padding_bytes, size),
    ("Activation peak", lambda totals: totals.activation_peak_bytes, size),
    ("DRAM traffic", lambda totals: totals.dram_read_bytes + totals.dram_write_bytes, size),
    ("MACs", lambda totals: totals.macs, "{:,}".format),
    ("Energy", lambda totals: totals.energy_j, words.energy),
)


def document(diff: Diff) -> Document:
    a, b = diff.a, diff.b
    designs = [a.hardware] if a.hardware == b.hardware else [a.hardware, b.hardware]
    return Document(
        f"{_name(diff, a)} (A) against {_name(diff, b)} (B)",
        [Lead(_answer(diff)), _latency("A", a), _latency("B", b), _totals(diff)],
        [*_hardware(diff), _time_section(diff), *_memory_section(diff)],
        [Note(diff.assumption)],
        diff.warnings,
        list(sources([a.model, b.model], *designs)),
    )


def layer_changes(diff: Diff) -> Chart | Blank:
    shown = [layer for layer in diff.layers[:MOST_ROWS] if layer.change_s]
    if not shown:
        return Blank("No layer's time differs.")
    names = list(map(_layer_name, shown))
    a_s, b_s = [x.a_time_s or 0 for x in shown], [x.b_time_s or 0 for x in shown]

    def side(label: str, colour: str, times_s: Sequence[float], shift: float) -> Boxes:
        bars = [
            bar(row + shift, 0, time_s, f"{names[row]}\n{label}: {duration(time_s)}", 0.38)
            for row, time_s in enumerate(times_s)
        ]
        return Boxes(label, colour, bars)

    return Chart(
        Axis.linear("Time", a_s + b_s).in_units(TIME_UNITS),
        Axis.of_rows((name, "") for name in names),
        [side("A", colours.BLUE, a_s, -0.19), side("B", colours.ORANGE, b_s, 0.19)],
    )


def _name(diff: Diff, side: Side) -> str:
    """With the options in which the sides differ."""
    a, b, own = (
        {**each.options, "batch": str(each.model.batch), "schedule": each.schedule}
        for each in (diff.a, diff.b, side)
    )
    differing = (f"{key} {text}" for key, text in own.items() if a.get(key) != b.get(key))
    return ", ".join([f"{side.model.name} on {side.hardware.title}", *differing])


def _answer(diff: Diff) -> str:
    a, b = diff.a.totals, diff.b.totals
    if a.lower_bound or b.lower_bound:
        return "A side has only lower bounds, so neither is shown to be better."
    change = diff.dram_footprint_change_bytes
    memory = "the same DRAM"
    if change:
        amount = f"{size(abs(change))} ({percent(abs(change), a.dram_footprint_bytes)})"
        memory = f"{amount} {'more' if change > 0 else 'less'} DRAM"
    return f"{_time_answer(diff)} B needs {memory}."


def _time_answer(diff: Diff) -> str:
    bounds, ratio = diff.latency_ratio_range, _ratio(diff.latency_ratio)
    if not diff.latency_change_s and (not bounds or bounds.low == bounds.high):
        return "B takes the same time as A."
    if not bounds:
        return f"B takes {ratio} times A's time, if the assumed parameters hold."
    likely = f"{verdict.ends(bounds, _ratio)} times A's time (80% range)"
    if verdict.is_within(diff.latency_ratio, bounds, _ratio):
        likely += f", and {ratio} as assumed"
    else:
        likely += f". The {ratio} below is unlikely: it holds as assumed, but on few other chips"
    if bounds.low <= 1 <= bounds.high:
        return f"Either could be the faster: B takes {likely}."
    return f"B is {'slower' if bounds.low > 1 else 'faster'}: it takes {likely}."


def _ratio(ratio: float) -> str:
    """With the digits that show on which side of 1 it lies."""
    return f"{ratio:.5g}" if abs(ratio - 1) < 0.01 else number(ratio)


def _latency(letter: str, side: Side) -> Fact:
    totals = side.totals
    latency = words.at_least(totals.lower_bound) + duration(totals.latency_s)
    if totals.latency_range_s:
        latency += f" (80% range: {verdict.span(totals.latency_s, totals.latency_range_s)})"
    return Fact(letter, f"{side.model.name} on {side.hardware.name}: {latency}")


def _totals(diff: Diff) -> Table[tuple[str, float, float, _Write]]:
    return Table(
        [(name, read(diff.a.totals), read(diff.b.totals), write) for name, read, write in _TOTALS],
        [
            Column("total", lambda row: row[0], "name"),
            Column("A", lambda row: row[3](row[1])),
            Column("B", lambda row: row[3](row[2])),
            Column("change", lambda row: signed(row[2] - row[1], row[3])),
            Column("B / A", lambda row: number(row[2] / row[1]) if row[1] else ""),
        ],
    )


def _hardware(diff: Diff) -> Iterator[Section]:
    if diff.figures:
        table = Table(
            diff.figures,
            [
                Column("hardware parameter", lambda each: each.key, "name"),
                Column("A", lambda each: each.a, "text"),
                Column("B", lambda each: each.b, "text"),
            ],
        )
        yield Section("What differs in the hardware", [table])


def _time_section(diff: Diff) -> Section:
    changed = [layer for layer in diff.layers if layer.change_s]
    rest = changed[_LAYERS_SHOWN:]
    rest_s = signed(sum(layer.change_s for layer in rest), duration)
    note = f"The other {len(rest)} changes add up to {rest_s}; --layers shows all." if rest else ""
    table = Table(
        diff.layers,
        [
            Column("layer", _layer_name, "name"),
            Column("op", lambda layer: layer.op, "text"),
            Column("A", lambda layer: words.optional(duration, layer.a_time_s) or "absent"),
            Column("B", lambda layer: words.optional(duration, layer.b_time_s) or "absent"),
            Column("change", lambda layer: signed(layer.change_s, duration)),
            Column("bound by", _bounds, "text"),
        ],
        Excerpt(changed[:_LAYERS_SHOWN], note),
        folded_as="Every layer",
    )
    chart = Figure(partial(layer_changes, diff)) if changed else Note("No layer's time differs.")
    return Section("Time by layer", [chart, table])


def _memory_section(diff: Diff) -> Iterator[Section]:
    parts = Table(
        [part for part in diff.memory if part.change_bytes],
        [
            Column("in DRAM", lambda part: part.name, "name"),
            Column("A", lambda part: size(part.a_bytes)),
            Column("B", lambda part: size(part.b_bytes)),
            Column("change", lambda part: signed(part.change_bytes, size)),
            Column("largest in it", _largest, "text"),
        ],
    )
    changed = [layer for layer in diff.layers if any(_byte_changes(layer))]
    changed.sort(key=lambda layer: -sum(map(abs, _byte_changes(layer))))
    note = f"The largest of {len(changed):,} changes; --layers shows all."
    layers = Table(
        changed,
        [
            Column("layer", _layer_name, "name"),
            Column("A's weights", lambda layer: _size(layer.a_weight_bytes)),
            Column("B's weights", lambda layer: _size(layer.b_weight_bytes)),
            Column("change", lambda layer: signed(_byte_changes(layer)[0], size)),
            Column("A's output", lambda layer: _size(layer.a_output_bytes)),
            Column("B's output", lambda layer: _size(layer.b_output_bytes)),
            Column("change", lambda layer: signed(_byte_changes(layer)[1], size)),
        ],
        Excerpt(changed[: _LAYERS_SHOWN // 2], note),
        folded_as="Every layer whose size differs",
    )
    reading = Note(
        "The parts add up to the change in the footprint. The layers do not: their padded outputs "
        "share the arena, or stay on chip.",
        FULL,
    )
    if parts.rows or changed:
        yield Section("Memory", [reading, parts, layers])


def _layer_name(layer: LayerChange) -> str:
    return layer.a_name or layer.b_name or ""


def _bounds(layer: LayerChange) -> str:
    bounds = (BOUNDS[bound or "none"] for bound in (layer.a_bound, layer.b_bound))
    return " > ".join(dict.fromkeys(filter(None, bounds)))


def _largest(part: MemoryChange) -> str | None:
    if part.a_largest == part.b_largest:
        return part.a_largest
    return f"A: {part.a_largest or 'none'}, B: {part.b_largest or 'none'}"


def _byte_changes(layer: LayerChange) -> tuple[int, int]:
    """Of the weights and of the output. A run that an older release saved does not tell them."""
    sides = (layer.a_name, layer.a_weight_bytes), (layer.b_name, layer.b_weight_bytes)
    if any(name is not None and size_bytes is None for name, size_bytes in sides):
        return 0, 0
    return (
        (layer.b_weight_bytes or 0) - (layer.a_weight_bytes or 0),
        (layer.b_output_bytes or 0) - (layer.a_output_bytes or 0),
    )


def _size(size_bytes: int | None) -> str:
    return "absent" if size_bytes is None else size(size_bytes)
