"""Several layers that run depth-first, stripe by stripe."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from trinity_sim.compiler.kernels.base import ChainStage, Code, Kernel, Problem
from trinity_sim.compiler.kernels.chain.candidates import ChainCells
from trinity_sim.compiler.kernels.chain.emit import emit_chain
from trinity_sim.compiler.kernels.chain.shape import ChainShape, Sources, lay_out
from trinity_sim.compiler.kernels.shares import largest_share
from trinity_sim.compiler.kernels.table import Candidates, CandidateTable
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.hardware import Target
from trinity_sim.work import Unit, ceil_div


class ChainKernel(ChainShape, Kernel):
    """Its operands are the inputs, then each stage's output, then each stage's weights."""

    @property
    def unit(self) -> Unit:
        return self.home

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return (True,) * len(self.lines) + (False,) * len(self.stages)

    @property
    def prefetchable_bytes(self) -> int:
        return self.weight_bytes

    @property
    def least_space_bytes(self) -> int:
        return self.weight_bytes

    def candidates(self, problem: Problem, target: Target) -> Candidates:
        return ChainCells([problem], target.hardware).candidates()

    @classmethod
    def table(cls, problems: Sequence[Problem], target: Target) -> CandidateTable:
        cells = ChainCells(problems, target.hardware)
        return CandidateTable.of([cells.candidates()], cells.problem)

    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        return emit_chain(self, self.tilings[choice], problem.places, target.hardware)

    def shares(self, cores: int) -> Iterator[Kernel]:
        """Some of the images, or a band of rows with all the halos that it needs."""
        tensors, last = [line.tensor for line in self.lines], self.lines[-1]
        if images := largest_share(last.tensor.batch, cores):
            yield from self._on([tensor._replace(batch=images) for tensor in tensors], self.stages)
        if not (band := largest_share(ceil_div(last.tensor.height, last.down.rate), cores)):
            return
        lines = lay_out(self.stages, self.sources, *self._ports(tensors), whole_halos=True) or ()
        stages = []
        for stage, (source, *_), made in zip(
            self.stages, self.sources, lines[self.inputs :], strict=True
        ):
            read, rows = lines[source].down, stage.rows
            pad = read.lag - made.down.through(rows).lag  # Inside the image nothing is padding.
            stages.append(stage._replace(rows=rows._replace(input_size=read.extent(band), pad=pad)))
        bands = [line.tensor._replace(height=line.down.extent(band)) for line in lines]
        yield from self._on(bands, stages)

    def _on(self, tensors: list[DeviceTensor], stages: Sequence[ChainStage]) -> Iterator[Kernel]:
        outputs = zip(stages, tensors[self.inputs :], strict=True)
        stages = tuple(stage._replace(output=output) for stage, output in outputs)
        if chain := chain_of(stages, self.sources, *self._ports(tensors)):
            yield chain

    def _ports(
        self, tensors: list[DeviceTensor]
    ) -> tuple[tuple[DeviceTensor, ...], tuple[bool, ...]]:
        return tuple(tensors[: self.inputs]), tuple(x.is_outer for x in self.lines[self.inputs :])


@lru_cache(maxsize=4096)
def chain_of(
    stages: tuple[ChainStage, ...],
    sources: Sources,
    inputs: tuple[DeviceTensor, ...],
    leaving: tuple[bool, ...],
) -> ChainKernel | None:
    """Equal blocks share one kernel, and so are estimated once."""
    lines = lay_out(stages, sources, inputs, leaving)
    return ChainKernel(stages, sources, lines) if lines else None
