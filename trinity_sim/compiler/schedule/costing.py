"""Estimates every candidate of many problems at once, and keeps each problem's Pareto front."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.estimate import Rates, estimate
from trinity_sim.compiler.kernels.table import Column, slices_by_problem
from trinity_sim.compiler.schedule.candidates import candidate_table
from trinity_sim.compiler.schedule.routes import Problems
from trinity_sim.hardware import Target
from trinity_sim.work import Count, Unit

# Of two ways that take about as long, prefer less traffic and fewer commands. Together these stay
# under 2% of the time, so that a design is not slower for having the choice.
_TRAFFIC_WEIGHT = 0.016  # Of the port's busy cycles, up to half of all.
_SPILL_WEIGHT = 0.009  # Of a group's cycles, once tensors between layers take a tenth of them.
_COMMAND_WEIGHT = 0.04  # Of the cycles that it takes to issue one.
_COARSE_BITS = 14  # Without these last bits, a float32 moves in steps of 0.1% to 0.2%.


class Cost(NamedTuple):
    """Of one candidate, or as columns of many."""

    problem: Count
    choice: Count
    space_bytes: Count
    prefetchable_bytes: Count
    port_bytes: Count
    cycles: Count
    score: Count  # What the search minimises: its cycles, with the weights and any correction.
    saving_cycles: Count  # If all of `prefetchable_bytes` is on chip when it starts.
    idle_cycles: Count


class ParetoFronts(NamedTuple):
    """For each problem, the candidates that beat every smaller one in some way."""

    costs: Column  # A row for each field of Cost.
    starts: Column  # By problem.
    counts: Column

    def updated(self, table: Column, problems: int) -> "ParetoFronts":
        """With the problems of a cost table, which has all their candidates by rising space."""
        front = table.take(_pareto_optimal(Cost(*table)), axis=1)
        own, firsts, sizes = np.unique(front[0].astype(int), return_index=True, return_counts=True)
        starts, counts = np.zeros((2, problems), int)
        starts[: len(self.starts)], counts[: len(self.counts)] = self.starts, self.counts
        starts[own], counts[own] = firsts + self.costs.shape[1], sizes
        return ParetoFronts(np.hstack([self.costs, front]), starts, counts)


_NO_FRONTS = ParetoFronts(np.empty((len(Cost._fields), 0)), (), ())


class CostTables:
    """The estimates of one model at one target. Other capacities and lowerings add problems."""

    def __init__(self, problems: Problems, target: Target) -> None:
        self._problems, self._target = problems, target
        self._costs: dict[int, Column] = {}  # Of each problem's candidates.
        self._least_port_bytes: dict[int, float] = {}
        self._fronts = _NO_FRONTS

    def fronts(self, numbers: frozenset[int], byte_cycles: float) -> ParetoFronts:
        """Of these problems at least, where a byte of DRAM traffic scores `byte_cycles`."""
        missing: dict[tuple[type, Unit, int], list[int]] = {}
        for number in sorted(numbers.difference(self._costs)):
            kernel, _, _, cores, _ = self._problems[number]
            missing.setdefault((type(kernel), kernel.unit, cores), []).append(number)
        for alike in missing.values():
            table = self._estimate(alike)
            for number, own in slices_by_problem(table[0], alike).items():
                self._costs[number] = table[:, own]
            self._fronts = self._fronts.updated(table, len(self._problems))
        if not byte_cycles:
            return self._fronts
        table = np.hstack([self._costs[number] for number in sorted(numbers)])
        return _NO_FRONTS.updated(_with_traffic(table, byte_cycles), len(self._problems))

    def corrected(
        self, fronts: ParetoFronts, errors: Mapping[int, Mapping[int, float]], byte_cycles: float
    ) -> ParetoFronts:
        """`errors` are what simulation found the cycles to be short by, by problem and choice."""
        parts = [_with_traffic(self._costs[number], byte_cycles) for number in sorted(errors)]
        for part, number in zip(parts, sorted(errors), strict=True):
            own = Cost(*part)
            for choice, error in errors[number].items():
                own.score[own.choice == choice] += error
        return fronts.updated(np.hstack(parts), len(fronts.starts))

    def least_port_bytes(self, number: int) -> float:
        """Of any candidate of a problem, whatever space it takes."""
        if number not in self._least_port_bytes:
            self._least_port_bytes[number] = Cost(*self._costs[number]).port_bytes.min()
        return self._least_port_bytes[number]

    def _estimate(self, numbers: Sequence[int]) -> Column:
        """The problems are of one kind, on one unit and as many cores."""
        table = candidate_table(self._problems, numbers, self._target.array)
        candidates, hardware = table.candidates, self._target.hardware
        kernel, _, _, cores, _ = self._problems[numbers[0]]
        on_dla = kernel.unit is Unit.DLA
        take_turns, prefetches = on_dla and hardware.dla.single_port, on_dla and cores == 1
        rates = Rates(hardware, self._target.link, self._target.weights_link)
        guess = estimate(candidates, rates, loads_take_turns=take_turns, cores=cores)
        penalty = np.minimum(guess.port_cycles, guess.cycles / 2) * _TRAFFIC_WEIGHT
        penalty += guess.commands * (_COMMAND_WEIGHT * (1 + hardware.cp.issue_cycles))
        return np.array(
            Cost(
                table.problem,
                table.choice,
                table.space_bytes,
                candidates.prefetchable_bytes * prefetches,
                guess.port_cycles * self._target.link.port_bytes_per_cycle,
                guess.cycles,
                guess.cycles + penalty,
                guess.prefetch_saving_cycles * prefetches,
                guess.idle_cycles,
            )
        )


cost_tables = lru_cache(maxsize=32)(CostTables)


def spill_penalty(cycles: Column, spilling_cycles: Column) -> Column:
    """Only a route knows which operands are tensors between layers, so the search adds this."""
    return _SPILL_WEIGHT * np.minimum(cycles, 10 * spilling_cycles)


def _with_traffic(table: Column, byte_cycles: float) -> Column:
    costs = Cost(*table)
    return np.array(costs._replace(score=costs.score + byte_cycles * costs.port_bytes))


def _pareto_optimal(costs: Cost) -> Column:
    """A candidate may be best as it is, once prefetched for, or for what it can prefetch."""
    columns = costs.score, costs.saving_cycles, costs.idle_cycles
    score, saving, idle = (column.astype(np.float32) for column in columns)
    offsets = costs.problem.astype(np.int64) << 32  # These start the running minimum afresh.

    def improves(scores: Column, ignored_bits: int) -> Column:
        # The bits of positive floats sort as the floats do, so a shift rounds them by ratio.
        keys = (np.maximum(scores, 1).view(np.int32) >> ignored_bits) - offsets
        return np.diff(np.minimum.accumulate(keys), prepend=1 << 32) < 0

    return np.flatnonzero(
        improves(score, _COARSE_BITS - 3)
        | improves(score - saving, _COARSE_BITS)
        | improves(score - idle, _COARSE_BITS)
    )
