"""Which design is enough, and how far the numbers can be trusted."""

import itertools

import numpy as np
from matplotlib.axes import Axes

from trinity_sim.arguments import public
from trinity_sim.report.plots import style
from trinity_sim.results.comparison import Comparison
from trinity_sim.results.sensitivity import Sensitivity
from trinity_sim.results.sweep import Sweep, SweepPoint

_COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PINK, style.SKY)
_MARKERS = "os^Dv<"
_BAND = 0.1


@public
def pareto(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """Speed against area. Filled points are the Pareto front of latency, energy and area."""
    ax = style.prepared(ax, 4.0)
    points = [point for point in sweep.points if point.latency_s and point.area_mm2]
    if not points:
        return style.say_empty(ax, "No design runs a model.")
    has_rates = all(point.speed for point in points)

    def place(chosen: list[SweepPoint]) -> list[list[float]]:
        speeds = [p.speed or 0 if has_rates else (p.latency_s or 0) * 1e3 for p in chosen]
        return [[point.area_mm2 or 0 for point in chosen], speeds]

    looks = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    for model, (colour, marker) in zip(dict.fromkeys(p.model for p in points), looks, strict=False):
        own = sorted((p for p in points if p.model == model), key=lambda p: p.area_mm2 or 0)
        ax.plot(
            *place([point for point in own if not point.pareto]), marker, color=colour,
            fillstyle="none", markersize=4, alpha=0.5, rasterized=len(own) > style.MOST_SHAPES,
        )  # fmt: skip
        # The space keeps a name that starts with an underscore in the legend.
        front, label = [point for point in own if point.pareto], f" {style.literal(model, 24)}"
        ax.plot(*place(front), marker, color=colour, markersize=5, label=label)
        areas, speeds = place(own)
        best = (np.maximum if has_rates else np.minimum).accumulate(speeds)
        ax.step(areas, best, where="post", color=colour, linewidth=1, alpha=0.6)
    if (target := sweep.target_fps or sweep.target_tokens) and has_rates:
        ax.axhline(target, color=style.RED, linestyle="--", linewidth=1, label="target")
    if sweep.recommended is not None:
        ax.plot(
            *place([point for point in points if point.settings == sweep.recommended]), "o",
            color=style.BLACK, fillstyle="none", markersize=12, label="recommended",
        )  # fmt: skip
    rate = f"{'Tokens' if sweep.generates else 'Frames'} a second"
    ax.set(yscale="log", ylabel=rate if has_rates else "Latency (ms)")
    ax.set_xlabel("Area (mm\u00b2). Filled points are on the Pareto front")
    style.plain_log_ticks(ax.yaxis)
    ax.grid(color=style.PALE)
    style.legend(ax, 4)
    return ax


@public
def predicted_against_measured(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """A point for each case. Those below the line are predicted too fast."""
    ax = style.prepared(ax, 4.4)
    seconds = np.array([(c.measured_latency_s, c.predicted_latency_s) for c in comparison.cases])
    unit, scale = style.unit_for(seconds.max(), style.TIME_UNITS)
    measured, predicted = seconds.T / scale
    ends = np.array([seconds.min() / 1.5, seconds.max() * 1.5]) / scale
    low, high = ends * (1 - _BAND), ends * (1 + _BAND)
    ax.fill_between(ends, low, high, color=style.GREY, alpha=0.3, lw=0, label=f"within {_BAND:.0%}")
    ax.loglog(ends, ends, color=style.BLACK, linewidth=0.8, label="equal")
    ax.plot(
        measured, predicted, "o", color=style.BLUE, alpha=0.6, markersize=4, markeredgewidth=0,
        label="case", rasterized=len(measured) > style.MOST_SHAPES,
    )  # fmt: skip
    worst = comparison.cases[0]
    ax.plot(
        measured[0], predicted[0], "D", color=style.ORANGE, markeredgecolor=style.BLACK,
        label=f"worst: {style.literal(worst.name)}, {worst.error:+.0%}",
    )  # fmt: skip
    ax.set(xlim=ends, ylim=ends, xlabel=f"Measured ({unit})", ylabel=f"Predicted ({unit})")
    style.plain_log_ticks(ax.xaxis)
    style.plain_log_ticks(ax.yaxis)
    ax.grid(color=style.PALE)
    style.legend(ax)
    return ax


@public
def sensitivity_ranking(sensitivity: Sensitivity, ax: Axes | None = None) -> Axes:
    """The latency with each figure alone at the ends of its range, the largest effect first."""
    shown = [figure for figure in sensitivity.figures if figure.latency_effect][: style.MOST_ROWS]
    ax = style.prepared(ax, style.rows_height(len(shown)))
    if not shown:
        return style.say_empty(ax, "No assumed figure moves the latency.")
    unit, scale = style.unit_for(sensitivity.latency_s.nominal, style.TIME_UNITS)
    nominal = sensitivity.latency_s.nominal / scale
    low, high = np.array([(f.latency_s.low, f.latency_s.high) for f in shown]).T / scale
    rows = range(len(shown))
    ax.barh(rows, nominal - low, 0.7, low, color=style.BLUE, label="faster")
    ax.barh(rows, high - nominal, 0.7, nominal, color=style.ORANGE, label="slower")
    ax.axvline(nominal, color=style.BLACK, linewidth=1, label="as given")
    for row, figure in enumerate(shown):
        if low[row] < nominal:
            style.note(ax, style.literal(figure.fastest_setting), low[row], row, left=True)
        if high[row] > nominal:
            style.note(ax, style.literal(figure.slowest_setting), high[row], row)
    style.name_rows(ax, [figure.key for figure in shown])
    margin = (high.max() - low.min()) * 0.2
    ax.set(xlim=(low.min() - margin, high.max() + margin), xlabel=f"Latency ({unit})")
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}" if value >= 0 else "")
    style.legend(ax)
    return ax
