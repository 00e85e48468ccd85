"""The ways to go on from a cut: which grouping runs next, and which tensors it leaves on chip."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import Place, Places
from trinity_sim.compiler.lower.views import Region
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.groups import Grouping, groupings_of
from trinity_sim.work import Unit

OnChip = frozenset[tuple[Region, Unit]]  # What each unit holds. A part takes its buffer's space.


class Move(NamedTuple):
    grouping: Grouping
    places: Places
    after: OnChip
    held_bytes: int  # Whole tensors in its unit's memory.
    overwrites: str | None  # The buffer on chip that its result replaces.


@lru_cache(maxsize=16)
def _known_moves(workload: Workload) -> dict[tuple[int, OnChip], list[Move]]:
    return {}


def moves_from(workload: Workload, cut: int, before: OnChip) -> list[Move]:
    """Whatever the capacities, so that a sweep works them out once."""
    known = _known_moves(workload)
    if (cut, before) not in known:
        groupings = groupings_of(workload)[cut]
        known[cut, before] = [
            move for grouping in groupings for move in _moves(workload, grouping, before)
        ]
    return known[cut, before]


def _moves(workload: Workload, grouping: Grouping, before: OnChip) -> Iterator[Move]:
    """Keep nothing new, the results, the inputs that are read again, or both."""
    usage, unit = workload.usage, grouping.unit
    here = [region for region, holder in before if holder is unit]
    elsewhere = [entry for entry in before if entry[1] is not unit]
    buffers = {region.buffer for region in here}
    given: list[int] = []
    outputs: list[int] = []
    inputs: list[int] = []
    for index, (_, region, is_output, may_keep, _, _) in enumerate(grouping.operands):
        if region and region.buffer in buffers and (is_output or region.lies_in(here)):
            given.append(index)
        elif may_keep:
            (outputs if is_output else inputs).append(index)

    for kept in dict.fromkeys(map(tuple, ([], outputs, inputs, outputs + inputs))):
        places, held = [Place.DRAM] * len(grouping.operands), set(here)
        for index in (*given, *kept):
            _, region, is_output, _, needs_dram, _ = grouping.operands[index]
            places[index] = Place.BOTH if needs_dram or index in inputs else Place.CHIP
            if region and (is_output or index in inputs):
                held.add(region)
        names = {region.buffer for region in held}
        overwrites = next((name for name in grouping.overwritable if name in buffers), None)
        if places[-1] is Place.DRAM:
            overwrites = None
        held_bytes = sum([usage[name].size_bytes for name in names if name != overwrites])
        staying = [(r, unit) for r in held if usage[r.buffer].last_use_on(unit) >= grouping.end]
        yield Move(grouping, tuple(places), frozenset(staying + elsewhere), held_bytes, overwrites)
