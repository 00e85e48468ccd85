"""Ranges and odds as every kind of report words them."""

from collections.abc import Callable
from typing import Literal

from trinity_sim.report import words
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.run import Totals

Standing = Literal["pass", "doubtful", "fail"]

SURE = 0.9  # A pass that is less likely is doubtful, whatever confidence was asked for.


def standing(passes: bool, probability: float | None, confidence: float | None = None) -> Standing:
    """`passes` is the verdict with the figures as they are."""
    if not passes:
        return "fail"
    return (
        "doubtful"
        if probability is not None and probability < max(SURE, confidence or 0)
        else "pass"
    )


def chance(probability: float) -> str:
    """The draws are too few to tell the last percent."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def span(bounds: Range, written: Callable[[float], str] = words.duration) -> str:
    return f"{written(bounds.low)} to {written(bounds.high)}"


def aside(bounds: Range | None, written: Callable[[float], str] = words.duration) -> str:
    return f" (80% range: {span(bounds, written)})" if bounds else ""


def with_range(
    value: float, bounds: Range | None, written: Callable[[float], str] = words.duration
) -> str:
    return written(value) + aside(bounds, written)


def latency(totals: Totals) -> str:
    """A lower bound has no upper end, so its range is only that of the bound."""
    if totals.lower_bound and totals.latency_range_s:
        bound = words.duration(totals.latency_s)
        return f"{bound} (80% range of that bound: {span(totals.latency_range_s)})"
    return with_range(totals.latency_s, totals.latency_range_s)


def unknowns(uncertainty: Uncertainty) -> list[str]:
    """A sentence for each."""
    return [
        f"{each.key} ({each.range}) makes {each.share:.0%} of the doubt. {each.measurement}"
        for each in uncertainty.unknowns
    ]
