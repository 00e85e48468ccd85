"""What the scheduler needs of a kernel, whatever its kind."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.table import Candidates, CandidateTable
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import Tile
from trinity_sim.hardware import Target
from trinity_sim.program import Body, Ring, Transfer, commands
from trinity_sim.work import Count, Unit, Work, larger, smaller


class Place(IntEnum):
    """Where an operand is during a group."""

    DRAM = 0  # It passes through a ring.
    CHIP = 1  # All of it is on chip, and nothing is transferred.
    BOTH = 2  # All of it ends up on chip; an input is loaded, and an output is stored too.


Places = tuple[Place, ...]


class Misses(NamedTuple):
    """How much of one operand's traffic passes a system cache and reaches DRAM."""

    share: Count = 1  # Of the bytes that the group touches for the first time.
    limit_bytes: Count = math.inf  # Beyond these it reads the same bytes again, and they hit.

    def ratio(self, moved_bytes: Count) -> Count:
        return self.share * smaller(1, self.limit_bytes / larger(1, moved_bytes))


class Problem(NamedTuple):
    """A kernel with its operands in given places, for which a tiling is to be chosen."""

    kernel: "Kernel"
    places: Places
    is_cramped: bool  # The room for its rings is below the kernel's `comfortable_bytes`.
    cores: int = 1  # That run it at the same time, each on its own share.
    misses: tuple[Misses, ...] = ()  # For each operand, if there is a cache.


class Code(NamedTuple):
    """A group's commands. Ring n serves operand n, and any further rings are scratch."""

    body: Body
    rings: tuple[Ring, ...]
    tiles: tuple[Tile | None, ...]  # For each layer.
    single_buffered: bool = False
    recomputes_halos: bool = False
    inline_layers: bool = False  # Those after the first take no commands of their own.
    scratch_bytes: int = 0  # Of DRAM, for sums or state that it stores and loads back.
    joined: tuple[int, ...] = ()  # Operands that all pass through the ring of the first of them.


class Weights(NamedTuple):
    size_bytes: int = 0  # Of one set, with its bias, and less what is resident.
    bits: int = 8
    per_batch: bool = False  # Each batch item has its own set.
    is_constant: bool = True  # Constants can be prefetched.
    run_bytes: int = 0  # Where it is not constant.
    in_rows: bool = False  # Constants are a plain matrix, and not packed tile by tile.


class ChainStage(NamedTuple):
    """A layer that makes each row from a few rows, and so can be part of a chain."""

    unit: Unit
    rows: WindowAxis
    columns: WindowAxis
    pixel_work: Work
    weight_bytes: int
    input: DeviceTensor
    output: DeviceTensor


class Kernel(ABC):
    """One or more layers as sizes without names, so that equal ones are estimated once.

    Its candidates must be the same for every size of array and every rate. A better chip can
    then always do what a lesser one did.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def unit(self) -> Unit: ...

    @property
    @abstractmethod
    def can_stay(self) -> tuple[bool, ...]:
        """For each operand, whether the kernel can leave all of it on chip for later groups."""

    @abstractmethod
    def candidates(self, problem: Problem, target: Target) -> Candidates:
        """Every way to run it, with its space, its compute and its traffic."""

    @abstractmethod
    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        """The commands of one candidate."""

    def miss_ratios(self, problem: Problem, choice: int, code: Code, target: Target) -> list[float]:
        """For each operand, the share of its traffic in `code` that a cache does not serve."""
        moved_bytes = [0] * len(code.rings)
        for command, times in commands(code.body):
            if isinstance(command, Transfer):
                moved_bytes[command.slots.ring] += times * command.size_bytes
        return list(map(Misses.ratio, problem.misses, moved_bytes))

    @classmethod
    def table(cls, problems: Sequence[Problem], target: Target) -> CandidateTable:
        """The candidates of many problems of this kind."""
        return CandidateTable.of(
            [problem.kernel.candidates(problem, target) for problem in problems]
        )

    @property
    def prefetchable_bytes(self) -> int:
        """The most that the group before could load for it."""
        return 0

    @property
    def least_space_bytes(self) -> int:
        """No candidate takes less, so with less room none is worked out."""
        return 0

    @property
    def comfortable_bytes(self) -> int:
        """With a smaller memory than this, it also lists very small tiles."""
        return 0

    def shares(self, cores: int) -> "Iterator[Kernel]":
        """For each way to split it among this many cores, the busiest one's part."""
        return iter(())

    def with_output_stage(
        self, results: int, residuals: int, constant_bytes: int
    ) -> "Kernel | None":
        """The kernel that also adds and scales as its results leave, if there is one.

        Its operands are this one's inputs, then that many results, then the residuals.
        """
        return None

    def as_stage(self, inputs: Sequence[DeviceTensor], output: DeviceTensor) -> ChainStage | None:
        """Its part in a chain, if it can have one. `inputs` are those that are not constants."""
        return None
