"""The public function behind `sweep`."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from trinity_sim.analysis.options import AnyOptions, Options
from trinity_sim.analysis.subjects import hardware_info
from trinity_sim.arguments import public
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands, Quantity
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    Hardware,
    HardwareSource,
    load_hardware,
    parse_parameters,
)
from trinity_sim.readers.sources import ModelSource
from trinity_sim.results.record import Table, TableByKey, Verdict
from trinity_sim.results.run import PHYSICAL_CAVEAT
from trinity_sim.results.subjects import HardwareInfo
from trinity_sim.results.sweep import ChosenDesign, Sweep, SweepPoint
from trinity_sim.study.runner import Progress, Study, study_of
from trinity_sim.study.sweep.axes import Vary, parse_axes
from trinity_sim.study.sweep.break_even import break_evens
from trinity_sim.study.sweep.candidates import Candidate, run_designs
from trinity_sim.study.sweep.chips import column_of, is_by_chips
from trinity_sim.study.sweep.choice import choose
from trinity_sim.study.sweep.grid import check_grid, designs_of
from trinity_sim.study.sweep.records import (
    chosen_design,
    diagnostics_of,
    point_of,
    with_pareto_front,
)
from trinity_sim.study.sweep.subjects import Targets, load_experiments, sha256_of, sources_of

_NONE_RUNS = Verdict(passed=False, standing="fail", failures=("No design can run every model.",))


@public
def sweep(
    models: ModelSource | Iterable[ModelSource],
    vary: Vary | None = None,
    hardware: HardwareSource = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    example_inputs: object = None,
    target_fps: Quantity = None,
    target_tokens: Quantity = None,
    confidence: Quantity = None,
    check_ranges: bool = True,
    as_designed: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[AnyOptions],
) -> Sweep:
    """Each model, or each scenario file, on every combination of the values in `vary`.

    `vary` maps a key to a list of values, or to text as `--vary` takes it. With `target_fps`, with
    `target_tokens` a second, or with scenarios, the result recommends the smallest design that
    passes with the `confidence`, by default 0.9.
    """
    sources = sources_of(models, example_inputs)
    how, fixed = Options.of(options), parse_parameters(overrides or {})
    axes = parse_axes(vary or {})
    check_grid(axes, len(sources), how, fixed, hardware)
    designs = designs_of(axes, load_hardware(hardware, as_designed=as_designed), how, fixed)
    chips = [design.hardware for design in designs if design.hardware]
    if not chips:
        raise TrinitySimError(f"no design of the sweep is valid: {designs[0].error}")
    targets = Targets(target_fps, target_tokens, confidence, check_ranges)
    experiments, demands = load_experiments(sources, designs, targets)
    names = list(experiments)
    by_chips = is_by_chips(len(names), designs)
    # A scenario's ranges add less than running it a second time would.
    ranges = check_ranges and (by_chips or demands.deadlines)

    with study_of(
        [*experiments.values()], jobs=jobs, scheduler=scheduler, store=store, progress=progress
    ) as study:
        grid = run_designs(study, "points", designs, ranges=ranges)
        running = [each for each in grid if not each.error]
        chosen = _decide(study, names, running, demands) if demands and running else None

    points: list[SweepPoint] = []
    diagnostics: list[Diagnostic] = []
    for index, name in enumerate(names):
        own = [each.outcomes[index] for each in grid]
        pairs = zip(designs, own, strict=True)
        points += with_pareto_front([point_of(name, *pair, demands) for pair in pairs])
        diagnostics += diagnostics_of(name, own)
    verdict = chosen or (_NONE_RUNS if demands else Verdict())
    labels = [design.labels for design in designs]
    bases = {chip.name: chip for chip in chips}
    return Sweep(
        **{key: getattr(verdict, key) for key in vars(Verdict())},
        models=tuple(names),
        hardware=" or ".join(bases),
        base_hardware=tuple(_without(base, labels[0]) for base in bases.values()),
        sha256=sha256_of(experiments, how),
        varied={key: tuple(dict.fromkeys(each[key] for each in labels)) for key in labels[0]},
        points=Table(points),
        chips=Table(column_of(names, each, demands) for each in grid if by_chips),
        target_fps=demands.speed if target_fps else None,
        target_tokens=demands.speed if target_tokens else None,
        recommended=chosen.settings if chosen and chosen.passed else None,
        verdict=chosen,
        assumption=hardware_info(chips[0]).assumption,
        caveat=PHYSICAL_CAVEAT,
        diagnostics=(*diagnostics, *(study.store.diagnostics if study.store else ())),
    )


def _decide(
    study: Study, names: Sequence[str], candidates: Sequence[Candidate], demands: Demands
) -> ChosenDesign:
    chosen = choose(study, candidates, demands)
    record = chosen_design(names, chosen, demands)
    has_ranges = record.uncertainty is not None
    if demands.deadlines:  # First, while the design's profiles may still be remembered.
        varied = (replace(each, options=chosen.design.options) for each in study.experiments)
        results = tuple(each.evaluate(chosen.hardware, ranges=has_ranges) for each in varied)
        record = replace(record, scenarios=results)
    if has_ranges:
        record = replace(record, break_even=Table(break_evens(study, chosen, record, demands)))
    return record


def _without(hardware: Hardware, varied: Collection[str]) -> HardwareInfo:
    info = hardware_info(hardware)
    fixed = {key: each for key, each in info.parameters.items() if key not in varied}
    return replace(info, parameters=TableByKey(fixed))
