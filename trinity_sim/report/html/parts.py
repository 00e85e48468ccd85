"""What a report says, apart from how it looks. Every string is text, never markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trinity_sim.report.odds import Standing
from trinity_sim.report.plots.chart import Blank, Chart
from trinity_sim.results.subjects import HardwareInfo, ModelInfo

NAME_WIDTH = 60
OPEN_ROWS = 60  # A longer table starts folded.
MOST_ROWS = 2_000

Tone = Standing | Literal["plain"]
Fact = tuple[str, str]


class Card(NamedTuple):
    label: str
    value: str
    remark: str = ""
    tone: Tone = "plain"


class Judged(NamedTuple):
    """A cell with the colour and the sign of a verdict."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Rows:
    headings: Sequence[str]  # One that starts with ">" aligns its column right.
    cells: Sequence[Sequence[str | Judged]]
    folded_as: str = ""  # A long table is closed at first, under this label.
    most: int = MOST_ROWS
    is_prose: bool = False  # On a phone, its cells go one below the other.
    is_brief: bool = False  # A notebook shows it too.


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    charts: Sequence[Callable[[], Chart | Blank]] = ()  # A notebook's fragment makes none.
    tables: Sequence[Rows] = ()
    facts: Sequence[Fact] = ()
    has_warnings: bool = False  # The page's, which otherwise follow its verdict.


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str = ""
    tone: Tone = "plain"
    ruling: str = ""  # The verdict in a word or two.
    cards: Sequence[Card] = ()
    facts: Sequence[Fact] = ()
    notes: Sequence[str] = ()  # What the numbers rest on.
    warnings: Sequence[str] = ()
    summary: Rows | None = None  # Shown with the verdict.
    sections: Sequence[Section] = ()
    hardware: Sequence[HardwareInfo] = ()
    models: Sequence[ModelInfo] = ()
    sources: Sequence[Fact] = ()  # What else is needed to reproduce it.
