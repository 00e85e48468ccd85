"""How far the numbers can be trusted."""

from trinity_sim.report import odds
from trinity_sim.report.plots import colours
from trinity_sim.report.plots.chart import (
    MOST_ROWS,
    TIME_UNITS,
    Axis,
    Blank,
    Boxes,
    Chart,
    Lines,
    Point,
    Points,
    bar,
    upright,
)
from trinity_sim.report.words import duration, percent, shorten
from trinity_sim.results.comparison import ComparedCase, Comparison
from trinity_sim.results.ranges import Range
from trinity_sim.results.sensitivity import Sensitivity

_BAND = 0.1


def latency_range(latency_s: float, bounds: Range, allowed_s: float | None) -> Chart:
    y, tip = Axis.of_rows([("Latency", "")]), odds.with_range(latency_s, bounds)
    limits_s = [allowed_s] if allowed_s else []
    return Chart(
        Axis.linear("Time", [latency_s, bounds.high, *limits_s]).in_units(TIME_UNITS),
        y,
        [
            Boxes("80% range", colours.SKY, [bar(0, bounds.low, bounds.high, tip, 0.5)]),
            Points("as assumed", colours.BLACK, [Point(latency_s, 0, tip)], "diamond"),
            *(upright(f"allowed: {duration(s)}", colours.RED, s, y) for s in limits_s),
        ],
    )


def predicted_against_measured(comparison: Comparison) -> Chart:
    cases, worst = comparison.cases, comparison.cases[0]
    ranges = [
        [(case.measured_latency_s, bounds.low), (case.measured_latency_s, bounds.high)]
        for case in cases
        if (bounds := case.predicted_range_s)
    ]
    points = [_case_point(case) for case in cases]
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


def sensitivity_ranking(sensitivity: Sensitivity) -> Chart | Blank:
    """A scenario shows its load, since an overloaded one's latency has no bound."""
    quantity, label, units, written = (
        ("load", "Load", {"%": 0.01}, percent)
        if sensitivity.load
        else ("latency_s", "Latency", TIME_UNITS, duration)
    )
    moved = [(figure, getattr(figure, quantity)) for figure in sensitivity.figures]
    shown = sorted((each for each in moved if each[1].effect), key=lambda each: -each[1].effect)
    if not (shown := shown[:MOST_ROWS]):
        return Blank(f"No assumed figure moves the {label.lower()}.")
    nominal, faster, slower = getattr(sensitivity, quantity).nominal, [], []
    for row, (figure, ends) in enumerate(shown):
        if ends.low < nominal:
            tip = f"{figure.key} = {figure.fastest_setting}\n{written(ends.low)}"
            faster.append(bar(row, ends.low, nominal, tip))
        if ends.high > nominal:
            tip = f"{figure.key} = {figure.slowest_setting}\n{written(ends.high)}"
            slower.append(bar(row, nominal, ends.high, tip))
    y = Axis.of_rows((f.key, f"{f.fastest_setting} to {f.slowest_setting}") for f, _ in shown)
    return Chart(
        Axis.linear(label, (ends.high for _, ends in shown)).in_units(units),
        y,
        [
            Boxes("faster", colours.BLUE, faster),
            Boxes("slower", colours.ORANGE, slower),
            upright("as given", colours.BLACK, nominal, y),
        ],
    )


def _case_point(case: ComparedCase) -> Point:
    predicted = odds.with_range(case.predicted_latency_s, case.predicted_range_s)
    tip = (
        f"{case.name}\nmeasured {duration(case.measured_latency_s)}\n"
        f"predicted {predicted}, {case.error:+.1%}"
    )
    return Point(case.measured_latency_s, case.predicted_latency_s, tip)
