"""`sweep` in the terminal: the design to choose, then every point."""

import math
from collections.abc import Iterator, Mapping, Sequence

from trinity_sim.report import words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.report.words import BOUNDS, duration, percent, size
from trinity_sim.results.sweep import Robustness, Sweep, SweepPoint, Verdict

_ROWS_SHOWN = 32  # For each model.
_KEY_COLUMNS = 4  # More keys than this share one column.


def sweep_text(sweep: Sweep, *, all_points: bool = False) -> str:
    return sections(
        paragraph(title(sweep)),
        facts(verdict_facts(sweep)) if has_target(sweep) else "",
        *(_model_table(sweep, model, all_points) for model in sweep.models),
        "\n".join(map(paragraph, (legend(sweep), sweep.assumption, sweep.caveat))),
    )


def title(sweep: Sweep) -> str:
    designs = len(sweep.points) // len(sweep.models)
    return (
        f"{', '.join(sweep.models)} on {designs:,} design{'s' * (designs > 1)} "
        f"based on {sweep.hardware}"
    )


def verdict_facts(sweep: Sweep) -> Iterator[tuple[str, str]]:
    """For a sweep that has a target."""
    target, items = (
        sweep.target_fps or sweep.target_tokens,
        "tokens" if sweep.generates else "frames",
    )
    goal = f"{target:g} {items} a second" if target else "every deadline"
    if not (verdict := sweep.verdict):
        yield "Recommended", f"none: no design can run all that was given, so none meets {goal}"
        return
    design = f"{_design(verdict.labels) or sweep.hardware} ({words.number(verdict.area_mm2)} mm2)"
    if verdict.met:
        yield "Recommended", f"{design}: the smallest design that meets {goal} and fits its pool"
    else:
        yield "Recommended", f"none: no design meets {goal} within its pool"
        yield "Closest", design
    points = [point for point in sweep.points if point.settings == verdict.settings]
    yield "Headroom", "; ".join(map(_standing, points))
    if verdict.bound:
        on_model = f", on {verdict.limiting_model}" if len(points) > 1 else ""
        yield "Bound by", BOUNDS[verdict.bound] + on_model
    if verdict.robustness:
        yield "Ranges", _robustness(verdict, verdict.robustness)
    if verdict.summed_load is not None:
        yield "Load", _load(verdict, verdict.summed_load, len(points))


def has_target(sweep: Sweep) -> bool:
    return any(point.meets_target is not None for point in sweep.points)


def _design(labels: Mapping[str, str]) -> str:
    """As it can be pasted after `--set`."""
    return ", ".join(
        f"{key}={text if key == 'hardware' else text.replace(' ', '')}"
        for key, text in labels.items()
    )


def _margin(headroom: float) -> str:
    return f"{percent(headroom)} to spare" if headroom >= 0 else f"{percent(-headroom)} short"


def _standing(point: SweepPoint) -> str:
    parts = []
    if point.headroom is not None:
        items = "frames" if point.fps else "tokens"
        at = f"{words.number(point.speed)} {items} a second" if point.speed else "its tightest"
        parts.append(f"{_margin(point.headroom)} at {at}")
    if point.missed:
        parts.append(f"{point.missed:,} requests late or lost")
    if point.overloaded:
        parts.append("overloaded")
    elif not point.fits_pool:
        parts.append(f"{size(point.dram_footprint_bytes or 0)} is over the pool")
    if point.lower_bound:
        parts.append("but its time is only a lower bound, which cannot pass")
    return f"{point.model}: {', '.join(parts) or 'no deadline was tested'}"


def _robustness(verdict: Verdict, found: Robustness) -> str:
    end = f"at the {'slow' if verdict.met else 'fast'} end of the assumed figures' ranges"
    meets_there = found.survives == verdict.met
    if found.error:
        outcome = f"cannot run: {found.error}"
    elif found.headroom is not None and (found.headroom >= 0) == meets_there:
        outcome = f"{'has' if meets_there else 'falls'} {_margin(found.headroom)}"
    elif meets_there:
        outcome = "passes"
    else:
        outcome = "fails" if found.headroom is None else "loses requests or exceeds the pool"
    stands = "survives" if found.survives else "does NOT survive"
    return f"the verdict {stands}: {end}, {found.model} {outcome}"


def _load(verdict: Verdict, load: float, models: int) -> str:
    if models == 1:
        return f"{percent(load)} of one device's time, with the model tested alone"
    too_much = ", which is more than it has" if load > 1 else ""
    return (
        f"each model was tested alone. Their summed load is {percent(load)} of one device's "
        f"time{too_much}, and they take {size(verdict.summed_footprint_bytes)} of DRAM. Sweep a "
        "scenario to test them together."
    )


