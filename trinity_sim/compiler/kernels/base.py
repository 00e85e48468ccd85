"""What the scheduler needs of a kernel, whatever its kind."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import Tile
from trinity_sim.hardware import Target
from trinity_sim.program import Body, Ring
from trinity_sim.work import Unit, Work

_WORTHWHILE = 0.998  # More space must bring the time below this share.


class Place(IntEnum):
    """Where an operand is during a group."""

    DRAM = 0  # It passes through a ring.
    CHIP = 1  # All of it is on chip, and nothing is transferred.
    BOTH = 2  # All of it ends up on chip; an input is loaded, and an output is stored too.


Places = tuple[Place, ...]


class Code(NamedTuple):
    """A group's commands. Ring n serves operand n, and any further rings are scratch."""

    body: Body
    rings: tuple[Ring, ...]
    tiles: tuple[Tile | None, ...]  # For each layer.
    single_buffered: bool = False
    recomputes_halos: bool = False


@dataclass(slots=True, eq=False)
class Candidate:
    space_bytes: int  # For its rings; whole tensors on chip come on top.
    cycles: float
    penalty_cycles: float
    first_weight_bytes: int  # What the group before could prefetch.
    first_weight_cycles: float  # What prefetching all of that would save.
    idle_cycles: float  # How long the port is free for the next group's weights.
    emit: Callable[[], Code]
    cost: float = field(init=False)

    def __post_init__(self) -> None:
        self.cost = self.cycles + self.penalty_cycles


class Weights(NamedTuple):
    size_bytes: int = 0  # Of one set, with its bias.
    bits: int = 8
    per_batch: bool = False  # Each batch item has its own set.
    is_constant: bool = True  # Constants are packed tile by tile, and can be prefetched.
    run_bytes: int = 0  # Where it is not constant.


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
    """One or more layers as sizes without names, so that equal ones are priced once."""

    __slots__ = ()

    @property
    @abstractmethod
    def unit(self) -> Unit: ...

    @property
    @abstractmethod
    def can_stay(self) -> tuple[bool, ...]:
        """For each operand, whether the kernel can leave all of it on chip for later groups."""

    @abstractmethod
    def candidates(self, places: Places, target: Target, capacity: int) -> tuple[Candidate, ...]:
        """The ways to run it with its operands in these places, by rising space."""

    @property
    def prefetchable_bytes(self) -> int:
        """The most that the group before could load for it."""
        return 0

    @property
    def least_space_bytes(self) -> int:
        return 0

    def as_stage(self, inputs: Sequence[DeviceTensor], output: DeviceTensor) -> ChainStage | None:
        """Its part in a chain, if it can have one. `inputs` are those that are not constants."""
        return None


def pareto_front(candidates: Iterable[Candidate]) -> tuple[Candidate, ...]:
    """By rising space, those that beat every smaller one, with or without a prefetch."""
    kept = []
    best = best_prefetched = math.inf
    for candidate in sorted(candidates, key=operator.attrgetter("space_bytes", "cost")):
        prefetched = candidate.cost - candidate.first_weight_cycles
        if candidate.cost < best * _WORTHWHILE or prefetched < best_prefetched * _WORTHWHILE:
            kept.append(candidate)
            best, best_prefetched = min(best, candidate.cost), min(best_prefetched, prefetched)
    return tuple(kept)
