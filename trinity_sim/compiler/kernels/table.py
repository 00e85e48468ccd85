"""Candidates as numpy columns, in terms that hold for every kind of kernel and every rate."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from trinity_sim.hardware import Hardware
from trinity_sim.hardware.link import burst_bytes
from trinity_sim.work import Count

Column: TypeAlias = Any  # A numpy array with an entry for each candidate.


class Traffic(NamedTuple):
    """All the transfers of a group's weights, of its inputs, or of its outputs.

    Its edge is what nothing can hide: the loads before the first compute, or the stores after
    the last. The defaults describe no traffic.
    """

    transfers: Count = 0
    size_bytes: Count = 0
    runs: Count = 0
    burst_bytes: Count = 0
    missed_bytes: Count = 0  # What reaches DRAM: all the bursts, unless there is a cache.
    edge_transfers: Count = 0
    edge_bytes: Count = 0
    overlap: Count = 0  # The share of the compute before its last load, or after its first store.

    @classmethod
    def of(
        cls, transfers: Count, size_bytes: Count, run_bytes: Count, hardware: Hardware
    ) -> "Traffic":
        bursts = burst_bytes(size_bytes, run_bytes, hardware.dram.burst)
        return cls(transfers, size_bytes, size_bytes / run_bytes, bursts, bursts)

    @classmethod
    def sum(cls, parts: Sequence["Traffic"]) -> "Traffic":
        if len(parts) <= 1:
            return parts[0] if parts else cls()
        total = cls(*map(sum, zip(*parts, strict=True)))
        return total._replace(overlap=reduce(np.maximum, [part.overlap for part in parts]))

    @property
    def amounts(self) -> tuple[Count, ...]:
        """The fields that add up over operands, before those of the edge."""
        return self.transfers, self.size_bytes, self.runs, self.burst_bytes, self.missed_bytes

    def missing(self, ratio: Count) -> "Traffic":
        """Behind a cache that serves all but this share of it."""
        return self._replace(missed_bytes=self.burst_bytes * ratio)


class Candidates(NamedTuple):
    """Ways to run a group. Each field is a column, or one number for all of them."""

    choice: Count  # What the kernel's `emit` knows it by.
    space_bytes: Count  # For its rings; whole tensors on chip come on top.
    weights: Traffic
    inputs: Traffic
    outputs: Traffic
    computes: Count  # Commands.
    compute_cycles: Count
    prefetchable_bytes: Count = 0
    early_share: Count = 0  # Of the compute, which can start before the inputs' edge has arrived.
    axes: Count = 3  # That a compute command walks, on average.
    weights_vary: Count = False  # They are no constants, and so lie in DRAM as they are.
    side_computes: Count = 0  # Further commands, which the DSP runs at the same time.
    side_cycles: Count = 0
    host_steps: Count = 0  # The host's speed is a rate, so its work is not in cycles yet.


_AFTER_TRAFFIC = Candidates._fields.index("computes")


class CandidateTable(NamedTuple):
    """The candidates of many problems, so that one numpy call estimates them all."""

    problem: Column
    choice: Column
    space_bytes: Column
    values: Column  # A row for each of the other columns. Single precision is enough to rank.

    @classmethod
    def of(cls, parts: Sequence[Candidates], problem: Column | None = None) -> "CandidateTable":
        """Each part is one problem's, unless `problem` says whose each candidate is."""
        counts = [np.size(part.choice) for part in parts]
        exact = np.empty((2, sum(counts)))
        values = np.empty((len(_flat(parts[0])), sum(counts)), np.float32)
        end = 0
        for part, count in zip(parts, counts, strict=True):
            own = slice(end, end := end + count)
            exact[0, own], exact[1, own] = part.choice, part.space_bytes
            for row, column in zip(values[:, own], _flat(part), strict=True):
                row[:] = column
        if problem is None:
            problem = np.repeat(np.arange(len(parts)), counts)
        return cls(problem, exact[0].astype(int), exact[1], values)

    @property
    def candidates(self) -> Candidates:
        width = len(Traffic._fields)
        weights, inputs, outputs = (Traffic(*self.values[i * width :][:width]) for i in range(3))
        others = self.values[3 * width :]
        return Candidates(self.choice, self.space_bytes, weights, inputs, outputs, *others)

    def by_space(self) -> "CandidateTable":
        """Each problem's candidates together, the smallest first. Infinite space drops one."""
        order = np.lexsort((self.space_bytes, self.problem))
        order = order[self.space_bytes[order] < np.inf]
        columns = (self.problem, self.choice, self.space_bytes, self.values)
        return CandidateTable(*(column.take(order, axis=-1) for column in columns))


def _flat(part: Candidates) -> tuple[Count, ...]:
    return (*part.weights, *part.inputs, *part.outputs, *part[_AFTER_TRAFFIC:])


def slices_by_problem(problem: Column, numbers: Sequence[int]) -> dict[int, slice]:
    """Where each problem's candidates lie in a table whose `problem` column rises."""
    starts, ends = (problem.searchsorted(numbers, side).tolist() for side in ("left", "right"))
    return dict(zip(numbers, map(slice, starts, ends), strict=True))


def counting(counts: Column) -> Column:
    """0 to n - 1 for each count n, end to end."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
