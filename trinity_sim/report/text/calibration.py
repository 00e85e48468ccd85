"""`calibrate` in the terminal."""

from trinity_sim.report.text.comparison import case_name
from trinity_sim.report.text.layout import facts, paragraph, sections, table
from trinity_sim.results.calibration import Calibration

_WORST_CASES = 5


def calibration_text(result: Calibration, output: str) -> str:
    expected = "none: it takes two cases or more"
    if result.cross_validated_error is not None:
        expected = (
            f"{result.cross_validated_error:.1%} in {result.folds} folds; expect this on new cases"
        )
    errors = [
        ("Cross-validated", expected),
        ("Fitted", f"{result.fitted_error:.1%}"),
        ("Before", f"{result.error_before:.1%}"),
        ("MACs / peak", f"{result.baseline_error:.1%}"),
    ]
    if result.fitted_error_with_suspects is not None:
        unseen = result.cross_validated_error_with_suspects
        both = f"{unseen:.1%} cross-validated, " if unseen is not None else ""
        errors.append(("With suspects", f"{both}{result.fitted_error_with_suspects:.1%} fitted"))
    reasons = [(figure.key, figure.reason) for figure in result.figures if figure.reason]
    figures = ([f.key, f.text, f.in_folds, f.before, f.range] for f in result.figures)
    cases = (
        [
            case_name(case.name, case.suspect, 60),
            f"{case.error:+.1%}",
            "" if case.cross_validated_error is None else f"{case.cross_validated_error:+.1%}",
        ]
        for case in result.cases[:_WORST_CASES]
    )
    return sections(
        paragraph(f"Mean absolute error of {result.hardware.name} on {result.measurements}"),
        facts(errors),
        table(["figure", "fitted", "in the folds", "before", "range"], figures),
        facts(reasons) if reasons else "",
        table(["worst cases", ">fitted", ">cross-validated"], cases),
        paragraph(f"Wrote {output}; pass it as --hardware. {result.assumption}"),
    )
