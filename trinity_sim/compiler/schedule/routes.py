"""The graph that the search walks: what is on chip at each cut, and the moves that fit.

No rate and no size of array has a say in it, so a better chip has every route of a lesser one.
"""

import sys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.base import Places, Problem
from trinity_sim.compiler.kernels.table import Column
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.caching import CacheModel
from trinity_sim.compiler.schedule.groups import Grouping
from trinity_sim.compiler.schedule.memos import weak_lru_cache
from trinity_sim.compiler.schedule.residency import Move, OnChip, Residency
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware, Stage, Target, target_of
from trinity_sim.work import Unit

_STATES_PER_CUT = 8


class Problems:
    """Numbers the problems of one model, so that equal ones are estimated once."""

    def __init__(self) -> None:
        self._numbers: dict[Problem, int] = {}
        self._problems: list[Problem] = []

    def number(self, problem: Problem) -> int:
        number = self._numbers.setdefault(problem, len(self._problems))
        if number == len(self._problems):
            self._problems.append(problem)
        return number

    def __getitem__(self, number: int) -> Problem:
        return self._problems[number]

    def __len__(self) -> int:
        return len(self._problems)


class Edges(NamedTuple):
    """As columns, by rising source."""

    source: Column  # A state's number.
    target: Column
    problem: Column
    room_bytes: Column  # What the whole tensors leave for rings and prefetches.
    wanted_bytes: Column  # The most that a group after it could have prefetched.
    spilled_bytes: Column
    trips: Column


class Routes(NamedTuple):
    states: int  # State 0 is the start and the last is the end. Every edge leads to a higher one.
    edges: Edges
    moves: list[Move]  # For each edge.
    problems: Problems
    needed: frozenset[int]  # The problems that its edges pose.


class _Room(NamedTuple):
    """What all the moves of one grouping share."""

    holder_bytes: int
    own_bytes: int  # For its rings, if they lie in another memory than the whole tensors.
    least_bytes: int
    wanted_bytes: int
    is_cramped: bool
    problems: dict[Places, int]

    @classmethod
    def of(cls, grouping: Grouping, capacity: dict[Unit, int], wanted_bytes: list[int]) -> "_Room":
        kernel, unit = grouping.kernel, grouping.kernel.unit
        return cls(
            capacity[grouping.holder],
            0 if unit is grouping.holder else capacity[unit],
            kernel.least_space_bytes,
            wanted_bytes[grouping.end] if grouping.cores == 1 and unit is Unit.DLA else 0,
            capacity[unit] < kernel.comfortable_bytes,
            {},
        )


def capacities_of(hardware: Hardware) -> tuple[int, ...]:
    """Of each unit's memory."""
    return tuple(hardware.capacity_bytes.get(hardware.memory_of(u), sys.maxsize) for u in Unit)


def free_bytes_at(task: int, workload: Workload, capacities: tuple[int, ...]) -> dict[Unit, int]:
    """What the weights that stay on chip leave of each unit's memory."""
    free_bytes = dict(zip(Unit, capacities, strict=True))
    free_bytes[Unit.DLA] -= workload.kept_weight_bytes(task)
    return free_bytes


def routes_of(workload: Workload, hardware: Hardware) -> Routes:
    cached = target_of(hardware, Stage.COMPUTE) if hardware.cache.size else None
    return _routes(workload, capacities_of(hardware), cached)


@lru_cache(maxsize=32)
def problems_of(source: Graph) -> Problems:
    """The ways to lower one model pose mostly the same."""
    return Problems()


@lru_cache(maxsize=32)
def _for_all_capacities(workload: Workload) -> tuple[Residency, Problems, list[int]]:
    residency = Residency(workload)
    return residency, problems_of(workload.source), _wanted_bytes(workload, residency.groupings)