def legend(sweep: Sweep) -> str:
    chosen = ""
    if sweep.verdict:
        chosen = f" > is the {'recommended' if sweep.verdict.met else 'closest'} design."
    scenario = " A scenario shows its slowest request and its whole energy."
    is_scenario = any(point.missed is not None for point in sweep.points)
    costs = "both times, a reply's energy" if sweep.generates else "latency, energy"
    return f"* is on the Pareto front of {costs} and area.{chosen}{scenario * is_scenario}"


def _model_table(sweep: Sweep, model: str, all_points: bool) -> str:
    points = [point for point in sweep.points if point.model == model]
    shown = points if all_points else _most_telling(points, sweep.verdict)
    reasons = list(dict.fromkeys(point.error for point in shown if point.error))
    is_scenario = any(point.missed is not None for point in points)
    headings = [
        "",
        *_key_headings(list(sweep.varied)),
        *cost_headings(sweep, ">missed" if is_scenario else ">fps"),
        "result" if has_target(sweep) else "bound by",
    ]
    lines = [paragraph(model)] if len(sweep.models) > 1 else []
    lines.append(table(headings, (_row(point, sweep.verdict, reasons) for point in shown)))
    lines += [paragraph(reason, f"({number}) ") for number, reason in enumerate(reasons, 1)]
    if len(shown) < len(points):
        failed = sum(1 for point in points if point.error)
        lines.append(
            f"{len(shown)} of {len(points):,} points, the front first; --all shows all."
            + f" {failed:,} cannot run." * bool(failed)
        )
    return "\n".join(lines)


def _most_telling(points: Sequence[SweepPoint], verdict: Verdict | None) -> list[SweepPoint]:
    def rank(index: int) -> tuple[bool, bool, float]:
        point = points[index]
        area_mm2 = math.inf if point.error else point.area_mm2 or 0
        return not _is_chosen(point, verdict), not point.pareto, area_mm2

    return [points[index] for index in sorted(sorted(range(len(points)), key=rank)[:_ROWS_SHOWN])]


def _is_chosen(point: SweepPoint, verdict: Verdict | None) -> bool:
    return verdict is not None and point.settings == verdict.settings


def _key_headings(keys: Sequence[str]) -> list[str]:
    if len(keys) > _KEY_COLUMNS:
        return [", ".join(keys)]
    short = [key.rpartition(".")[2] for key in keys]
    is_clear = len({*short, "latency"}) > len(keys)
    return short if len(keys) > 2 and is_clear else list(keys)


def _row(point: SweepPoint, verdict: Verdict | None, reasons: Sequence[str]) -> list[str]:
    labels = list(point.labels.values())
    pace = speed_cell(point) if point.missed is None else f"{point.missed:,}"
    return [
        marks(point, verdict),
        *([", ".join(labels)] if len(labels) > _KEY_COLUMNS else labels),
        *cost_cells(point, pace),
        f"cannot run ({reasons.index(point.error) + 1})" if point.error else remark(point),
    ]


def marks(point: SweepPoint, verdict: Verdict | None) -> str:
    """As the legend explains them."""
    return ">" * _is_chosen(point, verdict) + "*" * point.pareto


def speed_cell(point: SweepPoint) -> str:
    return words.number(point.speed) if point.speed else ""


def cost_headings(sweep: Sweep, pace: str) -> list[str]:
    times = [">first token", ">tokens/s"] if sweep.generates else [">latency", pace]
    return [*times, ">energy", ">mm2", ">DRAM"]


def cost_cells(point: SweepPoint, pace: str) -> list[str]:
    return [
        duration(point.latency_s) if point.latency_s else "",
        pace,
        words.energy(point.energy_j) if point.energy_j else "",
        words.number(point.area_mm2) if point.area_mm2 else "",
        size(point.dram_footprint_bytes) if point.dram_footprint_bytes else "",
    ]


def remark(point: SweepPoint) -> str:
    if point.overloaded:
        return "overloaded"
    if not point.fits_pool:
        return "over the pool"
    if point.lower_bound:
        return "a lower bound"
    if point.meets_target is None:
        return BOUNDS[point.bound or "none"]
    if point.meets_target:
        return "meets"
    is_untested = point.missed == 0 and point.headroom is None
    return "a deadline is untested" if is_untested else "too slow"
