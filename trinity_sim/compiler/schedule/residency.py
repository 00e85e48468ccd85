"""Which tensors are on chip between groups, and the moves from one such state to the next."""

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

    held: frozenset[int] = frozenset()  # Buffers and their regions, numbered for each unit.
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

    number: int
    regions: dict[Region, int]  # With their numbers.
    unit: int
    size_bytes: int
    last_use: int


class _Access(NamedTuple):
    position: int
    operand: Operand
    copy: _Copy
    region: int


class Residency:
    """None of this depends on a capacity, so that a sweep works each move out once."""

    def __init__(self, workload: Workload) -> None:
        self._ports = {*workload.graph.inputs, *workload.graph.outputs}
        self._groupings = groupings_of(workload)
        self._known: dict[tuple[int, OnChip], list[Move]] = {}
        self._accesses: dict[Grouping, list[_Access]] = {}
        self._copies: dict[tuple[str, Unit], _Copy] = {}
        self._ending: list[list[_Copy]] = [[] for _ in workload.tasks]
        regions: dict[str, dict[Region, None]] = {}
        for region in workload.regions.values():
            regions.setdefault(region.buffer, {})[region] = None
        count = 0
        for buffer, usage in workload.usage.items():
            for unit in usage.last_reader_on:
                numbers = {region: count + 1 + i for i, region in enumerate(regions[buffer])}
                last_use = usage.last_use_on(unit)
                copy = _Copy(count, numbers, _UNITS.index(unit), usage.size_bytes, last_use)
                self._copies[buffer, unit] = copy
                self._ending[last_use].append(copy)
                count += 1 + len(numbers)

    def moves_from(self, cut: int, before: OnChip) -> list[Move]:
        if (cut, before) not in self._known:
            self._known[cut, before] = [
                move for grouping in self._groupings[cut] for move in self._moves(grouping, before)
            ]
        return self._known[cut, before]

    def _moves(self, grouping: Grouping, before: OnChip) -> Iterator[Move]:
        """Keep nothing new, the results, the inputs that are read again, or both."""
        given = [Place.DRAM] * len(grouping.operands)
        written: list[_Access] = []  # Into buffers that are on chip already.
        outputs: list[_Access] = []
        inputs: list[_Access] = []
        for access in self._accesses_of(grouping):
            operand = access.operand
            if access.copy.number in before.held and (operand.is_output or _holds(before, access)):
                given[access.position] = Place.CHIP
                written += [access] * operand.is_output
            elif operand.may_keep:
                (outputs if operand.is_output else inputs).append(access)
        if grouping.cores > 1 and Place.CHIP in given:
            return  # Only the first core has it.
        copies = (self._copies[name, grouping.holder] for name in grouping.overwritable)
        replaceable = [
            (name, copy.size_bytes)
            for name, copy in zip(grouping.overwritable, copies, strict=True)
            if copy.number in before.held
        ]
        between = [
            (position, operand.region.size_bytes)
            for position, operand in enumerate(grouping.operands)
            if operand.region and operand.region.buffer not in self._ports
        ]
        choices = [
            [],
            *filter(None, (outputs, inputs)),
            *[outputs + inputs] * all((outputs, inputs)),
        ]
        for kept in choices:
            places = given[:]
            for position, operand, _, _ in written + kept:
                is_moved = operand.needs_dram or not operand.is_output
                places[position] = Place.BOTH if is_moved else Place.CHIP
            spilled_bytes = sum([size for i, size in between if places[i] is not Place.CHIP])
            during = _with(before, written + kept)
            in_place = replaceable and places[-1] is not Place.DRAM
            overwrites, saved_bytes = replaceable[0] if in_place else (None, 0)
            held_bytes = during.bytes_in(grouping.holder) - saved_bytes
            yield Move(
                grouping,
                tuple(places),
                self._after(during, grouping),
                held_bytes,
                overwrites,
                spilled_bytes,
            )

    def _accesses_of(self, grouping: Grouping) -> list[_Access]:
        if grouping not in self._accesses:
            self._accesses[grouping] = [
                _Access(position, operand, copy, copy.regions[operand.region])
                for position, operand in enumerate(grouping.operands)
                if operand.region
                if (copy := self._copies.get((operand.region.buffer, grouping.holder)))
            ]
        return self._accesses[grouping]

    def _after(self, during: OnChip, grouping: Grouping) -> OnChip:
        held, size_bytes, byte_tasks = during.held, list(during.size_bytes), during.byte_tasks
        for copies in self._ending[grouping.start : grouping.end]:
            for copy in copies:
                if copy.number in held:
                    held = held.difference((copy.number, *copy.regions.values()))
                    size_bytes[copy.unit] -= copy.size_bytes
                    byte_tasks -= copy.size_bytes * copy.last_use
        return OnChip(held, tuple(size_bytes), byte_tasks)


def _holds(state: OnChip, access: _Access) -> bool:
    """Whether a region is there, whole or as its parts."""
    if access.region in state.held:
        return True
    parts = [region for region, number in access.copy.regions.items() if number in state.held]
    return bool(access.operand.region and access.operand.region.lies_in(parts))


def _with(state: OnChip, accesses: list[_Access]) -> OnChip:
    if not accesses:
        return state
    added: set[int] = set()
    size_bytes, byte_tasks = list(state.size_bytes), state.byte_tasks
    for _, _, copy, region in accesses:
        if copy.number not in state.held and copy.number not in added:
            size_bytes[copy.unit] += copy.size_bytes
            byte_tasks += copy.size_bytes * copy.last_use
        added.update((copy.number, region))
    return OnChip(state.held | added, tuple(size_bytes), byte_tasks)
