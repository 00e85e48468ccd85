"""Advice in words."""

from collections.abc import Callable

from trinity_sim.report.text.layout import paragraph
from trinity_sim.report.words import duration, percent, size
from trinity_sim.results.advice import Advice, Advised, AdvisedRun
from trinity_sim.results.footprint import Footprint

_METHOD = "Each change was simulated on its own, so the savings do not add up."
_LEAST_SHOWN = 0.005


def advice_text(result: Footprint) -> str:
    """Nothing, for a result without advice."""
    if not isinstance(result, Advised):
        return ""
    lines = [paragraph(f"What to change. {introduction(result)}")]
    for rank, item in enumerate(result.advice, 1):
        lines.append(paragraph(f"{item.change} {saving(item, result)}", f"{rank:>2}. "))
        lines.append(paragraph(item.reason, "    "))
    return "\n".join(lines)


def introduction(result: Advised) -> str:
    is_timed = isinstance(result, AdvisedRun)
    if result.has_only_ports:
        return "Advice needs the model itself, not only its metadata."
    if not result.advice:
        return f"Nothing that was tried saves 1% of the {'time or the ' * is_timed}memory."
    return _METHOD if is_timed else f"{_METHOD} {result.hardware.assumption}"


def saving(advice: Advice, result: Advised) -> str:
    """As in "Saves 3 MiB (40%), but costs 1 ms (5.0%)."."""
    effects: list[tuple[Callable[[float], str], float, float]] = [
        (duration, advice.saved_latency_s, advice.latency_share),
        (size, advice.saved_bytes, advice.memory_share),
    ]
    saved, lost = (
        " and ".join(
            f"{write(abs(amount))} ({percent(abs(share))})"
            for write, amount, share in effects
            if sign * share >= _LEAST_SHOWN
        )
        for sign in (1, -1)
    )
    area = f", for {percent(advice.area_share)} more area" * (advice.area_share >= _LEAST_SHOWN)
    was_met = isinstance(result, AdvisedRun) and result.totals.latency_s <= (result.allowed_s or 0)
    verdicts = {
        None: "",
        True: " That meets the target." * (not was_met),
        False: " That misses the target.",
    }
    return (
        f"Saves {saved}{f', but costs {lost}' * bool(lost)}{area}.{verdicts[advice.meets_target]}"
    )
