"""How streams share the devices, and whether they meet their deadlines."""

from trinity_sim.report.plots import colours
from trinity_sim.report.plots.chart import (
    MOST_ROWS,
    TIME_UNITS,
    Axis,
    Blank,
    Box,
    Boxes,
    Chart,
    Point,
    Points,
    Series,
    bar,
    upright,
)
from trinity_sim.report.words import duration, percent, shorten
from trinity_sim.results.scenario import DeviceSpan, ScenarioResult, StreamOutcome

_MOST_SPANS = 1_500
_SPANS_IN_VIEW = 40


def loads(scenario: ScenarioResult) -> Chart | Blank:
    if not scenario.load:
        return Blank("No stream has a rate, so there is no steady load.")
    series: list[Series] = []
    end, y = 0.0, Axis.of_rows([("Load", percent(scenario.load))])
    for index, stream in enumerate(scenario.streams):
        tip = f"{stream.name}\n{percent(stream.load)} of the NPU's time"
        bars = [bar(0, end, end := end + stream.load, tip)] if stream.load else []
        label = shorten(stream.name, 28) * (len(scenario.streams) <= MOST_ROWS)
        series.append(Boxes(label, colours.nth(index), bars, is_outlined=True))
    x = Axis.linear("Share of the NPU's time", [1, end]).in_units({"%": 0.01})
    return Chart(x, y, [*series, upright("all of the time", colours.BLACK, 1, y)])


def timeline(scenario: ScenarioResult) -> Chart | Blank:
    """It opens on the first late request, or else on the start."""
    spans = sorted(scenario.timeline, key=lambda span: span.start_s)[:_MOST_SPANS]
    if not spans:
        return Blank("No request ran.")
    streams, devices = scenario.streams, len(scenario.utilization.devices)
    running: list[list[Box]] = [[] for _ in streams]
    latest: dict[tuple[int, int], DeviceSpan] = {}
    waiting = []
    for span in spans:
        request, title = (span.stream, span.request), f"{_request(scenario, span)}\n"
        since_s = latest[request].end_s if request in latest else span.submitted_s
        if span.start_s > since_s:
            tip = f"{title}waits {duration(span.start_s - since_s)} from {duration(since_s)}"
            waiting.append(bar(span.stream, since_s, span.start_s, tip, 0.12))
        tip = f"{title}runs {duration(span.end_s - span.start_s)} from {duration(span.start_s)}"
        tip += f" on device {span.device + 1}" * (devices > 1)
        middle = span.stream + 0.7 * ((span.device + 0.5) / devices - 0.5)
        running[span.stream].append(bar(middle, span.start_s, span.end_s, tip, 0.7 / devices))
        latest[request] = span
    late = [
        Point(s.end_s, s.stream, _request(scenario, s), 1.2) for s in latest.values() if s.is_late
    ]
    end_s = max(span.end_s for span in spans)
    part = f", the first {duration(end_s)} of {duration(scenario.end_s)}"
    time = Axis.linear("Time", [end_s], room=1.002)
    width_s = time.high * min(1, _SPANS_IN_VIEW / len(spans))
    unit = "s" if width_s > 2 else "ms"
    from_s = min(max(0, late[0].x - width_s / 2), time.high - width_s) if late else 0
    return Chart(
        time.in_units({unit: TIME_UNITS[unit]}, part * (end_s < 0.95 * scenario.end_s)),
        Axis.of_rows((stream.name, failures(stream)) for stream in streams),
        [
            Boxes("waiting", colours.GREY, waiting),
            *(Boxes("", colours.nth(index), boxes) for index, boxes in enumerate(running)),
            Points("late or cancelled", colours.BLACK, late, "cross"),
        ],
        view=(from_s, from_s + width_s),
    )


def latencies(scenario: ScenarioResult) -> Chart | Blank:
    tightest = sorted(scenario.streams, key=_tightness, reverse=True)[:MOST_ROWS]
    shown = [stream for stream in scenario.streams if stream in tightest]
    wholes, middles, medians, tails, deadlines = [], [], [], [], []
    for row, stream in enumerate(shown):
        if stream.deadline_s:
            tip = f"{stream.name}\ndeadline {duration(stream.deadline_s)}"
            deadlines.append(Point(stream.deadline_s, row, tip))
        if at := stream.latency_percentiles_s:
            tip = (
                f"{stream.name}\nleast {duration(at[0])}, median {duration(at[50])}, "
                f"95% {duration(at[95])}, 99% {duration(at[99])}, most {duration(at[100])}"
            )
            wholes.append(bar(row, at[0], at[100], tip, 0.08))
            middles.append(bar(row, at[5], at[95], tip, 0.5))
            medians.append(Point(at[50], row, tip))
            tails.append(Point(at[99], row, tip))
    if not wholes:
        return Blank("No request completed.")
    times_s = [*(s for box in wholes for s in box[:2]), *(point.x for point in deadlines)]
    some = f", the tightest {len(shown)} of {len(scenario.streams):,} streams"
    x = Axis.log("Latency of completed requests", times_s)
    return Chart(
        x.in_units({"ms": TIME_UNITS["ms"]}, some * (len(shown) < len(scenario.streams))),
        Axis.of_rows((stream.name, failures(stream)) for stream in shown),
        [
            Boxes("5% to 95%", colours.SKY, middles),
            Boxes("least to most", colours.BLUE, wholes),
            Points("median", colours.BLUE, medians),
            Points("99%", colours.BLACK, tails, "ring"),
            Points("deadline", colours.RED, deadlines, "tick"),
        ],
    )


def failures(stream: StreamOutcome) -> str:
    """Requests that never completed have no latency, and would otherwise go unseen."""
    counts = {"late": stream.missed, "lost": stream.cancelled + stream.dropped}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _request(scenario: ScenarioResult, span: DeviceSpan) -> str:
    name = shorten(scenario.streams[span.stream].name, 60)
    return f"{name}, request {span.request:,}{', late or cancelled' * span.is_late}"


def _tightness(stream: StreamOutcome) -> tuple[int, float]:
    used = (stream.latency_s.max or 0) / stream.deadline_s if stream.deadline_s else 0
    return stream.missed + stream.cancelled + stream.dropped, used
