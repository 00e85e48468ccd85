"""Two runs side by side, with the layers that explain their difference."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from trinity_sim.analysis.models import ModelFile
from trinity_sim.analysis.options import ModelOptions, Options
from trinity_sim.arguments import public
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.inference import Inference
from trinity_sim.hardware import DEFAULT_HARDWARE, Hardware, HardwareSource, load_hardware
from trinity_sim.readers import model_bytes
from trinity_sim.readers.sources import ModelSource, with_inputs
from trinity_sim.results.diff import Diff, LayerChange, MemoryChange, ParameterChange, Side
from trinity_sim.results.ranges import Range
from trinity_sim.results.record import Result, Table
from trinity_sim.results.run import LayerTiming, Run
from trinity_sim.study.saved import read_run
from trinity_sim.uncertainty.distribution import TAIL, Distribution
from trinity_sim.uncertainty.draws import held_fixed

# Tried in turn. Two exports of one network name their layers differently, but do the same work.
_LIKENESSES: tuple[Callable[[LayerTiming], Hashable], ...] = (
    lambda layer: (layer.name, layer.op, layer.macs),
    lambda layer: (layer.op, layer.macs, tuple(sorted(n for n in layer.output_shape if n > 1))),
    lambda layer: (layer.name, layer.op),
)


class _Cost(NamedTuple):
    name: str | None = None
    time_s: float | None = None
    dram_bytes: int | None = None
    bound: str | None = None
    weight_bytes: int | None = None
    output_bytes: int | None = None


@public
def diff(
    a: Result | ModelSource,
    b: Result | ModelSource,
    hardware: HardwareSource | Sequence[HardwareSource] = DEFAULT_HARDWARE,
    overrides: Mapping[str, object] | None = None,
    *,
    example_inputs: object = None,
    check_ranges: bool = True,
    as_designed: bool = False,
    **options: Unpack[ModelOptions],
) -> Diff:
    """What changes from A to B.

    Each is a result of `simulate`, a file that `--json` wrote, or a model. A model is simulated
    with the other arguments, of which `hardware` may be a pair, one for each side.
    """
    is_one = isinstance(hardware, str) or not isinstance(hardware, Sequence)
    chips: Any = [hardware, hardware] if is_one else hardware
    if len(chips) != 2:
        raise TrinitySimError("diff compares exactly two runs. Give one hardware, or a pair.")
    runs = [_finished_run(side) for side in (a, b)]
    how = Options.of(options)
    if all(runs) and (overrides or how != Options() or {*chips} != {DEFAULT_HARDWARE}):
        raise TrinitySimError(
            "both sides are finished runs, which other hardware or options cannot change. "
            "Give a model for one side."
        )

    designs = [load_hardware(chip, overrides, as_designed) for chip in chips]
    if any(runs) and chips[0] != chips[1]:
        raise TrinitySimError("a finished run keeps its hardware. Give one, for the other side.")
    # Both meet the same draws only if what one side fixes is not drawn for the other.
    held = [key for design in designs for key in held_fixed(design)] if not any(runs) else []

    def simulated(source: Any, design: Hardware) -> Run:
        file = ModelFile(*model_bytes(with_inputs(source, example_inputs)))
        inference = Inference(file, options=how)
        return inference.evaluate(design.holding(held), ranges=check_ranges)

    return _diff(runs[0] or simulated(a, designs[0]), runs[1] or simulated(b, designs[1]))


def _finished_run(side: Result | ModelSource) -> Run | None:
    if isinstance(side, Run):
        return side
    if isinstance(side, Result):
        raise TrinitySimError(
            f"a {type(side).__name__} has no layer times to compare. Give a result of simulate()."
        )
    return read_run(side) if isinstance(side, str | os.PathLike) else None


def _diff(a: Run, b: Run) -> Diff:
    parameters = Table(
        ParameterChange(key, own.text, other.text)
        for key, own in a.hardware.parameters.items()
        if (other := b.hardware.parameters.get(key)) and own.text != other.text
    )
    layers = [_change(a, first, b, second) for first, second in _pairs(a.layers, b.layers)]
    assumptions = [a.assumption]
    if a.assumption != b.assumption:
        assumptions = [f"A: {a.assumption}", f"B: {b.assumption}"]
    return Diff(
        a=Side(a.model, a.hardware, a.schedule, a.totals, a.options),
        b=Side(b.model, b.hardware, b.schedule, b.totals, b.options),
        latency_change_s=b.totals.latency_s - a.totals.latency_s,
        latency_ratio=b.totals.latency_s / a.totals.latency_s,
        latency_ratio_range=_ratio_range(a, b, layers),
        dram_footprint_change_bytes=b.totals.dram_footprint_bytes - a.totals.dram_footprint_bytes,
        figures=parameters,
        layers=Table(sorted(layers, key=lambda layer: -abs(layer.change_s))),
        memory=Table(_memory_changes(a, b)),
        assumption=" ".join(assumptions),
        diagnostics=tuple(_warnings(a.warnings, b.warnings)),
    )


def _ratio_range(a: Run, b: Run, layers: Sequence[LayerChange]) -> Range | None:
    """Both meet the same draws. The engine errs alike on the work that they share."""
    if not a.uncertainty or not b.uncertainty:
        return None
    first, second = Distribution.of(a.uncertainty), Distribution.of(b.uncertainty)
    if len(first.slowdowns) != len(second.slowdowns):
        return None
    a_s, b_s = a.totals.latency_s, b.totals.latency_s
    changed_share = min(1, sum(abs(layer.change_s) for layer in layers) / max(a_s, b_s))
    error = math.hypot(first.error, second.error) * changed_share
    ratios = second.slowdowns / first.slowdowns
    if not error:
        return Range(*np.quantile(ratios, [TAIL, 1 - TAIL]).tolist())
    return Distribution(ratios, error).range_of(b_s / a_s)


def _memory_changes(a: Run, b: Run) -> Iterator[MemoryChange]:
    for part in {**a.totals.dram_footprint, **b.totals.dram_footprint}:
        before, after = (run.totals.dram_footprint.get(part, 0) for run in (a, b))
        yield MemoryChange(
            part, before, after, after - before, _largest(a, part), _largest(b, part)
        )


def _largest(run: Run, part: str) -> str | None:
    """The layer or the tensor that takes most of a part of the footprint."""
    in_arena = (b for b in run.buffers if b.memory == "dram" and b.role == "intermediate")
    sizes = {
        "weights": {layer.name: layer.weight_bytes or 0 for layer in run.layers},
        "inputs": {port.name: port.padded_bytes for port in run.inputs},
        "outputs": {port.name: port.padded_bytes for port in run.outputs},
        "arena": {buffer.name: buffer.allocated_bytes for buffer in in_arena},
    }.get(part, {})
    return max(sizes, key=sizes.__getitem__) if any(sizes.values()) else None


def _warnings(a: Sequence[str], b: Sequence[str]) -> Iterator[Diagnostic]:
    """A saved run has only sentences. One that only one side has is marked with that side."""
    for sentence in dict.fromkeys((*a, *b)):
        found = warning("{sentence}", sentence=sentence)
        is_shared = sentence in a and sentence in b
        yield found if is_shared else found.within("A" if sentence in a else "B")


def _pairs(
    a: Sequence[LayerTiming], b: Sequence[LayerTiming]
) -> Iterator[tuple[LayerTiming | None, LayerTiming | None]]:
    """Every layer once. Among layers that are alike, the running order decides."""
    for likeness in _LIKENESSES:
        waiting: defaultdict[Hashable, deque[LayerTiming]] = defaultdict(deque)
        for layer in b:
            waiting[likeness(layer)].append(layer)
        unpaired = []
        for layer in a:
            if partners := waiting[likeness(layer)]:
                yield layer, partners.popleft()
            else:
                unpaired.append(layer)
        a, b = unpaired, [layer for layers in waiting.values() for layer in layers]
    yield from ((layer, None) for layer in a)
    yield from ((None, layer) for layer in b)


def _change(a: Run, first: LayerTiming | None, b: Run, second: LayerTiming | None) -> LayerChange:
    before, after = _cost(a, first), _cost(b, second)
    return LayerChange(
        a_name=before.name,
        b_name=after.name,
        op=next(layer.op for layer in (first, second) if layer),
        a_time_s=before.time_s,
        b_time_s=after.time_s,
        change_s=(after.time_s or 0) - (before.time_s or 0),
        a_dram_bytes=before.dram_bytes,
        b_dram_bytes=after.dram_bytes,
        a_bound=before.bound,
        b_bound=after.bound,
        a_weight_bytes=before.weight_bytes,
        b_weight_bytes=after.weight_bytes,
        a_output_bytes=before.output_bytes,
        b_output_bytes=after.output_bytes,
    )


def _cost(run: Run, layer: LayerTiming | None) -> _Cost:
    if layer is None:
        return _Cost()
    time_s = layer.cycles / run.hardware.number("clock")
    dram_bytes = layer.dram_read_bytes + layer.dram_write_bytes
    return _Cost(
        layer.name, time_s, dram_bytes, layer.bound, layer.weight_bytes, layer.output_bytes
    )
