"""Attention, block by block, so that no more than a few blocks of its scores ever exist."""

from collections.abc import Iterator

from trinity_sim.compiler.kernels.attention.candidates import attention_candidates
from trinity_sim.compiler.kernels.attention.emit import AttentionEmitter
from trinity_sim.compiler.kernels.attention.shape import AttentionShape
from trinity_sim.compiler.kernels.attention.tilings import Tiling, tilings
from trinity_sim.compiler.kernels.base import Code, Kernel, Problem
from trinity_sim.compiler.kernels.shares import largest_share
from trinity_sim.compiler.kernels.table import Candidates
from trinity_sim.hardware import Target
from trinity_sim.work import ceil_div

_BLOCKS_BYTES = 192 * 1024  # Blocks of this size hide the cost of their commands.


class AttentionKernel(AttentionShape, Kernel):
    """Its operands are queries, keys, values, masks and the result, or a part's share of them."""

    __slots__ = ()

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return (*[False] * (len(self.operands) - 1), True)

    @property
    def comfortable_bytes(self) -> int:
        cached = (x.item_bytes for x in self.operands if x.role in ("keys", "values"))
        return int(sum(cached) * self.most_keys) + _BLOCKS_BYTES

    def candidates(self, problem: Problem, target: Target) -> Candidates:
        return attention_candidates(self, problem, target)

    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        tiling = Tiling(*(int(column[choice]) for column in tilings(self, problem.is_cramped)))
        return AttentionEmitter(self, tiling, problem.places).code(target.hardware)

    def shares(self, cores: int) -> Iterator[Kernel]:
        """Some of the heads, or some queries of every band, which keeps the cores equally busy."""
        if sets := largest_share(self.sets, cores):
            yield self._replace(sets=sets)
        if self.sets % cores and largest_share(self.bands[0].queries, cores):
            bands = (band._replace(queries=ceil_div(band.queries, cores)) for band in self.bands)
            yield self._replace(bands=tuple(bands))
