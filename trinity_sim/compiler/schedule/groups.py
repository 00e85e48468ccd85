"""A run of consecutive tasks that could be one group, and what it reads and writes."""

from dataclasses import dataclass
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import Kernel
from trinity_sim.compiler.lower.views import Region
from trinity_sim.compiler.lower.workload import Usage, Workload
from trinity_sim.work import Unit


class Operand(NamedTuple):
    tensor: str
    region: Region | None = None  # None for what cannot stay on chip: constants, inner lines.
    is_output: bool = False
    may_keep: bool = False  # This group could leave it on chip for later ones.
    needs_dram: bool = False  # An output that is also read from there.
    is_inner: bool = False  # It lives and dies in a chain, as a few rolling lines.


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    """Some tasks, with the kernel that would run them together."""

    start: int
    end: int  # One past its last task.
    holder: Unit  # Of its whole tensors. Its rings lie in the memory of its kernel's unit.
    kernel: Kernel
    operands: tuple[Operand, ...]
    overwritable: tuple[str, ...] = ()  # Buffers that the result may replace, in place.
    cores: int = 1  # With several, its kernel is one core's share, and its operands are in DRAM.


def _may_stay(workload: Workload, usage: Usage) -> bool:
    return workload.fused and not usage.crosses_loops


def input_operand(
    workload: Workload, name: str, unit: Unit, end: int, fills: bool = True
) -> Operand:
    """`fills`: the kernel can load all of it, bit by bit, into a buffer that stays."""
    if name not in workload.regions:
        return Operand(name)
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_whole = region.size_bytes == usage.size_bytes
    may_keep = fills and (is_whole or usage.is_shared) and usage.last_reader_on[unit] >= end
    return Operand(name, region, False, may_keep and _may_stay(workload, usage))


def output_operand(workload: Workload, name: str, unit: Unit, start: int, end: int) -> Operand:
    """A buffer with one unit's results is kept from its first writer on, or not at all."""
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_first = usage.writers[0] >= start
    may_keep = (is_first or usage.is_shared) and usage.last_reader_on.get(unit, -1) >= end
    needs_dram = usage.is_output or usage.is_shared or bool(usage.last_reader_on.keys() - {unit})
    return Operand(name, region, True, may_keep and _may_stay(workload, usage), needs_dram)


def single(workload: Workload, index: int) -> Grouping:
    task = workload.tasks[index]
    kernel, unit = task.kernel, task.holder
    inputs = [
        input_operand(workload, name, unit, index + 1, fill)
        for name, fill in zip(task.inputs, kernel.can_stay, strict=False)
    ]
    outputs = [
        output_operand(workload, name, unit, index, index + 1)
        if stays
        else Operand(name, is_output=True)
        for name, stays in zip(task.outputs, kernel.can_stay[len(inputs) :], strict=True)
    ]
    overwritable = []
    in_place = workload.fused and task.is_elementwise and unit is not Unit.HOST
    if in_place and _is_sole_intermediate(workload, task.outputs[0]):
        overwritable = [
            workload.regions[name].buffer
            for name in task.inputs
            if name in workload.regions
            and _is_sole_intermediate(workload, name)
            and workload.device_tensors[name] == workload.device_tensors[task.outputs[0]]
            and workload.usage[workload.regions[name].buffer].readers[-1] == index
        ]
    return Grouping(index, index + 1, unit, kernel, (*inputs, *outputs), tuple(overwritable))


def _is_sole_intermediate(workload: Workload, name: str) -> bool:
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_needed_outside = usage.is_input or usage.is_output or usage.crosses_loops
    return region.size_bytes == usage.size_bytes and not is_needed_outside


def is_needed_after(workload: Workload, name: str, end: int) -> bool:
    readers = workload.usage[workload.regions[name].buffer].readers
    return not _is_sole_intermediate(workload, name) or not readers or readers[-1] >= end
