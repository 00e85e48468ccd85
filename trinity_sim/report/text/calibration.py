"""`calibrate` in the terminal."""

from trinity_sim.report import words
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
    figures = ([f.key, f.text, f.in_folds, f.before, f.range] for f in result.figures)
    cases = (
        [
            words.shorten(case.name, 60),
            f"{case.error:+.1%}",
            "" if case.cross_validated_error is None else f"{case.cross_validated_error:+.1%}",
        ]
        for case in result.cases[:_WORST_CASES]
    )
    return sections(
        paragraph(f"Mean absolute error of {result.hardware.name} on {result.measurements}"),
        facts(errors),
        table(["figure", "fitted", "in the folds", "before", "range"], figures),
        table(["worst cases", ">fitted", ">cross-validated"], cases),
        paragraph(f"Wrote {output}; pass it as --hardware. {result.assumption}"),
    )
