"""`compare`: predicted times beside measured ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

from trinity_sim.document import colours
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.blocks import Document, Fact, Figure, Metric, Note, Section
from trinity_sim.document.chart import Chart, Lines, Point, Points
from trinity_sim.document.levels import PAGE
from trinity_sim.document.table import Column, Table
from trinity_sim.document.words import BOUNDS, duration, shorten
from trinity_sim.report.hardware import sources
from trinity_sim.report.verdict import ends
from trinity_sim.results.comparison import ComparedCase, Comparison

_BAND = 0.1


def document(result: Comparison) -> Document:
    cases = Table(
        result.cases,
        [
            Column("case", lambda case: case_name(case.name, case.suspect), "name"),
            Column("measured", _measured),
            Column("predicted", lambda case: duration(case.predicted_latency_s)),
            Column("80% range", lambda case: ends(case.predicted_range_s)),
            Column("error", lambda case: f"{case.error:+.1%}"),
            Column("bound by", lambda case: BOUNDS[case.bound], "text"),
        ],
        folded_as="Every case",
    )
    reading = Note("Cases below the line are predicted too fast. The worst come first.", PAGE)
    chart = Figure(partial(predicted_against_measured, result))
    return Document(
        f"{PurePath(result.measurements).name} on {result.hardware.title}",
        list(_errors(result)),
        [Section("Predicted against measured", [reading, chart, cases])],
        [Note(result.assumption)],
        result.warnings,
        [
            Fact("Measurements", f"{result.measurements}, SHA-256 {result.sha256}"),
            *sources(result.models, result.hardware),
        ],
    )


def _measured(case: ComparedCase) -> str:
    time = duration(case.measured_latency_s)
    return f"at most {time}" if case.at_most else time


def case_name(name: str, is_suspect: bool) -> str:
    return f"{name} (suspect)" if is_suspect else name


def predicted_against_measured(comparison: Comparison) -> Chart:
    cases, worst = comparison.cases, comparison.cases[0]
    ranges = [
        [(case.measured_latency_s, bounds.low), (case.measured_latency_s, bounds.high)]
        for case in cases
        if (bounds := case.predicted_range_s)
    ]
    points = [_point(case) for case in cases]
    times_s = [*(s for point in points for s in point[:2]), *(s for r in ranges for _, s in r)]
    x, y = (Axis.log(name, times_s).in_units(TIME_UNITS) for name in ("Measured", "Predicted"))
    low, high, less, more = x.low, x.high, 1 - _BAND, 1 + _BAND
    band = [(low, low * less), (high, high * less), (high, high * more), (low, low * more)]
    worst_label = f"worst: {shorten(worst.name, 28)}, {worst.error:+.0%}"
    return Chart(
        x,
        y,
        [
            Lines(f"within {_BAND:.0%}", colours.PALE, [band], "filled"),
            Lines("equal", colours.BLACK, [[(low, low), (high, high)]]),
            Lines("80% range", colours.SKY, ranges),
            Points("case", colours.BLUE, points[1:]),
            Points(worst_label, colours.ORANGE, [points[0]._replace(size=1.3)], "diamond"),
        ],
    )


def _errors(result: Comparison) -> Iterator[Metric | Fact]:
    median = f"{result.median_absolute_error:.1%} median absolute"
    yield Metric("Error", f"{result.mean_absolute_error:.1%}", f"mean absolute; {median}")
    yield Metric("Bias", f"{result.mean_error:+.1%}", "where below zero is predicted too fast")
    yield Metric("Baseline", f"{result.baseline_error:.1%}", "the error of MACs / peak")
    if result.share_in_range is not None:
        yield Metric("Coverage", f"{result.share_in_range:.0%}", "the times in their 80% range")
    if result.error_with_suspects is not None:
        yield Fact(
            "Suspects",
            f"{sum(case.suspect for case in result.cases)} of {len(result.cases)} cases are left "
            f"out; with them the mean absolute error is {result.error_with_suspects:.1%}",
        )


def _point(case: ComparedCase) -> Point:
    tip = (
        f"{case.name}\nmeasured {duration(case.measured_latency_s)}\n"
        f"predicted {duration(case.predicted_latency_s)}, {case.error:+.1%}"
    )
    if case.predicted_range_s:
        tip += f"\n80% range: {ends(case.predicted_range_s)}"
    return Point(case.measured_latency_s, case.predicted_latency_s, tip)
