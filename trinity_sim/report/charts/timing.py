"""Where a run's time goes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from trinity_sim.document import colours
from trinity_sim.document.axes import TIME_UNITS, Axis
from trinity_sim.document.chart import MOST_ROWS, Blank, Boxes, Chart, bar
from trinity_sim.document.words import duration, percent
from trinity_sim.results.run import LayerTiming, Run

_CAUSE_COLOURS = {
    "useful MACs": colours.BLUE,
    "channel padding": colours.ORANGE,
    "depthwise mapping": colours.YELLOW,
    "other compute": colours.SKY,
    "waiting for input": colours.GREEN,
    "waiting for output": colours.PINK,
    "overheads": colours.GREY,
    "on the host": colours.RED,
}


def layer_time(run: Run) -> Chart | Blank:
    return _by_cause(run, [(layer.name, [layer]) for layer in run.layers], "layers")


def operator_time(run: Run) -> Chart | Blank:
    return _by_cause(run, list(by_operator(run).items()), "kinds")


def by_operator(run: Run) -> dict[str, list[LayerTiming]]:
    """The layers that take time, by operator and unit."""
    kinds: dict[str, list[LayerTiming]] = {}
    for layer in run.layers:
        if layer.cycles:
            kinds.setdefault(f"{layer.op} ({layer.unit})", []).append(layer)
    return kinds


def cycles_by_cause(layers: Sequence[LayerTiming]) -> Counter[str]:
    causes: Counter[str] = Counter()
    for layer in layers:
        causes.update(_causes(layer))
    return causes


def _causes(layer: LayerTiming) -> Mapping[str, int]:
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
        "overheads": stalls["issue"],
    }


def _by_cause(
    run: Run, parts: Sequence[tuple[str, Sequence[LayerTiming]]], noun: str
) -> Chart | Blank:
    costs = [(sum(layer.cycles for layer in layers), name, layers) for name, layers in parts]
    shown = sorted((cost for cost in costs if cost[0]), key=lambda cost: -cost[0])[:MOST_ROWS]
    if not shown:
        return Blank("No layer takes time.")
    clock_hz, whole = run.hardware.number("clock"), run.totals.cycles
    causes, ends_s = [cycles_by_cause(layers) for *_, layers in shown], [0.0] * len(shown)
    series = []
    for cause, colour in _CAUSE_COLOURS.items():
        bars = []
        for row, (cycles, name, _) in enumerate(shown):
            if time_s := causes[row][cause] / clock_hz:
                tip = f"{name}\n{cause}: {duration(time_s)} of {duration(cycles / clock_hz)}"
                bars.append(bar(row, ends_s[row], ends_s[row] + time_s, tip))
                ends_s[row] += time_s
        series.append(Boxes(cause, colour, bars))
    share = percent(sum(cycles for cycles, *_ in shown), whole)
    some = f", the costliest {len(shown)} of {len(parts):,} {noun}, with {share} of the time"
    return Chart(
        Axis.linear("Time", ends_s).in_units(TIME_UNITS, some if len(parts) > len(shown) else ""),
        Axis.of_rows((name, percent(cycles, whole)) for cycles, name, _ in shown),
        series,
    )
