"""`diff` in the terminal."""

from collections.abc import Callable, Iterator, Sequence

from trinity_sim.report import odds, words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.diff import Diff, LayerChange, Side
from trinity_sim.results.run import Totals

TOTAL_HEADINGS = ("", ">A", ">B", ">change", ">B / A")
FIGURE_HEADINGS = ("hardware figure", "A", "B")
LAYER_HEADINGS = ("layer", "op", ">A", ">B", ">change", "bound by")
_LAYERS_SHOWN = 10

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


def diff_text(diff: Diff, *, all_layers: bool = False) -> str:
    changed = [layer for layer in diff.layers if layer.change_s]
    shown = diff.layers if all_layers else changed[:_LAYERS_SHOWN]
    layers = table(LAYER_HEADINGS, layer_rows(shown, 26)) if shown else "No layer's time differs."
    if rest := changed[len(shown) :]:
        change = _signed(sum(layer.change_s for layer in rest), duration)
        layers += f"\nThe other {len(rest)} changes add up to {change}; --layers shows all."
    return sections(
        paragraph(verdict(diff)),
        facts(sides(diff)),
        table(TOTAL_HEADINGS, total_rows(diff)),
        table(FIGURE_HEADINGS, figure_rows(diff)) if diff.figures else "",
        layers,
        paragraph(diff.assumption),
    )


def verdict(diff: Diff) -> str:
    a, b = diff.a.totals, diff.b.totals
    if a.lower_bound or b.lower_bound:
        return "A side has only lower bounds, so neither is shown to be better."
    time = _more_or_less(diff.latency_change_s, a.latency_s, duration, "time")
    memory = _more_or_less(diff.dram_footprint_change_bytes, a.dram_footprint_bytes, size, "DRAM")
    return f"B takes {time} and {memory}."


def sides(diff: Diff) -> list[tuple[str, str]]:
    def describe(side: Side) -> str:
        batch = f", batch {side.model.batch}" * (diff.a.model.batch != diff.b.model.batch)
        schedule = f", {side.schedule}" * (diff.a.schedule != diff.b.schedule)
        latency = odds.with_range(side.totals.latency_s, side.totals.latency_range_s)
        return f"{side.model.name} on {side.hardware.title}{batch}{schedule}: {latency}"

    return [("A", describe(diff.a)), ("B", describe(diff.b))]


def total_rows(diff: Diff) -> Iterator[list[str]]:
    for label, read, write in _TOTALS:
        a, b = read(diff.a.totals), read(diff.b.totals)
        yield [label, write(a), write(b), _signed(b - a, write), words.number(b / a) if a else ""]


def figure_rows(diff: Diff) -> list[list[str]]:
    return [[figure.key, figure.a, figure.b] for figure in diff.figures]


def layer_rows(layers: Sequence[LayerChange], name_width: int) -> Iterator[list[str]]:
    for layer in layers:
        bounds = (BOUNDS[bound or "none"] for bound in (layer.a_bound, layer.b_bound))
        yield [
            words.shorten(layer.a_name or layer.b_name or "", name_width),
            layer.op,
            *("absent" if s is None else duration(s) for s in (layer.a_time_s, layer.b_time_s)),
            _signed(layer.change_s, duration),
            " > ".join(dict.fromkeys(filter(None, bounds))),
        ]


def _more_or_less(change: float, before: float, write: _Write, what: str) -> str:
    if not change:
        return f"the same {what}"
    direction = "more" if change > 0 else "less"
    return f"{write(abs(change))} ({percent(abs(change), before)}) {direction} {what}"


def _signed(change: float, write: _Write) -> str:
    return f"{'+' if change > 0 else '-'}{write(abs(change))}" if change else "0"
