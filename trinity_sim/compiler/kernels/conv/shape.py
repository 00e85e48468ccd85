"""The sizes of a convolution, and the rules that its candidates and its commands share."""

from typing import Literal, NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import Weights
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import Tile
from trinity_sim.work import Count, Unit, Work, ceil_div, larger, smaller

INPUT, WEIGHTS, OUTPUT = range(3)
IMAGES, ROWS, COLUMNS, OUT, IN = AXES = range(5)

Extents = Count  # A sequence or an array, with an entry for each axis.


class ConvShape(NamedTuple):
    unit: Unit
    kind: Literal["conv", "depthwise", "pool"]
    input: DeviceTensor
    weights: Weights
    output: DeviceTensor
    rows: WindowAxis
    columns: WindowAxis
    taps: int
    groups: int
    in_channels: int  # For each group.
    table_activation: bool = False
    pinned: Tile | None = None
    has_window: bool = True  # A matrix product has none, and its pixels are one long row.
    forgets: bool = False  # No operand stays on chip from one tile to the next.
    results: int = 1  # An output stage may store a sum and its batch norm,
    residuals: int = 0  # and load tensors of the same shape to add.

    @property
    def filters_per_group(self) -> int:
        return self.output.channels // self.groups

    @property
    def sizes(self) -> tuple[int, ...]:
        output = self.output
        return output.batch, self.rows.size, self.columns.size, output.channels, self.in_channels

    def follows(self, operand: int) -> tuple[bool, ...]:
        """For each axis, whether the operand's tile changes along it."""
        if operand == INPUT:
            return self.input.batch > 1, True, True, self.groups > 1, True
        if operand == WEIGHTS:
            return self.weights.per_batch, False, False, True, True
        return True, True, True, True, False

    def reloads(self, operand: int, counts: Extents, levels: Extents, fills: Count) -> list[Count]:
        """For each axis, whether every step of its loop loads the operand.

        It does if the operand follows that loop or one inside it, unless it `fills` a buffer that
        holds all of it. `counts` are the loops' lengths, and `levels` how deep they lie.
        """
        follows, innermost = self.follows(operand), -1
        for axis in AXES:
            if follows[axis]:
                innermost = larger(innermost, (levels[axis] + 1) * (counts[axis] > 1) - 1)
        streams = np.logical_not(fills)
        return [follows[axis] or streams & (levels[axis] < innermost) for axis in AXES]

    def work(self, tile: Extents, partial_sum_trips: Count) -> Work:
        images, rows, columns, out_channels, in_channels = tile[: len(AXES)]
        per_batch = self.weights.per_batch
        return Work(
            self.kind,
            rows * columns * (1 if per_batch else images),
            out_channels,
            in_channels,
            self.taps,
            ceil_div(out_channels, self.filters_per_group),
            images if per_batch else 1,
            self.input.bits,
            self.weights.bits,
            self.table_activation,
            partial_sum_trips,
            rows * (1 if per_batch else images) if self.has_window else 1,
            6 if self.has_window else 3,
        )

    def weight_bytes(self, tile: Extents) -> Count:
        share = tile[IN] * tile[OUT] * (tile[IMAGES] if self.weights.per_batch else 1)
        return ceil_div(self.weights.size_bytes * share, self.in_channels * self.output.channels)

    def weight_run_bytes(self, tile: Extents) -> Count:
        if self.weights.in_rows:
            return ceil_div(tile[OUT] * self.weights.bits, 8)
        size_bytes = self.weight_bytes(tile)
        return (
            size_bytes if self.weights.is_constant else smaller(size_bytes, self.weights.run_bytes)
        )

    def read_channels(self, tile: Extents) -> Count:
        return tile[IN] * ceil_div(tile[OUT], self.filters_per_group)
