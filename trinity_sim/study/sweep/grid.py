"""The grid: every combination of the varied values."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trinity_sim.analysis.area import area_mm2
from trinity_sim.analysis.options import Options
from trinity_sim.errors import HardwareError, TrinitySimError
from trinity_sim.hardware import (
    DEFAULT_HARDWARE,
    PARAMETERS,
    Hardware,
    HardwareSource,
    Value,
    load_hardware,
)
from trinity_sim.study.sweep.axes import Axis, check_size, is_of_scenario, label


@dataclass(frozen=True, eq=False)
class Design:
    settings: Mapping[str, Any]
    options: Options
    hardware: Hardware | None  # None if its parameters contradict each other.
    error: str | None = None

    @property
    def area_mm2(self) -> float | None:
        return area_mm2(self.hardware) if self.hardware else None

    @property
    def labels(self) -> dict[str, str]:
        return {key: label(key, value) for key, value in self.settings.items()}


def check_grid(
    axes: Sequence[Axis],
    models: int,
    options: Options,
    overrides: Collection[str] = (),
    hardware: HardwareSource = DEFAULT_HARDWARE,
) -> None:
    """No key may be both fixed and varied, and the points must be within the limit."""
    fixed = {*overrides, *options.given}
    if hardware != DEFAULT_HARDWARE:
        fixed.add("hardware")
    if both := [key for axis in axes for key in axis.keys if key in fixed]:
        raise TrinitySimError(f"{both[0]} is both given and varied. Keep only one of the two.")
    factors = [f"{len(axis.steps):,} {'+'.join(axis.keys)}" for axis in axes]
    if models > 1:
        factors.append(f"{models} models")
    points = models * math.prod(len(axis.steps) for axis in axes)
    check_size(points, f"the grid of {' x '.join(factors)}")


def designs_of(
    axes: Sequence[Axis], base: Hardware, options: Options, overrides: Mapping[str, Value]
) -> list[Design]:
    """The last axis changes fastest. `overrides` apply to every hardware."""
    keys = [key for axis in axes for key in axis.keys]
    grid = [
        dict(zip(keys, itertools.chain(*steps), strict=True))
        for steps in itertools.product(*(axis.steps for axis in axes))
    ]
    names = dict.fromkeys(settings.get("hardware", base) for settings in grid)
    chips = {name: load_hardware(name, as_designed=base.as_designed) for name in names}
    designs = []
    for settings in grid:
        values = {key: value for key, value in settings.items() if key in PARAMETERS}
        varied = _varied(options, settings)
        try:
            hardware = chips[settings.get("hardware", base)].with_settings({**overrides, **values})
            designs.append(Design(settings, varied, hardware))
        except HardwareError as error:
            designs.append(Design(settings, varied, None, str(error)))
    return designs


def _varied(options: Options, settings: Mapping[str, Any]) -> Options:
    def named(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}

    sizes = replace(
        options.sizes,
        batch=settings.get("batch", options.sizes.batch),
        dims={**options.sizes.dims, **named("dim.")},
        shapes={**options.sizes.shapes, **named("shape.")},
    )
    changes = tuple((k, label(k, v)) for k, v in settings.items() if is_of_scenario(k))
    own = {key: value for key, value in settings.items() if key in vars(options)}
    return replace(options, sizes=sizes, scenario_changes=changes, **own)
