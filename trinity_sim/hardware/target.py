"""A design as one stage sees it, which is what that stage's results are remembered by."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter

from trinity_sim.hardware.description import FIGURES, Hardware
from trinity_sim.hardware.figure import Stage, Value
from trinity_sim.hardware.link import Link

_KEYS = {stage: [key for key in FIGURES if FIGURES[key].stage <= stage] for stage in Stage}
_VALUES = {stage: attrgetter(*keys) for stage, keys in _KEYS.items()}


@dataclass(frozen=True, eq=False)
class Target:
    """Designs that agree up to a stage share one, so it is quick to compare."""

    hardware: Hardware  # The figures of later stages have their defaults.

    @cached_property
    def link(self) -> Link:
        return Link.of(self.hardware)

    @cached_property
    def weights_link(self) -> Link:
        return Link.of_weights(self.hardware)

    @cached_property
    def array(self) -> "Target":
        return target_of(self.hardware, Stage.COMPUTE)


def figures_up_to(hardware: Hardware, stage: Stage) -> tuple[Value, ...]:
    return _VALUES[stage](hardware)


def target_of(hardware: Hardware, stage: Stage = Stage.TIMING) -> Target:
    return _target(stage, figures_up_to(hardware, stage))


@lru_cache(maxsize=256)
def _target(stage: Stage, values: tuple[Value, ...]) -> Target:
    return Target(Hardware().with_values(dict(zip(_KEYS[stage], values, strict=True))))
