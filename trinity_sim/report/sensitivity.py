"""`sensitivity`: what to expect, then what is merely possible."""

from collections.abc import Callable, Iterator
from functools import partial

from trinity_sim.document import colours, words
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.blocks import Block, Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.chart import MOST_ROWS, Blank, Boxes, Chart, bar, upright
from trinity_sim.document.levels import PAGE
from trinity_sim.document.table import Column, Table
from trinity_sim.document.words import duration, number, optional, percent, size
from trinity_sim.report import verdict
from trinity_sim.report.hardware import sources
from trinity_sim.results.sensitivity import Extremes, Interval, ParameterEffect, Sensitivity

_NOTICEABLE = 0.005
_SIZES = {
    "input_padded_bytes": "padded inputs",
    "output_padded_bytes": "padded outputs",
    "weight_bytes": "dense weights",
    "weight_padded_bytes": "packed weights",
    "activation_peak_bytes": "activation peak",
    "cache_bytes": "cache",
    "dram_footprint_bytes": "DRAM footprint",
}


def document(result: Sensitivity) -> Document:
    return Document(
        f"{result.model.name} on {result.hardware.title}",
        list(_answer(result)),
        [_ranking(result), _extremes(result), *verdict.uncertainty_section(result.uncertainty)],
        [Note(result.assumption)],
        result.warnings,
        list(sources([result.model], result.hardware)),
    )


def sensitivity_ranking(result: Sensitivity) -> Chart | Blank:
    """A scenario shows its load, since an overloaded one's latency has no bound."""
    label, units, written = (
        ("Load", {"%": 0.01}, percent) if result.load else ("Latency", TIME_UNITS, duration)
    )
    moved = [(each, each.load or each.latency_s) for each in result.figures]
    shown = sorted((each for each in moved if each[1].effect), key=lambda each: -each[1].effect)
    if not (shown := shown[:MOST_ROWS]):
        return Blank(f"No assumed parameter moves the {label.lower()}.")
    nominal, faster, slower = (result.load or result.latency_s).nominal, [], []
    for row, (parameter, ends) in enumerate(shown):
        if ends.low < nominal:
            tip = f"{parameter.key} = {parameter.fastest_setting}\n{written(ends.low)}"
            faster.append(bar(row, ends.low, nominal, tip))
        if ends.high > nominal:
            tip = f"{parameter.key} = {parameter.slowest_setting}\n{written(ends.high)}"
            slower.append(bar(row, nominal, ends.high, tip))
    y = Axis.of_rows((p.key, f"{p.fastest_setting} to {p.slowest_setting}") for p, _ in shown)
    return Chart(
        Axis.linear(label, (ends.high for _, ends in shown)).in_units(units),
        y,
        [
            Boxes("faster", colours.BLUE, faster),
            Boxes("slower", colours.ORANGE, slower),
            upright("as assumed", colours.BLACK, nominal, y),
        ],
    )


def _answer(result: Sensitivity) -> Iterator[Block]:
    yield from verdict.lead(result, "It meets its deadlines, and memory fits the pool.")
    yield from verdict.chance(result, result.uncertainty)
    latency = words.at_least(result.lower_bound) + duration(result.latency_s.nominal)
    bounds = verdict.span(result.latency_s.nominal, result.latency_range_s)
    yield Metric(_latency_name(result), latency, range=bounds)
    if result.tokens_per_s:
        speed = words.at_most(result.lower_bound) + number(result.tokens_per_s.nominal)
        bounds = verdict.span(result.tokens_per_s.nominal, result.tokens_per_s_range, number)
        yield Metric("Tokens a second", speed, range=bounds)
    if result.standing:
        turns = (f"{each.key}={text}" for each in result.figures for text in each.turning_settings)
        settings = "; ".join(turns) or "no one parameter in its range"
        label = "Passes with" if result.standing == "fail" else "Fails with"
        yield Fact(label, f"{settings} (at the single time)")


def _ranking(result: Sensitivity) -> Section:
    felt = [p for p in result.figures if max(each.effect for each in _intervals(p)) >= _NOTICEABLE]
    blocks: list[Block] = [
        Note("Each parameter moves over its plausible range, with the others as they are.", PAGE),
        Figure(partial(sensitivity_ranking, result)),
        Table(
            sorted(felt, key=lambda each: -_intervals(each)[0].effect),
            [
                Column("parameter", lambda each: each.key, "name"),
                Column("value", lambda each: each.value, "text"),
                Column("fastest", lambda each: each.fastest_setting, "text"),
                Column("slowest", lambda each: each.slowest_setting, "text"),
                Column("tokens/s", lambda each: optional(_change, each.tokens_per_s)),
                Column("load", lambda each: optional(_change, each.load)),
                Column("latency", lambda each: _change(each.latency_s)),
                Column("memory", lambda each: _change(each.dram_footprint_bytes)),
            ],
        ),
    ]
    invariants = ", ".join(
        f"{value:,} MACs" if name == "macs" else f"{_SIZES[name]} of {size(value)}"
        for name, value in result.invariant.items()
    )
    if invariants:
        blocks.append(Fact("Independent of all", invariants))
    if unfelt := [each.key for each in result.figures if each not in felt]:
        blocks.append(Fact(f"Under {_NOTICEABLE:.1%} alone", ", ".join(unfelt)))
    return Section("What matters most", blocks)


def _extremes(result: Sensitivity) -> Section:
    least, most = (", at least", ", at most") if result.lower_bound else ("", "")
    quantities: list[tuple[str, Extremes | None, Callable[[float], str]]] = [
        (_latency_name(result) + least, result.latency_s, duration),
        (f"Tokens a second{most}", result.tokens_per_s, number),
        (f"Load{least}", result.load, percent),
        (f"DRAM footprint{least}", result.dram_footprint_bytes, size),
    ]
    table = Table(
        [
            (
                name,
                write(ends.nominal),
                f"{write(ends.single_low)} to {write(ends.single_high)}",
                f"{write(ends.low)} to {write(ends.high)}",
            )
            for name, ends, write in quantities
            if ends
        ],
        [
            Column("quantity", lambda row: row[0], "name"),
            Column("as assumed", lambda row: row[1]),
            Column("one parameter moved", lambda row: row[2]),
            Column("all at once", lambda row: row[3]),
        ],
    )
    meaning = Note(
        "These are no forecast: all at once puts every parameter at its best, or its worst, "
        "together, and a moved clock or array is a chip of other TOPS."
    )
    return Section("Limits", [meaning, table])


def _latency_name(result: Sensitivity) -> str:
    if result.passed is not None:
        return "Longest latency"
    return "First token" if result.tokens_per_s else "Latency"


def _intervals(parameter: ParameterEffect) -> list[Interval]:
    """The one that decides comes first."""
    pace = parameter.tokens_per_s or parameter.load
    always = [parameter.latency_s, parameter.dram_footprint_bytes]
    return [pace, *always] if pace else always


def _change(interval: Interval) -> str:
    ends = (end for end in (interval.low, interval.high) if end != interval.nominal)
    shares = (end / interval.nominal - 1 for end in ends)
    return " to ".join(
        f"{share:+.1%}" if abs(share) < 0.1 else f"{share:+,.0%}"
        for share in shares
        if abs(share) >= _NOTICEABLE / 2
    )
