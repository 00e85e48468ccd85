"""A scenario's timeline: when each request waits, and when it holds a device."""

import bisect
import itertools
from collections.abc import Sequence

from trinity_sim.document import colours
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.chart import Blank, Box, Boxes, Chart, Point, Points, Zoom, bar
from trinity_sim.document.words import duration, instant, shorten
from trinity_sim.report.charts.streams import failures
from trinity_sim.results.scenario import DeviceSpan, ScenarioResult

_SPANS_IN_VIEW = 40
_NARROWEST_S = 1e-6


def timeline(scenario: ScenarioResult, *, worst_case: bool = False) -> Chart | Blank:
    """It opens on the first late request, or else on the start."""
    shown = scenario.worst_case_timeline if worst_case else scenario.timeline
    spans = sorted(shown, key=lambda span: span.start_s)
    if not spans:
        return Blank("No request ran.")
    windows_s = scenario.timeline_windows_s
    if worst_case or not windows_s:
        windows_s = ((0, max(span.end_s for span in spans)),)
    streams, devices = scenario.streams, len(scenario.utilization.devices)
    running: list[list[Box]] = [[] for _ in streams]
    latest: dict[tuple[int, int], DeviceSpan] = {}
    waiting = []
    for span in spans:
        request, title = (span.stream, span.request), _request(scenario, span)
        since_s = latest[request].end_s if request in latest else span.submitted_s
        # Before its window, the request may have run unrecorded.
        window = bisect.bisect(windows_s, span.start_s, key=lambda each: each[0]) - 1
        since_s = max(since_s, windows_s[window][0])
        if span.start_s > since_s:
            tip = f"{title}\nwaits {_during(since_s, span.start_s)}"
            waiting.append(bar(span.stream, since_s, span.start_s, tip, 0.12))
        tip = f"{title}\nruns {_during(span.start_s, span.end_s)}"
        if devices > 1:
            tip += f" on device {span.device + 1}"
        middle = span.stream + 0.7 * ((span.device + 0.5) / devices - 0.5)
        running[span.stream].append(bar(middle, span.start_s, span.end_s, tip, 0.7 / devices))
        latest[request] = span
    late = [_late(scenario, span) for span in latest.values() if span.is_late]
    rows = Axis.of_rows((s.name, "" if worst_case else failures(s, s.missed)) for s in streams)
    time = Axis.linear("Time", [span.end_s for span in spans], room=1.02 if worst_case else 1.002)
    zoom = _first_view(spans, min((point.x for point in late), default=0), time.high)
    unit = "s" if zoom.end - zoom.start > 2 else "ms"
    part = f", the first {duration(time.high)} of {duration(scenario.end_s)}"
    is_cut = not worst_case and time.high < scenario.end_s
    if is_cut:
        windows_s += ((time.high, time.high),)
    return Chart(
        time.in_units({unit: TIME_UNITS[unit]}, part if is_cut else ""),
        rows,
        [
            Boxes("not recorded", colours.PALE, _gaps(windows_s, rows)),
            Boxes("waiting", colours.GREY, waiting),
            *(Boxes("", colours.nth(n), own, colours.nth(n)) for n, own in enumerate(running)),
            Points("late or cancelled", colours.BLACK, late, "cross", stop="late"),
        ],
        zoom,
    )


def _first_view(spans: Sequence[DeviceSpan], around_s: float, end_s: float) -> Zoom:
    middle = bisect.bisect(spans, around_s, key=lambda span: span.start_s)
    near = spans[max(0, middle - _SPANS_IN_VIEW // 2) :][:_SPANS_IN_VIEW]
    # The typical pace, which a gap between two windows does not stretch.
    blocks_s = sorted(b.start_s - a.start_s for a, b in zip(near, near[10:], strict=False))
    width_s = _SPANS_IN_VIEW / 10 * blocks_s[len(blocks_s) // 2] if blocks_s else 0
    if not width_s or len(spans) <= _SPANS_IN_VIEW:
        width_s = end_s
    width_s = min(width_s, end_s)
    start_s = min(max(0, around_s - width_s / 2), end_s - width_s)
    return Zoom(start_s, start_s + width_s, _NARROWEST_S)


def _gaps(windows_s: Sequence[tuple[float, float]], rows: Axis) -> list[Box]:
    between_s = itertools.pairwise(windows_s)
    return [Box(a[1], b[0], rows.low, rows.high, "") for a, b in between_s if b[0] > a[1]]


def _late(scenario: ScenarioResult, span: DeviceSpan) -> Point:
    taken_s = span.end_s - span.submitted_s
    submitted = f"submitted at {instant(span.submitted_s, taken_s)}, {duration(taken_s)} earlier"
    tip = f"{_request(scenario, span)}\n{submitted}"
    return Point(span.end_s, span.stream, tip, 1.2)


def _request(scenario: ScenarioResult, span: DeviceSpan) -> str:
    request = f"{shorten(scenario.streams[span.stream].name, 60)}, request {span.request:,}"
    return f"{request}, late or cancelled" if span.is_late else request


def _during(start_s: float, end_s: float) -> str:
    return f"{duration(end_s - start_s)} from {instant(start_s, end_s - start_s)}"
