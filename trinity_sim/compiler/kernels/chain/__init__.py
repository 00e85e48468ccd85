"""Several layers that run depth-first, stripe by stripe."""

from functools import cached_property

from trinity_sim.compiler.kernels.base import Candidate, Kernel, Places
from trinity_sim.compiler.kernels.chain.candidates import chain_candidates
from trinity_sim.compiler.kernels.chain.shape import ChainShape
from trinity_sim.hardware import Target
from trinity_sim.work import Unit


class ChainKernel(ChainShape, Kernel):
    """Its operands are the inputs, then each stage's output, then each stage's weights."""

    @property
    def unit(self) -> Unit:
        return self.stages[0].unit

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return (True,) * len(self.lines) + (False,) * len(self.stages)

    @property
    def prefetchable_bytes(self) -> int:
        return self.weight_bytes

    @cached_property
    def least_space_bytes(self) -> int:
        """For its weights and its inner lines, wherever the outer ones are."""
        narrowest = self.tiling(1, max(self.strip_counts, default=1))
        outer_bytes = sum(narrowest.ring_bytes[index] for index in self.outer_lines)
        return self.weight_bytes + sum(narrowest.ring_bytes) - outer_bytes

    def candidates(self, places: Places, target: Target, capacity: int) -> tuple[Candidate, ...]:
        return chain_candidates(self, places, target)
