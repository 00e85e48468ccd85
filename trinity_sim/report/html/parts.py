"""What a report says, apart from how it looks. Every string is text, never markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from trinity_sim.results.subjects import HardwareInfo, ModelInfo

NAME_WIDTH = 60
OPEN_ROWS = 100  # A longer table starts folded.
MOST_ROWS = 2_000


class Card(NamedTuple):
    label: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Rows:
    headings: Sequence[str]  # One that starts with ">" aligns its column right.
    cells: Sequence[Sequence[str]]
    folded_as: str = ""  # A long table is closed at first, under this label.
    most: int = MOST_ROWS


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    plots: Sequence[Callable[[Any], Any]] = ()  # Each draws on the Axes that it is given.
    tables: Sequence[Rows] = ()


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str = ""
    tone: Literal["plain", "good", "bad"] = "plain"
    cards: Sequence[Card] = ()
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()  # What the numbers rest on.
    warnings: Sequence[str] = ()
    summary: Rows | None = None  # Shown with the verdict, in notebooks too.
    sections: Sequence[Section] = ()
    hardware: Sequence[HardwareInfo] = ()
    models: Sequence[ModelInfo] = ()
    sources: Sequence[tuple[str, str]] = ()  # What else is needed to reproduce it.
