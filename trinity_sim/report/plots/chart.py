"""What a chart shows, in base units. A `tip` is what a mark tells a reader who points at it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from trinity_sim.report.words import shorten

MOST_ROWS = 12
SIZE_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
TIME_UNITS = {"ns": 1e-9, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1}
_NAME_WIDTH = 28

Shape = Literal["dot", "ring", "square", "diamond", "triangle", "cross", "tick", "halo"]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    is_log: bool = False
    is_whole: bool = False  # It counts, so it has no ticks between whole numbers.
    unit: float = 1  # What a tick of 1 stands for.
    rows: Sequence[tuple[str, str]] = ()  # Names with remarks, in place of ticks.

    @classmethod
    def linear(cls, label: str, values: Iterable[float], room: float = 1.05) -> Self:
        return cls(label, 0, max(values) * room or 1)

    @classmethod
    def log(cls, label: str, values: Iterable[float], room: float = 1.4) -> Self:
        ordered = sorted(values)
        return cls(label, ordered[0] / room, ordered[-1] * room, is_log=True)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[str, str]]) -> Self:
        """Row 0 is at the top."""
        named = [(shorten(name, _NAME_WIDTH), remark) for name, remark in rows]
        return cls("", len(named) - 0.5, -0.5, rows=named)

    def in_units(self, units: Mapping[str, float], remark: str = "") -> Self:
        fitting = [name for name, size in units.items() if size * 2 <= self.high]
        name = fitting[-1] if fitting else next(iter(units))
        return replace(self, label=f"{self.label} ({name}){remark}", unit=units[name])


class Box(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float
    tip: str


class Point(NamedTuple):
    x: float
    y: float
    tip: str
    size: float = 1  # Against the shape's usual width.


@dataclass(frozen=True)
class Boxes:
    label: str  # In the legend, unless it is empty.
    colour: str
    marks: Sequence[Box]
    is_outlined: bool = False


@dataclass(frozen=True)
class Points:
    label: str
    colour: str
    marks: Sequence[Point]
    shape: Shape = "dot"


@dataclass(frozen=True)
class Lines:
    label: str
    colour: str
    marks: Sequence[Sequence[tuple[float, float]]]
    stroke: Literal["solid", "dashed", "filled"] = "solid"


Series = Boxes | Points | Lines


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    series: Sequence[Series]  # Those without marks are left out.
    view: tuple[float, float] | None = None  # Makes x zoom in a page, which opens on this span.


@dataclass(frozen=True)
class Blank:
    """In place of a chart that would show nothing."""

    why: str


def bar(row: float, left: float, right: float, tip: str, height: float = 0.7) -> Box:
    return Box(left, right, row + height / 2, row - height / 2, tip)


def upright(label: str, colour: str, x: float, y: Axis) -> Lines:
    return Lines(label, colour, [[(x, y.low), (x, y.high)]], "dashed")


def level(label: str, colour: str, x: Axis, y: float) -> Lines:
    return Lines(label, colour, [[(x.low, y), (x.high, y)]], "dashed")
