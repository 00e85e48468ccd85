"""Several layers that run depth-first, stripe by stripe."""

from collections.abc import Sequence
from functools import cached_property

from trinity_sim.compiler.kernels.base import Code, Kernel, Problem
from trinity_sim.compiler.kernels.chain.candidates import ChainCells
from trinity_sim.compiler.kernels.chain.emit import emit_chain
from trinity_sim.compiler.kernels.chain.shape import ChainShape
from trinity_sim.compiler.kernels.table import Candidates, Table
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

    @cached_property
    def prefetchable_bytes(self) -> int:
        return sum([stage.weight_bytes for stage in self.stages])

    @property
    def least_space_bytes(self) -> int:
        return self.prefetchable_bytes

    def candidates(self, problem: Problem, target: Target) -> Candidates:
        return ChainCells([problem], target.hardware).candidates()

    @classmethod
    def table(cls, problems: Sequence[Problem], target: Target) -> Table:
        cells = ChainCells(problems, target.hardware)
        return Table.of([cells.candidates()], cells.problem)

    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        return emit_chain(self, self.tilings[choice], problem.places, target.hardware)
