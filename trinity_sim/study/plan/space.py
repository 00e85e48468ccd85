"""The designs that a plan may choose from."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from trinity_sim.analysis.options import Options
from trinity_sim.compiler.repricing import Designs, alike_in
from trinity_sim.errors import TrinitySimError
from trinity_sim.hardware import (
    PARAMETERS,
    Hardware,
    Provenance,
    Value,
    load_hardware,
    parse_parameter,
)
from trinity_sim.study.plan.lpddr import dram_choices
from trinity_sim.study.sweep.axes import Axis, label
from trinity_sim.study.sweep.grid import Design, designs_of

Point: TypeAlias = tuple[int, ...]  # Which step of each axis.

CHOSEN = "chosen by plan"
_KIB = 1024
_ENDLESS_POOL_BYTES = 2**40
# Each key's values, and the one from which the search sets out.
_BUILT_IN: Mapping[str, tuple[Sequence[object], object]] = {
    "dla.rows": ((4, 8, 16, 32, 64, 128), 16),
    "dla.columns": ((4, 8, 16, 32, 64, 128), 16),
    "dla.pixels": ((1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64), 8),
    "dla.cores": ((1, 2, 4, 8), 1),
    "clock": ([f"{mhz} MHz" for mhz in range(200, 1201, 100)], "1 GHz"),
    "dla.buffer": ([size * _KIB << shift for shift in range(8) for size in (32, 48)], "512 KiB"),
    "layout.granularity": ((1, 4, 8, 16, 32, 64), 1),
    "dla.pack_taps": ((False, True), True),
    "dla.depthwise": (("columns", "taps"), "taps"),
    "dla.output_stage": ((False, True), True),
    # These two cost no area, so the quicker choice always wins.
    "dla.keeps": (("results",), "results"),
    "dla.single_port": ((False,), False),
    "dsp.lanes": ((8, 16, 32, 64, 128, 256), 32),
    "dsp.scratchpad": ([16 * _KIB << shift for shift in range(7)], "64 KiB"),
    "dsp.link": ((False, True), True),
}
_START_BYTES_PER_S = 12.8e9  # Left for the NPU.
_ARRAY_KEYS = ("dla.rows", "dla.columns", "dla.pixels")
_FAR_STEPS = (-4, -3, -2, 2, 3, 4)  # On the finest axis, to make up for one step on a coarse one.


@dataclass(frozen=True)
class Space:
    axes: Sequence[Axis]
    start: Point
    base: Hardware
    options: Options
    fixed: Mapping[str, Value]  # By `--set`.
    is_built_in: bool

    @classmethod
    def of(
        cls, varied: Sequence[Axis], base: Hardware, options: Options, fixed: Mapping[str, Value]
    ) -> "Space":
        """The user's own axes, or else the built-in ones without what the user has written."""
        if varied:
            middle = tuple(len(axis.steps) // 2 for axis in varied)
            return cls(varied, middle, base, options, fixed, is_built_in=False)
        axes = _built_in_axes(base, fixed)
        return cls([*axes], (*axes.values(),), base, options, fixed, is_built_in=True)

    @property
    def size(self) -> int:
        return math.prod(len(axis.steps) for axis in self.axes)

    def points(self) -> Iterator[Point]:
        return itertools.product(*(range(len(axis.steps)) for axis in self.axes))

    def design(self, point: Point) -> Design:
        """Unless the user gave the pool, it has no limit until the winner's needs are known."""
        design = self._as_given(point)
        if not (hardware := design.hardware):
            return design
        if self.is_built_in:  # The user did not write them, so another plan may change them.
            sources = {key: _provenance(key, hardware) for key in design.settings}
            hardware = hardware.with_settings({}, sources)
        if hardware.provenance("dram.pool").origin != "user":
            hardware = hardware.with_values({"dram.pool": _ENDLESS_POOL_BYTES})
        return replace(design, hardware=hardware)

    def given_hardware(self, point: Point) -> Hardware:
        """With its base's own name and pool."""
        return self._as_given(point).hardware or self.base

    def _as_given(self, point: Point) -> Design:
        axes = [Axis(a.keys, (a.steps[step],)) for a, step in zip(self.axes, point, strict=True)]
        return designs_of(axes, self.base, self.options, self.fixed)[0]

    @cached_property
    def values(self) -> dict[str, tuple[int, list[Any]]]:
        """For each key, its axis and its value at each step."""
        return {
            key: (index, [step[place] for step in axis.steps])
            for index, axis in enumerate(self.axes)
            for place, key in enumerate(axis.keys)
        }

    def stacked(self, points: Sequence[Point]) -> Iterator[tuple[Any, Hardware, Designs]]:
        """Points that differ only in numbers: their places, one of them, and those numbers."""
        steps = np.array(points).reshape(len(points), len(self.axes))
        numeric = [key for key in self.values if key in PARAMETERS and PARAMETERS[key].is_numeric]
        others = {
            key: steps[:, axis]
            for key, (axis, _) in self.values.items()
            if key not in numeric and (key in PARAMETERS or key == "hardware")
        }
        for chosen, rows in alike_in({"": np.zeros(len(points)), **others}, [*others]):
            numbers = {
                key: np.array(values)[steps[rows, axis]]
                for key, (axis, values) in self.values.items()
                if key in numeric
            }
            yield rows, self._with_choices(tuple(chosen.items())), numbers

    def _with_choices(self, steps: tuple[tuple[str, int], ...]) -> Hardware:
        values = {key: self.values[key][1][step] for key, step in steps}
        base = self._bases[values.pop("hardware", None)]
        return base.with_values({**self.fixed, **values})

    @cached_property
    def _bases(self) -> dict[str | None, Hardware]:
        names = self.values.get("hardware", (0, []))[1]
        return {None: self.base, **{name: load_hardware(name) for name in names}}

    def next_to(self, point: Point) -> list[Point]:
        """One step away."""
        return [each for each in self.neighbours(point) if math.dist(point, each) == 1]

    def neighbours(self, point: Point) -> Iterator[Point]:
        for move in self._moves:
            near = list(point)
            for axis, steps in move:
                near[axis] += steps
                if not 0 <= near[axis] < len(self.axes[axis].steps):
                    break
            else:
                yield tuple(near)

    @cached_property
    def _moves(self) -> list[tuple[tuple[int, int], ...]]:
        """Steps along one axis or two, since less of one thing may take more of another."""
        lengths = [len(axis.steps) for axis in self.axes]
        short = [(axis, step) for axis in range(len(lengths)) for step in (-1, 1)]
        far = [(lengths.index(max(lengths)), step) for step in _FAR_STEPS]
        pairs = [*itertools.combinations(short, 2), *itertools.product(short, far)]
        return [*((move,) for move in (*short, *far)), *((a, b) for a, b in pairs if a[0] != b[0])]

    def is_below(self, point: Point, other: Point) -> bool:
        """Whether it has no more of any resource, and is otherwise the same."""
        for key, (axis, values) in self.values.items():
            own, others = values[point[axis]], values[other[axis]]
            if own == others:
                continue
            # Zero stands for "none", which is not simply less.
            if (
                not (self._direction(key) and own and others)
                or (others - own) * self._direction(key) < 0
            ):
                return False
        return True

    def _direction(self, key: str) -> int:
        """1 if more is quicker, -1 if less is, and else 0."""
        if key in _ARRAY_KEYS:  # A larger systolic array takes longer to fill.
            dataflow = self.fixed.get("dla.dataflow", self.base.dla.dataflow)
            is_known = self.values.keys().isdisjoint(("hardware", "dla.dataflow"))
            return int(is_known and dataflow == "dot-product")
        better = PARAMETERS[key].better if key in PARAMETERS else None
        return {"higher": 1, "lower": -1, None: 0}[better]


def _built_in_axes(base: Hardware, fixed: Mapping[str, Value]) -> dict[Axis, int]:
    """Each with the step to start from."""
    given: Any = base.with_values(fixed)
    background = given.dram.background_bandwidth
    bandwidths = [each for each in dram_choices() if each > background]
    start = next((each for each in bandwidths if each >= background + _START_BYTES_PER_S), None)
    table = {**_BUILT_IN, "dram.bandwidth": (bandwidths, start or max(dram_choices()))}
    axes = {}
    for key, (written, first) in table.items():
        if key in fixed or base.provenance(key).origin == "user":
            continue
        if key.startswith("dsp.") and _has_no_dsp(base, fixed):
            continue
        values: list[Any] = [parse_parameter(key, each) for each in written]
        if key == "dla.buffer":
            values = [size for size in values if size > given.weights.resident]
        if not values:
            blocker = "weights.resident" if key == "dla.buffer" else "dram.background_bandwidth"
            raise TrinitySimError(
                f"{blocker} of {label(blocker, given.value(blocker))} is more than any built-in "
                f"{key}, so there is no design to try. Lower it, or give {key} with --set."
            )
        first = parse_parameter(key, first)
        axes[Axis((key,), tuple(zip(values)))] = values.index(first) if first in values else 0
    return axes


def _has_no_dsp(base: Hardware, fixed: Mapping[str, Value]) -> bool:
    is_written = "dsp.lanes" in fixed or base.provenance("dsp.lanes").origin == "user"
    return is_written and not fixed.get("dsp.lanes", base.dsp.lanes)


def _provenance(key: str, hardware: Hardware) -> Provenance:
    source = CHOSEN
    if key == "dram.bandwidth":
        dram = dram_choices()[hardware.dram.bandwidth]
        source = f"{CHOSEN}: {dram.name}; {dram.source}"
    return hardware.provenance(key)._replace(origin="assumed", source=source)
