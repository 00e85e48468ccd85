"""Where the time goes."""

import numpy as np
from matplotlib.axes import Axes

from trinity_sim.arguments import public
from trinity_sim.report.lanes import LANES, busy_share, even_edges, port_bytes_per_s
from trinity_sim.report.plots import style
from trinity_sim.report.words import percent
from trinity_sim.results.diff import Diff
from trinity_sim.results.run import LayerTiming, Run

_STEPS = 400
_LANE_COLOURS = {"": style.BLUE, "in": style.GREEN, "out": style.ORANGE}
_CAUSE_COLOURS = {
    "useful MACs": style.BLUE,
    "channel padding": style.ORANGE,
    "depthwise mapping": style.YELLOW,
    "other compute": style.SKY,
    "waiting for input": style.GREEN,
    "waiting for output": style.PINK,
    "command issue": style.GREY,
    "on the host": style.RED,
}


@public
def timeline(run: Run, ax: Axes | None = None) -> Axes:
    """The six lanes, and the host's if it is used. A lane is as full as it is busy."""
    used = {activity.lane for activity in run.timeline}
    lanes = [lane for lane in LANES if lane != "host" or lane in used]
    ax = style.prepared(ax, 2.9)
    unit, scale = style.unit_for(run.totals.latency_s, style.TIME_UNITS)
    edges = even_edges(run, _STEPS)
    times = edges / run.hardware.number("clock") / scale
    labels = []
    for row, lane in enumerate(lanes):
        busy, floor = busy_share(run, lane, edges), row + 0.4
        colour = style.RED if lane == "host" else _LANE_COLOURS[lane.partition(".")[2]]
        ax.axhspan(row - 0.4, floor, color="#f3f3f3", linewidth=0, zorder=0)
        if lane in used:
            tops = floor - 0.8 * np.append(busy, busy[-1])
            ax.fill_between(times, floor, tops, step="post", color=colour, linewidth=0)
        labels.append(f"{LANES[lane]}, {percent(float(busy.mean()))} busy")
    style.name_rows(ax, labels)
    ax.set(xlim=(0, times[-1]), xlabel=f"Time ({unit})")
    return ax


@public
def layer_time(run: Run, ax: Axes | None = None) -> Axes:
    """The time of the costliest layers, by cause."""
    shown = sorted((x for x in run.layers if x.cycles), key=lambda x: -x.cycles)[: style.MOST_ROWS]
    ax = style.prepared(ax, style.rows_height(len(shown)) + 0.2)
    if not shown:
        return style.say_empty(ax, "No layer takes time.")
    clock_hz = run.hardware.number("clock")
    unit, scale = style.unit_for(shown[0].cycles / clock_hz, style.TIME_UNITS)
    causes, ends = [cycles_by_cause(layer) for layer in shown], np.zeros(len(shown))
    for cause, colour in _CAUSE_COLOURS.items():
        times = np.array([cycles.get(cause, 0) for cycles in causes]) / clock_hz / scale
        if (rows := times.nonzero()[0]).size:
            ax.barh(rows, times[rows], 0.7, ends[rows], color=colour, label=cause)
        ends += times
    for row, layer in enumerate(shown):
        style.note(ax, percent(layer.cycles, run.totals.cycles), ends[row], row)
    style.name_rows(ax, [style.literal(layer.name) for layer in shown])
    share = percent(sum(layer.cycles for layer in shown), run.totals.cycles)
    some = f", the costliest {len(shown)} of {len(run.layers):,} layers, with {share} of the time"
    ax.set_xlabel(f"Time ({unit}){some * (len(run.layers) > len(shown))}")
    ax.set_xlim(0, ends.max() * 1.08)
    style.legend(ax, 4)
    return ax


