"""`compare`: predicted times beside measured ones."""

import os
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from trinity_sim.analysis.execution import Execution, execute, main_bound
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.subjects import hardware_info
from trinity_sim.analysis.warnings import compilation_warnings
from trinity_sim.arguments import public
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.experiments.scenario.references import refusals_at
from trinity_sim.hardware import DEFAULT_HARDWARE, Hardware, HardwareSource, load_hardware
from trinity_sim.results.comparison import ComparedCase, Comparison
from trinity_sim.results.ranges import Range
from trinity_sim.results.record import Table
from trinity_sim.study.measurements import Case, Measurements, read_measurements
from trinity_sim.uncertainty.forecast import distribution_of


@public
def compare(
    measurements: str | os.PathLike[str],
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    check_ranges: bool = True,
    as_designed: bool = False,
) -> Comparison:
    """Simulate every case of a measurement file, and give the errors with the worst first."""
    design = load_hardware(hardware, overrides, as_designed)
    data = read_measurements(measurements)
    executions = [execute_case(case, design) for case in data.cases]
    return comparison_of(data, design, executions, check_ranges=check_ranges)


def comparison_of(
    measurements: Measurements,
    hardware: Hardware,
    executions: Sequence[Execution],
    *,
    check_ranges: bool = False,
) -> Comparison:
    cases = list(map(compared_case, measurements.cases, executions))
    if check_ranges:
        cases = list(map(_with_range, cases, measurements.cases, executions))
    errors = [case.error for case in cases if not case.suspect]
    info = hardware_info(hardware)
    return Comparison(
        measurements=measurements.name,
        sha256=measurements.sha256,
        models=Table(dict.fromkeys(case.model for case in measurements.cases if case.model)),
        hardware=info,
        cases=Table(sorted(cases, key=lambda case: -abs(case.error))),
        mean_absolute_error=mean_absolute(errors),
        median_absolute_error=statistics.median(map(abs, errors)),
        mean_error=statistics.fmean(errors),
        baseline_error=mean_absolute(
            _error_at_peak(case, execution)
            for case, execution in zip(measurements.cases, executions, strict=True)
            if not case.is_suspect
        ),
        error_with_suspects=(
            mean_absolute(case.error for case in cases) if len(errors) < len(cases) else None
        ),
        assumption=info.assumption,
        diagnostics=(*measurements.diagnostics, *_warnings(cases, executions)),
        share_in_range=_share_in_range(cases),
    )


def execute_case(case: Case, hardware: Hardware) -> Execution:
    with refusals_at(case.place):
        return execute(case.graph, case.design(hardware), case.options)


def mean_absolute(errors: Iterable[float]) -> float:
    return statistics.fmean(map(abs, errors))


def compared_case(case: Case, execution: Execution) -> ComparedCase:
    clock_hz = execution.compilation.hardware.clock
    measured, predicted = case.measured_cycles(clock_hz), execution.cycles + case.setup_cycles
    return ComparedCase(
        name=case.name,
        line=case.line,
        measured_cycles=measured,
        measured_latency_s=case.latency_s or measured / clock_hz,
        predicted_cycles=predicted,
        predicted_latency_s=predicted / clock_hz,
        error=case.error(predicted / measured),
        macs=_macs(execution),
        bound=main_bound(execution.timings),
        family=case.family,
        suspect=case.is_suspect,
        at_most=case.is_ceiling,
    )


def _with_range(compared: ComparedCase, case: Case, execution: Execution) -> ComparedCase:
    design = execution.compilation.hardware
    distribution = distribution_of(Model(case.graph), design, case.options, execution)
    own = distribution.range_of(execution.cycles / design.clock)
    setup_s = case.setup_cycles / design.clock
    return replace(
        compared,
        predicted_range_s=Range(own.low + setup_s, own.high + setup_s),
        predicted_median_s=distribution.median * execution.cycles / design.clock + setup_s,
    )


def _share_in_range(cases: Sequence[ComparedCase]) -> float | None:
    held = [
        bounds.low <= case.measured_latency_s
        and (case.at_most or case.measured_latency_s <= bounds.high)
        for case in cases
        if (bounds := case.predicted_range_s) and not case.suspect
    ]
    return statistics.fmean(held) if held else None


def _macs(execution: Execution) -> int:
    return sum(layer.op.macs * layer.op.trips for layer in execution.compilation.workload.layers)


def _error_at_peak(case: Case, execution: Execution) -> float:
    design = execution.compilation.hardware
    cycles = _macs(execution) / design.peak_macs_per_cycle + case.setup_cycles
    return case.error(cycles / case.measured_cycles(design.clock))


def _warnings(
    cases: Sequence[ComparedCase], executions: Sequence[Execution]
) -> Iterator[Diagnostic]:
    for case, execution in zip(cases, executions, strict=True):
        yield from (each.within(case.name) for each in compilation_warnings(execution.compilation))
