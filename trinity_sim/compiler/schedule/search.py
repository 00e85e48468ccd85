"""Chooses the groups, what stays on chip between them, and each group's tiling.

It is a shortest path over the cuts between tasks, whose states are the sets of tensors on chip.
Greedy fusion would give cliffs, where more buffer makes a model slower.
"""

import bisect
import math
import sys
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import Candidate, Place
from trinity_sim.compiler.kernels.chain import ChainKernel
from trinity_sim.compiler.kernels.conv import ConvKernel
from trinity_sim.compiler.kernels.conv.candidates import keeps_folds_whole
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.groups import Grouping, groupings_of
from trinity_sim.compiler.schedule.residency import Move, OnChip, moves_from
from trinity_sim.errors import CompileError
from trinity_sim.hardware import Hardware, target_of
from trinity_sim.work import Unit

_STATES_PER_CUT = 4
_LEAST_PREFETCH_BYTES = 256
_SPACE = attrgetter("space_bytes")


class Choice(NamedTuple):
    move: Move
    candidate: Candidate
    prefetched_bytes: int  # Of its first weights, by the group before.
    estimated_cycles: float


@dataclass(slots=True)
class _Path:
    cost: float = math.inf
    spare_bytes: int = 0  # How much of the next group's weights its last group could prefetch.
    before: "_Path | None" = None
    last: Choice | None = None


_NO_PATH = _Path()


class Scheduler:
    def __init__(self, workload: Workload, hardware: Hardware) -> None:
        self.errors: dict[Candidate, float] = {}  # What simulation found estimates to be short by.
        self._workload = workload
        self._hardware = hardware
        self._target = target_of(hardware)
        self._rate = self._target.link.bytes_per_cycle
        self._capacity = {
            unit: hardware.capacity_bytes.get(hardware.memory_of(unit), sys.maxsize)
            for unit in Unit
        }
        self._uncut = {
            index
            for index, task in enumerate(workload.tasks)
            if isinstance(task.kernel, ConvKernel)
            and keeps_folds_whole(task.kernel, self._target, self._capacity[task.kernel.unit])
        }
        self._wanted_bytes = (
            [  # By the group after each cut, if it is on the same unit.
                max(grouping.kernel.prefetchable_bytes for grouping in groupings)
                * (
                    workload.fused
                    and groupings[0].unit is task.kernel.unit
                    and workload.tasks[groupings[0].start].loop == task.loop
                )
                for task, groupings in zip(workload.tasks, groupings_of(workload)[1:], strict=False)
            ]
            + [0]
        )

    def best(self) -> list[Choice]:
        cuts: list[dict[OnChip, list[_Path]]] = [{} for _ in range(len(self._workload.tasks) + 1)]
        cuts[0][frozenset()] = [_Path(0)] * 2
        for cut, states in enumerate(cuts[:-1]):
            settled: dict[tuple[Grouping, OnChip], OnChip] = {}
            ranked = sorted(states.items(), key=lambda item: item[1][0].cost)
            for rank, (state, paths) in enumerate(ranked):
                # With nothing on chip every layer that can run at all does, so that state stays.
                if rank >= _STATES_PER_CUT and state:
                    continue
                distinct = paths[:1] if paths[0].spare_bytes >= paths[1].spare_bytes else paths
                for move in moves_from(self._workload, cut, state):
                    # A quicker path that had more on chip, and no lack of room, cannot be beaten.
                    goal = move.grouping, move.after
                    if goal in settled and state < settled[goal]:
                        continue
                    if self._extend(distinct, move, cuts[move.grouping.end]):
                        settled.setdefault(goal, state)
        if not cuts[-1]:
            furthest = max(cut for cut, states in enumerate(cuts) if states)
            raise self._misfit(groupings_of(self._workload)[furthest][0])
        path, choices = cuts[-1][frozenset()][0], []
        while path.before and path.last:
            choices.append(path.last)
            path = path.before
        return choices[::-1]

    def _extend(self, paths: list[_Path], move: Move, states: dict[OnChip, list[_Path]]) -> bool:
        """Keep two paths to each state: the quickest, and the quickest once it has prefetched.

        Returns whether every candidate fitted.
        """
        grouping, rate = move.grouping, self._rate
        room = self._capacity[grouping.unit] - move.held_bytes
        if room < grouping.kernel.least_space_bytes:
            return False
        if (
            self._uncut
            and isinstance(grouping.kernel, ChainKernel)
            and not self._uncut.isdisjoint(range(grouping.start, grouping.end))
        ):
            return False
        candidates = grouping.kernel.candidates(
            move.places, self._target, self._capacity[grouping.unit]
        )
        if not (fitting := bisect.bisect_right(candidates, room, key=_SPACE)):
            return False
        wanted = self._wanted_bytes[grouping.end - 1]
        best = states.setdefault(move.after, [_NO_PATH, _NO_PATH])
        quickest, prefetching = best[0].cost, best[1].cost - best[1].spare_bytes / rate
        for candidate in candidates[:fitting]:
            own = candidate.cost + self.errors.get(candidate, 0)
            spare = min(wanted, room - candidate.space_bytes, candidate.idle_cycles * rate)
            spare = int(spare) if spare >= min(wanted, _LEAST_PREFETCH_BYTES) else 0
            for path in paths:
                is_whole = path.spare_bytes >= candidate.first_weight_bytes
                saved = candidate.first_weight_cycles
                if not is_whole:
                    saved = min(saved, path.spare_bytes / rate)
                cost = path.cost + own - saved
                if cost < quickest or cost - spare / rate < prefetching:
                    early_bytes = min(path.spare_bytes, candidate.first_weight_bytes)
                    longer = _Path(
                        cost,
                        spare,
                        path,
                        Choice(move, candidate, early_bytes, candidate.cycles - saved),
                    )
                    if cost < quickest:
                        best[0], quickest = longer, cost
                    if cost - spare / rate < prefetching:
                        best[1], prefetching = longer, cost - spare / rate
        return fitting == len(candidates)

    def _misfit(self, grouping: Grouping) -> CompileError:
        op = self._workload.layers[self._workload.tasks[grouping.start].layer].op
        capacity, memory = self._capacity[grouping.unit], self._hardware.memory_of(grouping.unit)
        candidates = grouping.kernel.candidates(
            (Place.DRAM,) * len(grouping.operands), self._target, capacity
        )
        tile = "its pinned tile" if op.tile else "its smallest tile"
        remedy = ", or pin a smaller tile" if op.tile else ""
        place = f'{self._workload.graph.name}: layer "{op.name}" does not fit: {tile} needs'
        if not candidates:
            available = f"the {self._hardware.dla.accumulator:,} bytes of dla.accumulator"
            return CompileError(f"{place} more than {available}. Raise that figure{remedy}.")
        return CompileError(
            f"{place} {candidates[0].space_bytes:,} bytes, and {memory} has {capacity:,}. "
            f"Raise it with --set {memory}=SIZE{remedy}."
        )
