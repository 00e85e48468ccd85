"""Chains of layers that run depth-first in stripes, with rolling lines between them.

At step t, each tensor has `lead + t * rate` rows. Producers lead by their readers' halos and run
faster by their strides, so each row is loaded or computed once. Where whole rows do not fit, the
image is cut into strips, and the columns of halo inside the chain are computed on both sides.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis, tile_sizes
from trinity_sim.compiler.kernels.base import ChainStage
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.work import ceil_div

_LEAST_STRIP_COLUMNS = 60
_STRIP_ROWS = (1, 3, 8)


class Halo(NamedTuple):
    """Positions a to b of the last layer need a * rate + lag to b * rate + lead of a tensor."""

    rate: int = 1
    lead: int = 0
    lag: int = 0

    def through(self, axis: WindowAxis) -> "Halo":
        """The reach into a layer's input, where this is the reach into its output."""
        lead = self.lead * axis.stride - axis.pad + max(0, axis.span - axis.stride)
        return Halo(self.rate * axis.stride, lead, self.lag * axis.stride - axis.pad)

    def union(self, other: "Halo") -> "Halo":
        return Halo(self.rate, max(self.lead, other.lead), min(self.lag, other.lag))

    def extent(self, positions: int) -> int:
        return positions * self.rate + self.lead - self.lag


class LineBuffer(NamedTuple):
    """A tensor of a chain. Down the image, its reach is that of one step's new rows."""

    tensor: DeviceTensor
    down: Halo = Halo()
    across: Halo = Halo()
    leaves: bool = False  # It is needed after the chain.


def with_reader(
    line: LineBuffer | None, tensor: DeviceTensor, reader: ChainStage, result: LineBuffer
) -> LineBuffer | None:
    """`line` once another layer reads it, or None if its readers go at different rates."""
    # The reader's own older rows are kept in its ring, and are not made again.
    down = result.down._replace(lag=result.down.lead).through(reader.rows)
    across = result.across.through(reader.columns)
    if line is None:
        return LineBuffer(tensor, down, across)
    if (line.tensor, line.down.rate, line.across.rate) != (tensor, down.rate, across.rate):
        return None
    return LineBuffer(tensor, down.union(line.down), across.union(line.across))


class StripeTiling(NamedTuple):
    """How much of the last layer one step makes."""

    rows: int
    columns: int
    strips: int
    steps: int
    ring_bytes: tuple[int, ...]  # For each line.


@dataclass(frozen=True, eq=False)
class ChainShape:
    """Operands: the inputs, then each stage's output, then each stage's weights."""

    stages: tuple[ChainStage, ...]
    sources: tuple[tuple[int, ...], ...]  # For each stage, the lines that it reads.
    lines: tuple[LineBuffer, ...]

    @cached_property
    def inputs(self) -> int:
        return len(self.lines) - len(self.stages)

    @cached_property
    def weight_bytes(self) -> int:
        return sum(stage.weight_bytes for stage in self.stages)

    @cached_property
    def outer_lines(self) -> tuple[int, ...]:
        """Those that come from outside or go there."""
        return tuple(i for i, line in enumerate(self.lines) if i < self.inputs or line.leaves)

    @cached_property
    def row_counts(self) -> list[int]:
        heights = tile_sizes(self.lines[-1].tensor.height)[:0:-1] or [1]
        return heights[:2] + heights[2::2]

    @property
    def strip_counts(self) -> list[int]:
        most = self.lines[-1].tensor.width // _LEAST_STRIP_COLUMNS
        return [1 << shift for shift in range(1, most.bit_length())]

    @cached_property
    def strip_tilings(self) -> list[StripeTiling]:
        heights = [rows for rows in _STRIP_ROWS if rows < self.lines[-1].tensor.height]
        return [self.tiling(rows, strips) for strips in self.strip_counts for rows in heights]

    @cached_property
    def _tilings(self) -> dict[tuple[int, int], StripeTiling]:
        return {}

    def tiling(self, rows: int, strips: int = 1) -> StripeTiling:
        if (rows, strips) not in self._tilings:
            last = self.lines[-1].tensor
            columns = ceil_div(last.width, strips)
            count = ceil_div(last.width, columns)
            ring_bytes = tuple(
                [
                    line.tensor.region_bytes(
                        self.ring_rows(index, rows, count) * strip_columns(line, columns, count),
                        line.tensor.depth,
                    )
                    for index, line in enumerate(self.lines)
                ]
            )
            steps = last.batch * count * ceil_div(last.height, rows)
            self._tilings[rows, strips] = StripeTiling(rows, columns, count, steps, ring_bytes)
        return self._tilings[rows, strips]

    def ring_rows(self, index: int, rows: int, strips: int) -> int:
        """A step's rows with the halo, and as many again while DMA works on them."""
        tensor, down, _, leaves = self.lines[index]
        steps = 2 if leaves or index < self.inputs else 1
        return min(tensor.batch * strips * tensor.height, down.extent(steps * rows))


def strip_columns(line: LineBuffer, columns: int, strips: int) -> int:
    """The widest strip of a line. The first and the last reach to its edges."""
    (rate, lead, lag), width = line.across, line.tensor.width
    if strips == 1:
        return width
    last = width - (strips - 1) * columns * rate - lag
    return min(width, max(columns * rate + lead - min(0, lag), last))