@weak_lru_cache(maxsize=256)  # A scenario with its ranges needs about 20 for each capacity.
def _routes(workload: Workload, capacities: tuple[int, ...], cached: Target | None) -> Routes:
    """`cached` is the design, if it has a cache."""
    cache = CacheModel(workload, cached.hardware) if cached else None
    residency, problems, wanted_bytes = _for_all_capacities(workload)

    rooms: dict[Grouping, _Room] = {}
    for cut, groupings in enumerate(residency.groupings):
        capacity = free_bytes_at(cut, workload, capacities)
        rooms.update((each, _Room.of(each, capacity, wanted_bytes)) for each in groupings)
    reached: list[dict[OnChip, None]] = [{OnChip(): None} for _ in range(len(workload.tasks) + 1)]
    moves: dict[tuple[int, OnChip], list[tuple[Move, int]]] = {}  # Each with its room.
    for cut, states in enumerate(reached[:-1]):
        for state in _most_promising(list(states), cut):
            moves[cut, state] = own = []
            for move in residency.moves_from(cut, state):
                room = rooms[move.grouping]
                if (left_bytes := room.holder_bytes - move.held_bytes) >= 0 and (
                    room_bytes := room.own_bytes or left_bytes
                ) >= room.least_bytes:
                    own.append((move, room_bytes))
                    reached[move.grouping.end][move.after] = None
    moves[len(workload.tasks), OnChip()] = []

    numbers = {state: number for number, state in enumerate(moves)}
    trips = [task.trips for task in workload.tasks]
    rows, taken = [], []
    for source, own in enumerate(moves.values()):
        for move, room_bytes in own:
            grouping, places, after, _, _, spilled_bytes = move
            if target := numbers.get((grouping.end, after)):
                room = rooms[grouping]
                if (problem := room.problems.get(places)) is None:
                    misses = cache.misses(grouping) if cache else ()
                    posed = Problem(
                        grouping.kernel, places, room.is_cramped, grouping.cores, misses
                    )
                    problem = room.problems[places] = problems.number(posed)
                sizes = room_bytes, room.wanted_bytes, spilled_bytes
                rows.append((source, target, problem, *sizes, trips[grouping.start]))
                taken.append(move)
    columns = np.array(rows, float).T
    edges = Edges(*columns[:3].astype(int), *columns[3:])
    return Routes(len(moves), edges, taken, problems, frozenset(edges.problem.tolist()))


def _most_promising(states: list[OnChip], cut: int) -> list[OnChip]:
    """A few states from the Pareto front of bytes held against how long they block the memory.

    With nothing on chip every layer that can run at all does, so that state always stays.
    """
    if len(states) <= _STATES_PER_CUT:
        return states
    states.sort(key=lambda state: state.byte_tasks - (cut - 1) * sum(state.size_bytes))
    pareto, others = states[:1], list[OnChip]()
    for state in states[1:]:
        holds_more = sum(state.size_bytes) > sum(pareto[-1].size_bytes)
        (pareto if holds_more else others).append(state)
    if len(pareto) <= _STATES_PER_CUT:
        return (pareto + others)[:_STATES_PER_CUT]
    smallest, middle, largest = pareto[:3], pareto[3:-2], pareto[-2:]
    count = _STATES_PER_CUT - len(smallest) - len(largest)
    evenly_spaced = [middle[(2 * i + 1) * len(middle) // (2 * count)] for i in range(count)]
    return smallest + evenly_spaced + largest


def _wanted_bytes(workload: Workload, groupings: list[list[Grouping]]) -> list[int]:
    """At each cut. Only groups on the DLA, and in the same loop, prefetch for one another."""
    wanted, tasks = [0] * (len(workload.tasks) + 1), workload.tasks
    for cut in range(1, len(tasks)) if workload.fused else ():
        before, after = tasks[cut - 1 : cut + 1]
        if before.loop == after.loop:
            wanted[cut] = max(g.kernel.prefetchable_bytes for g in groupings[cut])
    return wanted
