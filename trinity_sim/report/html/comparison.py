"""The page of `compare`."""

from functools import partial
from pathlib import PurePath

from trinity_sim.report.html.parts import NAME_WIDTH, OPEN_ROWS, Card, Page, Rows, Section
from trinity_sim.report.plots import trust
from trinity_sim.report.text import comparison as text
from trinity_sim.results.comparison import Comparison


def comparison_page(result: Comparison) -> Page:
    cases = text.case_rows(result, NAME_WIDTH)
    suspects = text.suspects_note(result)
    return Page(
        f"{PurePath(result.measurements).name} on {result.hardware.title}",
        f"Predictions are off by {result.mean_absolute_error:.1%} on average.",
        cards=[
            Card("Mean error", f"{result.mean_absolute_error:.1%}", f"cases: {len(cases):,}"),
            Card("Median error", f"{result.median_absolute_error:.1%}", "absolute, as the mean"),
            Card("Bias", f"{result.mean_error:+.1%}", "below zero is too fast"),
            Card("Baseline", f"{result.baseline_error:.1%}", "mean error of MACs / peak"),
            *_range_cards(result),
        ],
        notes=[*[f"Suspects: {suspects}."] * bool(suspects), result.assumption],
        warnings=result.warnings,
        sections=[
            Section(
                "Predicted against measured",
                "Cases below the line are predicted too fast. The table has the worst first.",
                [partial(trust.predicted_against_measured, result)],
                [
                    Rows(
                        text.case_headings(result),
                        cases,
                        folded_as="Every case" * (len(cases) > OPEN_ROWS),
                    )
                ],
            )
        ],
        hardware=[result.hardware],
        models=result.models,
        sources=[("Measurements", f"{result.measurements}, SHA-256 {result.sha256}")],
    )


def _range_cards(result: Comparison) -> list[Card]:
    if result.share_in_range is None:
        return []
    return [Card("In range", f"{result.share_in_range:.0%}", "of the times, in their 80% range")]
