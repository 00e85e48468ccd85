"""Times of models on many designs, from a few schedules that are repriced.

There is a schedule for each value of `dla.keeps`, or two on several cores. Each other parameter
that needs a compile scales the time by what it does to a design in the middle of the draws.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trinity_sim.compiler.repricing import Designs, Repricer, alike_in, count_of, needs_compile
from trinity_sim.hardware import PARAMETERS, Hardware, Value
from trinity_sim.uncertainty.distribution import Vector
from trinity_sim.uncertainty.draws import ARRAY_KEYS, Draw
from trinity_sim.uncertainty.schedules import Schedule, Schedules

_KEEPS = "dla.keeps"
_ON_CHIP_KEYS = ("dsp.link", "dla.buffer")  # What they do depends much on `dla.keeps`.
# A schedule that was chosen for a quick array is good for a slow one too, but not the reverse.
_QUICK_ARRAY: Draw = {"dla.pack_taps": True, "dla.depthwise": "taps"}
_FAR_QUICKER = 0.6  # Of the time.
_SLOW_SHARE = 0.2  # Of the draws, those with a narrower DMA than a slow core's.


class _Base(NamedTuple):
    """The models' schedules for one design."""

    design: Hardware
    repricer: Repricer
    stops: Vector
    starts: NDArray[np.int64]  # Each model's first group.


class Timer:
    def __init__(
        self,
        models: Sequence[Schedules],
        hardware: Hardware,
        designs: Designs,
        exact_keys: Sequence[str] = (),
    ) -> None:
        """`designs` are like those that it will time. `exact_keys` get schedules of their own."""
        self._models = models
        keys = [
            key
            for key in designs
            if (needs_compile(key) or key in exact_keys)
            and not all(key in model.idle_keys for model in models)
        ]
        self._exact_keys = [key for key in keys if key in (_KEEPS, *exact_keys)]
        self._scaling_keys = [key for key in keys if key not in self._exact_keys]
        self._hardware, self._drawn_keys = hardware, list(designs)
        self._middle = hardware.with_values(_middle(designs, hardware))
        self._slow_cores = _slow_cores(designs, hardware)
        self._bases: dict[tuple[Value, ...], list[_Base]] = {}
        self._logs: dict[tuple[Value, ...], Vector] = {}

    @property
    def needs_drafts(self) -> bool:
        """Whether the designs differ in more than a repricing can follow."""
        return bool(self._exact_keys or self._scaling_keys)

    def offer(self, schedules: Sequence[Schedule]) -> None:
        """Those for the hardware as it is. They spare a draft, unless one would be far better."""
        hardware = self._hardware
        if any(hardware.value(key) != self._middle.value(key) for key in self._scaling_keys):
            return
        base = _base_of(hardware, schedules)
        quick = {key: np.array([self._middle.value(key)]) for key in _QUICK_ARRAY}
        if base.repricer(quick).sum() >= _FAR_QUICKER * sum(each.cycles for each in schedules):
            self._bases[tuple(map(hardware.value, self._exact_keys))] = [base]

    def adopt(self, design: Hardware, schedules: Sequence[Schedule]) -> None:
        """From now on, times are these schedules' on this design, and close to them nearby."""
        self._bases[tuple(map(design.value, self._exact_keys))] = [_base_of(design, schedules)]

    def seconds(self, designs: Designs) -> tuple[Vector, Vector]:
        """By design and model: the time, and the longest stretch that cannot be interrupted."""
        times_s, stretches_s = np.full((2, count_of(designs), len(self._models)), np.inf)
        for settings, rows in alike_in(designs, self._exact_keys):
            own = {key: designs[key][rows] for key in designs}
            for base in self._bases_for(settings):
                groups = base.repricer.by_group(own)
                scale = self._factors(own, base.design) / np.c_[own.get("clock", base.design.clock)]
                whole_s = np.add.reduceat(groups, base.starts, axis=1) * scale
                longest_s = np.maximum.reduceat(groups / base.stops, base.starts, axis=1) * scale
                stretches_s[rows] = np.where(whole_s < times_s[rows], longest_s, stretches_s[rows])
                times_s[rows] = np.minimum(whole_s, times_s[rows])
        return times_s, stretches_s

    def _bases_for(self, settings: Draw) -> list[_Base]:
        """Each draw takes the quickest of them."""
        if (values := tuple(settings.values())) not in self._bases:
            designs = [self._middle.with_values(settings)]
            if self._slow_cores:
                designs.append(designs[0].with_values(self._slow_cores))
            self._bases[values] = [_base_of(each, self._drafts(each)) for each in designs]
        return self._bases[values]

    def _drafts(self, design: Hardware) -> list[Schedule]:
        """The chip is taken to be one that can run each model."""
        own = {key: self._hardware.value(key) for key in self._drawn_keys if needs_compile(key)}
        return [
            model.draft(design) or model.draft(design.with_values(own)) or Schedule.of(model.run)
            for model in self._models
        ]

    def _factors(self, designs: Designs, base: Hardware) -> Vector:
        logs = np.zeros((count_of(designs), len(self._models)))
        for key in self._scaling_keys:
            keeps = base.dla.keeps
            if _KEEPS in self._exact_keys and key not in _ON_CHIP_KEYS:
                keeps = "operands"  # The quickest to compile.
            elif _KEEPS in self._exact_keys and keeps != "results":
                continue
            for value in set(designs[key].tolist()) - {base.value(key)}:
                change = self._log_cycles(keeps, key, value)
                logs[designs[key] == value] += change - self._log_cycles(
                    keeps, key, base.value(key)
                )
        return np.exp(logs)

    def _log_cycles(self, keeps: str, key: str, value: Value) -> Vector:
        if (keeps, key, value) not in self._logs:
            drafts = self._drafts(self._middle.with_values({_KEEPS: keeps, key: value}))
            self._logs[keeps, key, value] = np.log([max(1, each.cycles) for each in drafts])
        return self._logs[keeps, key, value]


