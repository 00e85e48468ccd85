"""How streams share the devices, and whether they meet their deadlines."""

from trinity_sim.document import colours
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.chart import (
    MOST_ROWS,
    Blank,
    Boxes,
    Chart,
    Point,
    Points,
    Series,
    bar,
    upright,
)
from trinity_sim.document.words import duration, percent, shorten
from trinity_sim.results.scenario import ScenarioResult, StreamOutcome


def loads(scenario: ScenarioResult) -> Chart | Blank:
    if not scenario.load:
        return Blank("No stream has a rate, so there is no steady load.")
    series: list[Series] = []
    end, y = 0.0, Axis.of_rows([("Load", percent(scenario.load))])
    for index, stream in enumerate(scenario.streams):
        tip = f"{stream.name}\n{percent(stream.load)} of the NPU's time"
        bars = [bar(0, end, end := end + stream.load, tip)] if stream.load else []
        label = shorten(stream.name, 28) if len(scenario.streams) <= MOST_ROWS else ""
        series.append(Boxes(label, colours.nth(index), bars, edge=colours.WHITE))
    x = Axis.linear("Share of the NPU's time", [1, end]).in_units({"%": 0.01})
    return Chart(x, y, [*series, upright("all of the time", colours.BLACK, 1, y)])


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
        x.in_units({"ms": TIME_UNITS["ms"]}, some if len(shown) < len(scenario.streams) else ""),
        Axis.of_rows(map(_latency_row, shown)),
        [
            Boxes("5% to 95%", colours.SKY, middles),
            Boxes("least to most", colours.BLUE, wholes),
            Points("median", colours.BLUE, medians),
            Points("99%", colours.BLACK, tails, "ring"),
            Points("deadline", colours.RED, deadlines, "tick"),
        ],
    )


def failures(stream: StreamOutcome, late: int) -> str:
    """Requests that never completed have no latency, and would otherwise go unseen."""
    counts = {"late": late, "lost": stream.cancelled + stream.dropped}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _latency_row(stream: StreamOutcome) -> tuple[str, str]:
    if stream.tokens:
        return f"{stream.name}, first token", failures(stream, stream.tokens.late_first)
    return stream.name, failures(stream, stream.missed)


def _tightness(stream: StreamOutcome) -> tuple[int, float]:
    used = (stream.latency_s.max or 0) / stream.deadline_s if stream.deadline_s else 0
    return stream.missed + stream.cancelled + stream.dropped, used
