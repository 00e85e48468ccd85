"""Chooses the groups, what stays on chip between them, and each group's tiling.

It is a shortest path over the routes. Greedy fusion would give cliffs, where more buffer makes a
model slower. A group's time depends on what the one before could prefetch for it, so each state
keeps the paths that are Pareto-optimal in time and in room to prefetch.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from trinity_sim.compiler.kernels.base import Problem
from trinity_sim.compiler.kernels.table import Column, counting
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.arena import arena_bytes, least_peak_bytes
from trinity_sim.compiler.schedule.costing import Cost, ParetoFronts, cost_tables, spill_penalty
from trinity_sim.compiler.schedule.residency import Move
from trinity_sim.compiler.schedule.routes import Edges, capacities_of, free_bytes_at, routes_of
from trinity_sim.errors import CompileError
from trinity_sim.hardware import Hardware, target_of

_PATHS_PER_STATE = 4
_NEGLIGIBLE = 0.001  # Of a group's score.

# Its score, the cycles and the bytes that its last group has free for a prefetch, the path before,
# and its last step. There are thousands, so they are plain tuples.
_Path: TypeAlias = tuple[float, float, float, Any, int]


class Goal(NamedTuple):
    """What a search asks of a schedule, besides speed."""

    byte_cycles: float = 0  # The time that it gives to spare DRAM one byte.
    arena_bytes: float = math.inf  # The most that tensors between layers may take of DRAM.
    avoids_spills: bool = True  # It gives a little time to keep such tensors on chip.


class Totals(NamedTuple):
    cycles: float  # Without the fixed costs.
    port_bytes: float


class Choice(NamedTuple):
    """One group of the schedule."""

    move: Move
    problem: Problem
    cost: Cost
    prefetched_bytes: int  # Of its first weights, by the group before.
    estimated_cycles: float  # Of one trip, without the fixed costs.
    edge: int


class _Steps(NamedTuple):
    """Edges, each with one candidate that fits, as columns."""

    edge: Column
    cost: Cost
    free_bytes: Column  # For a prefetch.
    free_cycles: Column


class Search:
    def __init__(self, workload: Workload, hardware: Hardware) -> None:
        target = target_of(hardware)
        self._workload, self._hardware = workload, hardware
        self._latency_cycles = target.weights_link.latency_cycles
        self._weight_bytes_per_cycle = target.weights_link.bytes_per_cycle
        self._port_bytes_per_cycle = target.link.port_bytes_per_cycle
        self._routes = routes_of(workload, hardware)
        self._tables = cost_tables(self._routes.problems, target)
        self._byte_cycles: float = 0
        self._fronts = self._tables.fronts(self._routes.needed, self._byte_cycles)
        self._errors: dict[int, dict[int, float]] = {}
        self._uncorrected: set[int] = set()  # Problems whose errors the fronts do not have yet.

    @property
    def size(self) -> int:
        """Its edges, which set how long one search takes."""
        return len(self._routes.moves)

    def error(self, cost: Cost) -> float:
        return self._errors.get(cost.problem, {}).get(cost.choice, 0)

    def correct(self, errors: Mapping[Cost, float]) -> None:
        """Take in what simulation found some candidates' estimates to be short by."""
        for cost, error in errors.items():
            self._errors.setdefault(cost.problem, {})[cost.choice] = error
            self._uncorrected.add(cost.problem)

    def expected(self, choices: Sequence[Choice]) -> Totals:
        """By the estimates, and what simulation has corrected of them."""
        each = [(c.estimated_cycles + self.error(c.cost), c.cost.port_bytes) for c in choices]
        return Totals(*(self._runs(choices) @ np.array(each)).tolist())

    def avoidable_bytes(self, choices: Sequence[Choice]) -> float:
        """The traffic that other tiles, or more tensors on chip, could save at most."""
        avoidable = [
            choice.cost.port_bytes
            - self._tables.least_port_bytes(choice.cost.problem)
            + (choice.move.spilled_bytes if self._workload.fused else 0)
            for choice in choices
        ]
        return float(self._runs(choices) @ avoidable)

    def arena_bytes(self, choices: Sequence[Choice]) -> float:
        return float(self._arena_bytes[[choice.edge for choice in choices]].max())

    def least_arena_bytes(self) -> float:
        """Of any schedule whose tiles fit on chip."""
        runnable = self._steps(Goal(self._byte_cycles)).edge
        edge_bytes = np.full(self.size, np.inf)
        edge_bytes[runnable] = self._arena_bytes[runnable]
        return least_peak_bytes(self._routes, edge_bytes)

    @cached_property
    def _arena_bytes(self) -> Column:
        return arena_bytes(self._workload, self._routes)

    def _runs(self, choices: Sequence[Choice]) -> Column:
        return self._routes.edges.trips[[choice.edge for choice in choices]] * self._workload.items

    def _fronts_for(self, byte_cycles: float) -> ParetoFronts:
        if byte_cycles != self._byte_cycles:
            self._fronts = self._tables.fronts(self._routes.needed, byte_cycles)
            self._byte_cycles, self._uncorrected = byte_cycles, set(self._errors)
        if errors := {problem: self._errors[problem] for problem in self._uncorrected}:
            self._fronts = self._tables.corrected(self._fronts, errors, byte_cycles)
            self._uncorrected.clear()
        return self._fronts

    def best(self, goal: Goal) -> list[Choice]:
        steps, routes = self._steps(goal), self._routes
        paths = self._shortest_paths(steps)
        if not paths[-1]:
            raise self._misfit(max(state for state, own in enumerate(paths) if own))
        *_, before, step = min(paths[-1], key=itemgetter(0))
        choices, overrun_cycles = [], 0.0
        while before:
            values, edge = [column.item(step) for column in steps.cost], steps.edge.item(step)
            cost = Cost(*map(int, values[:4]), *values[4:])
            early_bytes, saved, overrun_before = self._prefetch(before[1], before[2], cost)
            move, problem = routes.moves[edge], routes.problems[cost.problem]
            cycles = cost.cycles - saved + overrun_cycles
            choices.append(Choice(move, problem, cost, early_bytes, cycles, edge))
            (*_, before, step), overrun_cycles = before, overrun_before
        return choices[::-1]

    def _steps(self, goal: Goal) -> _Steps:
        """Of each edge's candidates, the cheapest and those that a prefetch could make so."""
        edges, latency = self._routes.edges, self._latency_cycles
        costs, starts, counts = self._fronts_for(goal.byte_cycles)
        edge = np.repeat(np.arange(self.size), counts[edges.problem])
        rows = starts[edges.problem][edge] + counting(counts[edges.problem])
        left_bytes = edges.room_bytes[edge] - Cost(*costs).space_bytes[rows]
        fits = left_bytes >= 0
        if goal.arena_bytes < math.inf:
            fits &= self._arena_bytes[edge] <= goal.arena_bytes
        edge, rows, left_bytes = (column[fits] for column in (edge, rows, left_bytes))
        cycles, score, saving, idle = costs[-4:].take(rows, axis=1)
        if goal.avoids_spills:
            score += spill_penalty(cycles, edges.spilled_bytes[edge] / self._port_bytes_per_cycle)
        free_bytes = np.minimum(left_bytes, edges.wanted_bytes[edge])
        free = np.minimum(idle, latency + free_bytes / self._weight_bytes_per_cycle)
        free *= free_bytes > 0

        # A prefetch gains no more than some group after can use, or some group before can give.
        source, target = edges.source[edge], edges.target[edge]
        most_saving, most_free = np.zeros((2, self._routes.states))
        np.maximum.at(most_saving, source, saving)
        np.maximum.at(most_free, target, free)
        saving = np.minimum(saving, most_free[source] + latency)
        useful = np.minimum(free, most_saving[target] + latency)
        is_first = np.diff(edge, prepend=-1) > 0
        firsts, sibling = np.flatnonzero(is_first), is_first.cumsum() - 1
        is_least = score == np.minimum.reduceat(score, firsts)[sibling]
        cheapest = np.maximum.reduceat(is_least * np.arange(len(score)), firsts)[sibling]
        gain = np.maximum(0, saving - saving[cheapest]) + np.maximum(0, useful - useful[cheapest])
        is_kept = score - gain < score[cheapest] * (1 - _NEGLIGIBLE)
        is_kept[cheapest] = True
        cost = Cost(*costs.take(rows[is_kept], axis=1))._replace(score=score[is_kept])
        return _Steps(edge[is_kept], cost, free_bytes[is_kept], free[is_kept])

    def _prefetch(
        self, free_cycles: float, free_bytes: float, cost: Cost
    ) -> tuple[int, float, float]:
        """The bytes to load early, the cycles that this saves, and those that it adds before.

        Loading all of them early also spares a latency, which can be worth a delay before.
        """
        rate, latency = self._weight_bytes_per_cycle, self._latency_cycles
        saving, flowing = cost.saving_cycles, max(0, min(free_cycles - latency, cost.saving_cycles))
        overrun = max(0, latency + cost.prefetchable_bytes / rate - free_cycles)
        if free_bytes >= cost.prefetchable_bytes and saving - overrun > max(1, flowing - 1):
            return cost.prefetchable_bytes, saving, overrun
        return int(min(free_bytes, flowing * rate)), flowing, 0

    def _shortest_paths(self, steps: _Steps) -> list[list[_Path]]:
        """For each state. This is the compiler's innermost loop, so it spells `_prefetch` out."""
        rate, latency = self._weight_bytes_per_cycle, self._latency_cycles
        edges, cost = Edges(*[column[steps.edge] for column in self._routes.edges]), steps.cost
        needed = latency + cost.prefetchable_bytes / rate
        columns = edges.source, edges.target, edges.trips, cost.score, cost.saving_cycles, needed
        columns += cost.prefetchable_bytes, steps.free_bytes, steps.free_cycles  # type: ignore[assignment]
        paths: list[list[_Path]] = [[] for _ in range(self._routes.states)]
        paths[0].append((0, 0, 0, None, -1))
        quickest = [(math.inf, 0.0)] * len(paths)
        state = -1
        for step, row in enumerate(zip(*[column.tolist() for column in columns], strict=True)):
            source, target, trips, own, saving, needed, prefetchable, free_bytes, free = row
            if source != state:
                state, arrivals = source, _undominated(paths[source], trips)
                least_before = arrivals[0][0] if arrivals else math.inf
            least, least_free = quickest[target]
            behind = least_before + (own - saving) * trips - least
            if behind >= 0 and behind >= (free - least_free) * trips:
                continue  # It would lose even with all its weights prefetched.
            score = math.inf
            for path in arrivals:
                saved = path[1] - latency
                if path[2] >= prefetchable and saving - needed + path[1] > saved:
                    saved = saving - needed + path[1]
                saved = saving if saved > saving else saved if saved > 0 else 0
                if (through := path[0] + (own - saved) * trips) < score:
                    score, before = through, path
            if score < least:
                quickest[target] = score, free
            elif not score - least < (free - least_free) * trips:
                continue
            paths[target].append((score, free, free_bytes, before, step))
        return paths

    def _misfit(self, furthest_state: int) -> CompileError:
        workload, hardware, routes = self._workload, self._hardware, self._routes
        cut = routes.moves[routes.edges.source.searchsorted(furthest_state)].grouping.start
        # The first move at a cut runs one task, with nothing on chip.
        edge = next(edge for edge, move in enumerate(routes.moves) if move.grouping.start == cut)
        op, unit = (
            workload.layers[workload.tasks[cut].layer].op,
            routes.moves[edge].grouping.kernel.unit,
        )
        tile = "its pinned tile" if op.tile else "its smallest tile"
        remedy = ", or pin a smaller tile" if op.tile else ""
        place = f'{workload.graph.name}: layer "{op.name}" does not fit: {tile} needs'
        (costs, starts, counts), problem = self._fronts, routes.edges.problem[edge]
        if not counts[problem]:
            available = f"the {hardware.dla.accumulator:,} bytes of dla.accumulator"
            return CompileError(f"{place} more than {available}. Raise that parameter{remedy}.")
        memory, needed_bytes = hardware.memory_of(unit), Cost(*costs).space_bytes[starts[problem]]
        free_bytes = free_bytes_at(cut, workload, capacities_of(hardware))[unit]
        if workload.resident_bytes and memory == "dla.buffer":
            remedy += ", or lower weights.resident, which takes the rest"
        return CompileError(
            f"{place} {needed_bytes:,.0f} bytes, and {memory} has "
            f"{free_bytes:,}. Raise it with --set {memory}=SIZE{remedy}."
        )


def _undominated(paths: list[_Path], trips: float) -> list[_Path]:
    """Keep the paths that are Pareto-optimal in time and in room to prefetch."""
    paths.sort(key=itemgetter(0))
    kept = paths[:1]
    for path in paths[1:]:
        if path[0] - kept[-1][0] < (path[1] - kept[-1][1]) * trips:
            kept.append(path)
    return kept if len(kept) <= _PATHS_PER_STATE else kept[: _PATHS_PER_STATE - 1] + kept[-1:]
