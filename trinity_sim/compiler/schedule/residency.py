"""Which tensors are on chip between groups, and the moves from one such state to the next."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import Place, Places
from trinity_sim.compiler.lower.views import Region
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.groupings import groupings_of
from trinity_sim.compiler.schedule.groups import Grouping, Operand
from trinity_sim.work import Unit

_UNITS = list(Unit)


class OnChip(NamedTuple):
    """What the units hold. Part of a buffer takes the space of all of it."""

    held: int = 0  # A bit for each region in each unit's memory.
    size_bytes: tuple[int, ...] = (0,) * len(_UNITS)
    byte_tasks: int = 0  # Each buffer's size times the last task that uses it.

    def bytes_in(self, unit: Unit) -> int:
        return self.size_bytes[_UNITS.index(unit)]


class Move(NamedTuple):
    grouping: Grouping
    places: Places
    after: OnChip
    held_bytes: int  # Whole tensors in its holder's memory.
    overwrites: str | None  # The buffer on chip that its result replaces.
    spilled_bytes: int  # Of the tensors between layers that it loads or stores.


class _Copy(NamedTuple):
    """One buffer in one unit's memory."""

    bits: dict[Region, int]
    mask: int  # All its bits.
    unit: int
    size_bytes: int
    last_use: int


class _Access(NamedTuple):
    position: int
    operand: Operand
    copy: _Copy
    bit: int


class _Uses(NamedTuple):
    """What a grouping does with buffers, whatever is on chip."""

    accesses: list[_Access]
    between: list[tuple[int, int]]  # The position and the bytes of each tensor between layers.
    replaceable: list[tuple[str, _Copy]]
    ending: list[_Copy]


class Residency:
    """None of this depends on a capacity, so that a sweep works each move out once."""

    def __init__(self, workload: Workload) -> None:
        self._ports = {*workload.graph.inputs, *workload.graph.outputs}
        self.groupings = groupings_of(workload)
        longest = max(each.end - each.start for own in self.groupings for each in own)
        self._copies = dict(_copies(workload, longest))
        self._ending: list[list[_Copy]] = [[] for _ in workload.tasks]
        for copy in self._copies.values():
            self._ending[copy.last_use].append(copy)
        self._uses = [list(map(self._uses_of, own)) for own in self.groupings]
        self._known: dict[tuple[int, OnChip], list[Move]] = {}

    def moves_from(self, cut: int, before: OnChip) -> list[Move]:
        if (cut, before) not in self._known:
            self._known[cut, before] = [
                move
                for grouping, uses in zip(self.groupings[cut], self._uses[cut], strict=True)
                for move in _moves(grouping, uses, before)
            ]
        return self._known[cut, before]

    def _uses_of(self, grouping: Grouping) -> _Uses:
        accesses, between = [], []
        for position, operand in enumerate(grouping.operands):
            if region := operand.region:
                if region.buffer not in self._ports:
                    between.append((position, region.size_bytes))
                if copy := self._copies.get((region.buffer, grouping.holder)):
                    accesses.append(_Access(position, operand, copy, copy.bits[region]))
        return _Uses(
            accesses,
            between,
            [(name, self._copies[name, grouping.holder]) for name in grouping.overwritable],
            [copy for own in self._ending[grouping.start : grouping.end] for copy in own],
        )


def _copies(workload: Workload, margin: int) -> Iterator[tuple[tuple[str, Unit], _Copy]]:
    """Bits are used again `margin` tasks after a buffer's end, which keeps the states short."""
    regions: dict[str, dict[Region, None]] = {}
    for region in workload.regions.values():
        regions.setdefault(region.buffer, {})[region] = None
    read = [(name, usage) for name, usage in workload.usage.items() if usage.readers]
    taken: list[tuple[int, int]] = []  # A heap of bits, each with the task from which it is free.
    for name, usage in sorted(read, key=lambda pair: (pair[1].writers + pair[1].readers)[0]):
        first_use = (usage.writers + usage.readers)[0]
        for unit in usage.last_reader_on:
            bits, last_use = {}, usage.last_use_on(unit)
            for region in regions[name]:
                is_free = taken and taken[0][0] <= first_use
                bits[region] = heapq.heappop(taken)[1] if is_free else 1 << len(taken)
                heapq.heappush(taken, (last_use + margin, bits[region]))
            copy = _Copy(bits, sum(bits.values()), _UNITS.index(unit), usage.size_bytes, last_use)
            yield (name, unit), copy


def _moves(grouping: Grouping, uses: _Uses, before: OnChip) -> Iterator[Move]:
    """Keep nothing new, the results, the inputs that are read again, or both."""
    given = [Place.DRAM] * len(grouping.operands)
    written: list[_Access] = []  # Into buffers that are on chip already.
    outputs: list[_Access] = []
    inputs: list[_Access] = []
    for access in uses.accesses:
        position, operand, copy, bit = access
        if before.held & copy.mask and (
            operand.is_output or before.held & bit or _has_the_parts(before, access)
        ):
            given[position] = Place.CHIP
            if operand.is_output:
                written.append(access)
        elif operand.may_keep:
            (outputs if operand.is_output else inputs).append(access)
    if grouping.cores > 1 and Place.CHIP in given:
        return  # Only the first core has it.
    replaceable = [(name, copy) for name, copy in uses.replaceable if before.held & copy.mask]
    both = [outputs + inputs] if outputs and inputs else []
    for kept in ([], *filter(None, (outputs, inputs)), *both):
        places, (held, sizes, byte_tasks) = given[:], before
        size_bytes = list(sizes)
        for position, operand, copy, bit in written + kept:
            is_moved = operand.needs_dram or not operand.is_output
            places[position] = Place.BOTH if is_moved else Place.CHIP
            if not held & copy.mask:
                size_bytes[copy.unit] += copy.size_bytes
                byte_tasks += copy.size_bytes * copy.last_use
            held |= bit
        held_bytes, overwrites = size_bytes[_UNITS.index(grouping.holder)], None
        if replaceable and places[-1] is not Place.DRAM:
            overwrites, replaced = replaceable[0]
            held_bytes -= replaced.size_bytes
        for copy in uses.ending:
            if held & copy.mask:
                held &= ~copy.mask
                size_bytes[copy.unit] -= copy.size_bytes
                byte_tasks -= copy.size_bytes * copy.last_use
        spilled_bytes = sum([size for at, size in uses.between if places[at] is not Place.CHIP])
        after = OnChip(held, tuple(size_bytes), byte_tasks)
        yield Move(grouping, tuple(places), after, held_bytes, overwrites, spilled_bytes)


def _has_the_parts(state: OnChip, access: _Access) -> bool:
    parts = [region for region, bit in access.copy.bits.items() if state.held & bit]
    return bool(access.operand.region and access.operand.region.lies_in(parts))
