"""`calibrate`: fits hardware figures to measurements, and cross-validates the fit."""

import math
import os
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trinity_sim.arguments import public
from trinity_sim.errors import HardwareError, TrinitySimError
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    FIGURES,
    Hardware,
    HardwareSource,
    Provenance,
    load_hardware,
    to_toml,
)
from trinity_sim.planning.comparison import comparison_of
from trinity_sim.planning.fitting import Fitter, best_fit, fitters_for
from trinity_sim.planning.identifiability import doubts, idle_keys
from trinity_sim.planning.measurements import Measurements, read_measurements
from trinity_sim.planning.ranges import affects_timing, figure_keys
from trinity_sim.results.calibration import CalibratedCase, Calibration, FittedFigure
from trinity_sim.results.subjects import HardwareInfo

_MAX_COMBINATIONS = 32
_LEAST_CASES_PER_FIGURE = 4
_NEGLIGIBLE_ERROR = 0.001


@public
def calibrate(
    measurements: str | os.PathLike[str],
    fit: str | Iterable[str],
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    folds: int = 5,
) -> Calibration:
    """Fit the figures named in `fit` within their ranges. The result's `toml` is the new file."""
    start = load_hardware(hardware, overrides)
    keys = _fittable_keys(fit, start)
    if not isinstance(folds, int) or folds < 2:
        raise TrinitySimError(f"{folds} folds cannot cross-validate. Give 2 or more.")
    data = read_measurements(measurements)
    data = replace(data, cases=tuple(case for case in data.cases if not case.is_suspect))
    before = comparison_of(data, start)

    fitters = fitters_for(data.cases, start, keys)
    whole = best_fit(fitters, fitters[0].rows)
    idle = idle_keys(whole, fitters, keys)
    folds = min(folds, len(data.cases)) if len(data.cases) > 1 else 0
    fold_designs, unseen_errors = _cross_validate(data, fitters, folds)

    design = _with_former_values(whole.design, start, idle, data)
    fitted = _marked(start, design, keys, idle, data)
    after = comparison_of(data, fitted)
    return Calibration(
        measurements=data.name,
        hardware=after.hardware,
        figures=tuple(_figure(k, before.hardware, after.hardware, fold_designs) for k in keys),
        cases=tuple(
            CalibratedCase(
                c.name, c.measured_cycles, c.predicted_cycles, c.error, unseen_errors.get(c.line)
            )
            for c in after.cases
        ),
        error_before=before.mean_absolute_error,
        fitted_error=after.mean_absolute_error,
        cross_validated_error=statistics.fmean(map(abs, unseen_errors.values())) if folds else None,
        baseline_error=after.baseline_error,
        folds=folds,
        assumption=after.assumption,
        warnings=(*after.warnings, *_scarcity(data, keys, idle), *doubts(whole)),
        toml=to_toml(fitted),
    )


def _fittable_keys(fit: str | Iterable[str], hardware: Hardware) -> list[str]:
    keys = figure_keys(fit)
    if not keys:
        raise TrinitySimError("there is nothing to fit. Name a figure, as in --fit dram.bandwidth.")
    for key in keys:
        if not affects_timing(key):
            raise HardwareError(f"{key} does not affect time, so it cannot be fitted. Drop it.")
        if len(set(hardware.provenance(key).plausible)) < 2:
            raise HardwareError(
                f"{key} has no range to be fitted in. Give it one in a hardware file, as in "
                f"{key} = {{ value = ..., range = [..., ...] }}."
            )
    choices = [hardware.provenance(key).plausible for key in keys if not FIGURES[key].is_numeric]
    if (combinations := math.prod(map(len, choices))) > _MAX_COMBINATIONS:
        raise TrinitySimError(
            f"the switches and choices to fit make {combinations} combinations, and the limit is "
            f"{_MAX_COMBINATIONS}. Fix some of them with --set."
        )
    return keys


def _cross_validate(
    data: Measurements, fitters: Sequence[Fitter], folds: int
) -> tuple[list[Hardware], dict[int, float]]:
    """Each fold's design, and by line each case's error under the design that did not see it."""
    rows, designs, errors = fitters[0].rows, [], {}
    for fold in range(folds):
        unseen = rows[fold::folds]
        fit = best_fit(fitters, [row for row in rows if row not in unseen])
        designs.append(fit.design)
        for row, residual in zip(unseen, fit.residuals(unseen), strict=True):
            errors[data.cases[row].line] = math.expm1(residual)
    return designs, errors


def _with_former_values(
    design: Hardware, start: Hardware, idle: Sequence[str], data: Measurements
) -> Hardware:
    """The fit leaves an idle figure anywhere, which would mislead on other models."""
    for key in idle:
        former = design.with_figures({key: start.value(key)})
        was, now = (comparison_of(data, each).mean_absolute_error for each in (former, design))
        if was <= now + _NEGLIGIBLE_ERROR:
            design = former
    return design


def _marked(
    start: Hardware, design: Hardware, keys: Sequence[str], idle: Sequence[str], data: Measurements
) -> Hardware:
    def provenance(key: str) -> Provenance:
        source = f"{len(data.cases)} cases of {Path(data.name).name}"
        source += ", which do not determine it" * (key in idle)
        return Provenance("fitted", source, start.provenance(key).plausible)

    marked = start.with_figures(
        {key: design.value(key) for key in keys}, {key: provenance(key) for key in keys}
    )
    return replace(marked, name=f"{start.name.removesuffix('-calibrated')}-calibrated")


def _figure(
    key: str, before: HardwareInfo, after: HardwareInfo, fold_designs: Sequence[Hardware]
) -> FittedFigure:
    spec, now = FIGURES[key], after.parameters[key]
    found: set[Any] = {design.value(key) for design in fold_designs}
    texts = [spec.text(value) for value in sorted(found)]
    in_folds = " to ".join(texts[:1] + texts[1:][-1:]) if spec.is_numeric else " or ".join(texts)
    return FittedFigure(
        key, now.value, now.text, before.parameters[key].text, now.range_text, in_folds
    )


def _scarcity(data: Measurements, keys: Sequence[str], idle: Sequence[str]) -> Iterator[str]:
    if len(data.cases) < _LEAST_CASES_PER_FIGURE * len(keys):
        yield (
            f"There are under {_LEAST_CASES_PER_FIGURE} cases for each fitted figure, so the "
            "fitted error flatters and the cross-validated one is rough. Measure more cases."
        )
    if idle:
        yield (
            f"The data does not determine {', '.join(idle)}: no case responds to a small change. "
            "Fit fewer figures, or measure cases that they limit."
        )
