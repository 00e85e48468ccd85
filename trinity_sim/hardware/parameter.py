"""One hardware parameter: how it is written, which values it takes, and where it comes from."""

import dataclasses
import math
from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

from trinity_sim.errors import HardwareError, suggest
from trinity_sim.units import Dimension, format_quantity, is_bare, parse_quantity

Value: TypeAlias = bool | int | float | str | tuple[int, ...] | tuple[str, ...]
Origin = Literal["published", "assumed", "fitted", "user"]
Kind = Dimension | Literal["count", "number", "switch", "choice", "counts", "choices"]

# Far beyond any chip, and small enough that the formulas cannot overflow.
_CEILINGS: dict[Kind, float] = {"count": 2**20, "number": 1e9, "time": 60, "frequency": 1e12}
_CEILING = 2.0**50
# A number without a unit is in base units. Outside these ends, it was meant in the unit named.
_BARE_NUMBERS: dict[Kind, tuple[float, float, str]] = {
    "bandwidth": (1e6, math.inf, "GB/s"),
    "frequency": (1e6, math.inf, "MHz"),
    "time": (0, 0.05, "us"),
    "energy": (0, 1e-6, "pJ"),
    "power": (0, 20, "mW"),
    "area": (0, 50, "um2"),
}


class Stage(IntEnum):
    """The first step that reads a parameter. What earlier steps made holds if it changes."""

    LOWERING = auto()  # Which unit runs what, on which padded tensors.
    TILING = auto()  # Which tiles there are to choose from.
    COMPUTE = auto()  # What a tile comes to: its cycles, its bursts and its hits in the cache.
    TIMING = auto()  # The time of a group, transfers and commands included.
    SCHEDULING = auto()  # Which candidates fit on chip.
    SYSTEM = auto()  # The footprint in DRAM, and several requests at once.
    PHYSICAL = auto()  # Energy and area.


class Provenance(NamedTuple):
    origin: Origin
    source: str
    plausible: tuple[Value, ...] = ()  # Low and high for a number, else the alternatives.


class Parameter(NamedTuple):
    """All that is known of a parameter, whatever the chip."""

    kind: Kind
    meaning: str
    plausible: tuple[object, ...] = ()
    minimum: float = 0
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    stage: Stage = Stage.LOWERING
    only_its_stage: bool = False  # It decides which kernels there are, and not what one costs.
    optional: bool = False  # It may be "none", which is held as 0.
    reason: str = ""  # For its plausible range.
    typical: object = None  # Near the middle of the draws, where the default is an ideal chip's.
    odds: float = 1.5  # Of the likeliest choice against each other one.
    quickest: object = None  # The choice that most chips make, and well-made ones above all.
    scales: bool = False  # Its range and its typical value grow with the MACs of a core.
    better: Literal["higher", "lower"] | None = None  # None where it can go either way.
    designed: bool = False  # Whoever draws a chip chooses it, and does not have to measure it.
    only_if_measured: bool = False  # It is no part of the chip's latency, but may be of a timing.
    probe: str = "shape"  # The measurements that would settle it: see uncertainty/probes.py.
    adds_area_to: str = ""  # The part that grows by `area.option_share` where it `is_built`.
    is_built: Callable[[Any], bool] = bool
    bare: tuple[float, float, str] | None = None  # In place of its kind's `_BARE_NUMBERS`.

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("switch", "choice", "counts", "choices")

    @property
    def is_single(self) -> bool:
        return self.kind not in ("counts", "choices")

    @property
    def ceiling(self) -> float:
        return self.maximum or _CEILINGS.get(self.kind, _CEILING)

    def is_read_in(self, stage: Stage) -> bool:
        return self.stage is stage if self.only_its_stage else self.stage <= stage

    def parse(self, written: object) -> Value:
        """Read a value from a file, from `--set` or from Python."""
        text = str(written).strip().lower()
        match self.kind:
            case "switch":
                return self._choice(text, ("true", "false")) == "true"
            case "choice":
                return self._choice(text, self.choices)
            case "choices":
                return tuple(self._choice(item, self.choices) for item in _items(written))
            case "counts":
                return tuple(int(self._number(item, "count")) for item in _items(written))
            case _ if self.optional and text in ("none", "0", "0.0"):
                return 0.0
            case kind:
                return self._number(written, kind)

    def written(self, value: Value) -> Value:
        """The value as a hardware file holds it."""
        if self.optional and not value:
            return "none"
        if self.kind in get_args(Dimension):
            return format_quantity(cast(float, value), cast(Dimension, self.kind), exact=True)
        return value

    def text(self, value: Value) -> str:
        """The value as `--set` takes it."""
        written = self.written(value)
        if isinstance(written, tuple):
            return ",".join(map(str, written))
        if isinstance(written, bool):
            return str(written).lower()
        return f"{written:.12g}" if isinstance(written, float) else str(written)

    def _choice(self, text: str, choices: tuple[str, ...]) -> str:
        for choice in choices:
            if choice.replace(" ", "") == text.replace(" ", ""):
                return choice
        raise HardwareError(f'"{text}" is not one of its values. {suggest(text, choices)}')

    def _number(self, written: object, kind: Kind) -> float:
        if kind in get_args(Dimension):
            number = parse_quantity(written, cast(Dimension, kind))
            self._check_unit(written, number)
        else:
            try:
                number = float(str(written))
            except ValueError:
                raise HardwareError(f'"{written}" is not a number. Give a plain one.') from None
        if not self.minimum <= number <= self.ceiling:
            low, high = self.written(self.minimum), self.written(self.ceiling)
            raise HardwareError(f'"{written}" is out of range. Give {low} to {high}.')
        if kind == "count" and not number.is_integer():
            raise HardwareError(f'"{written}" is not a whole number. Round it.')
        return math.floor(number) if kind in ("count", "size") else number

    def _check_unit(self, written: object, number: float) -> None:
        least, most, unit = self.bare or _BARE_NUMBERS.get(self.kind, (0, math.inf, ""))
        if number > 0 and not least <= number <= most and is_bare(written):
            raise HardwareError(
                f"{written} without a unit is {self.text(number)}, which is far from any chip's. "
                f"Add the unit, as in {written} {unit}."
            )


def parameter(
    stage: Stage, default: object, kind: Kind, meaning: str, *plausible: object, **limits: Any
) -> Any:
    """A field for a parameter. Its default counts as assumed, within `plausible`."""
    spec = Parameter(kind, meaning, plausible, stage=stage, **limits)
    return dataclasses.field(default=spec.parse(default), metadata={"parameter": spec})


def _items(written: object) -> list[str]:
    items = written if isinstance(written, list | tuple) else str(written).strip("[]").split(",")
    return [text for item in items if (text := str(item).strip(" \"'").lower())]
