"""Numbers and names as every kind of report writes them."""

import unicodedata
from collections.abc import Sequence

from trinity_sim.units import format_quantity

BOUNDS = {
    "compute": "compute",
    "dram_bandwidth": "DRAM bandwidth",
    "dma_latency": "DMA latency",
    "weights_link": "the weights' link",
    "command_issue": "command issue",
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


def energy(joules: float) -> str:
    return format_quantity(joules, "energy")


def bandwidth(bytes_per_s: float) -> str:
    return format_quantity(bytes_per_s, "bandwidth")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def percent(part: float, whole: float = 1) -> str:
    share = 100 * part / whole if whole else 0
    return f"{share:.1f}%" if 0 < share < 10 or 99 < share < 100 else f"{share:,.0f}%"


def shape(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)) or "scalar"
