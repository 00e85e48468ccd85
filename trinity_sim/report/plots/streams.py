"""Whether streams meet their deadlines."""

import numpy as np
from matplotlib.axes import Axes

from trinity_sim.arguments import public
from trinity_sim.report.plots import style
from trinity_sim.results.scenario import ScenarioResult, StreamOutcome


@public
def latencies(scenario: ScenarioResult, ax: Axes | None = None) -> Axes:
    """Each stream's latencies against its deadline. Of many streams, the tightest are shown."""
    tightest = sorted(scenario.streams, key=_tightness, reverse=True)[: style.MOST_ROWS]
    shown = [stream for stream in scenario.streams if stream in tightest]
    ax = style.prepared(ax, style.rows_height(len(shown)) + 0.3)
    rows = [row for row, stream in enumerate(shown) if stream.latency_percentiles_s]
    if not rows:
        return style.say_empty(ax, "No request completed.")
    ms = np.array([shown[row].latency_percentiles_s for row in rows]).T * 1e3
    ax.hlines(rows, ms[0], ms[100], style.BLUE, linewidth=1.5, label="least to most")
    ax.hlines(rows, ms[5], ms[95], style.SKY, linewidth=9, label="5% to 95%")
    ax.plot(ms[50], rows, "o", color=style.BLUE, markersize=5, label="median")
    ax.plot(ms[99], rows, "x", color=style.BLACK, markersize=5, label="99%")
    if due := [(s.deadline_s * 1e3, row) for row, s in enumerate(shown) if s.deadline_s]:
        ax.plot(
            *zip(*due, strict=True), "|", color=style.RED, markersize=15, markeredgewidth=2.5,
            label="deadline",
        )  # fmt: skip
    style.name_rows(ax, [style.literal(stream.name, 20) + _failures(stream) for stream in shown])
    ax.set_xscale("log")
    ends = [ms.min(), ms.max(), *(deadline for deadline, _ in due)]
    ax.set_xlim(min(ends) / 1.5, max(ends) * 1.5)
    style.plain_log_ticks(ax.xaxis)
    some = f", the tightest {len(shown)} of {len(scenario.streams):,} streams"
    ax.set_xlabel(f"Latency of completed requests (ms){some * (shown != [*scenario.streams])}")
    style.legend(ax)
    return ax


def _tightness(stream: StreamOutcome) -> tuple[int, float]:
    used = (stream.latency_s.max or 0) / stream.deadline_s if stream.deadline_s else 0
    return stream.missed + stream.cancelled + stream.dropped, used


def _failures(stream: StreamOutcome) -> str:
    """Requests that never completed have no latency, and would otherwise go unseen."""
    counts = {"late": stream.missed, "lost": stream.cancelled + stream.dropped}
    said = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f" ({said})" if said else ""
