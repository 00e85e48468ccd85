"""A design as one stage sees it, which is what that stage's results are remembered by."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, NoReturn

from trinity_sim.hardware.description import PARAMETERS, Hardware
from trinity_sim.hardware.link import Link
from trinity_sim.hardware.parameter import Stage, Value

_KEYS = {stage: [key for key in PARAMETERS if PARAMETERS[key].is_read_in(stage)] for stage in Stage}
_VALUES = {stage: attrgetter(*keys) for stage, keys in _KEYS.items()}


@dataclass(frozen=True, eq=False)
class _TooEarly:
    """In place of a later stage's value, which a remembered result must not depend on."""

    key: str

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"{self.key} is read before its stage, or after the last that may.")

    __bool__ = __eq__ = __float__ = __index__ = _refuse  # Arithmetic fails by itself.
    __hash__ = object.__hash__


_TOO_EARLY: dict[str, Any] = {key: _TooEarly(key) for key in PARAMETERS}


@dataclass(frozen=True, eq=False)
class Target:
    """Designs that agree up to a stage share one, so it is quick to compare."""

    hardware: Hardware  # Using a parameter of a later stage raises an error.

    @cached_property
    def link(self) -> Link:
        return Link.of(self.hardware)

    @cached_property
    def weights_link(self) -> Link:
        return Link.of_weights(self.hardware)

    @cached_property
    def array(self) -> "Target":
        return target_of(self.hardware, Stage.COMPUTE)


def values_up_to(hardware: Hardware, stage: Stage) -> tuple[Value, ...]:
    return _VALUES[stage](hardware)


def target_of(hardware: Hardware, stage: Stage = Stage.TIMING) -> Target:
    return _target(stage, values_up_to(hardware, stage))


@lru_cache(maxsize=256)
def _target(stage: Stage, values: tuple[Value, ...]) -> Target:
    return Target(Hardware().with_values(_TOO_EARLY | dict(zip(_KEYS[stage], values, strict=True))))
