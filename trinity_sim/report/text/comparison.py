"""`compare` in the terminal."""

from trinity_sim.report import odds, words
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.results.comparison import Comparison


def comparison_text(result: Comparison) -> str:
    summary = [
        (
            "Error",
            f"{result.mean_absolute_error:.1%} mean absolute, "
            f"{result.median_absolute_error:.1%} median absolute",
        ),
        ("Bias", f"{result.mean_error:+.1%}; below zero, predictions are too fast"),
        ("Baseline", f"{result.baseline_error:.1%} mean absolute error for MACs / peak"),
    ]
    if result.share_in_range is not None:
        summary.append(
            ("Ranges", f"{result.share_in_range:.0%} of the times are in their 80% range")
        )
    if note := suspects_note(result):
        summary.append(("Suspects", note))
    return sections(
        paragraph(f"{result.measurements} on {result.hardware.title}, the worst cases first"),
        facts(summary),
        table(case_headings(result), case_rows(result, 30)),
        paragraph(result.assumption),
    )


def suspects_note(result: Comparison) -> str:
    if result.error_with_suspects is None:
        return ""
    return (
        f"{sum(case.suspect for case in result.cases)} of {len(result.cases)} cases are left out; "
        f"with them the mean absolute error is {result.error_with_suspects:.1%}"
    )


def case_name(name: str, suspect: bool, width: int) -> str:
    mark = " (suspect)" * suspect
    return words.shorten(name, width - len(mark)) + mark


def case_headings(result: Comparison) -> list[str]:
    ranges = [">80% range"] * any(case.predicted_range_s for case in result.cases)
    return ["case", ">measured", ">predicted", *ranges, ">error", "bound by"]


def case_rows(result: Comparison, name_width: int) -> list[list[str]]:
    return [
        [
            case_name(case.name, case.suspect, name_width),
            words.duration(case.measured_latency_s),
            words.duration(case.predicted_latency_s),
            *([odds.span(case.predicted_range_s)] if case.predicted_range_s else []),
            f"{case.error:+.1%}",
            words.BOUNDS[case.bound],
        ]
        for case in result.cases
    ]
