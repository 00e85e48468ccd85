"""A sweep's designs against their area. Shapes tell passes from failures, and colours help."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from trinity_sim.document import colours
from trinity_sim.document.axes import Axis
from trinity_sim.document.chart import Blank, Chart, Lines, Point, Points, Series, Shape, level
from trinity_sim.document.words import chance, duration, number, shorten
from trinity_sim.report.points import headroom, is_chosen, outcome, role, settings
from trinity_sim.results.sweep import Sweep, SweepPoint

_Height = Callable[[SweepPoint], float | None]
_LOOKS: dict[str, tuple[str, str, Shape]] = {
    "fail": ("fails", colours.RED, "cross"),
    "unknown": ("meets it, chance unknown", colours.BLUE, "ring"),
    "doubtful": ("doubtful", colours.ORANGE, "triangle"),
    "pass": ("passes", colours.GREEN, "dot"),
    "behind": ("off the front", colours.GREY, "ring"),
    "front": ("on the Pareto front", colours.BLUE, "dot"),
}


def pareto(sweep: Sweep) -> Chart | Blank:
    if not all(point.speed for point in sweep.points if point.latency_s):
        return _chart(sweep, "Latency (ms)", lambda p: (p.latency_s or 0) * 1e3, best=min)
    label = f"{'Tokens' if sweep.generates else 'Frames'} a second"
    target = sweep.target_fps or sweep.target_tokens
    return _chart(sweep, label, lambda point: point.speed, best=max, target=target)


def margins(sweep: Sweep) -> Chart | Blank:
    """For scenarios, whose latency flatters a design that drops requests."""
    if not any(map(_margin, sweep.points)):
        return pareto(sweep)
    return _chart(sweep, "Times slower that it may be (1 + headroom)", _margin, best=max, target=1)


def watts(sweep: Sweep) -> Chart | Blank:
    return _chart(sweep, "Power (W)", lambda point: point.power_w)


def _margin(point: SweepPoint) -> float | None:
    return None if point.headroom is None else 1 + point.headroom


def _chart(
    sweep: Sweep,
    label: str,
    height: _Height,
    best: Callable[[float, float], float] | None = None,
    target: float | None = None,
) -> Chart | Blank:
    placed = [
        (point, Point(point.area_mm2, value, _tip(sweep, point)))
        for point in sorted(sweep.points, key=lambda point: point.area_mm2 or 0)
        if point.area_mm2 and (value := height(point))
    ]
    if not placed:
        return Blank("No design runs a model.")
    targets = [target] if target else []
    x = Axis.log("Area (mm\u00b2)", (mark.x for _, mark in placed), room=1.1)
    heights = [*targets, *(mark.y for _, mark in placed)]
    y = Axis.log(label, heights, room=1.25) if best else Axis.linear(label, heights, room=1.1)
    series: list[Series] = [level("target", colours.BLACK, x, each) for each in targets]
    for index, model in enumerate(sweep.models):
        own = [(point, mark) for point, mark in placed if point.model == model]
        name, colour = (shorten(model, 24), colours.nth(index)) if sweep.models[1:] else ("", "")
        if best and own:
            steps = _steps([mark for _, mark in own], best)
            series.append(Lines("", colour or colours.GREY, [steps]))
        series += _by_look(own, name, colour)
    chosen = [mark for point, mark in placed if is_chosen(sweep, point)]
    return Chart(x, y, [*series, Points(role(sweep), colours.BLACK, chosen, "halo")])


def _by_look(
    placed: Sequence[tuple[SweepPoint, Point]], model: str, colour: str
) -> Iterator[Points]:
    def look(point: SweepPoint) -> str:
        if point.meets_target is None:
            return "front" if point.pareto else "behind"
        return point.standing or "unknown"

    for key, (label, own_colour, shape) in _LOOKS.items():
        marks = [mark for point, mark in placed if look(point) == key]
        yield Points(f"{model}: {label}" if model else label, colour or own_colour, marks, shape)


def _steps(
    marks: Sequence[Point], best: Callable[[float, float], float]
) -> list[tuple[float, float]]:
    """The best up to each area."""
    steps = [(marks[0].x, marks[0].y)]
    for mark, y in zip(marks, itertools.accumulate((m.y for m in marks), best), strict=True):
        if y != steps[-1][1]:
            steps += [(mark.x, steps[-1][1]), (mark.x, y)]
    return [*steps, (marks[-1].x, steps[-1][1])]


def _tip(sweep: Sweep, point: SweepPoint) -> str:
    costs = [f"{number(point.area_mm2 or 0)} mm2"]
    if point.power_w:
        costs.append(f"{number(point.power_w)} W")
    if point.speed:
        costs.append(f"{number(point.speed)} {'frames' if point.fps else 'tokens'} a second")
    elif point.latency_s:
        costs.append(f"slowest request {duration(point.latency_s)}")
    judged = [outcome(point).text]
    if spare := headroom(point.headroom, point.lower_bound):
        judged.append(f"headroom {spare}")
    if point.pass_probability is not None:
        judged.append(f"chance {chance(point.pass_probability, sweep.confidence)}")
    model = f"{point.model}: " if sweep.models[1:] else ""
    lines = (model + settings(sweep, point), ", ".join(costs), ", ".join(filter(None, judged)))
    return "\n".join(filter(None, lines))
