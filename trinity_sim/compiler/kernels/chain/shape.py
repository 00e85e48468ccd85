"""Chains of layers that run depth-first in stripes, with rolling lines between them.

At step t, each tensor has `lead + t * rate` rows. Producers lead by their readers' halos and run
faster by their strides, so each row is loaded or computed once. Where whole rows do not fit, the
image is cut into strips, and the columns of halo inside the chain are computed on both sides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis, tile_sizes
from trinity_sim.compiler.kernels.base import ChainStage
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.work import PARTIAL_SUM_BYTES, Count, Unit, Work, ceil_div, larger, smaller

_LEAST_STRIP_COLUMNS = 60
_STRIP_ROWS = (1, 3, 8)


class Halo(NamedTuple):
    """Positions a to b of the last layer need a * rate + lag to b * rate + lead of a tensor."""

    rate: Count = 1
    lead: Count = 0
    lag: Count = 0

    def through(self, axis: WindowAxis) -> "Halo":
        """That of a layer's input, where this is that of its output."""
        lead = self.lead * axis.stride - axis.pad + max(0, axis.span - axis.stride)
        return Halo(self.rate * axis.stride, lead, self.lag * axis.stride - axis.pad)

    def union(self, other: "Halo") -> "Halo":
        return Halo(self.rate, max(self.lead, other.lead), min(self.lag, other.lag))

    def extent(self, positions: Count) -> Count:
        return positions * self.rate + self.lead - self.lag


class StripeTiling(NamedTuple):
    """How much of the last layer one step makes."""

    rows: Count
    columns: Count
    strips: Count


class LineBuffer(NamedTuple):
    """A tensor of a chain. Down the image, its halo is that of one step's new rows.

    Its fields may be numpy columns, so the candidates and the commands share these rules.
    """

    tensor: DeviceTensor
    down: Halo = Halo()
    across: Halo = Halo()
    is_outer: Count = True  # It comes from outside the chain, or is needed after it.

    def steps(self, tiling: StripeTiling) -> tuple[Count, Count]:
        """The first and the last step in which it gains rows."""
        rows, lead = tiling.rows * self.down.rate, self.down.lead
        return 1 - ceil_div(lead, rows), ceil_div(self.tensor.height - lead, rows)

    def rows_after(self, step: Count, tiling: StripeTiling) -> Count:
        rows = self.down.lead + step * tiling.rows * self.down.rate
        return smaller(larger(0, rows), self.tensor.height)

    def strip_columns(self, tiling: StripeTiling) -> Count:
        """Of its widest strip. The first and the last reach to its edges."""
        (rate, lead, lag), width, (_, columns, strips) = self.across, self.tensor.width, tiling
        last = width - ((strips - 1) * columns * rate + lag) * (strips > 1)
        return smaller(width, larger(columns * rate + lead - smaller(0, lag), last))

    def ring_rows(self, tiling: StripeTiling) -> Count:
        """A step's rows with the halo, and as many again while DMA works on them."""
        all_rows = self.tensor.batch * tiling.strips * self.tensor.height
        return smaller(all_rows, self.down.extent((1 + self.is_outer) * tiling.rows))

    def ring_bytes(self, tiling: StripeTiling) -> Count:
        pixels = self.ring_rows(tiling) * self.strip_columns(tiling)
        return self.tensor.region_bytes(pixels, self.tensor.depth)

    def stripe_rows(self, tiling: StripeTiling) -> Count:
        return smaller(tiling.rows * self.down.rate, self.tensor.height)

    def sums_bytes(self, tiling: StripeTiling) -> Count:
        """What one stripe of it takes in an accumulator."""
        pixels = self.stripe_rows(tiling) * self.strip_columns(tiling)
        return pixels * self.tensor.channels * PARTIAL_SUM_BYTES


def with_reader(
    line: LineBuffer | None, tensor: DeviceTensor, reader: ChainStage, result: LineBuffer
) -> LineBuffer | None:
    """`line` once another layer reads it, or None if its readers go at different rates."""
    # The reader's own older rows are kept in its ring, and are not made again.
    rate, lead, _ = result.down
    down = Halo(rate, lead, lead).through(reader.rows)
    across = result.across.through(reader.columns)
    if line is None:
        return LineBuffer(tensor, down, across)
    if (line.tensor, line.down.rate, line.across.rate) != (tensor, down.rate, across.rate):
        return None
    return LineBuffer(tensor, down.union(line.down), across.union(line.across))


def has_sums(unit: Unit, work: Work) -> bool:
    return unit is Unit.DLA and work.kind in ("conv", "depthwise")


@dataclass(frozen=True, eq=False)
class ChainShape:
    """Operands: the inputs, then each stage's output, then each stage's weights."""

    stages: tuple[ChainStage, ...]
    sources: tuple[tuple[int, ...], ...]  # For each stage, the lines that it reads.
    lines: tuple[LineBuffer, ...]

    @cached_property
    def inputs(self) -> int:
        return len(self.lines) - len(self.stages)

    @property
    def whole_row_tilings(self) -> Sequence[StripeTiling]:
        """The first of its `tilings`."""
        return _tilings(*self.lines[-1].tensor[1:3])[0]

    @property
    def tilings(self) -> Sequence[StripeTiling]:
        return _tilings(*self.lines[-1].tensor[1:3])[1]


@lru_cache(maxsize=256)
def _tilings(height: int, width: int) -> tuple[list[StripeTiling], list[StripeTiling]]:
    heights = tile_sizes(height)[:0:-1] or [1]
    whole_rows = [StripeTiling(rows, width, 1) for rows in heights[:3] + heights[4::2]]
    widths = [
        ceil_div(width, 1 << n) for n in range(1, (width // _LEAST_STRIP_COLUMNS).bit_length())
    ]
    return whole_rows, whole_rows + [
        StripeTiling(rows, columns, ceil_div(width, columns))
        for columns in widths
        for rows in _STRIP_ROWS
        if rows < height
    ]
