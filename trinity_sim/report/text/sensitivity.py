"""`sensitivity` in the terminal."""

from collections.abc import Callable

from trinity_sim.report import words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.results.sensitivity import FigureEffect, Interval, Sensitivity, Spread

_NOTICEABLE = 0.005
_SIZES = {
    "input_padded_bytes": "padded inputs",
    "output_padded_bytes": "padded outputs",
    "weight_bytes": "dense weights",
    "weight_padded_bytes": "packed weights",
    "activation_peak_bytes": "activation peak",
    "dram_footprint_bytes": "DRAM footprint",
}
RANGE_HEADINGS = ("", ">as assumed", ">one figure moved", ">all at once")
FIGURE_HEADINGS = ("figure", "value", "fastest", "slowest", ">latency", ">memory")
MEANING = (
    "All at once puts every figure at its best, or its worst, together. That is a search for the "
    "extremes and no confidence interval. Neither range covers the model's own error."
)


def sensitivity_text(result: Sensitivity) -> str:
    felt = [f for f in result.figures if max(f.latency_effect, f.memory_effect) >= _NOTICEABLE]
    notes = [
        ("Independent of all", invariants(result)),
        (
            f"Under {_NOTICEABLE:.1%} alone",
            ", ".join(f.key for f in result.figures if f not in felt),
        ),
    ]
    return sections(
        paragraph(f"{result.model.name} on {result.hardware.title}"),
        table(RANGE_HEADINGS, range_rows(result)),
        table(FIGURE_HEADINGS, map(figure_row, felt)) if felt else "",
        facts(note for note in notes if note[1]),
        paragraph(f"{MEANING} {result.assumption}"),
    )


def range_rows(result: Sensitivity) -> list[list[str]]:
    at_least = ", at least" if result.lower_bound else ""
    return [
        [f"Latency{at_least}", *_range_cells(result.latency_s, words.duration)],
        [f"DRAM footprint{at_least}", *_range_cells(result.dram_footprint_bytes, words.size)],
    ]


def _range_cells(spread: Spread, text: Callable[[float], str]) -> list[str]:
    return [
        text(spread.nominal),
        f"{text(spread.single_low)} to {text(spread.single_high)}",
        f"{text(spread.low)} to {text(spread.high)}",
    ]


def figure_row(figure: FigureEffect) -> list[str]:
    return [
        figure.key,
        figure.value,
        figure.fastest_setting,
        figure.slowest_setting,
        _change(figure.latency_s),
        _change(figure.dram_footprint_bytes),
    ]


def _change(interval: Interval) -> str:
    shares = (
        end / interval.nominal - 1
        for end in (interval.low, interval.high)
        if end != interval.nominal
    )
    return " to ".join(
        f"{share:+.1%}" if abs(share) < 0.1 else f"{share:+.0%}"
        for share in shares
        if abs(share) >= _NOTICEABLE / 2
    )


def invariants(result: Sensitivity) -> str:
    return ", ".join(
        f"{value:,} MACs" if name == "macs" else f"{_SIZES[name]} of {words.size(value)}"
        for name, value in result.invariant.items()
    )
