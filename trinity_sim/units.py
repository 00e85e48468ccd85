"""Quantities with units, read from text and written for people."""

import math
import re
from decimal import Decimal
from typing import Literal

from trinity_sim.errors import TrinitySimError

Dimension = Literal["size", "bandwidth", "frequency", "time", "energy", "power", "area"]

_DECIMAL_SIZES = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
_BINARY_SIZES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_SIZES = _DECIMAL_SIZES | _BINARY_SIZES
_UNITS: dict[Dimension, dict[str, float]] = {
    "size": _SIZES,
    "bandwidth": {f"{unit}/s": scale for unit, scale in _SIZES.items()},
    "frequency": {"Hz": 1, "fps": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "time": {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    "energy": {"pJ": 1e-12, "nJ": 1e-9, "uJ": 1e-6, "mJ": 1e-3, "J": 1},
    "power": {"uW": 1e-6, "mW": 1e-3, "W": 1},
    "area": {"um2": 1e-6, "mm2": 1},
}
_SHOWN: dict[Dimension, tuple[str, ...]] = {
    "size": tuple(_BINARY_SIZES),
    "bandwidth": tuple(f"{unit}/s" for unit in _DECIMAL_SIZES),
    "frequency": ("Hz", "kHz", "MHz", "GHz"),
    "time": ("ns", "us", "ms", "s"),
}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(\S*)")


def parse_quantity(value: object, dimension: Dimension) -> float:
    """Read "512 KiB" or "6.4 GB/s" in base units. A bare number is already in base units."""
    text = re.sub("[\u00b5\u03bc]", "u", str(value).strip())
    match = _QUANTITY.fullmatch(text.replace("_", ""))
    units = _UNITS[dimension]
    remedy = f"Write a number with a decimal point and one of: {', '.join(units)}."
    if not match:
        raise TrinitySimError(f'"{value}" is not a {dimension}. {remedy}')
    number, unit = match.groups()
    if dimension in ("size", "bandwidth") and re.fullmatch("[KMGT]i?b(/s)?", unit):
        raise TrinitySimError(f'"{value}" could mean bits or bytes. {remedy}')
    scale = {name.lower(): scale for name, scale in units.items()}.get(unit.lower()) if unit else 1
    if scale is None:
        raise TrinitySimError(f'"{value}" has the unknown {dimension} unit "{unit}". {remedy}')
    quantity = float(Decimal(number) * Decimal(str(scale)))  # 100 ns is exactly 1e-07.
    if not math.isfinite(quantity):
        raise TrinitySimError(f'"{value}" is too large for a {dimension}. {remedy}')
    return quantity


def is_bare(written: object) -> bool:
    """Whether a quantity is a number without a unit."""
    match = _QUANTITY.fullmatch(str(written).strip().replace("_", ""))
    return match is not None and not match[2]


def format_quantity(value: float, dimension: Dimension, *, exact: bool = False) -> str:
    """Write three or four digits in the largest unit that fits, or every digit if `exact`."""
    units = _UNITS[dimension]
    shown = _SHOWN.get(dimension, tuple(units))
    unit = next((name for name in reversed(shown) if abs(value) >= units[name]), shown[0])
    number = Decimal(str(value)) / Decimal(str(units[unit]))
    if exact:
        return f"{number.normalize():f} {unit}"
    return f"{number:,.0f} {unit}" if abs(number) >= 100 else f"{float(number):.3g} {unit}"