@public
def roofline(run: Run, ax: Axes | None = None) -> Axes:
    """Speed against work per byte. Fused layers share their traffic, so a point is a group."""
    ax, figure = style.prepared(ax), run.hardware.number
    macs, moved = np.zeros((2, len(run.groups)))
    for layer in run.layers:
        if layer.unit == "dla":
            macs[layer.group or 0] += layer.macs
    if not macs.any():
        return style.say_empty(ax, "No layer uses the MAC array.")
    starts = [group.start_cycle for group in run.groups]
    groups = np.searchsorted(starts, [each.start_cycle for each in run.timeline], "right") - 1
    np.add.at(moved, groups, [each.dram_bytes for each in run.timeline])
    seconds = np.diff([*starts, run.totals.cycles]) / figure("clock")

    peak = run.hardware.peak_macs_per_cycle * figure("clock") / 1e9
    slope = port_bytes_per_s(run) / 1e9
    whole = macs.sum() / max(moved.sum(), 1), macs.sum() / run.totals.latency_s / 1e9
    macs, moved, seconds = (values[macs > 0] for values in (macs, moved, seconds))
    on_chip = moved == 0
    intensity = macs / np.maximum(moved, 1)
    known = [*intensity[~on_chip], whole[0], peak / slope]
    left, right = min(known) / 3, max(known) * 4
    intensity[on_chip] = right / 1.3
    ax.loglog(
        [left, peak / slope, right], [left * slope, peak, peak],
        color=style.BLACK, label="limit of DRAM and array",
    )  # fmt: skip
    areas = 14 + 300 * seconds / run.totals.latency_s
    for chosen, marker, label in ((~on_chip, "o", "group, by time"), (on_chip, ">", "no traffic")):
        if chosen.any():
            ax.scatter(
                intensity[chosen], (macs / seconds / 1e9)[chosen], areas[chosen], style.BLUE,
                marker=marker, alpha=0.55, linewidths=0, label=label,
                rasterized=len(macs) > style.MOST_SHAPES,
            )  # fmt: skip
    ax.plot(*whole, "D", color=style.ORANGE, markeredgecolor=style.BLACK, label="whole model")
    ax.set(xlim=(left, right), xlabel="Work for each DRAM byte (MACs)", ylabel="Speed (GMAC/s)")
    style.plain_log_ticks(ax.xaxis)
    style.plain_log_ticks(ax.yaxis)
    ax.grid(color=style.PALE)
    style.legend(ax)
    return ax


@public
def layer_changes(diff: Diff, ax: Axes | None = None) -> Axes:
    """The layers whose time differs most between A and B."""
    shown = [layer for layer in diff.layers[: style.MOST_ROWS] if layer.change_s]
    ax = style.prepared(ax, style.rows_height(len(shown)))
    if not shown:
        return style.say_empty(ax, "No layer's time differs.")
    a, b = np.array([(layer.a_time_s or 0, layer.b_time_s or 0) for layer in shown]).T
    unit, scale = style.unit_for(max(*a, *b), style.TIME_UNITS)
    rows = np.arange(len(shown))
    ax.barh(rows - 0.19, a / scale, 0.38, color=style.BLUE, label="A")
    ax.barh(rows + 0.19, b / scale, 0.38, color=style.ORANGE, label="B")
    style.name_rows(ax, [style.literal(layer.a_name or layer.b_name or "") for layer in shown])
    ax.set_xlabel(f"Time ({unit})")
    style.legend(ax)
    return ax


def cycles_by_cause(layer: LayerTiming) -> dict[str, int]:
    if layer.unit == "host":
        return {"on the host": layer.cycles}
    lost, stalls = layer.lost_cycles, layer.stall_cycles
    return {
        "useful MACs": max(0, layer.cycles - sum(lost.values())),
        "channel padding": lost["channel_padding"],
        "depthwise mapping": lost["depthwise_mapping"],
        "other compute": lost["other_compute"],
        "waiting for input": stalls["input"],
        "waiting for output": stalls["output"],
        "command issue": stalls["issue"],
    }
