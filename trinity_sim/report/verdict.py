"""A verdict and its uncertainty, as every report shows them. Nothing here decides one."""

from collections.abc import Callable, Iterator

from trinity_sim.diagnostics import listed
from trinity_sim.document import words
from trinity_sim.document.blocks import Block, Lead, Metric, Note, Section
from trinity_sim.document.levels import FULL
from trinity_sim.document.table import Column, Table
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Verdict


def lead(verdict: Verdict, why_it_passes: str) -> Iterator[Lead]:
    """Nothing, without a demand."""
    if not verdict.standing:
        return
    reasons = " ".join(verdict.failures) or why_it_passes + proviso(verdict)
    if verdict.standing == "doubtful":
        reasons = f"It holds at the single time. {reasons}"
    yield Lead(reasons, verdict.standing.capitalize(), verdict.standing)


def proviso(verdict: Verdict) -> str:
    """It starts with a space, to follow the verdict's sentence."""
    if verdict.passed and verdict.pass_probability is None:
        return " Its chance was not worked out, so this holds only if the assumed parameters do."
    return ""


def chance(verdict: Verdict, uncertainty: Uncertainty | None) -> Iterator[Metric]:
    if verdict.pass_probability is None:
        return
    remarks = [f"{confidence(verdict.confidence)} is needed"] if verdict.confidence else []
    if uncertainty and uncertainty.as_designed:
        remarks.append("as designed")
    if uncertainty and uncertainty.held_fixed:
        remarks.append(f"held fixed: {listed(uncertainty.held_fixed)}")
    value = words.chance(verdict.pass_probability, verdict.confidence)
    yield Metric("Chance", f"{value} to pass", "; ".join(remarks), tone=verdict.standing)


def confidence(share: float) -> str:
    return f"{100 * share:.10g}%"


def span(
    single: float | None, bounds: Range | None, write: Callable[[float], str] = words.duration
) -> str:
    """The single value is that of one chip, which need not be among the middle 80%."""
    if single is None or not bounds:
        return ""
    remark = "" if is_within(single, bounds, write) else f", so {write(single)} is unlikely"
    return ends(bounds, write) + remark


def ends(bounds: Range | None, write: Callable[[float], str] = words.duration) -> str:
    return f"{write(bounds.low)} to {write(bounds.high)}" if bounds else ""


def is_within(single: float, bounds: Range, write: Callable[[float], str]) -> bool:
    """As far as a reader can see."""
    low, high = bounds.low, bounds.high
    return low <= single <= high or write(single) in (write(low), write(high))


def uncertainty_section(uncertainty: Uncertainty | None, *more: Block) -> Iterator[Section]:
    if not uncertainty:
        return
    unknowns, explanation = uncertainty.unknowns, uncertainty.explanation
    if unknowns:
        largest = ", ".join(f"{each.key} ({each.share:.0%})" for each in unknowns)
        explanation += f" The largest unknowns: {largest}."
    table = Table(
        unknowns,
        [
            Column("unknown", lambda each: each.key, "name"),
            Column("could be", lambda each: each.range, "text"),
            Column("share of the variance", lambda each: f"{each.share:.0%}"),
            Column("what would settle it", lambda each: each.measurement, "prose"),
        ],
        level=FULL,
    )
    blocks = [Note(explanation), *more, table]
    if unknowns:
        blocks.append(Note("--measurements FILE writes these as a form to fill in.", FULL))
    if uncertainty.held_fixed:
        blocks.append(Note(f"Held fixed: {', '.join(uncertainty.held_fixed)}.", FULL))
    yield Section("Uncertainty", blocks)
