"""Numbers and names as every kind of report writes them."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from trinity_sim.units import format_quantity

Value = TypeVar("Value")

BOUNDS = {
    "compute": "compute",
    "dram_bandwidth": "DRAM bandwidth",
    "dma_latency": "DMA latency",
    "weights_link": "the weights' link",
    "command_issue": "overheads",
    "host": "the host",
    "none": "",
}


def printable(text: str, keep: str = "") -> str:
    """Spell out control and direction characters, so that a name cannot drive a terminal."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in hidden and char not in keep else char
        for char in text
    )


def shorten(name: str, width: int) -> str:
    """Keep the end of a long name, where exporters put what tells layers apart."""
    name = printable(name)
    return name if len(name) <= width else "..." + name[3 - width :]


def and_more(name: str, others: int) -> str:
    return f"{shorten(name, 60)} and {others:,} more" if others else shorten(name, 60)


def at_least(is_lower_bound: bool) -> str:
    """What goes before a time or a size."""
    return "at least " if is_lower_bound else ""


def at_most(is_lower_bound: bool) -> str:
    """What goes before a rate, whose time may be a lower bound."""
    return "at most " if is_lower_bound else ""


def size(size_bytes: float) -> str:
    return format_quantity(size_bytes, "size")


def duration(seconds: float) -> str:
    return format_quantity(seconds, "time") if seconds else "0"


def instant(seconds: float, beside_s: float) -> str:
    """A point in time, with enough digits to place something that lasts `beside_s`."""
    unit, unit_s = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3)
    decimals = 2 - math.floor(math.log10(max(beside_s, 1e-9) / unit_s))
    digits = f"{seconds / unit_s:,.{max(1, decimals)}f}".rstrip("0").rstrip(".")
    return f"{digits} {unit}"


def energy(joules: float) -> str:
    return format_quantity(joules, "energy")


def bandwidth(bytes_per_s: float) -> str:
    return format_quantity(bytes_per_s, "bandwidth")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def count(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"1 {noun}" if value == 1 else f"{value:,} {noun}s"


def percent(part: float, whole: float = 1) -> str:
    share = 100 * part / whole if whole else 0
    return f"{share:.1f}%" if 0 < share < 10 or 99 < share < 100 else f"{share:,.0f}%"


def chance(probability: float, confidence: float | None = None) -> str:
    """The draws are too few to tell the last percent, but a near miss must not read as enough."""
    if confidence and probability < confidence <= round(probability, 2):
        return f"{math.floor(1000 * probability) / 10}%"
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def signed(change: float, write: Callable[[float], str]) -> str:
    return f"{'+' if change > 0 else '-'}{write(abs(change))}" if change else "0"


def shares(parts: Mapping[str, float], whole: float, least: float = 0.005) -> str:
    """As in "compute 70%, the host 30%", the largest first."""
    largest = sorted(parts.items(), key=lambda part: -part[1])
    return ", ".join(f"{name} {percent(n, whole)}" for name, n in largest if n >= least * whole)


def optional(write: Callable[[Value], str], value: Value | None) -> str | None:
    return None if value is None else write(value)


def shape(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)) or "scalar"
