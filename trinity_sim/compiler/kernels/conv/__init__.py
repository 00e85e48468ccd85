"""Convolutions, matrix products and pools: tiles of pixels and channels, in nested loops."""

from collections.abc import Iterator, Sequence

import numpy as np

from trinity_sim.compiler.kernels.base import ChainStage, Code, Kernel, Problem
from trinity_sim.compiler.kernels.conv.candidates import conv_candidates
from trinity_sim.compiler.kernels.conv.cores import share_fields
from trinity_sim.compiler.kernels.conv.emit import ConvEmitter
from trinity_sim.compiler.kernels.conv.loops import tile
from trinity_sim.compiler.kernels.conv.shape import OUTPUT, ConvShape
from trinity_sim.compiler.kernels.conv.tilings import NARROWEST_CHANNELS
from trinity_sim.compiler.kernels.table import Candidates
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.hardware import Target
from trinity_sim.work import Work

_CRAMPED_BYTES = 48 * 1024


class ConvKernel(ConvShape, Kernel):
    """Its operands are input, weights and output, and then those of an output stage."""

    __slots__ = ()

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return True, False, *[True] * self.results, *[False] * self.residuals

    @property
    def prefetchable_bytes(self) -> int:
        return self.weights.size_bytes * self.weights.is_constant

    @property
    def comfortable_bytes(self) -> int:
        """Room for several of the narrowest usual tile, whose channels may carry padding."""
        padding = max(tensor.depth - tensor.channels for tensor in (self.input, self.output))
        window = self.rows.span * self.columns.span + self.rows.scale * self.columns.scale
        narrowest = window * (NARROWEST_CHANNELS + padding) + self.taps * NARROWEST_CHANNELS**2
        return max(_CRAMPED_BYTES, narrowest * max(self.input.bits, self.weights.bits))

    def candidates(self, problem: Problem, target: Target) -> Candidates:
        tiled = tile(self, target, problem.is_cramped)
        return conv_candidates(self, tiled, problem, target.hardware)

    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        tiled = tile(self, target, problem.is_cramped)
        return ConvEmitter(self, tiled, choice, problem.places, target.hardware).code()

    def miss_ratios(self, problem: Problem, choice: int, code: Code, target: Target) -> list[float]:
        tiled = tile(self, target, problem.is_cramped)
        ratios = (
            tiled.operands[min(operand, OUTPUT)].miss_ratio(misses)
            for operand, misses in enumerate(problem.misses)
        )
        return [float(np.broadcast_to(ratio, tiled.tiles.shape)[choice]) for ratio in ratios]

    def shares(self, cores: int) -> Iterator[Kernel]:
        ways = () if self.pinned else share_fields(self, cores)
        return (self._replace(**fields) for fields in ways)

    def with_output_stage(self, results: int, residuals: int, constant_bytes: int) -> Kernel | None:
        if self.kind == "pool" or not self.weights.is_constant:
            return None
        weights = self.weights._replace(size_bytes=self.weights.size_bytes + constant_bytes)
        return self._replace(weights=weights, results=results, residuals=residuals)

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
            axes=self.work(self.sizes, 0).axes,
        )
        return ChainStage(self.unit, *axes, work, weights.size_bytes, self.input, output)
