"""A sweep's points in words, for its table and its charts."""

from collections.abc import Mapping

from trinity_sim.document.table import Judged
from trinity_sim.document.words import at_most, percent
from trinity_sim.results.sweep import Sweep, SweepPoint


def goal(sweep: Sweep) -> str:
    """Empty, if the sweep has no demand."""
    if target := sweep.target_fps or sweep.target_tokens:
        return f"{target:g} {'tokens' if sweep.generates else 'frames'} a second"
    return "every deadline" if any(p.meets_target is not None for p in sweep.points) else ""


def outcome(point: SweepPoint) -> Judged:
    """In a few words, with every reason for a failure."""
    if point.error:
        return Judged("cannot run", "fail")
    if point.passed:
        return Judged("passes", point.standing)
    if point.standing == "doubtful":
        return Judged("doubtful", point.standing)
    if point.meets_target:
        return Judged("meets it")
    is_slow = bool(point.missed) or (point.headroom or 0) < 0
    reasons = {
        "overloaded": point.overloaded,
        "too slow": is_slow and not point.overloaded,
        # An overloaded design's queues grow until they fill any pool.
        "over the pool": not point.fits_pool and not point.overloaded,
        "a lower bound": point.lower_bound,
    }
    said = ", ".join(reason for reason, holds in reasons.items() if holds)
    if not said and point.standing == "fail":
        said = "a deadline is untested"
    return Judged(said, point.standing)


def role(sweep: Sweep) -> str:
    """Of the verdict's design."""
    if sweep.recommended is not None:
        return "recommended"
    return "likeliest" if sweep.verdict and sweep.verdict.met else "closest"


def is_chosen(sweep: Sweep, point: SweepPoint) -> bool:
    return sweep.verdict is not None and point.settings == sweep.verdict.settings


def settings(sweep: Sweep, point: SweepPoint) -> str:
    """As they can be pasted after `--set`."""
    return assignments(point.labels) or sweep.hardware


def assignments(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={as_typed(key, text)}" for key, text in labels.items())


def as_typed(key: str, label: str) -> str:
    return label if key == "hardware" else label.replace(" ", "")


def headroom(share: float | None, is_lower_bound: bool) -> str | None:
    if share is None:
        return None
    return at_most(is_lower_bound) + (f"-{percent(-share)}" if share < 0 else percent(share))
