"""The sizes of a convolution."""

from typing import Literal, NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import Weights
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import Tile
from trinity_sim.work import Unit


class ConvShape(NamedTuple):
    """A convolution, a matrix product or a pool. Its operands are input, weights and output."""

    unit: Unit
    kind: Literal["conv", "depthwise", "vector"]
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

    @property
    def filters_per_group(self) -> int:
        return self.output.channels // self.groups
