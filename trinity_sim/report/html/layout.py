"""Marks as percentages of their frame, so that a chart fits any screen without scaling text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trinity_sim.report.plots.chart import Axis, Box, Chart, Point

_MOST_TICKS = 7
_MOST_TIPS = 1_500  # In one series.


@dataclass(frozen=True)
class Layout:
    chart: Chart

    def x(self, value: float) -> float:
        """From the left. Zooming needs more digits."""
        return round(100 * _share(self.chart.x, value), 5 if self.chart.view else 2)

    def y(self, value: float) -> float:
        """From the top."""
        return round(100 - 100 * _share(self.chart.y, value), 2)

    @property
    def view(self) -> tuple[float, float]:
        """The part of the width that is shown at first: where it starts, and its share."""
        start, end = (_share(self.chart.x, value) for value in self._shown)
        return start, end - start

    def x_ticks(self) -> list[tuple[float, str]]:
        (start, span), axis = self.view, self.chart.x
        return [
            (round(100 * (_share(axis, value) - start) / span, 2), text)
            for value, text in _ticks(axis, *self._shown)
        ]

    def y_ticks(self) -> list[tuple[float, str]]:
        axis = self.chart.y
        return [(self.y(value), text) for value, text in _ticks(axis, axis.low, axis.high)]

    def path(self, points: Sequence[tuple[float, float]]) -> str:
        return "M" + " ".join(f"{self.x(x):.8g},{self.y(y):g}" for x, y in points)

    def outline(self, *boxes: Box) -> str:
        """As one path, boxes that are thinner than a pixel leave no pale seams."""
        return "".join(
            f"{self.path([(left, bottom)])}H{self.x(right):.8g}V{self.y(top):g}H{self.x(left):.8g}z"
            for left, right, bottom, top, _ in boxes
        )

    def with_tips(self, boxes: Sequence[Box]) -> list[Box]:
        """Of very many boxes, only the largest."""
        largest = sorted(boxes, key=lambda b: -abs((b.right - b.left) * (b.top - b.bottom)))
        told = set(largest[:_MOST_TIPS])
        return [box for box in boxes if box in told]

    def distinct(self, points: Sequence[Point]) -> Sequence[Point]:
        """Of very many points, those that others would hide are left out."""
        if len(points) <= _MOST_TIPS or self.chart.view:
            return points
        return [*{(round(self.x(p.x)), round(self.y(p.y) / 3)): p for p in points}.values()]

    @property
    def _shown(self) -> tuple[float, float]:
        return self.chart.view or (self.chart.x.low, self.chart.x.high)


def _share(axis: Axis, value: float) -> float:
    if axis.is_log:
        return math.log(value / axis.low) / math.log(axis.high / axis.low)
    return (value - axis.low) / (axis.high - axis.low)


def _ticks(axis: Axis, low: float, high: float) -> list[tuple[float, str]]:
    low, high = low / axis.unit, high / axis.unit
    values = _powers(low, high) if axis.is_log and high / low > 12 else _steps(low, high)
    return [
        (value * axis.unit, f"{value:,.10g}")
        for value in values
        if not (axis.is_whole and value % 1)
    ]


def _steps(low: float, high: float) -> list[float]:
    """As zoom.js finds them."""
    least = (high - low) / (_MOST_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _powers(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [v for n in decades for f in factors if low <= (v := f * 10.0**n) <= high]
        if len(values) < _MOST_TICKS:
            break
    return values[:: math.ceil(len(values) / (_MOST_TICKS - 1))]
