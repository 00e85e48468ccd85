"""`calibrate`: weighs a chip's draws by measurements, and cross-validates the result."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trinity_sim.arguments import public
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import HardwareError, TrinitySimError
from trinity_sim.files.replacing import stamped
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    PARAMETERS,
    Hardware,
    HardwareSource,
    Provenance,
    Stage,
    load_hardware,
    parameter_keys,
    to_toml,
)
from trinity_sim.hardware.description import DEFAULT
from trinity_sim.hardware.validity import MOST_ERROR, Validity
from trinity_sim.results.calibration import CalibratedCase, Calibration, FittedParameter
from trinity_sim.results.comparison import Comparison
from trinity_sim.results.record import Table
from trinity_sim.study.calibration import findings
from trinity_sim.study.calibration.folds import families_of, folds_of
from trinity_sim.study.calibration.posterior import STEPS, Posterior, posterior_of, rounded
from trinity_sim.study.comparison import comparison_of, execute_case, mean_absolute
from trinity_sim.study.measurements import Case, Measurements, read_measurements
from trinity_sim.uncertainty.draws import QUALITY, RATING, open_keys


@public
def calibrate(
    measurements: str | os.PathLike[str],
    fit: str | Iterable[str] | None = None,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    folds: int = 5,
    progress: Callable[[int, int], object] | None = None,
) -> Calibration:
    """Find the values of the parameters in `fit`, or of all assumed ones, that explain the cases.

    The result's `toml` is the new hardware file. `progress` is called with the steps that are
    finished and how many there are.
    """
    given = load_hardware(hardware, overrides)
    named = [] if fit is None else _fittable_keys(fit, given)
    if not isinstance(folds, int) or folds < 2:
        raise TrinitySimError(f"{folds} folds cannot cross-validate. Give 2 or more.")
    data = read_measurements(measurements)
    start = replace(given, validity=None) if named else _reopened(given)
    if not (keys := named or _drawn_keys(start, data.cases)):
        raise TrinitySimError(
            f"{given.name} has no assumed parameter left to fit. Name some with --fit."
        )
    families = families_of(data.cases)
    # A single family is split, which is better than no check at all.
    unrelated = families_of([replace(case, family="") for case in data.cases])
    fold_rows = folds_of(families if len(families) > 1 else unrelated, folds)

    def report(finished: int) -> None:
        if progress:
            progress(finished, STEPS + 1)

    report(0)
    runs = [execute_case(case, given) for case in data.cases]
    before = comparison_of(data, given, runs)
    weights = np.array([float(not case.is_suspect) for case in data.cases])
    found = posterior_of(
        data.cases,
        runs,
        start,
        keys,
        weights=weights,
        folds=fold_rows,
        named=bool(named),
        report=report,
    )
    influential = findings.influential_keys(found.predictor, found.values, found.prior, weights)
    fitted_keys = named or [k for k in findings.narrowed_keys(found, start) if k in influential]
    # A named parameter that changes no case's time would mislead on other models.
    values = found.values | {key: start.value(key) for key in named if key not in influential}
    fitted = _with_origins(start.with_values(values), found, fitted_keys, influential, data)
    if values != found.values:
        found = found._replace(runs=[execute_case(case, fitted) for case in data.cases])
    after = comparison_of(data, fitted, found.runs)
    cases = _cases(data, after, found)
    error = _held_out_error([case for case in cases if not case.suspect])
    validity = Validity(
        error=min(MOST_ERROR, round(after.mean_absolute_error if error is None else error, 4)),
        fitted_error=min(MOST_ERROR, round(after.mean_absolute_error, 4)),
        cases=data.trusted_count,
        families=len(families) if fold_rows else 0,
        settled=findings.settled_keys(data.cases, found.runs, fitted, weights) if named else [],
        varied=sorted({key for case in data.cases for key in case.settings}),
        figures=fitted.timing_values(),
        draws={key: column.tolist() for key, column in found.draws.items()},
    )
    is_one_family = len(families) == 1 and bool(fold_rows)
    report(STEPS + 1)
    return Calibration(
        measurements=data.name,
        hardware=after.hardware,
        figures=Table(_parameter(key, before, after, found, bool(named)) for key in fitted_keys),
        cases=Table(cases),
        error_before=before.mean_absolute_error,
        fitted_error=after.mean_absolute_error,
        cross_validated_error=error,
        baseline_error=after.baseline_error,
        fitted_error_with_suspects=after.error_with_suspects,
        cross_validated_error_with_suspects=after.error_with_suspects and _held_out_error(cases),
        folds=len(fold_rows),
        assumption=after.assumption,
        diagnostics=(
            *after.diagnostics,
            *findings.unexplained(after.cases),
            *findings.loose_parameters(found, start, influential, named),
            *_leakage_warnings(data, given, named, is_one_family=is_one_family),
        ),
        toml=stamped(to_toml(replace(fitted, validity=validity))),
    )


def _fittable_keys(fit: str | Iterable[str], hardware: Hardware) -> list[str]:
    keys = parameter_keys(fit)
    if not keys:
        raise TrinitySimError(
            "there is nothing to fit. Name a parameter, as in --fit dram.bandwidth, or drop --fit."
        )
    for key in keys:
        if PARAMETERS[key].stage is Stage.PHYSICAL:
            raise HardwareError(f"{key} does not affect time, so it cannot be fitted. Drop it.")
        if len(set(hardware.provenance(key).plausible)) < 2:
            raise HardwareError(
                f"{key} has no range to be fitted in. Give it one in a hardware file, as in "
                f"{key} = {{ value = ..., range = [..., ...] }}."
            )
    return keys


def _reopened(hardware: Hardware) -> Hardware:
    """What an earlier fit found is only an assumption about this board."""
    sources = {
        key: known._replace(origin="assumed", source=f"{hardware.name}'s fit on {known.source}")
        for key, known in hardware.sources.items()
        if known.origin == "fitted"
    }
    reopened = replace(hardware, sources={**hardware.sources, **sources}, validity=None)
    left_out = [key for key in open_keys(reopened) if key in PARAMETERS]
    left_out = [key for key in left_out if hardware.provenance(key).source == DEFAULT]
    return reopened.with_defaults(left_out, typical=True)


def _drawn_keys(hardware: Hardware, cases: Sequence[Case]) -> list[str]:
    """A rating may be a peak that the chip never reaches, or that of an older version."""
    keys = open_keys(hardware)
    if {"clock", "dla.columns"} & set(hardware.uncertain_keys()) and "clock" not in keys:
        keys.append(RATING)
    if keys and not all(case.is_ceiling for case in cases):
        unstated = (key for key in PARAMETERS if hardware.provenance(key).source == DEFAULT)
        keys += [key for key in unstated if PARAMETERS[key].only_if_measured]
    return [QUALITY, *keys] if keys else []


def _with_origins(
    design: Hardware,
    found: Posterior,
    fitted: Sequence[str],
    influential: Sequence[str],
    data: Measurements,
) -> Hardware:
    count = "one case" if data.trusted_count == 1 else f"{data.trusted_count} cases"
    cases = f"{count} of {Path(data.name).name}"

    def provenance(key: str) -> Provenance:
        known = design.provenance(key)
        if key not in fitted:
            return known._replace(source=f"amid the draws that explain {cases}")
        source = cases if key in influential else f"{cases}, which do not determine it"
        return known._replace(origin="fitted", source=source)

    sources = {**design.sources, **{key: provenance(key) for key in found.values}}
    name = f"{design.name.removesuffix('-calibrated')}-calibrated"
    return replace(design, name=name, sources=sources)


def _cases(data: Measurements, after: Comparison, found: Posterior) -> list[CalibratedCase]:
    """A suspect outside every fold was not seen by the whole fit either."""
    held_out = {data.cases[row].line: ratio - 1 for row, ratio in found.held_out_ratios.items()}
    return [
        CalibratedCase(
            name=case.name,
            measured_cycles=case.measured_cycles,
            predicted_cycles=case.predicted_cycles,
            error=case.error,
            cross_validated_error=(
                held_out.get(case.line, case.error) if held_out and not case.at_most else None
            ),
            family=case.family,
            suspect=case.suspect,
        )
        for case in after.cases
    ]


def _held_out_error(cases: Sequence[CalibratedCase]) -> float | None:
    errors = [c.cross_validated_error for c in cases if c.cross_validated_error is not None]
    return mean_absolute(errors) if errors else None


def _parameter(
    key: str, before: Comparison, after: Comparison, found: Posterior, is_named: bool
) -> FittedParameter:
    was, now = before.hardware.parameters[key], after.hardware.parameters[key]
    likely = findings.likely_text(key, found.draws[key].tolist())
    medians = [rounded(np.sort(each[key])[len(each[key]) // 2].item()) for each in found.fold_draws]
    return FittedParameter(
        key=key,
        value=now.value,
        text=now.text,
        before=was.text,
        range=now.range_text,
        likely=likely,
        in_folds=findings.likely_text(key, medians, tail=0),
        reason="" if is_named else f"It was {was.origin}, and the cases narrow it to {likely}.",
    )


def _leakage_warnings(
    data: Measurements, given: Hardware, named: Sequence[str], *, is_one_family: bool
) -> Iterator[Diagnostic]:
    """Why the cross-validated error may be too low."""
    if is_one_family:
        yield warning(
            "All cases are of one family, so the folds split it, and the cross-validated error "
            "holds only for that family. Measure other kinds of network too."
        )
    file_name = Path(data.name).name
    for key, known in given.sources.items():
        if named and key not in named and file_name in known.source.replace(",", " ").split():
            yield warning(
                "{hardware} already has {subject} fitted on {file}, so the cross-validated error "
                "flatters. Name them all with --fit.",
                key,
                hardware=given.name,
                file=file_name,
            )
