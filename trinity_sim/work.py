"""What a unit is asked to compute. Programs carry it, and the hardware gives its cost."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

# An integer, or a numpy array of them while the tiler weighs many tiles at once.
Count: TypeAlias = Any

PARTIAL_SUM_BYTES = 4


class Unit(StrEnum):
    DLA = "dla"
    DSP = "dsp"
    HOST = "host"


class Work(NamedTuple):
    """One tile, in unpadded extents."""

    kind: Literal["conv", "depthwise", "pool", "vector", "table", "move"]
    pixels: Count
    out_channels: Count
    in_channels: Count = 1  # For each group.
    taps: Count = 1  # Kernel positions, or a vector operator's steps for each element.
    groups: Count = 1
    weight_sets: Count = 1  # A batched product repeats the tile with other weights.
    input_bits: int = 8
    weight_bits: int = 8
    table_activation: bool = False
    partial_sum_trips: Count = 0  # A split reduction writes sums, reads them back, or both.
    pixel_rows: Count = 1  # The rows of an image that its pixels lie in.
    axes: int = 3  # That its command walks: a convolution has two for its image, and a window.

    @property
    def results(self) -> Count:
        return self.pixels * self.out_channels * self.weight_sets

    @property
    def steps(self) -> Count:
        return self.results * self.in_channels * self.taps

    @property
    def macs(self) -> Count:
        return self.steps if self.kind in ("conv", "depthwise") else 0


def ceil_div(a: Count, b: Count) -> Count:
    if type(a) is np.ndarray or type(b) is np.ndarray:
        return np.ceil(a / b)  # Floor division of floats is ten times slower.
    return -(-a // b)


def round_up(a: Count, multiple: Count) -> Count:
    return ceil_div(a, multiple) * multiple


def lowest_set_bit(a: Count) -> Count:
    """The largest power of two that divides it."""
    return a & -a


def larger(a: Count, b: Count) -> Count:
    """`max` for numbers and arrays alike, which keeps integers exact."""
    if type(a) is np.ndarray or type(b) is np.ndarray:
        return np.maximum(a, b)
    return a if a >= b else b


def smaller(a: Count, b: Count) -> Count:
    if type(a) is np.ndarray or type(b) is np.ndarray:
        return np.minimum(a, b)
    return a if a <= b else b