def _base_of(design: Hardware, schedules: Sequence[Schedule]) -> _Base:
    repricer = Repricer(
        [each.compilation for each in schedules],
        [cycles for each in schedules for cycles in each.group_cycles],
    )
    stops = [each.stops for each in schedules]
    return _Base(design, repricer, np.concatenate(stops), np.cumsum([0, *map(len, stops[:-1])]))


def _slow_cores(designs: Designs, hardware: Hardware) -> Draw:
    """A schedule for quick cores leaves some idle, so several cores get one for slow ones too."""
    if hardware.dla.cores == 1:
        return {}
    slow = {key: hardware.value(key) for key in ("dla.pixels", *_QUICK_ARRAY)}
    if (widths := designs.get("dma.bytes_per_cycle")) is not None:
        slow["dma.bytes_per_cycle"] = np.quantile(widths, _SLOW_SHARE).item()
    return slow


def _middle(designs: Designs, hardware: Hardware) -> Mapping[str, Value]:
    """Each number's median and each choice's mode, with the design's own array at its quickest."""
    middle: dict[str, Value] = {}
    if np.max(designs.get("dla.pixels", 0)) > hardware.dla.pixels:  # Narrow layers gain by those.
        middle["dla.pixels"] = 2 * hardware.dla.pixels
    for key in (key for key in designs if key not in ARRAY_KEYS):
        values = sorted(designs[key].tolist())
        if _QUICK_ARRAY.get(key) in values:
            middle[key] = _QUICK_ARRAY[key]
        elif needs_compile(key) and hardware.value(key) in values:
            middle[key] = hardware.value(key)
        elif PARAMETERS[key].is_numeric:
            middle[key] = values[len(values) // 2]
        else:
            middle[key] = Counter(values).most_common(1)[0][0]
    return middle
