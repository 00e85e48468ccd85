"""A sweep of several models on a few designs, as a table with a column for each design."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Note, Section
from trinity_sim.document.table import Column, Judged, Table
from trinity_sim.document.words import duration, number, optional
from trinity_sim.report import verdict
from trinity_sim.report.points import as_typed, assignments, outcome, role
from trinity_sim.results.ranges import Range
from trinity_sim.results.sweep import ChipColumn, Sweep, SweepPoint


class _Row(NamedTuple):
    label: str
    cells: Sequence[str | Judged | None]


def section(sweep: Sweep, errors: dict[str, int]) -> Section:
    """`errors` number the reasons why points cannot run."""
    rows = [*_model_rows(sweep, errors), *_summary_rows(sweep)]
    shown = [row for row in rows if any(row.cells)]

    def cell(index: int) -> Callable[[_Row], str | Judged | None]:
        return lambda row: row.cells[index]

    columns: list[Column[_Row]] = [Column("model", lambda row: row.label, "name")]
    for index, chip in enumerate(sweep.chips):
        heading = ", ".join(as_typed(*setting) for setting in chip.labels.items())
        columns.append(Column(heading or sweep.hardware, cell(index), "text"))
    what = "Tokens a second" if sweep.generates else "Latency"
    if any(point.missed is not None for point in sweep.points):
        what = "The slowest request"
    if any(point.latency_range_s for point in sweep.points):
        what += ", with its 80% range"
    if sweep.varied.keys() - {"hardware"}:
        what += f". The headings give {', '.join(sweep.varied)}"
    blocks: list[Block] = [Note(f"{what}."), Table(shown, columns, continues=True)]
    return Section("Models by chips", blocks)


def fastest(sweep: Sweep) -> str:
    """A sentence, or nothing if the chips cannot be ranked."""
    chips = [chip for chip in sweep.chips if chip.geometric_mean_latency_s]
    if len(chips) < 2 or any(point.lower_bound for point in sweep.points):
        return ""
    best = min(
        chips, key=lambda c: (-(c.geometric_mean_tokens_per_s or 0), c.geometric_mean_latency_s)
    )
    return f"{assignments(best.labels)} has the best geometric mean, at the single time. "


def _model_rows(sweep: Sweep, errors: dict[str, int]) -> Iterator[_Row]:
    def cell(point: SweepPoint) -> str | Judged | None:
        if point.error:
            return Judged(f"cannot run ({errors[point.error]})", "fail")
        if point.tokens_per_s:
            text = words.at_most(point.lower_bound) + number(point.tokens_per_s)
            span = _span(point.tokens_per_s, point.tokens_per_s_range, number)
        else:
            text = words.at_least(point.lower_bound) + (optional(duration, point.latency_s) or "")
            span = _span(point.latency_s, point.latency_range_s, duration)
        text += span
        if point.standing == "fail":
            return Judged(f"{text}, {outcome(point).text}", "fail")
        return text if point.fits_pool else f"{text}, over the pool"

    for model in sweep.models:
        yield _Row(model, [cell(point) for point in sweep.points if point.model == model])


def _span(single: float | None, bounds: Range | None, write: Callable[[float], str]) -> str:
    """Shorter than `verdict.span`, so that the chips stay side by side."""
    if single is None or not bounds:
        return ""
    outside = "" if verdict.is_within(single, bounds, write) else "outside "
    return f" ({outside}{verdict.ends(bounds, write)})"


def _summary_rows(sweep: Sweep) -> Iterator[_Row]:
    chips = sweep.chips
    is_bound = any(point.lower_bound for point in sweep.points)

    def mean(chip: ChipColumn) -> str | None:
        if tokens_per_s := chip.geometric_mean_tokens_per_s:
            return words.at_most(is_bound) + number(tokens_per_s)
        latency = optional(duration, chip.geometric_mean_latency_s)
        return latency and words.at_least(is_bound) + latency

    def result(chip: ChipColumn) -> Judged | None:
        if not chip.standing:
            return None
        said = {"pass": "passes", "doubtful": "doubtful", "fail": "fails"}[chip.standing]
        if sweep.verdict and chip.settings == sweep.verdict.settings:
            said = role(sweep) if chip.passed else f"{said}, {role(sweep)}"
        return Judged(said, chip.standing)

    def chance(chip: ChipColumn) -> str | None:
        return optional(lambda p: words.chance(p, sweep.confidence), chip.pass_probability)

    yield _Row("geometric mean", list(map(mean, chips)))
    yield _Row("area", [optional(lambda mm2: f"{number(mm2)} mm2", c.area_mm2) for c in chips])
    yield _Row("chance for all", list(map(chance, chips)))
    yield _Row("result", list(map(result, chips)))
