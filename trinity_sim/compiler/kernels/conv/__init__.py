"""Convolutions, matrix products and pools: tiles of pixels and channels, in nested loops."""

from collections.abc import Sequence

from trinity_sim.compiler.kernels.base import Candidate, ChainStage, Kernel, Places
from trinity_sim.compiler.kernels.conv.candidates import conv_candidates
from trinity_sim.compiler.kernels.conv.shape import ConvShape
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.hardware import Target
from trinity_sim.work import Work


class ConvKernel(ConvShape, Kernel):
    """Its operands are input, weights and output."""

    __slots__ = ()

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return True, False, True

    @property
    def prefetchable_bytes(self) -> int:
        return self.weights.size_bytes * self.weights.is_constant

    def candidates(self, places: Places, target: Target, capacity: int) -> tuple[Candidate, ...]:
        return conv_candidates(self, places, target, capacity)

    def as_stage(self, inputs: Sequence[DeviceTensor], output: DeviceTensor) -> ChainStage | None:
        weights, axes = self.weights, (self.rows, self.columns)
        if self.pinned or list(inputs) != [self.input] or not all(axis.rolls for axis in axes):
            return None
        if weights.per_batch or not weights.is_constant:
            return None
        work = Work(
            self.kind,
            pixels=1,
            out_channels=output.channels,
            in_channels=self.in_channels,
            taps=self.taps,
            groups=self.groups,
            input_bits=self.input.bits,
            weight_bits=weights.bits,
            table_activation=self.table_activation,
        )
        return ChainStage(self.unit, *axes, work, weights.size_bytes, self.input, output)
